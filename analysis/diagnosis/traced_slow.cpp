#include <algorithm>
#include <map>

#include "traced_links.hpp"
#include "tracing.hpp"

// A slow cable between routers. One good flow clears the cables that it crosses. A cable is named when flows
// that were chosen for crossing it are slow, other labels of the same pairs are not, and the rest of their
// paths is cleared.
namespace fabscope::diagnosis {
namespace {

constexpr std::size_t most_tried_links = 24;  // in a wave
constexpr std::size_t partners_of_a_focus = 2;
constexpr std::uint32_t traces_of_a_suspect = 2;

struct SlowFlow {
  FlowKey key;
  std::vector<const TracedFlow*> paths;
  std::map<TracedLink, double> gbps;  // what it should put on each
  bool good = false;
  std::set<std::uint32_t> poor_rounds;  // alone
  bool tried = false;

  [[nodiscard]] bool is_bad() const { return !good && !poor_rounds.empty(); }
  [[nodiscard]] std::pair<Member, Member> pair() const { return {key.src, key.dst}; }
};
using SlowFlows = std::vector<const SlowFlow*>;

// The link in front of which nearly all of a flow's delay arises. Pauses spread a queue over several.
std::optional<std::size_t> place_of_queue(const TracedFlow& path) {
  if (path.times.size() != path.length) return std::nullopt;
  double quiet_us = 0;
  double queue_us = 0;
  for (const HopTime& time : path.times) {
    quiet_us = std::max(quiet_us, time.quiet_us);
    queue_us = std::max(queue_us, time.loaded_us - time.quiet_us);
  }
  if (queue_us < threshold::queue_contrast * quiet_us) return std::nullopt;
  for (std::size_t hop = 0; hop < path.length; ++hop) {
    const double share = (path.times[hop].loaded_us - path.times[hop].quiet_us) / queue_us;
    if (share > 1 - threshold::queue_share)
      return hop > 0 && share >= threshold::queue_share ? std::optional(hop - 1) : std::nullopt;
  }
  return std::nullopt;
}

class SlowPaths {
 public:
  SlowPaths(Inquiry& inquiry, const SpeedField& field, SuspectFlows& suspects)
      : inquiry_(inquiry),
        domain_(inquiry.domain),
        field_(field),
        suspects_(suspects),
        links_(domain_.readings.traced),
        carried_gbps_(links_.size()) {
    for (const auto& [key, traced] : domain_.readings.traced) add_flow(key, traced);
    for (const auto& [key, flow] : flows_) {
      if (!flow.is_bad() || !contrasted_.contains(flow.pair())) continue;
      for (const auto& [link, gbps] : flow.gbps) {
        if (strains(flow, link)) bad_flows_[link].push_back(&flow);
      }
    }
    for (const auto& entry : bad_flows_) doubted_.push_back(entry.first);
    std::ranges::stable_sort(doubted_, std::greater{},
                             [&](TracedLink link) { return bad_flows_[link].size(); });
    name_links();
  }

  [[nodiscard]] std::vector<TracedCause> causes() const {
    std::vector<TracedCause> causes;
    for (const std::vector<TracedLink>& links : named_) {
      TracedCause& cause = causes.emplace_back();
      for (const TracedLink link : links) {
        // A direction that was never tried is not cleared.
        const std::optional<TracedLink> back = links_.opposite(link);
        cause.candidates.push_back(links_.component(link, !back || !is_as_clear_as(*back, link)));
      }
      std::ranges::sort(cause.candidates, {}, &Component::addresses);
      cause.explains = [this, &links](const FlowKey& key) { return crosses(flows_.at(key), links); };
    }
    return causes;
  }

  [[nodiscard]] bool can_tell(const FlowKey& key) const {
    return flows_.contains(key) && !flows_.at(key).good;
  }

