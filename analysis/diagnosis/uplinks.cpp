#include <algorithm>
#include <map>

#include "cabled_leaves.hpp"
#include "uplink_tries.hpp"

// What a leaf's uplinks carry when all its ports send through them.
namespace fabscope::diagnosis {
namespace {

class UplinkDetector {
 public:
  UplinkDetector(const Context& context, const std::set<std::uint32_t>& starved, Diagnosis& diagnosis)
      : context_(context),
        diagnosis_(diagnosis),
        leaves_(diagnosis.leaves),
        cabled_(count_cables(context, leaves_)),
        carried_(add_up_tries(context, starved, diagnosis)),
        plans_(leaves_.size()),
        port_gbps_(sound_gbps_of(context, diagnosis.loads)) {
    if (context.spec.oversubscription) declared_share_ = 1 / std::max(1.0, *context.spec.oversubscription);
  }

  void run() {
    std::map<std::int32_t, std::vector<std::size_t>> by_rail;
    for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) by_rail[leaves_[leaf].rail].push_back(leaf);
    std::vector<float> differences;
    for (const auto& entry : by_rail) {
      rail_ = entry.second;
      for (const std::size_t leaf : rail_) {
        const double difference = std::log(carried_[leaf].comparable_gbps / standard_for(leaf).median_gbps);
        if (std::isfinite(difference)) differences.push_back(difference);
      }
    }
    if (differences.size() > threshold::scatter_leaves)
      scatter_ = threshold::noise_deviations * spread_of(differences, 0);
    for (const std::int32_t rail : context_.rails) {
      rail_ = by_rail[rail];
      // A part of a leaf cannot fill its uplinks.
      if (rail_.size() < 2 || diagnosis_.loads.sketchy) {
        judge_flat_rail(rail);
        continue;
      }
      short_.clear();
      for (const std::size_t leaf : rail_) mark_if_thin(leaf);
      for (const std::size_t leaf : rail_) judge_leaf(leaf);
      want_few_peers();
      report(rail);
      judge_lone_ports(rail);
      judge_routing(rail);
    }
    recheck_uplinks(context_, plans_, diagnosis_);
  }

 private:
  // What the experiment must show of a leaf with this capacity. Static routes to few receivers use few
  // uplinks.
  [[nodiscard]] double expected_gbps(std::size_t leaf, double capacity_gbps) const {
    const Carried& own = carried_[leaf];
    double others = 0;
    for (const std::size_t other : rail_) others += other == leaf ? 0 : leaves_[other].ports.size();
    const double enough = std::min(others, threshold::several_parts * leaves_[leaf].ports.size());
    // Where the leaf carries other rails too, they take the share of a port that could not send.
    const bool may_be_shared = context_.rails.size() > 1;
    const double share = may_be_shared ? 1.0 * own.senders / leaves_[leaf].ports.size() : 1;
    return std::min(
        capacity_gbps * std::min({share, own.room_gbps / all_ports_gbps(leaf), own.receivers / enough}),
        own.offered_gbps);
  }

  // What the experiment would show of a leaf, going by those like it.
  struct Standard {
    double highest_gbps = no_figure;
    double median_gbps = no_figure;
    // By two leaves, or by one in most of its tries. One figure is no standard: it may be luck, or of a leaf
    // that latency has drawn wrongly, so that some flows cross no uplink.
    double reproduced_gbps = no_figure;
  };

  [[nodiscard]] Standard standard_for(std::size_t leaf) const {
    const auto figures = [&](double Carried::*figure) {
      return of_like_leaves(
          leaf, [&](std::size_t one) { return all_ports_gbps(one); },
          [&](std::size_t one) { return carried_[one].*figure; });
    };
    std::vector<float> bests = figures(&Carried::standard_gbps);
    if (bests.empty()) return {};
    std::ranges::sort(bests, std::greater{});
    const float reproduced =
        std::max(bests.size() > 1 ? bests[1] : 0, std::ranges::max(figures(&Carried::repeated_gbps)));
    return {expected_gbps(leaf, bests[0]), expected_gbps(leaf, upper_median_of(bests)),
            expected_gbps(leaf, reproduced)};
  }

  [[nodiscard]] double all_ports_gbps(std::size_t leaf) const {
    double sum = 0;
    double sound = 0;
    for (const EndpointId id : leaves_[leaf].ports)
      sum += port_gbps_[id], sound += port_gbps_[id] > 0 ? 1 : 0;
    return sum * leaves_[leaf].ports.size() / sound;
  }

