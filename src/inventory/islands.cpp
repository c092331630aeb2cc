#include "fabscope/inventory/islands.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "fabscope/core/random.hpp"

namespace fabscope {

Islands::Islands(const Rails& rails) : members_(rails.count), sizes_(rails.endpoints.size(), 1) {
  for (EndpointId id = 0; id < rails.endpoints.size(); ++id) {
    const Endpoint& port = rails.endpoints[id];
    parents_.push_back(id);
    if (port.rail != no_rail && port.state == PortState::active) members_[port.rail].push_back(id);
  }
}

std::vector<ProbePair> Islands::ring_pairs() const {
  std::vector<ProbePair> pairs;
  for (const auto& ring : members_) {
    for (std::size_t next = 1; next < ring.size(); ++next) pairs.push_back({ring[next - 1], ring[next]});
    if (ring.size() > 2) pairs.push_back({ring.back(), ring.front()});
  }
  return pairs;
}

std::vector<ProbePair> Islands::bridging_pairs(std::uint64_t attempt) const {
  constexpr std::size_t largest_tried = 3;
  constexpr std::size_t random_tried = 6;
  Random random(attempt);
  std::vector<ProbePair> pairs;
  std::set<std::pair<EndpointId, EndpointId>> listed;
  std::vector<std::size_t> loads(parents_.size());
  const auto add = [&](const std::vector<EndpointId>& from, const std::vector<EndpointId>& to) {
    const EndpointId src = from[random.below(from.size())];
    const EndpointId dst = to[random.below(to.size())];
    if (&from == &to || std::max(loads[src], loads[dst]) >= max_probes_per_endpoint) return;
    if (!listed.insert(std::minmax(src, dst)).second) return;
    ++loads[src];
    ++loads[dst];
    pairs.push_back({src, dst});
  };
  for (std::size_t rail = 0; rail < members_.size(); ++rail) {
    const auto islands = of_rail(static_cast<std::int32_t>(rail));
    const bool few = islands.size() <= largest_tried + random_tried;
    for (const auto& island : islands) {
      for (std::size_t other = 0; other < (few ? islands.size() : largest_tried); ++other) {
        add(island, islands[other]);
      }
      for (std::size_t tried = 0; !few && tried < random_tried; ++tried) {
        add(island, islands[random.below(islands.size())]);
      }
    }
  }
  return pairs;
}

void Islands::join(const ProbePair& pair) {
  EndpointId larger = root_of(pair.src);
  EndpointId smaller = root_of(pair.dst);
  if (larger == smaller) return;
  if (sizes_[larger] < sizes_[smaller]) std::swap(larger, smaller);
  parents_[smaller] = larger;
  sizes_[larger] += sizes_[smaller];
}

std::vector<std::vector<EndpointId>> Islands::of_rail(std::int32_t rail) const {
  std::vector<std::vector<EndpointId>> islands;
  std::map<EndpointId, std::size_t> places;
  for (const EndpointId id : members_[rail]) {
    const auto [place, added] = places.try_emplace(root_of(id), islands.size());
    if (added) islands.emplace_back();
    islands[place->second].push_back(id);
  }
  std::stable_sort(islands.begin(), islands.end(),
                   [](const auto& left, const auto& right) { return left.size() > right.size(); });
  return islands;
}

bool Islands::has_split_groups() const {
  for (std::size_t rail = 0; rail < members_.size(); ++rail) {
    const auto islands = of_rail(static_cast<std::int32_t>(rail));
    if (islands.size() < 2 || members_[rail].size() == 2) continue;
    if (islands[1].size() > 1 || 2 * islands[0].size() <= members_[rail].size()) return true;
  }
  return false;
}

EndpointId Islands::root_of(EndpointId id) const {
  while (parents_[id] != id) id = parents_[id];
  return id;
}

}  // namespace fabscope
