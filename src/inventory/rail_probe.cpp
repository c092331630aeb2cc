#include <algorithm>
#include <map>
#include <stdexcept>

#include "fabscope/core/hostlist.hpp"
#include "fabscope/inventory/islands.hpp"
#include "fabscope/inventory/rails.hpp"

namespace fabscope {
namespace {

class RailConfirmer {
 public:
  RailConfirmer(Rails& rails, const AnswerProbe& probe)
      : rails_(rails), ports_(rails.endpoints), probe_(probe), islands_(rails) {
    for (EndpointId id = 0; id < ports_.size(); ++id) {
      if (ports_[id].rail != no_rail) hosts_[ports_[id].host].push_back(id);
    }
  }

  bool confirm() {
    join_answering(islands_.ring_pairs());
    if (islands_.has_split_groups()) join_answering(islands_.bridging_pairs(1));
    choose_cores();
    const auto pairs = stray_pairs();
    const auto answers = ask(pairs);
    for (std::size_t index = 0; index < pairs.size(); ++index) {
      if (answers[index]) answering_rails_[pairs[index].src].push_back(ports_[pairs[index].dst].rail);
    }
    std::vector<std::string> changed_hosts;
    for (const auto& [host, ids] : hosts_) {
      if (move_strays(ids)) changed_hosts.push_back(host);
    }
    if (changed_hosts.empty()) return false;
    rails_.notes.push_back(compress_hostlist(changed_hosts) +
                           ": ports answer only on other rails than their slots suggest, and were measured "
                           "there. If the hosts are built alike, cables are swapped.");
    return true;
  }

 private:
  std::vector<bool> ask(const std::vector<ProbePair>& pairs) {
    if (pairs.empty()) return {};
    std::vector<bool> answers = probe_(pairs);
    if (answers.size() != pairs.size()) throw std::logic_error("a probe must answer for every pair");
    return answers;
  }

  void join_answering(const std::vector<ProbePair>& pairs) {
    const auto answers = ask(pairs);
    for (std::size_t index = 0; index < pairs.size(); ++index) {
      if (answers[index]) islands_.join(pairs[index]);
    }
  }

  // A rail's core is its largest island. Where a rail splits evenly, all rails must side with the same
  // hosts, so the best connected host decides.
  void choose_cores() {
    const std::vector<EndpointId>* best_host = nullptr;
    std::size_t best_reach = 0;
    for (const auto& [host, ids] : hosts_) {
      std::size_t reach = 0;
      for (const EndpointId id : ids)
        reach += ports_[id].state == PortState::active ? islands_.size_of(id) : 0;
      if (reach <= best_reach) continue;
      best_reach = reach;
      best_host = &ids;
    }
    cores_.resize(rails_.count);
    in_core_.resize(ports_.size());
    if (best_host == nullptr) return;
    for (std::int32_t rail = 0; rail < rails_.count; ++rail) {
      const auto islands = islands_.of_rail(rail);
      for (const auto& island : islands) {
        const bool has_best_host = std::find_first_of(island.begin(), island.end(), best_host->begin(),
                                                      best_host->end()) != island.end();
        if (cores_[rail].empty() || (has_best_host && 2 * island.size() >= islands.front().size())) {
          cores_[rail] = island;
        }
      }
      for (const EndpointId id : cores_[rail]) in_core_[id] = true;
    }
  }

  // A port can only move to a rail on which its host has no working port, so one dead port asks nothing more.
  std::vector<ProbePair> stray_pairs() {
    std::vector<ProbePair> pairs;
    std::vector<std::size_t> asked(rails_.count);
    for (const auto& [host, ids] : hosts_) {
      std::vector<EndpointId> unsettled = ids;
      std::erase_if(unsettled, [&](EndpointId id) { return in_core_[id]; });
      if (unsettled.size() < 2) continue;
      for (const EndpointId stray : unsettled) {
        if (ports_[stray].state != PortState::active) continue;
        // Its own rail too: it may only have had dead neighbours in the ring.
        for (const EndpointId place : unsettled) {
          const std::int32_t rail = ports_[place].rail;
          const auto& core = cores_[rail];
          if (asked[rail] >= core.size() * max_probes_per_endpoint) continue;
          pairs.push_back({stray, core[asked[rail]++ % core.size()]});
        }
      }
    }
    return pairs;
  }

  [[nodiscard]] bool answers_on(EndpointId id, std::int32_t rail) const {
    const auto found = answering_rails_.find(id);
    return found != answering_rails_.end() &&
           std::count(found->second.begin(), found->second.end(), rail) > 0;
  }

  bool move_strays(const std::vector<EndpointId>& ids) {
    const auto settled = [&](EndpointId id) { return in_core_[id] || answers_on(id, ports_[id].rail); };
    bool moved = false;
    for (const EndpointId stray : ids) {
      for (const EndpointId holder : ids) {
        if (settled(stray) || settled(holder) || !answers_on(stray, ports_[holder].rail)) continue;
        std::swap(ports_[stray].rail, ports_[holder].rail);
        moved = true;
      }
    }
    return moved;
  }

  Rails& rails_;
  std::vector<Endpoint>& ports_;
  const AnswerProbe& probe_;
  Islands islands_;
  std::map<std::string, std::vector<EndpointId>> hosts_;
  std::vector<std::vector<EndpointId>> cores_;  // by rail
  std::vector<bool> in_core_;
  std::map<EndpointId, std::vector<std::int32_t>> answering_rails_;
};

}  // namespace

bool confirm_rails(Rails& rails, const AnswerProbe& probe) {
  return rails.count > 1 && RailConfirmer(rails, probe).confirm();
}

}  // namespace fabscope
