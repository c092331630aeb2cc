#include "fabscope/topology/run_topology.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabscope/core/error.hpp"

namespace fabscope {
namespace {

RailTopology infer_rail(const RunSource& run, Test test, std::int32_t rail,
                        const std::vector<EndpointId>& members) {
  const std::vector<Endpoint>& endpoints = run.info().endpoints;
  RailTopology topology{.rail = rail, .measured = std::vector<bool>(members.size())};
  std::vector<std::uint32_t> place(endpoints.size(), no_group);
  for (const EndpointId id : members) {
    place[id] = topology.names.size();
    topology.names.push_back(endpoints[id].name());
    topology.hosts.push_back(endpoints[id].host);
  }
  std::vector<LatencySample> samples;
  std::uint32_t smallest_bytes = UINT32_MAX;
  run.scan({test, rail}, [&](std::span<const Measurement> rows) {
    for (const Measurement& row : rows) {
      const bool usable = on_gpu(row.memory) != run.info().settings.plan.measures_host() &&
                          row.outcome.ok() && row.load != Load::background && row.latency.median_us > 0;
      if (!usable || place[row.dst] == no_group || row.src == row.dst || row.size_bytes > smallest_bytes)
        continue;
      if (row.size_bytes < smallest_bytes) samples.clear();
      smallest_bytes = row.size_bytes;
      samples.push_back({place[row.src], place[row.dst], row.latency.median_us});
    }
  });
  for (const LatencySample& sample : samples)
    topology.measured[sample.a] = topology.measured[sample.b] = true;
  topology.hierarchy = infer_hierarchy(members.size(), std::move(samples));
  return topology;
}

}  // namespace

std::vector<std::vector<std::uint32_t>> RailTopology::groups(std::size_t level) const {
  if (level < hierarchy.levels.size()) return hierarchy.levels[level].groups();
  std::vector<std::uint32_t> all;
  for (std::uint32_t endpoint = 0; endpoint < measured.size(); ++endpoint) {
    if (measured[endpoint]) all.push_back(endpoint);
  }
  if (all.empty()) return {};
  return {all};
}

std::vector<std::uint32_t> RailTopology::unplaced() const {
  std::vector<std::uint32_t> endpoints;
  for (std::uint32_t endpoint = 0; endpoint < measured.size(); ++endpoint) {
    if (!measured[endpoint] || !hierarchy.placed(endpoint)) endpoints.push_back(endpoint);
  }
  return endpoints;
}

RunTopology infer_topology(const RunSource& run, std::optional<std::int32_t> only_rail) {
  std::map<std::int32_t, std::vector<EndpointId>> members;
  for (EndpointId id = 0; id < run.info().endpoints.size(); ++id) {
    const std::int32_t rail = run.info().endpoints[id].rail;
    if (rail != no_rail) members[rail].push_back(id);
  }
  if (only_rail && !members.contains(*only_rail)) {
    const std::string known = members.empty() ? ""
                                              : fmt::format(": its rails are {} to {}",
                                                            members.begin()->first, members.rbegin()->first);
    throw InputError(fmt::format("the run has no rail {}{}", *only_rail, known));
  }
  for (const Test test : run.tests()) {
    if (!is_latency(test)) continue;
    RunTopology topology{.labels = labels_of(run.info()), .test = test};
    for (const auto& [rail, ids] : members) {
      if (only_rail.value_or(rail) == rail) topology.rails.push_back(infer_rail(run, test, rail, ids));
    }
    const auto has_readings = [](const RailTopology& rail) {
      return std::ranges::count(rail.measured, true) > 0;
    };
    if (std::ranges::any_of(topology.rails, has_readings)) return topology;
  }
  throw InputError(
      "the run has no latency between two ports of one rail, which the topology is inferred from");
}

}  // namespace fabscope
