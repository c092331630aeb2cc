#include "endpoint_grid.hpp"

#include <algorithm>
#include <map>

#include "fabscope/core/text.hpp"

namespace fabscope::plan {

EndpointGrid::EndpointGrid(const std::vector<Endpoint>& endpoints) : places_(endpoints.size()) {
  std::map<std::int32_t, std::uint32_t> rail_numbers;
  std::map<std::string_view, std::vector<EndpointId>> by_host;
  for (EndpointId id = 0; id < endpoints.size(); ++id) {
    if (endpoints[id].rail == no_rail) continue;
    rail_numbers[endpoints[id].rail] = 0;
    by_host[endpoints[id].host].push_back(id);
  }
  std::uint32_t next_rail = 0;
  for (auto& entry : rail_numbers) entry.second = next_rail++;
  members_.resize(next_rail);

  std::vector<std::string_view> names;
  for (const auto& entry : by_host) names.push_back(entry.first);
  std::stable_sort(names.begin(), names.end(), natural_less);
  for (const std::string_view name : names) {
    std::vector<std::uint32_t> next_host(rails(), hosts_);
    for (const EndpointId id : by_host[name]) {
      const std::uint32_t rail = rail_numbers[endpoints[id].rail];
      const std::uint32_t host = next_host[rail]++;
      hosts_ = std::max(hosts_, host + 1);
      table_.resize(std::size_t{hosts_} * rails(), no_endpoint);
      table_[host * rails() + rail] = id;
      places_[id] = {host, rail, static_cast<std::uint32_t>(members_[rail].size())};
      members_[rail].push_back(id);
    }
  }

  const auto fabric = [&](std::uint32_t rail) { return endpoints[members_[rail].front()].fabric; };
  fabrics_.resize(rails());
  for (std::uint32_t rail = 0; rail < rails(); ++rail) {
    for (std::uint32_t other = 0; other < rails(); ++other) {
      if (fabric(other) == fabric(rail)) fabrics_[rail].push_back(other);
    }
    most_rails_of_a_fabric_ = std::max<std::uint32_t>(most_rails_of_a_fabric_, fabrics_[rail].size());
  }
}

std::uint32_t EndpointGrid::rail_after(std::uint32_t rail, std::uint32_t shift) const {
  if (shift == 0) return rail;
  const std::vector<std::uint32_t>& rails = fabrics_[rail];
  return rails[(std::ranges::lower_bound(rails, rail) - rails.begin() + shift) % rails.size()];
}

}  // namespace fabscope::plan
