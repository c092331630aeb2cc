#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "fabscope/core/text.hpp"
#include "run_builder.hpp"

namespace fabscope {
namespace {

using EndpointGroup = std::vector<EndpointId>;

std::string device_and_port(const Endpoint& endpoint) {
  return endpoint.device + ':' + std::to_string(endpoint.port);
}

// The endpoints that measurements tie together, largest group first.
std::vector<EndpointGroup> measured_groups(const MemoryRun& run) {
  std::vector<EndpointId> parents(run.run_info.endpoints.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](EndpointId id) {
    while (parents[id] != id) id = parents[id] = parents[parents[id]];
    return id;
  };
  for (const Measurement& row : run.rows) {
    const EndpointId from = root(row.src);
    parents[from] = root(row.dst);
  }
  std::vector<EndpointGroup> groups(parents.size());
  for (EndpointId id = 0; id < parents.size(); ++id) groups[root(id)].push_back(id);
  std::erase_if(groups, [](const EndpointGroup& group) { return group.empty(); });
  std::stable_sort(groups.begin(), groups.end(), [](const EndpointGroup& left, const EndpointGroup& right) {
    return left.size() > right.size();
  });
  return groups;
}

bool repeats_a_host(const std::vector<Endpoint>& endpoints, const EndpointGroup& group) {
  std::set<std::string_view> hosts;
  return !std::all_of(group.begin(), group.end(),
                      [&](EndpointId id) { return hosts.insert(endpoints[id].host).second; });
}

std::string commonest_device(const std::vector<Endpoint>& endpoints, const EndpointGroup& group) {
  std::map<std::string, std::size_t> counts;
  for (const EndpointId id : group) ++counts[device_and_port(endpoints[id])];
  return std::max_element(counts.begin(), counts.end(),
                          [](const auto& left, const auto& right) { return left.second < right.second; })
      ->first;
}

// A name for each endpoint's rail. Device order differs between hosts, so who was measured with whom decides
// where it can; where pairs cross rails, the device names do.
std::vector<std::string> rail_names(const MemoryRun& run) {
  const std::vector<Endpoint>& endpoints = run.run_info.endpoints;
  std::vector<std::string> names(endpoints.size());
  EndpointGroup everyone(endpoints.size());
  std::iota(everyone.begin(), everyone.end(), 0);
  if (!repeats_a_host(endpoints, everyone)) return names;

  std::set<std::pair<std::string, std::string_view>> taken;  // rail and host
  for (const EndpointGroup& group : measured_groups(run)) {
    const bool crosses = repeats_a_host(endpoints, group);
    std::string shared = commonest_device(endpoints, group);
    const auto is_taken = [&](EndpointId id) { return taken.contains({shared, endpoints[id].host}); };
    if (std::any_of(group.begin(), group.end(), is_taken)) shared += ' ' + std::to_string(group.front());
    for (const EndpointId id : group) {
      names[id] = crosses ? device_and_port(endpoints[id]) : shared;
      taken.emplace(names[id], endpoints[id].host);
    }
  }
  return names;
}

}  // namespace

void assign_imported_rails(MemoryRun& run) {
  std::vector<Endpoint>& endpoints = run.run_info.endpoints;
  if (std::all_of(endpoints.begin(), endpoints.end(),
                  [](const Endpoint& port) { return port.rail != no_rail; }))
    return;
  const std::vector<std::string> names = rail_names(run);
  std::map<std::string, std::int32_t, decltype(&natural_less)> numbers(natural_less);
  for (const std::string& name : names) numbers.emplace(name, 0);
  std::int32_t next = 0;
  for (auto& entry : numbers) entry.second = next++;
  for (EndpointId id = 0; id < endpoints.size(); ++id) endpoints[id].rail = numbers.at(names[id]);
}

}  // namespace fabscope
