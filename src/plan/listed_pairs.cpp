#include <fmt/core.h>

#include <unordered_map>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "schedule.hpp"

namespace fabscope::plan {
namespace {

class NameIndex {
 public:
  explicit NameIndex(const std::vector<Endpoint>& endpoints) : endpoints_(endpoints) {
    for (EndpointId id = 0; id < endpoints.size(); ++id) {
      const Endpoint& endpoint = endpoints[id];
      ids_[lower_case(endpoint.host)].push_back(id);
      if (endpoint.device.empty()) continue;
      ids_[lower_case(endpoint.host + '/' + endpoint.device)].push_back(id);
      ids_[lower_case(endpoint.name())].push_back(id);
    }
  }

  [[nodiscard]] std::vector<EndpointId> find(const std::string& name, const std::string& place) const {
    const auto found = ids_.find(lower_case(name));
    if (found == ids_.end()) {
      throw InputError(fmt::format("{}: '{}' is no host or endpoint of this job; names look like {}", place,
                                   name, endpoints_.empty() ? "cn1/mlx5_0:1" : endpoints_.front().name()));
    }
    std::vector<EndpointId> ids = found->second;
    std::erase_if(ids, [this](EndpointId id) { return endpoints_[id].rail == no_rail; });
    if (ids.empty()) {
      throw InputError(fmt::format("{}: {} is on no rail: {}", place, name,
                                   endpoints_[found->second.front()].excluded_because));
    }
    return ids;
  }

 private:
  const std::vector<Endpoint>& endpoints_;
  std::unordered_map<std::string, std::vector<EndpointId>> ids_;
};

}  // namespace

Batch resolve_listed_pairs(const RunInfo& run) {
  const PlanSettings& settings = run.settings.plan;
  const NameIndex names(run.endpoints);
  Batch pairs;
  std::unordered_map<std::uint64_t, std::size_t> places;
  const auto add = [&](EndpointId src, EndpointId dst) {
    const auto [place, is_new] = places.emplace(unordered_key(src, dst), pairs.size());
    if (is_new) pairs.push_back({src, dst, settings.bidirectional});
    if (pairs[place->second].first != src) pairs[place->second].both_ways = true;
  };

  for (std::size_t at = 0; at + 1 < settings.listed_pairs.size(); at += 2) {
    const std::string place =
        at / 2 < settings.pair_lines.size()
            ? fmt::format("--pairs {}, line {}", settings.pairs_file, settings.pair_lines[at / 2])
            : "--pairs";
    const std::vector<EndpointId> sources = names.find(settings.listed_pairs[at], place);
    const std::vector<EndpointId> destinations = names.find(settings.listed_pairs[at + 1], place);
    const auto may_meet = [&](const Endpoint& one, const Endpoint& other) {
      return one.rail == other.rail || sources.size() + destinations.size() == 2 ||
             (settings.rails == RailMode::cross && one.fabric == other.fabric);
    };
    bool matched = false;
    for (const EndpointId src : sources) {
      for (const EndpointId dst : destinations) {
        if (src == dst || !may_meet(run.endpoints[src], run.endpoints[dst])) continue;
        add(src, dst);
        matched = true;
      }
    }
    if (!matched) {
      throw InputError(fmt::format("{}: {} and {} are not two different ports on one rail", place,
                                   settings.listed_pairs[at], settings.listed_pairs[at + 1]));
    }
  }
  return pairs;
}

}  // namespace fabscope::plan
