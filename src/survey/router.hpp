#pragma once

#include <map>

#include "fabscope/fabric/fabric.hpp"
#include "fabscope/survey/packets.hpp"

namespace fabscope::survey {

// Directed routes from one local port. A bad cable or a dead switch silences all that is reached through it,
// so routes are laid anew around what the lost packets had in common.
class Router {
 public:
  Router(const Fabric& fabric, PortRef origin) : fabric_(fabric), origin_(origin) {}

  void add_switch(NodeId node, DirectedRoute route) { routes_[node] = std::move(route); }
  // To a switch that was added, or to an adapter's port that was reached from one or from the origin.
  [[nodiscard]] DirectedRoute to(PortRef at) const;
  [[nodiscard]] DirectedRoute through(PortRef exit) const;

  // A question to there was lost.
  void doubt(PortRef at);
  void reroute();

 private:
  const Fabric& fabric_;
  PortRef origin_;
  std::map<NodeId, DirectedRoute> routes_;
  std::map<CableId, std::uint64_t> cable_doubts_;
  std::map<NodeId, std::uint64_t> switch_doubts_;
};

}  // namespace fabscope::survey