  // A figure of each other leaf that is about as large or larger, scaled down to this one's size.
  template <class Size, class Capacity>
  [[nodiscard]] std::vector<float> of_like_leaves(std::size_t leaf, Size size, Capacity capacity) const {
    std::vector<float> figures;
    for (const std::size_t other : rail_) {
      if (other != leaf && size(other) >= threshold::like_size * size(leaf) && known(capacity(other)) &&
          !is_spine(leaf) && !is_spine(other))
        figures.push_back(capacity(other) * std::min(1.0, size(leaf) / size(other)));
    }
    return figures;
  }

  [[nodiscard]] const Cabled* cabled(std::size_t leaf) const {
    const auto found = cabled_.find(leaves_[leaf].node);
    return found == cabled_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] bool is_lone(std::size_t leaf) const { return leaves_[leaf].ports.size() == 1; }

  [[nodiscard]] bool is_spine(std::size_t leaf) const {
    return cabled(leaf) != nullptr && cabled(leaf)->is_spine;
  }

  void fall_short(std::size_t leaf, Basis basis, const Figure& figure, double gbps, double expected_gbps,
                  bool promised) {
    Hypothesis hypothesis{{{FindingKind::group, leaves_[leaf].ports}},
                          Symptom::slow,
                          Direction::both,
                          Extent::under_load,
                          basis,
                          {figure}};
    hypothesis.test = diagnosis_.loads.test;
    hypothesis.size_bytes = diagnosis_.loads.size_bytes;
    hypothesis.promised = promised;
    hypothesis.measured = gbps;
    hypothesis.expected = expected_gbps;
    hypothesis.count = carried_[leaf].rounds;
    short_[leaf].push_back(std::move(hypothesis));
  }

  void add_proof(std::size_t leaf, const Figure& figure, bool met) {
    Proof proof{figure};
    (met ? proof.met : proof.open) = leaves_[leaf].ports;
    diagnosis_.proofs.push_back(std::move(proof));
  }

  void mark_if_thin(std::size_t leaf) {
    const Cabled* own = cabled(leaf);
    if (own == nullptr) return;
    const auto host_gbps = [&](std::size_t one) {
      return cabled(one) != nullptr ? cabled(one)->host_gbps : no_figure;
    };
    const double like =
        std::min(upper_median_of(of_like_leaves(leaf, host_gbps,
                                                [&](std::size_t one) { return cabled(one)->uplink_gbps; })),
                 own->host_gbps);
    plans_[leaf].thin = own->uplink_gbps < threshold::uplink_peer_share * like;
  }

  // Its flows may have been held up where they arrived.
  [[nodiscard]] bool lacks_sound_receivers(std::size_t leaf) const {
    double sound_gbps = 0;
    bool any_thin = false;
    for (const std::size_t other : rail_) {
      if (other == leaf) continue;
      any_thin = any_thin || plans_[other].thin;
      if (!plans_[other].thin) sound_gbps += std::fmax(0, all_ports_gbps(other));
    }
    return any_thin && sound_gbps < all_ports_gbps(leaf);
  }