  void plan() {
    for (const FlowKey& key : suspects_.sample()) suspects_.trace(key, traces_of_a_suspect);
    if (!suspects_.has_trials_left()) return;
    for (const FlowKey& focus : suspects_.foci([&](const FlowKey& key) { return is_open(key); })) {
      explore_around(focus);
      if (flows_.contains(focus) && !flows_.at(focus).tried) try_flow(flows_.at(focus));
    }
    seek_contrast();
    std::size_t left = most_tried_links;
    for (const TracedLink link : doubted_) {
      if (left > 0 && !is_settled(link) && try_link(link)) --left;
    }
    for (const std::vector<TracedLink>& links : named_) {
      try_way_back(links.front());
      if (links.size() > 1) time_queues(links.front());
    }
  }

 private:
  void add_flow(const FlowKey& key, const TracedFlow& traced) {
    const Series& series = *field_.series;
    const Cell cell = domain_.readings.pairs.find(key.src, key.dst);
    SlowFlow flow{key, suspects_.paths_of(key)};
    if (cell == no_cell || !known(field_.level[cell]) || !suspects_.has_sound_ends(key) ||
        flow.paths.empty() || traced.length == 0 || !std::ranges::all_of(flow.paths, &TracedFlow::is_whole))
      return;
    const double standard_gbps = best_reading(series, cell).own_label * std::exp(field_.level[cell]);
    for (const TracedFlow* path : flow.paths) {
      for (const TracedLink link : links_.of(path)) flow.gbps[link] += standard_gbps / flow.paths.size();
    }
    for (const Measurement& row : traced.rows) {
      if (row.test != series.test || row.size_bytes != series.size_bytes ||
          row.queue_pairs != flow.paths.size())
        continue;
      flow.tried = flow.tried || row.load == Load::quiet;
      if (!row.outcome.ok()) continue;
      flow.good = flow.good || std::log(standard_gbps / row.value()) <= field_.cut;
      if (row.load == Load::quiet) flow.poor_rounds.insert(row.round);
    }
    if (flow.good) {
      contrasted_.insert(flow.pair());
      for (const auto& [link, gbps] : flow.gbps) carried_gbps_[link] = std::max(carried_gbps_[link], gbps);
    }
    flows_.emplace(key, std::move(flow));
  }

  // It asks more of the link than any good flow did.
  [[nodiscard]] bool strains(const SlowFlow& flow, TracedLink link) const {
    const auto own = flow.gbps.find(link);
    return own != flow.gbps.end() && carried_gbps_[link] < threshold::fraction_of_link * own->second;
  }

  [[nodiscard]] bool is_as_clear_as(TracedLink link, TracedLink slow) const {
    return std::ranges::any_of(bad_flows_.at(slow), [&](const SlowFlow* flow) {
      return carried_gbps_[link] >= threshold::fraction_of_link * flow->gbps.at(slow);
    });
  }

  [[nodiscard]] bool crosses(const SlowFlow& flow, const std::vector<TracedLink>& links) const {
    return std::ranges::any_of(links, [&](TracedLink link) {
      const std::optional<TracedLink> back = links_.opposite(link);
      return strains(flow, link) || (back && strains(flow, *back));
    });
  }

  [[nodiscard]] std::size_t doubted_links_on(const SlowFlow& flow) const {
    return std::ranges::count_if(flow.gbps, [&](const auto& entry) {
      return bad_flows_.contains(entry.first) && strains(flow, entry.first);
    });
  }

  // One of its paths crosses these links, and otherwise only links that good flows crossed. No path through a
  // slow spine does.
  [[nodiscard]] bool isolates(const SlowFlow& flow, const std::vector<TracedLink>& links) const {
    const auto is_own = [&](TracedLink link) { return std::ranges::count(links, link) > 0; };
    return std::ranges::any_of(flow.paths, [&](const TracedFlow* path) {
      return std::ranges::any_of(links_.of(path), is_own) &&
             std::ranges::all_of(links_.of(path),
                                 [&](TracedLink link) { return is_own(link) || !strains(flow, link); });
    });
  }

