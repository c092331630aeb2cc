#include "router.hpp"

#include <set>
#include <tuple>

namespace fabscope::survey {

DirectedRoute Router::to(PortRef at) const {
  if (fabric_.is_switch(at.node)) return routes_.at(at.node);
  return at == origin_ ? DirectedRoute{} : through(fabric_.peer(at));
}

DirectedRoute Router::through(PortRef exit) const {
  DirectedRoute route = to(exit);
  route.push_back(exit.port);
  return route;
}

void Router::doubt(PortRef at) {
  NodeId node = origin_.node;
  for (const std::uint8_t exit : to(at)) {
    const LinkId link = fabric_.port({node, exit}).out;
    node = fabric_.target(link).node;
    ++cable_doubts_[cable_of(link)];
    ++switch_doubts_[node];
  }
}

// The least doubted routes, and of those the shortest.
void Router::reroute() {
  std::set<std::tuple<std::uint64_t, std::size_t, NodeId, DirectedRoute>> frontier{{0, 0, origin_.node, {}}};
  std::set<NodeId> reached;
  while (!frontier.empty()) {
    const auto [doubts, hops, node, route] = frontier.extract(frontier.begin()).value();
    if (!reached.insert(node).second) continue;
    if (fabric_.is_switch(node)) routes_[node] = route;
    // The last hop is for what lies behind the switch.
    if (hops + 1 >= max_directed_hops) continue;
    for (std::uint32_t exit = 1; exit < fabric_.nodes[node].ports.size(); ++exit) {
      const NodeId next = fabric_.peer({node, exit}).node;
      const bool forwards = fabric_.is_switch(node) || exit == origin_.port;
      if (!forwards || !routes_.contains(next) || reached.contains(next)) continue;
      DirectedRoute longer = route;
      longer.push_back(exit);
      frontier.emplace(
          doubts + cable_doubts_[cable_of(fabric_.port({node, exit}).out)] + switch_doubts_[next], hops + 1,
          next, std::move(longer));
    }
  }
}

}  // namespace fabscope::survey
