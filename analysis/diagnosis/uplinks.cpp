#include <algorithm>
#include <map>

#include "cabled_leaves.hpp"
#include "detectors.hpp"

// What a leaf's uplinks carry when all its ports send through them.
namespace fabscope::diagnosis {
namespace {

// What the retest measured of one leaf, in Gb/s of payload.
struct Carried {
  double gbps = 0;                     // in the best round
  double comparable_gbps = no_figure;  // in the best of those that can be set against other leaves'
  double offered_gbps = 0;  // the most that the senders and receivers of any round could have moved
  double room_gbps = 0;     // the most that a round's receivers could have taken
  std::size_t flows = 0;
  std::size_t senders = 0;
  std::size_t receivers = 0;
  std::size_t rounds = 0;
};

class UplinkDetector {
 public:
  UplinkDetector(const Context& context, const std::set<std::uint32_t>& starved, Diagnosis& diagnosis)
      : context_(context),
        diagnosis_(diagnosis),
        leaves_(diagnosis.leaves),
        cabled_(count_cables(context, leaves_)),
        carried_(leaves_.size()),
        plans_(leaves_.size()) {
    if (context.spec.oversubscription) declared_share_ = 1 / std::max(1.0, *context.spec.oversubscription);
    add_up_flows(starved);
  }

  void run() {
    std::map<std::int32_t, std::vector<std::size_t>> by_rail;
    for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) by_rail[leaves_[leaf].rail].push_back(leaf);
    std::vector<float> differences;
    for (const auto& entry : by_rail) {
      rail_ = entry.second;
      for (const std::size_t leaf : rail_) {
        const double difference =
            std::log(carried_[leaf].comparable_gbps / expected_gbps(leaf, like_gbps(leaf)));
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
      report(rail);
      judge_lone_ports(rail);
      judge_routing(rail);
    }
    recheck_uplinks(context_, plans_, diagnosis_);
  }

 private:
  using LeafAndRound = std::pair<std::size_t, std::uint32_t>;

  void add_up_flows(const std::set<std::uint32_t>& starved) {
    leaf_of_.assign(context_.info.endpoints.size(), SIZE_MAX);
    for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) {
      for (const EndpointId id : leaves_[leaf].ports) leaf_of_[id] = leaf;
    }
    port_gbps_.resize(leaf_of_.size());
    for (const PortLoad& port : diagnosis_.loads.ports) port_gbps_[port.id] = port.sound ? port.gbps : 0;
    std::map<LeafAndRound, std::vector<const Measurement*>> rounds;
    for (const Measurement& row : diagnosis_.loads.uplink_flows) {
      if (leaf_of_[row.src] != SIZE_MAX && leaf_of_[row.dst] != SIZE_MAX &&
          leaf_of_[row.src] != leaf_of_[row.dst])
        rounds[{leaf_of_[row.src], row.round}].push_back(&row);
    }
    std::map<LeafAndRound, Carried> tries;
    for (const auto& [key, rows] : rounds) {
      std::map<EndpointId, double> flows;
      std::set<EndpointId> senders;
      std::set<EndpointId> receivers;
      for (const Measurement* row : rows)
        ++flows[row->src], ++flows[row->dst], senders.insert(row->src), receivers.insert(row->dst);
      Carried now;
      for (const Measurement* row : rows) {
        // A port that cannot do more for reasons of its own offers only what it did.
        const auto could = [&](EndpointId id) {
          return starved.contains(context_.host_of[id]) || port_gbps_[id] == 0 ? row->value()
                                                                               : port_gbps_[id] / flows[id];
        };
        now.gbps += row->value();
        now.offered_gbps += std::min(could(row->src), could(row->dst));
        now.room_gbps += could(row->dst);
      }
      now.flows = rows.size();
      now.senders = senders.size();
      now.receivers = receivers.size();
      tries[key] = now;
    }
    even_out_rails(tries);
    for (const auto& [key, now] : tries) {
      Carried& best = carried_[key.first];
      // One flow from each port is a lottery under hashed routes, and a lucky leaf would be the standard.
      const bool comparable = !is_hashed(key.first) || now.flows > now.senders;
      best = {.gbps = std::max(best.gbps, now.gbps),
              .comparable_gbps = std::fmax(best.comparable_gbps, comparable ? now.gbps : no_figure),
              .offered_gbps = std::max(best.offered_gbps, now.offered_gbps),
              .room_gbps = std::max(best.room_gbps, now.room_gbps),
              .senders = std::max(best.senders, now.senders),
              .receivers = std::max(best.receivers, now.receivers),
              .rounds = best.rounds + 1};
    }
  }

