// Which rails are one fabric. Only traffic tells a storage fabric from the compute fabric beside it.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "fabscope/core/text.hpp"
#include "fabscope/plan/calibration.hpp"
#include "seating.hpp"

namespace fabscope {
namespace {

// Every rail of a few hosts with every rail of the next of them. One dead port then hides nothing.
Round probes_across_rails(const std::vector<Endpoint>& endpoints, const plan::Seating& seating) {
  constexpr std::uint32_t most_hosts = 4;
  const auto is_active = [&](EndpointId id) {
    return id != no_endpoint && endpoints[id].state == PortState::active;
  };
  std::vector<std::vector<EndpointId>> hosts(seating.seats());
  for (std::uint32_t seat = 0; seat < seating.seats(); ++seat) {
    for (std::uint32_t rail = 0; rail < seating.rails(); ++rail) {
      if (is_active(seating.at(seat, rail))) hosts[seat].push_back(seating.at(seat, rail));
    }
  }
  std::ranges::stable_sort(hosts, std::greater{}, &std::vector<EndpointId>::size);
  hosts.resize(std::min(most_hosts, seating.seats()));
  Round round;
  // A ring of two has only one link.
  for (std::size_t host = hosts.size() > 2 ? 0 : 1; host < hosts.size(); ++host) {
    for (const EndpointId first : hosts[host]) {
      for (const EndpointId second : hosts[(host + 1) % hosts.size()])
        round.links.push_back({first, second, 1});
    }
  }
  return round;
}

std::string fabric_words(const std::vector<std::uint32_t>& rails, const std::vector<Endpoint>& endpoints,
                         const plan::Seating& seating) {
  std::vector<std::string> numbers;
  std::vector<std::string> devices;
  for (const std::uint32_t rail : rails) {
    const Endpoint& example = endpoints[seating.members(rail).front()];
    numbers.push_back(std::to_string(example.rail));
    devices.push_back(fmt::format("{}:{}", example.device, example.port));
  }
  return fmt::format("rail{} {} ({})", rails.size() > 1 ? "s" : "", join(numbers, ", "), join(devices, ", "));
}

}  // namespace

std::string find_fabrics(std::vector<Endpoint>& endpoints, RoundRunner& runner, double timeout_seconds) {
  const plan::Seating seating(endpoints);
  if (seating.rails() < 2) return "";
  Round round = probes_across_rails(endpoints, seating);
  if (round.links.empty()) return "";
  round.probe_timeout_seconds = timeout_seconds;
  runner.submit(round);
  const RoundResult result = runner.collect();

  std::vector<std::uint32_t> lowest_rail(seating.rails());  // that each rail reaches
  std::iota(lowest_rail.begin(), lowest_rail.end(), 0);
  std::vector<bool> works(seating.rails());
  for (std::size_t link = 0; link < round.links.size(); ++link) {
    const Outcome& outcome = result.links[link].outcome;
    if (!outcome.ok() && outcome.status != Status::mtu_mismatch) continue;
    const std::uint32_t first = seating.rail_of(round.links[link].first);
    const std::uint32_t second = seating.rail_of(round.links[link].second);
    works[first] = works[second] = true;
    const auto [kept, merged] = std::minmax({lowest_rail[first], lowest_rail[second]});
    std::ranges::replace(lowest_rail, merged, kept);
  }
  // Where no two rails reach each other, those on one model of adapter are the planes of one fabric.
  if (std::set(lowest_rail.begin(), lowest_rail.end()).size() == seating.rails()) {
    std::map<std::string, std::uint32_t> by_model;
    for (std::uint32_t rail = 0; rail < seating.rails(); ++rail)
      lowest_rail[rail] =
          by_model.try_emplace(endpoints[seating.members(rail).front()].board_id, rail).first->second;
  }
  // A rail that answers nowhere is broken, and no fabric of its own.
  std::map<std::uint32_t, std::vector<std::uint32_t>> groups;
  for (std::uint32_t rail = 0; rail < seating.rails(); ++rail) {
    if (works[rail]) groups[lowest_rail[rail]].push_back(rail);
  }
  std::vector<std::vector<std::uint32_t>> fabrics;
  for (auto& [lowest, rails] : groups) fabrics.push_back(std::move(rails));
  std::ranges::stable_sort(fabrics, std::greater{}, &std::vector<std::uint32_t>::size);
  if (fabrics.size() < 2) return "";

  std::vector<std::string> words;
  for (std::size_t fabric = 0; fabric < fabrics.size(); ++fabric) {
    for (const std::uint32_t rail : fabrics[fabric]) {
      for (const EndpointId id : seating.members(rail)) endpoints[id].fabric = fabric;
    }
    words.push_back(
        fmt::format("fabric {} is {}", fabric, fabric_words(fabrics[fabric], endpoints, seating)));
  }
  return fmt::format(
      "There are {} separate fabrics, which do not reach each other: {}. Rails are crossed and compared only "
      "within "
      "each. If they should be one, check the links between their switches.",
      fabrics.size(), join(words, "; "));
}

}  // namespace fabscope