  // Where switches hash on more than a trace has, as many slow flows cross only cleared links.
  [[nodiscard]] bool is_contradicted(const SlowFlows& bad) const {
    std::set<std::pair<Member, Member>> pairs;
    for (const SlowFlow* flow : bad) pairs.insert(flow->pair());
    const auto strays = std::ranges::count_if(flows_, [&](const auto& entry) {
      const SlowFlow& flow = entry.second;
      return flow.is_bad() && flow.poor_rounds.size() >= threshold::confirming_rounds &&
             pairs.contains(flow.pair()) && doubted_links_on(flow) == 0;
    });
    return bad.size() < threshold::covered_share * (bad.size() + strays);
  }

  [[nodiscard]] bool is_convicted(const std::vector<TracedLink>& links) const {
    const SlowFlows& bad = bad_flows_.at(links.front());
    std::set<std::uint32_t> rounds;
    for (const SlowFlow* flow : bad) rounds.insert(flow->poor_rounds.begin(), flow->poor_rounds.end());
    return bad.size() >= threshold::traced_confirmations && rounds.size() >= threshold::confirming_rounds &&
           std::ranges::count_if(bad, [&](const SlowFlow* flow) { return isolates(*flow, links); }) >=
               threshold::confirming_rounds &&
           !is_contradicted(bad);
  }

  // Of links in series, the one at which the timed flows queue, if they agree.
  [[nodiscard]] std::vector<TracedLink> narrowed_by_queues(const std::vector<TracedLink>& links) const {
    std::multiset<TracedLink> queues;
    for (const SlowFlow* flow : bad_flows_.at(links.front())) {
      const TracedFlow* path = flow->paths.front();
      if (const std::optional<std::size_t> place = place_of_queue(*path))
        queues.insert(links_.of(path)[*place]);
    }
    const bool agree =
        queues.size() >= threshold::timed_confirmations && queues.count(*queues.begin()) == queues.size();
    return agree && std::ranges::count(links, *queues.begin()) > 0 ? std::vector{*queues.begin()} : links;
  }

  void name_links() {
    for (const TracedLink link : doubted_) {
      if (named_cables_.contains(link)) continue;
      std::vector<TracedLink> tied;
      std::ranges::copy_if(doubted_, std::back_inserter(tied),
                           [&](TracedLink other) { return bad_flows_.at(other) == bad_flows_.at(link); });
      if (!is_convicted(tied)) continue;
      named_.push_back(narrowed_by_queues(tied));
      for (const TracedLink one : tied) named_cables_.insert({one, links_.opposite(one).value_or(one)});
    }
  }

  // Candidates in series are not: another flow may yet tell them apart.
  [[nodiscard]] bool is_settled(TracedLink link) const {
    return named_cables_.contains(link) &&
           std::ranges::none_of(named_, [&](const std::vector<TracedLink>& links) {
             return links.size() > 1 && std::ranges::count(links, link) > 0;
           });
  }

  [[nodiscard]] std::size_t bad_flows_of(std::pair<Member, Member> pair) const {
    return std::ranges::count_if(
        flows_, [&](const auto& entry) { return entry.second.pair() == pair && entry.second.is_bad(); });
  }

  [[nodiscard]] bool is_open(const FlowKey& key) const {
    if (!can_tell(key)) return false;
    const SlowFlow& flow = flows_.at(key);
    if (std::ranges::any_of(named_,
                            [&](const auto& links) { return links.size() == 1 && crosses(flow, links); }))
      return false;
    if (!contrasted_.contains(flow.pair()))
      return bad_flows_of(flow.pair()) < threshold::traced_confirmations;
    return std::ranges::any_of(flow.gbps, [&](const auto& entry) { return strains(flow, entry.first); });
  }