  // The rails on one switch share its uplinks, so only their sum says anything of those.
  void even_out_rails(std::map<LeafAndRound, Carried>& tries) const {
    std::map<std::pair<NodeId, std::uint32_t>, Carried> sums;
    for (const auto& [key, now] : tries) {
      Carried& sum = sums[{leaves_[key.first].node, key.second}];
      sum.gbps += now.gbps;
      sum.offered_gbps += now.offered_gbps;
    }
    for (auto& [key, now] : tries) {
      const NodeId node = leaves_[key.first].node;
      const Carried& sum = sums[{node, key.second}];
      if (node != no_node) now.gbps = sum.gbps * now.offered_gbps / sum.offered_gbps;
    }
  }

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

  [[nodiscard]] double like_gbps(std::size_t leaf) const {
    return of_like_leaves(
        leaf, [&](std::size_t one) { return all_ports_gbps(one); },
        [&](std::size_t one) { return carried_[one].comparable_gbps; });
  }

  [[nodiscard]] double all_ports_gbps(std::size_t leaf) const {
    double sum = 0;
    double sound = 0;
    for (const EndpointId id : leaves_[leaf].ports)
      sum += port_gbps_[id], sound += port_gbps_[id] > 0 ? 1 : 0;
    return sum * leaves_[leaf].ports.size() / sound;
  }

  // The upper median of a figure over the other leaves that are about as large or larger, scaled down to this
  // one's size. Fewer uplinks everywhere are a design, which only the topology or the spec can contradict.
  template <class Size, class Capacity>
  [[nodiscard]] double of_like_leaves(std::size_t leaf, Size size, Capacity capacity) const {
    std::vector<float> figures;
    for (const std::size_t other : rail_) {
      if (other != leaf && size(other) >= threshold::like_size * size(leaf) && known(capacity(other)) &&
          !is_spine(leaf) && !is_spine(other))
        figures.push_back(capacity(other) * std::min(1.0, size(leaf) / size(other)));
    }
    return upper_median_of(std::move(figures));
  }

  [[nodiscard]] const Cabled* cabled(std::size_t leaf) const {
    const auto found = cabled_.find(leaves_[leaf].node);
    return found == cabled_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] bool is_hashed(std::size_t leaf) const {
    return context_.endpoint(leaves_[leaf].ports.front()).link_layer != LinkLayer::infiniband;
  }

  [[nodiscard]] bool is_lone(std::size_t leaf) const {
    return leaf == SIZE_MAX || leaves_[leaf].ports.size() == 1;
  }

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
        std::min(of_like_leaves(leaf, host_gbps, [&](std::size_t one) { return cabled(one)->uplink_gbps; }),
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
    const bool hashed = is_hashed(leaf);
    const double promise_share = hashed ? threshold::hashed_promise_share : threshold::uplink_promise_share;
    const double usual_peer_share = hashed ? threshold::hashed_peer_share : threshold::uplink_peer_share;
    const double peer_share = std::clamp(std::exp(-scatter_), promise_share, usual_peer_share);
    // One try shows little of the scatter, so only the last has the benefit of it.
    plan.weak = own.comparable_gbps < usual_peer_share * expected_gbps(leaf, like_gbps(leaf));
    plan.wanted = plan.weak && !confirmed;
    const double all_gbps = all_ports_gbps(leaf);
    const double ratio = std::max(1.0, own.offered_gbps / own.gbps);
    const auto hold = [&](Clause clause, double capacity_gbps, bool promised) {
      const double gbps = promised ? own.gbps : own.comparable_gbps;
      if (!known(capacity_gbps) || !known(gbps)) return;
      const double expected = expected_gbps(leaf, capacity_gbps);
      Figure figure{clause, gbps / expected, promised ? promise_share : peer_share};
      const bool met = figure.measured >= figure.limit;
      if (clause == Clause::oversubscription) figure = {clause, ratio, 1 / declared_share_ / promise_share};
      if (!met && confirmed) fall_short(leaf, Basis::uplinks_measured, figure, gbps, expected, promised);
      plan.wanted = plan.wanted || (!met && !confirmed);
      if (met || !confirmed) add_proof(leaf, figure, met);
    };
    hold(Clause::uplinks, like_gbps(leaf), false);
    if (cabled(leaf) != nullptr && cabled(leaf)->under_spines)
      hold(Clause::uplinks, cabled(leaf)->share() * all_gbps, true);
    hold(Clause::oversubscription, declared_share_ * all_gbps, true);
    if (!lacks_ratio(leaf)) return;
    const bool non_blocking = own.gbps >= promise_share * expected_gbps(leaf, all_gbps);
    plan.wanted = plan.wanted || (!non_blocking && !confirmed);
    add_proof(leaf, {Clause::oversubscription, ratio}, non_blocking);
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
    std::erase_if(proof.met, [&](EndpointId id) { return !is_lone(leaf_of_[id]); });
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
  std::vector<std::size_t> leaf_of_;
  double scatter_ = 0;  // how far like leaves differ by chance, as a logarithm
  std::vector<double> port_gbps_;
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
