#include <algorithm>
#include <map>
#include <numeric>

#include "fabscope/core/text.hpp"
#include "tracing.hpp"

// A black hole between a leaf and a spine. Traces that leave the leaf by it stop at the leaf, and those that
// would enter by it stop at the spine. Replies are lost in it too, so a stop counts only where the flow
// failed and all its other traces are whole.
namespace fabscope::diagnosis {
namespace {

constexpr std::uint32_t traces_of_a_stop = 2;
constexpr std::size_t routers_across_a_spine = 3;
constexpr std::size_t trials_of_a_pair = 20;

// Where a trace ends early: its source, its destination, and the last router that answered.
using StopKey = std::tuple<Member, Member, std::string>;

struct Stop {
  StopKey key;
  std::size_t silent_hops = 0;
  std::optional<Member> port;  // on the leaf next to which it stopped, if it did
  bool leaving = false;        // it stopped at that leaf, and else one router before it
  bool repeated = false;

  [[nodiscard]] const std::string& router() const { return std::get<2>(key); }
};

// Both directions of a pair with one label, from its lower member.
struct TracedConnection {
  FlowKey key;
  std::vector<Stop> stops;
  std::vector<Stop> telling;  // those at which no working flow's trace stops
  bool worked = false;
  bool failed = false;

  // The stops, entering and leaving, that alone can account for a failure.
  std::array<std::optional<Stop>, 2> ends;

  [[nodiscard]] std::pair<Member, Member> pair() const { return {key.src, key.dst}; }
};

using Connections = std::vector<const TracedConnection*>;

FlowKey from_lower_end(const FlowKey& key) { return key.src < key.dst ? key : key.reversed(); }

class DeadPaths {
 public:
  DeadPaths(Inquiry& inquiry, SuspectFlows& suspects)
      : inquiry_(inquiry),
        readings_(inquiry.domain.readings),
        suspects_(suspects),
        leaf_(readings_.members.size()) {
    find_leaves();
    for (const auto& [key, traced] : readings_.traced) {
      if (key.src < key.dst && suspects.has_sound_ends(key)) add_connection(key);
    }
    find_ends();
    for (const auto& [key, connection] : connections_) {
      for (const std::optional<Stop>& stop : connection.ends) {
        if (stop && stop->repeated && connection.failed && contrasted_.contains(connection.pair()))
          ++failures_[leaf_[*stop->port]][stop->leaving ? 0 : 1][stop->router()];
      }
    }
    for (const auto& [leaf, ends] : failures_) {
      std::size_t leaving = 0;
      for (const auto& entry : ends[0]) leaving += entry.second;
      const auto spine =
          std::ranges::max_element(ends[1], {}, [](const auto& entry) { return entry.second; });
      if (leaving < threshold::stop_confirmations || spine == ends[1].end() ||
          spine->second < threshold::stop_confirmations)
        continue;
      named_[leaf] = {ends[0].begin()->first, spine->first};
      std::ranges::sort(named_[leaf], natural_less);
    }
  }

  [[nodiscard]] std::vector<TracedCause> causes() const {
    std::vector<TracedCause> causes;
    for (const auto& [leaf, addresses] : named_) {
      causes.push_back({{{.kind = FindingKind::link, .addresses = addresses}},
                        [this, own = leaf](const FlowKey& key) { return stops_next_to(key, own); }});
    }
    return causes;
  }

  [[nodiscard]] bool can_tell(const FlowKey& key) const { return connections_.contains(from_lower_end(key)); }

  [[nodiscard]] std::vector<DeadCable> dead_cables() const {
    std::vector<DeadCable> cables;
    for (const auto& [leaf, addresses] : named_) {
      DeadCable& cable = cables.emplace_back(DeadCable{addresses});
      for (const auto& [key, flow] : readings_.traced) {
        if (leaf_[key.dst] == leaf && flow.is_whole() && flow.length > 0)
          cable.of_leaf.insert(flow.hops.back());
      }
    }
    return cables;
  }

  void plan() {
    for (const FlowKey& key : suspects_.sample()) {
      suspects_.trace(key, traces_of_a_stop);
      suspects_.glance(key.src, key.dst);
    }
    if (!suspects_.has_trials_left()) return;
    for (const FlowKey& focus : suspects_.foci([&](const FlowKey& key) { return is_open(key); })) {
      if (!can_tell(focus) || !try_pair(connections_.at(from_lower_end(focus))))
        suspects_.explore(focus.src, focus.dst);
    }
  }

