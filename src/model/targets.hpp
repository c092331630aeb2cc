#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "fabscope/core/random.hpp"
#include "wiring.hpp"

namespace fabscope::model {

// Finds the part that a fault names. For an empty name it draws a part that no earlier fault has, and fills
// the name in. Throws InputError if there is no such part.
class Targets {
 public:
  Targets(const Wiring& wiring, Random& random) : wiring_(wiring), random_(random) {}

  EndpointId endpoint(std::string& name);
  std::vector<EndpointId> host(std::string& name);
  std::vector<EndpointId> gpu_paths(std::string& name);
  std::vector<EndpointId> rail(std::string& name);
  std::pair<EndpointId, EndpointId> pair(std::string& name);
  CableId cable(std::string& name);
  NodeId leaf(std::string& name) { return network_switch(name, true); }
  // Any switch by name; a drawn one is above the leaves.
  NodeId upper_switch(std::string& name) { return network_switch(name, false); }
  // Another leaf of the endpoint's rail.
  NodeId wrong_leaf(EndpointId endpoint);

 private:
  NodeId network_switch(std::string& name, bool draw_leaf);
  [[nodiscard]] NodeId switch_named(const std::string& name) const;
  [[nodiscard]] std::string unique_name(NodeId network_switch) const;
  [[nodiscard]] std::vector<EndpointId> untouched_endpoints() const;
  std::uint32_t draw(const std::vector<std::uint32_t>& choices, std::string_view part);

  const Wiring& wiring_;
  Random& random_;
  std::set<std::uint32_t> taken_hosts_;
  std::set<NodeId> taken_switches_;
  std::set<std::pair<NodeId, std::uint32_t>> taken_ports_;
  std::set<std::uint32_t> taken_rails_;
};

}  // namespace fabscope::model