  // Flows from its source to other leaves, and from those to its destination, share only half of its path.
  void explore_around(const FlowKey& focus) {
    suspects_.explore(focus.src, focus.dst);
    const PairTable& pairs = domain_.readings.pairs;
    const Layout& layout = domain_.layout;
    for (const int side : {0, 1}) {
      const Member own = side == 0 ? focus.src : focus.dst;
      std::vector<Member> partners;
      for (const Cell cell : pairs.of(own, side)) {
        const Member other = pairs.end(cell, 1 - side);
        const bool is_apart = layout.levels() == 0 || (layout.shared_level(other, focus.src) > 0 &&
                                                       layout.shared_level(other, focus.dst) > 0);
        if (is_apart && other != focus.src && other != focus.dst && known(field_.level[cell]) &&
            suspects_.has_sound_ends({own, other}))
          partners.push_back(other);
      }
      std::ranges::sort(partners);
      for (std::size_t index = 0; index < partners_of_a_focus && !partners.empty(); ++index)
        suspects_.explore(own, partners[(2 * index + 1) * partners.size() / (2 * partners_of_a_focus)]);
    }
  }

  void ask_for(const SlowFlow& flow, Recheck::Purpose purpose) {
    Recheck recheck = recheck_of(domain_, *field_.series, flow.key.src, flow.key.dst);
    recheck.purpose = purpose;
    recheck.alone = true;
    recheck.flows.front().flow_label = flow.key.flow_label;
    inquiry_.diagnosis.rechecks.push_back(std::move(recheck));
  }

  void try_flow(const SlowFlow& flow) {
    if (asked_.insert(&flow).second) ask_for(flow, Recheck::Purpose::traced_path);
  }

  // The untried flows that `suit`, those with the fewest doubted links first.
  [[nodiscard]] SlowFlows untried(const std::function<bool(const SlowFlow&)>& suits) const {
    SlowFlows flows;
    for (const auto& [key, flow] : flows_) {
      if (!flow.tried && !flow.good && suits(flow)) flows.push_back(&flow);
    }
    std::ranges::stable_sort(flows, {}, [&](const SlowFlow* flow) {
      return std::pair(doubted_links_on(*flow), !contrasted_.contains(flow->pair()));
    });
    return flows;
  }

  // A pair's slow flows say nothing of their paths until another of its labels is good. One that no doubted
  // link explains may have met a disturbance.
  void seek_contrast() {
    std::map<std::pair<Member, Member>, SlowFlows> lacking;
    for (const auto& [key, flow] : flows_) {
      if (!flow.is_bad()) continue;
      if (!contrasted_.contains(flow.pair()))
        lacking[flow.pair()].push_back(&flow);
      else if (flow.poor_rounds.size() < threshold::confirming_rounds && doubted_links_on(flow) == 0)
        try_flow(flow);
    }
    for (const auto& entry : lacking) {
      const SlowFlows& bad = entry.second;
      SlowFlows others = untried([&](const SlowFlow& flow) { return flow.pair() == entry.first; });
      std::ranges::stable_sort(others, {}, [&](const SlowFlow* flow) {
        return std::ranges::count_if(flow->gbps, [&](const auto& own) {
          return std::ranges::any_of(bad, [&](const SlowFlow* slow) { return strains(*slow, own.first); });
        });
      });
      if (!others.empty() && bad.size() < 2 * threshold::traced_confirmations) try_flow(*others.front());
    }
  }

  // The other links of its bad flows that have at least as many.
  [[nodiscard]] std::set<TracedLink> rivals_of(TracedLink link) const {
    std::set<TracedLink> rivals;
    for (const SlowFlow* flow : bad_flows_.at(link)) {
      for (const auto& [other, gbps] : flow->gbps) {
        if (other != link && strains(*flow, other) &&
            bad_flows_.at(other).size() >= bad_flows_.at(link).size())
          rivals.insert(other);
      }
    }
    return rivals;
  }