  void judge_leaf(std::size_t leaf) {
    const Carried& own = carried_[leaf];
    UplinkPlan& plan = plans_[leaf];
    plan.rounds = own.rounds;
    if (leaves_[leaf].blamed || is_lone(leaf) || lacks_sound_receivers(leaf)) return;
    plan.wanted = own.rounds == 0;
    if (own.rounds == 0) return judge_loaded_mean(leaf);
    // The best of many tries counts, since hashed routes are a lottery.
    const bool confirmed = own.rounds >= threshold::uplink_rounds;
    const bool hashed = is_hashed(context_, leaves_[leaf]);
    const double promise_share = hashed ? threshold::hashed_promise_share : threshold::uplink_promise_share;
    const double usual_peer_share = hashed ? threshold::hashed_peer_share : threshold::uplink_peer_share;
    const double peer_share = std::clamp(std::exp(-scatter_), promise_share, usual_peer_share);
    const Standard standard = standard_for(leaf);
    // A leaf that stopped at a poor try would lower the standard for the others.
    plan.weak = own.comparable_gbps < usual_peer_share * standard.highest_gbps;
    plan.wanted = plan.weak && own.rounds < threshold::bundled_rounds;
    const double all_gbps = all_ports_gbps(leaf);
    const double ratio = std::max(1.0, own.offered_gbps / own.gbps);
    const auto hold = [&](Clause clause, double expected, bool promised) {
      const double gbps = promised ? own.gbps : own.comparable_gbps;
      if (!known(expected) || !known(gbps)) return;
      Figure figure{clause, gbps / expected, promised ? promise_share : peer_share};
      const bool met = figure.measured >= figure.limit;
      if (clause == Clause::oversubscription) figure = {clause, ratio, 1 / declared_share_ / promise_share};
      if (!met && confirmed) fall_short(leaf, Basis::uplinks_measured, figure, gbps, expected, promised);
      plan.wanted = plan.wanted || (!met && !confirmed);
      if (met || !confirmed) add_proof(leaf, figure, met);
    };
    const double usual_gbps = std::min(standard.median_gbps, standard.reproduced_gbps);
    plan.ample = own.comparable_gbps >= usual_gbps;
    const Figure to_best{Clause::uplinks, own.gbps / standard.highest_gbps, promise_share};
    // Fewer uplinks on most leaves may be a design, which only the topology or the spec can confirm.
    if (own.comparable_gbps >= peer_share * usual_gbps && to_best.measured < to_best.limit &&
        cabled(leaf) == nullptr && !known(declared_share_)) {
      add_proof(leaf, to_best, false);
      plan.wanted = !confirmed;
    } else {
      hold(Clause::uplinks, usual_gbps, false);
    }
    if (cabled(leaf) != nullptr && cabled(leaf)->under_spines)
      hold(Clause::uplinks, expected_gbps(leaf, cabled(leaf)->share() * all_gbps), true);
    hold(Clause::oversubscription, expected_gbps(leaf, declared_share_ * all_gbps), true);
    if (!lacks_ratio(leaf)) return;
    const bool non_blocking = own.gbps >= promise_share * expected_gbps(leaf, all_gbps);
    plan.wanted = plan.wanted || (!non_blocking && !confirmed);
    add_proof(leaf, {Clause::oversubscription, ratio}, non_blocking);
  }

  // Among few leaves, one lucky try would be the standard against the best of many.
  void want_few_peers() {
    if (rail_.size() > threshold::scatter_leaves ||
        std::ranges::none_of(rail_, [&](std::size_t leaf) { return plans_[leaf].weak; }))
      return;
    for (const std::size_t leaf : rail_) {
      UplinkPlan& plan = plans_[leaf];
      plan.wanted = plan.wanted ||
                    (!leaves_[leaf].blamed && plan.rounds > 0 && plan.rounds < threshold::bundled_rounds);
    }
  }

  // A spec that promises nothing under load cannot tell a thin tree from a damaged one.
  [[nodiscard]] bool lacks_ratio(std::size_t leaf) const {
    const Spec& spec = context_.spec;
    return context_.has_spec && !spec.oversubscription && !spec.min_bisection_gbps &&
           !spec.bandwidth.min_loaded_gbps && cabled(leaf) == nullptr;
  }

  [[nodiscard]] double loaded_mean(std::size_t leaf) const {
    return leaves_[leaf].loaded_pairs > 0 ? leaves_[leaf].loaded_sum / leaves_[leaf].loaded_pairs : no_figure;
  }

  // Without the retest's experiment, as in an import.
  void judge_loaded_mean(std::size_t leaf) {
    const double own = loaded_mean(leaf);
    if (own < threshold::uplink_promise_share && lacks_ratio(leaf))
      add_proof(leaf, {Clause::oversubscription}, false);
    if (!context_.finished() || !diagnosis_.loads.dense || !diagnosis_.loads.uplink_flows.empty() ||
        context_.plan().pattern == Pattern::incast)
      return;
    std::vector<float> like;
    for (const std::size_t other : rail_) {
      if (other != leaf && leaves_[other].ports.size() >= leaves_[leaf].ports.size() &&
          known(loaded_mean(other)))
        like.push_back(loaded_mean(other));
    }
    if (like.size() < 2 || !known(own)) return;
    const Figure figure{Clause::uplinks, own / upper_median_of(like), threshold::loaded_mean_doubt};
    const double gbps = all_ports_gbps(leaf) / leaves_[leaf].ports.size();
    if (figure.measured >= threshold::loaded_mean_fault)
      return add_proof(leaf, figure, figure.measured >= figure.limit);
    fall_short(leaf, Basis::loaded_mean, figure, own * gbps, upper_median_of(like) * gbps, false);
  }

