// Which rails are one fabric. Only traffic tells a storage fabric from the compute fabric beside it.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "endpoint_grid.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/plan/calibration.hpp"

namespace fabscope {
namespace {

// Every rail of a few hosts with every rail of the next of them. One dead port then hides nothing.
Round probes_across_rails(const std::vector<Endpoint>& endpoints, const plan::EndpointGrid& grid) {
  constexpr std::uint32_t most_hosts = 4;
  const auto is_active = [&](EndpointId id) {
    return id != no_endpoint && endpoints[id].state == PortState::active;
  };
  std::vector<std::vector<EndpointId>> hosts(grid.hosts());
  for (std::uint32_t host = 0; host < grid.hosts(); ++host) {
    for (std::uint32_t rail = 0; rail < grid.rails(); ++rail) {
      if (is_active(grid.at(host, rail))) hosts[host].push_back(grid.at(host, rail));
    }
  }
  std::ranges::stable_sort(hosts, std::greater{}, &std::vector<EndpointId>::size);
  hosts.resize(std::min(most_hosts, grid.hosts()));
  Round round;
  // A ring of two has only one connection.
  for (std::size_t host = hosts.size() > 2 ? 0 : 1; host < hosts.size(); ++host) {
    for (const EndpointId first : hosts[host]) {
      for (const EndpointId second : hosts[(host + 1) % hosts.size()])
        round.connections.push_back({first, second, 1});
    }
  }
  return round;
}

std::string fabric_words(const std::vector<std::uint32_t>& rails, const std::vector<Endpoint>& endpoints,
                         const plan::EndpointGrid& grid) {
  std::vector<std::string> numbers;
  std::vector<std::string> devices;
  for (const std::uint32_t rail : rails) {
    const Endpoint& example = endpoints[grid.members(rail).front()];
    numbers.push_back(std::to_string(example.rail));
    devices.push_back(fmt::format("{}:{}", example.device, example.port));
  }
  return fmt::format("rail{} {} ({})", rails.size() > 1 ? "s" : "", join(numbers, ", "), join(devices, ", "));
}

}  // namespace

std::string find_fabrics(std::vector<Endpoint>& endpoints, RoundRunner& runner, double timeout_seconds) {
  const plan::EndpointGrid grid(endpoints);
  if (grid.rails() < 2) return "";
  Round round = probes_across_rails(endpoints, grid);
  if (round.connections.empty()) return "";
  round.probe_timeout_seconds = timeout_seconds;
  runner.submit(round);
  const RoundResult result = runner.collect();

  std::vector<std::uint32_t> lowest_rail(grid.rails());  // that each rail reaches
  std::iota(lowest_rail.begin(), lowest_rail.end(), 0);
  std::vector<bool> works(grid.rails());
  for (std::size_t connection = 0; connection < round.connections.size(); ++connection) {
    const Outcome& outcome = result.connections[connection].outcome;
    if (!outcome.ok() && outcome.status != Status::mtu_mismatch) continue;
    const std::uint32_t first = grid.rail_of(round.connections[connection].first);
    const std::uint32_t second = grid.rail_of(round.connections[connection].second);
    works[first] = works[second] = true;
    const auto [kept, merged] = std::minmax({lowest_rail[first], lowest_rail[second]});
    std::ranges::replace(lowest_rail, merged, kept);
  }
  // Where no two rails reach each other, those on one model of adapter are the planes of one fabric.
  if (std::set(lowest_rail.begin(), lowest_rail.end()).size() == grid.rails()) {
    std::map<std::string, std::uint32_t> by_model;
    for (std::uint32_t rail = 0; rail < grid.rails(); ++rail)
      lowest_rail[rail] =
          by_model.try_emplace(endpoints[grid.members(rail).front()].board_id, rail).first->second;
  }
  // A rail that answers nowhere is broken, and no fabric of its own.
  std::map<std::uint32_t, std::vector<std::uint32_t>> groups;
  for (std::uint32_t rail = 0; rail < grid.rails(); ++rail) {
    if (works[rail]) groups[lowest_rail[rail]].push_back(rail);
  }
  std::vector<std::vector<std::uint32_t>> fabrics;
  for (auto& [lowest, rails] : groups) fabrics.push_back(std::move(rails));
  std::ranges::stable_sort(fabrics, std::greater{}, &std::vector<std::uint32_t>::size);
  if (fabrics.size() < 2) return "";

  std::vector<std::string> words;
  for (std::size_t fabric = 0; fabric < fabrics.size(); ++fabric) {
    for (const std::uint32_t rail : fabrics[fabric]) {
      for (const EndpointId id : grid.members(rail)) endpoints[id].fabric = fabric;
    }
    words.push_back(fmt::format("fabric {} is {}", fabric, fabric_words(fabrics[fabric], endpoints, grid)));
  }
  return fmt::format(
      "There are {} separate fabrics, which do not reach each other: {}. Rails are crossed and compared only "
      "within each. If they should be one, check the links between their switches.",
      fabrics.size(), join(words, "; "));
}

}  // namespace fabscope