 private:
  // Ports are on one leaf if they have one gateway, or traces to them end at one address.
  void find_leaves() {
    std::iota(leaf_.begin(), leaf_.end(), 0);
    const auto root_of = [&](Member member) {
      while (leaf_[member] != member) member = leaf_[member] = leaf_[leaf_[member]];
      return member;
    };
    std::map<std::string, Member> port_behind;
    const auto join = [&](const std::string& router, Member port) {
      const Member other = root_of(port_behind.try_emplace(router, port).first->second);
      leaf_[root_of(port)] = other;
    };
    for (const auto& [key, flow] : readings_.traced) {
      if (flow.hops.empty()) continue;
      join(flow.hops.front(), key.src);
      if (flow.is_whole()) join(flow.hops.back(), key.dst);
    }
    for (Member member = 0; member < leaf_.size(); ++member) leaf_[member] = root_of(member);
    for (const auto& [key, flow] : readings_.traced) {
      if (flow.is_whole() && flow.length > 1) passed_.emplace(flow.hops[flow.length - 2], leaf_[key.dst]);
    }
  }

  void add_connection(const FlowKey& key) {
    TracedConnection connection{key};
    std::optional<Measurement> last;
    for (const FlowKey& way : {key, key.reversed()}) {
      const std::vector<const TracedFlow*> paths = suspects_.paths_of(way);
      if (paths.empty()) return;
      for (const TracedFlow* path : paths) {
        if (path->is_whole()) continue;
        Stop stop{{way.src, way.dst, path->hops.empty() ? "" : path->hops.back()},
                  path->length - path->hops.size()};
        stop.leaving = path->hops.size() == 1;
        stop.repeated = path->traces >= traces_of_a_stop;
        if (path->length >= routers_across_a_spine && (stop.leaving || stop.silent_hops == 1))
          stop.port = stop.leaving ? way.src : way.dst;
        connection.stops.push_back(std::move(stop));
      }
      for (const Measurement& row : paths.front()->rows) {
        if (!last || row.round > last->round) last = row;
      }
    }
    connection.worked = last && last->outcome.ok();
    connection.failed = last && !connection.worked;
    if (connection.worked) contrasted_.insert(connection.pair());
    for (const Stop& stop : connection.stops) {
      if (connection.worked) harmless_.insert(stop.key);
    }
    connections_.emplace(key, std::move(connection));
  }

  // Where routers hash both directions alike, every flow over the cable stops at both of its ends. Elsewhere
  // the second of two stops may be a lost reply.
  void find_ends() {
    std::set<std::pair<Member, Member>> asymmetric;
    for (auto& [key, connection] : connections_) {
      std::ranges::copy_if(connection.stops, std::back_inserter(connection.telling),
                           [&](const Stop& one) { return !harmless_.contains(one.key); });
      if (connection.telling.size() == 1 && connection.telling.front().leaving)
        asymmetric.insert(connection.pair());
    }
    for (auto& [key, connection] : connections_) {
      const std::vector<Stop>& stops = connection.telling;
      const bool of_one_cable = stops.size() == 2 && stops[0].port == stops[1].port &&
                                stops[0].leaving != stops[1].leaving &&
                                !asymmetric.contains(connection.pair());
      for (const Stop& stop : stops) {
        if (stop.port && (stops.size() == 1 || of_one_cable)) connection.ends[stop.leaving ? 1 : 0] = stop;
      }
    }
  }

  [[nodiscard]] bool stops_next_to(const FlowKey& key, Member leaf) const {
    return std::ranges::any_of(connections_.at(from_lower_end(key)).stops,
                               [&](const Stop& stop) { return stop.port && leaf_[*stop.port] == leaf; });
  }

  [[nodiscard]] Connections of_pair(std::pair<Member, Member> pair) const {
    Connections own;
    for (auto entry = connections_.lower_bound({pair.first, pair.second});
         entry != connections_.end() && entry->second.pair() == pair; ++entry)
      own.push_back(&entry->second);
    return own;
  }

  // A pair that has had its trials makes way for another.
  [[nodiscard]] bool is_open(const FlowKey& key) const {
    if (!can_tell(key)) return false;
    const TracedConnection& suspect = connections_.at(from_lower_end(key));
    const auto tried = std::ranges::count_if(
        of_pair(suspect.pair()), [](const TracedConnection* one) { return one->worked || one->failed; });
    return tried <
               (contrasted_.contains(suspect.pair()) ? trials_of_a_pair : threshold::traced_confirmations) &&
           std::ranges::any_of(suspect.telling, [](const Stop& stop) { return stop.port.has_value(); }) &&
           std::ranges::none_of(named_, [&](const auto& entry) { return stops_next_to(key, entry.first); });
  }

  void try_connection(const TracedConnection& connection) {
    const PlanSettings& plan = inquiry_.domain.context.plan();
    const auto& [src, dst, flow_label] = connection.key;
    // Any test shows whether it connects, and different pairs share one timeout.
    inquiry_.diagnosis.rechecks.push_back(
        {.purpose = Recheck::Purpose::traced_path,
         .test = plan.tests.front(),
         .size_bytes = plan.sizes_for(plan.tests.front()).front(),
         .load = Load::concurrent,
         .flows = {{readings_.members[src], readings_.members[dst], flow_label}},
         .needs = {std::uint64_t{readings_.members[src]} << 32 | readings_.members[dst]}});
    if (!connection.stops.empty()) suspects_.trace(connection.key, traces_of_a_stop);
  }