  // First the flows that avoid its rivals. Returns whether it asked for any.
  bool try_link(TracedLink link) {
    const std::set<TracedLink> rivals = rivals_of(link);
    const auto rivals_on = [&](const SlowFlow* flow) {
      return std::ranges::count_if(rivals, [&](TracedLink rival) { return strains(*flow, rival); });
    };
    const auto separates = [&](const SlowFlow* flow) {
      return std::cmp_less(rivals_on(flow), std::max<std::size_t>(rivals.size(), 1));
    };
    SlowFlows flows = untried([&](const SlowFlow& flow) { return strains(flow, link); });
    std::ranges::stable_sort(flows, {}, rivals_on);
    std::size_t all = bad_flows_.at(link).size() + std::ranges::count_if(flows, [&](const SlowFlow* flow) {
                        return asked_.contains(flow);
                      });
    std::size_t apart = std::ranges::count_if(bad_flows_.at(link),
                                              [&](const SlowFlow* flow) { return rivals_on(flow) == 0; });
    const std::size_t before = asked_.size();
    for (const SlowFlow* flow : flows) {
      if (all >= threshold::traced_confirmations &&
          (!separates(flow) || apart >= threshold::confirming_rounds))
        break;
      all += asked_.contains(flow) ? 0 : 1;
      ++apart;
      try_flow(*flow);
    }
    return asked_.size() > before;
  }

  // Until a good flow clears it, or enough are slow that no disturbance did it.
  void try_way_back(TracedLink link) {
    const std::optional<TracedLink> back = links_.opposite(link);
    if (!back || is_as_clear_as(*back, link)) return;
    const auto strains_it = [&](const SlowFlow& flow) { return strains(flow, *back); };
    auto bad = std::ranges::count_if(
        flows_, [&](const auto& entry) { return entry.second.is_bad() && strains_it(entry.second); });
    for (const SlowFlow* flow : untried(strains_it)) {
      if (bad++ < threshold::confirming_rounds) try_flow(*flow);
    }
  }

  // A trial is traced once, so one more trace is the timed one.
  void time_queues(TracedLink link) {
    std::size_t timed = 0;
    for (const SlowFlow* flow : bad_flows_.at(link)) {
      const TracedFlow* path = flow->paths.front();
      if (path->measured_before || std::ranges::count(links_.of(path), link) == 0 ||
          ++timed > threshold::confirming_rounds)
        continue;
      if (path->traces == 1) ask_for(*flow, Recheck::Purpose::timed_trace);
    }
  }

  Inquiry& inquiry_;
  const Domain& domain_;
  const SpeedField& field_;
  SuspectFlows& suspects_;
  TracedLinks links_;
  std::map<FlowKey, SlowFlow> flows_;               // those whose every path is whole
  std::vector<double> carried_gbps_;                // by link, for a good flow
  std::set<std::pair<Member, Member>> contrasted_;  // the pairs that have a good flow
  std::map<TracedLink, SlowFlows> bad_flows_;       // of those pairs
  std::vector<TracedLink> doubted_;                 // those with the most first
  std::vector<std::vector<TracedLink>> named_;
  std::set<TracedLink> named_cables_;  // both ways
  std::set<const SlowFlow*> asked_;
};

}  // namespace

Localization trace_slow_paths(Inquiry& inquiry, const SpeedField& field, Localization found) {
  if (found.blames.empty() || is_latency(field.series->test)) return found;
  SuspectFlows suspects(inquiry, std::move(found),
                        [&](Cell cell) { return flow_label_of(*field.series, cell); });
  if (!suspects.can_be_traced()) return std::move(suspects).settle({}, Tracing::slow_cable);
  SlowPaths paths(inquiry, field, suspects);
  if (inquiry.for_retest) paths.plan();
  return std::move(suspects).settle(paths.causes(), Tracing::slow_cable,
                                    [&](const FlowKey& key) { return paths.can_tell(key); });
}

}  // namespace fabscope::diagnosis