  // Most leaves short of a promise have one cause.
  void report(std::int32_t rail) {
    const auto of_promise = std::ranges::count_if(
        short_, [&](const auto& entry) { return std::ranges::any_of(entry.second, &Hypothesis::promised); });
    for (auto& [leaf, hypotheses] : short_) {
      for (Hypothesis& hypothesis : hypotheses) {
        if (hypothesis.promised && of_promise * 2 > std::ssize(rail_))
          hypothesis.candidates = whole_rail(context_, rail);
        diagnosis_.hypotheses.push_back(std::move(hypothesis));
      }
    }
  }

  // A port alone on its switch shares its uplinks with no other.
  void judge_lone_ports(std::int32_t rail) {
    if (!context_.has_spec || diagnosis_.loads.uplink_flows.empty()) return;
    Proof proof{.figure = {Clause::oversubscription, no_figure, 1 / declared_share_},
                .met = context_.endpoints_on(rail)};
    for (const std::size_t leaf : rail_) {
      if (!is_lone(leaf))
        std::erase_if(proof.met,
                      [&](EndpointId id) { return std::ranges::binary_search(leaves_[leaf].ports, id); });
    }
    if (!proof.met.empty()) diagnosis_.proofs.push_back(std::move(proof));
  }

  // One switch, or leaves that nothing shows.
  void judge_flat_rail(std::int32_t rail) {
    const Loads& loads = diagnosis_.loads;
    if (!loads.test || context_.plan().pattern == Pattern::incast) return;
    const std::vector<EndpointId> ports = context_.endpoints_on(rail);
    const bool one_switch = !loads.may_hide_leaves && !loads.sketchy && (!loads.collides || context_.map);
    if (one_switch && context_.has_spec)
      diagnosis_.proofs.push_back(
          {.figure = {Clause::oversubscription, 1, 1 / declared_share_}, .met = ports});
    if (one_switch && context_.spec.routing == Routing::adaptive)
      diagnosis_.proofs.push_back({.figure = {Clause::routing}, .met = ports});
    const Spec& spec = context_.spec;
    if (loads.collides && !one_switch && context_.has_spec && !spec.min_bisection_gbps &&
        !spec.bandwidth.min_loaded_gbps && context_.plan().pattern != Pattern::serial &&
        !spec.oversubscription && !context_.has_cables())
      diagnosis_.proofs.push_back({.figure = {Clause::oversubscription}, .open = ports});
  }

  // Adaptive routing gives each flow an even share of its leaf's uplinks.
  void judge_routing(std::int32_t rail) {
    const Pattern pattern = context_.plan().pattern;
    if (context_.spec.routing != Routing::adaptive || !context_.finished() ||
        context_.info.flows_kept_apart || pattern == Pattern::serial || pattern == Pattern::incast ||
        pattern == Pattern::pairs)
      return;
    double sum = 0;
    double pairs = 0;
    double even_share = no_figure;
    for (const std::size_t leaf : rail_) {
      sum += leaves_[leaf].loaded_sum;
      pairs += leaves_[leaf].loaded_pairs;
      if (carried_[leaf].rounds > 0)
        even_share = std::fmin(even_share, carried_[leaf].gbps / carried_[leaf].offered_gbps);
    }
    if (!known(even_share)) even_share = declared_share_;
    const Figure figure{Clause::routing, sum / pairs / std::fmin(1, even_share), threshold::adaptive_share};
    if (figure.measured >= figure.limit)
      diagnosis_.proofs.push_back({.figure = figure, .met = context_.endpoints_on(rail)});
    if (!(figure.measured < figure.limit) || !known(even_share)) return;
    diagnosis_.hypotheses.push_back({whole_rail(context_, rail),
                                     Symptom::slow,
                                     Direction::both,
                                     Extent::under_load,
                                     Basis::routing,
                                     {figure},
                                     diagnosis_.loads.test,
                                     diagnosis_.loads.size_bytes,
                                     figure.measured,
                                     figure.limit});
  }

  const Context& context_;
  Diagnosis& diagnosis_;
  const std::vector<Leaf>& leaves_;
  std::map<NodeId, Cabled> cabled_;
  std::vector<Carried> carried_;   // by leaf
  std::vector<UplinkPlan> plans_;  // likewise
  std::vector<double> port_gbps_;
  double scatter_ = 0;  // how far like leaves differ by chance, as a logarithm
  double declared_share_ = no_figure;
  std::vector<std::size_t> rail_;  // the leaves of the rail in hand
  std::map<std::size_t, std::vector<Hypothesis>> short_;
};

}  // namespace

void detect_thin_uplinks(const Context& context, const std::set<std::uint32_t>& starved,
                         Diagnosis& diagnosis) {
  UplinkDetector(context, starved, diagnosis).run();
}

}  // namespace fabscope::diagnosis