  // The label that is likeliest to work: its traces get furthest, and do not stop as those of a failed one.
  void try_contrast(const Connections& own) {
    const auto promise = [&](const TracedConnection* one) {
      std::size_t silent_hops = 0;
      for (const Stop& stop : one->stops) silent_hops += stop.silent_hops;
      const bool like_a_failure = std::ranges::any_of(own, [&](const TracedConnection* other) {
        return other->failed && std::ranges::equal(other->stops, one->stops, {}, &Stop::key, &Stop::key);
      });
      return std::pair(like_a_failure, silent_hops);
    };
    Connections untried = own;
    std::erase_if(untried, [](const TracedConnection* one) { return one->failed; });
    if (!untried.empty()) try_connection(*std::ranges::min(untried, {}, promise));
  }

  // Tries labels of the suspect's pair that stop at either end of the cable, and one that should work. False
  // if too few are traced.
  bool try_pair(const TracedConnection& suspect) {
    const Connections own = of_pair(suspect.pair());
    if (!contrasted_.contains(suspect.pair())) try_contrast(own);
    bool enough = true;
    for (const Stop& seen : suspect.telling) {
      if (!seen.port) continue;
      for (const int side : {0, 1}) {
        Connections like;
        std::ranges::copy_if(own, std::back_inserter(like), [&](const TracedConnection* one) {
          return one->ends[side] && one->ends[side]->port == seen.port;
        });
        enough = try_stops(std::move(like), side) && enough;
      }
    }
    return enough;
  }

  // First the routers at which flows have failed, then those from which no trace went on.
  bool try_stops(Connections like, int side) {
    std::map<std::string, std::array<std::size_t, 2>> outcomes;  // failed and worked
    for (const TracedConnection* one : like) {
      outcomes[one->ends[side]->router()][0] += one->failed ? 1 : 0;
      outcomes[one->ends[side]->router()][1] += one->worked ? 1 : 0;
    }
    std::size_t failed = 0;
    for (const auto& entry : outcomes) failed = std::max(failed, entry.second[0]);
    const std::size_t tried =
        std::erase_if(like, [](const TracedConnection* one) { return one->worked || one->failed; });
    if (failed >= threshold::stop_confirmations) return true;
    std::ranges::stable_sort(like, {}, [&](const TracedConnection* one) {
      const Stop& stop = *one->ends[side];
      return std::tuple(outcomes[stop.router()][0] == 0, outcomes[stop.router()][1],
                        passed_.contains({stop.router(), leaf_[*stop.port]}));
    });
    const std::size_t wanted = threshold::stop_confirmations - failed;
    for (std::size_t index = 0; index < std::min(wanted, like.size()); ++index) try_connection(*like[index]);
    return like.size() > wanted && tried == 0;
  }

  Inquiry& inquiry_;
  const Readings& readings_;
  SuspectFlows& suspects_;
  std::vector<Member> leaf_;                         // by member: one of the same leaf
  std::set<std::pair<std::string, Member>> passed_;  // routers from which a trace went on to a leaf
  std::map<FlowKey, TracedConnection> connections_;
  std::set<std::pair<Member, Member>> contrasted_;  // the pairs that work with some label
  std::set<StopKey> harmless_;
  // By leaf, for flows that leave and enter it: how many failed at each address.
  std::map<Member, std::array<std::map<std::string, std::size_t>, 2>> failures_;
  std::map<Member, std::vector<std::string>> named_;  // by leaf
};

}  // namespace

Localization trace_dead_paths(Inquiry& inquiry, Localization found) {
  const Readings& readings = inquiry.domain.readings;
  SuspectFlows suspects(inquiry, std::move(found), [&](Cell cell) {
    const auto failure = readings.failures.find(cell);
    return failure == readings.failures.end() ? 0 : failure->second.flow_label;
  });
  if (!suspects.can_be_traced()) return std::move(suspects).settle({}, Tracing::dead_cable);
  DeadPaths paths(inquiry, suspects);
  if (inquiry.for_retest) paths.plan();
  inquiry.diagnosis.dead_cables = paths.dead_cables();
  return std::move(suspects).settle(paths.causes(), Tracing::dead_cable,
                                    [&](const FlowKey& key) { return paths.can_tell(key); });
}

void name_dead_cables_alike(Diagnosis& diagnosis) {
  for (const DeadCable& cable : diagnosis.dead_cables) {
    const auto first = std::ranges::find_if(diagnosis.dead_cables, [&](const DeadCable& other) {
      return &other == &cable || std::ranges::any_of(cable.of_leaf, [&](const std::string& address) {
        return other.of_leaf.contains(address);
      });
    });
    for (Hypothesis& hypothesis : diagnosis.hypotheses) {
      if (hypothesis.component().addresses == cable.addresses)
        hypothesis.candidates.front().addresses = first->addresses;
    }
  }
}

}  // namespace fabscope::diagnosis
