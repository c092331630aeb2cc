#pragma once

#include <optional>
#include <vector>

#include "chart.hpp"
#include "fabscope/survey/m_keys.hpp"
#include "router.hpp"
#include "window.hpp"

namespace fabscope::survey {

// Reads one subnet by directed route, which needs no subnet manager: cabling, ports and tables.
class Walk {
 public:
  Walk(Chart& chart, Window& window, const MKeys& keys) : chart_(chart), window_(window), keys_(keys) {}

  enum class End : std::uint8_t { done, own_port_silent, deadline };
  // It is done at once if an earlier walk found this port.
  End run(std::uint64_t local_port_guid);

  // What this walk was the first to find: switches, as their port 0, and the ports of other nodes.
  [[nodiscard]] const std::vector<PortRef>& found() const { return found_; }

 private:
  using Answered = std::function<void(Payload)>;
  using Asking = void (Walk::*)(PortRef);

  // Asks about all that was found, and again by other routes for as long as something is lost.
  bool insist(Asking ask_what_is_missing);
  Question question(PortRef at, Attribute attribute, std::uint32_t index);
  // For what every node must answer.
  void demand(PortRef at, Attribute attribute, std::uint32_t index, Answered answered);

  void start(const NodeInfo& info);
  void ask_node(PortRef address);
  void ask_port(PortRef at);
  void probe(PortRef exit);
  void arrive(PortRef exit, const DirectedRoute& route, const NodeInfo& info);
  void ask_table(PortRef address);
  void ask_blocks(PortRef address);
  void ask_nvidia_ports(PortRef address);
  void ask_standard_fec(PortRef address);
  void ask_adaptive_routing(PortRef address);
  [[nodiscard]] std::vector<PortRef> linked_ports(PortRef address);

  Chart& chart_;
  Window& window_;
  const MKeys& keys_;
  PortRef origin_;
  std::optional<Router> router_;
  std::vector<PortRef> found_;
  // In the current pass.
  bool anything_lost_ = false;
  std::vector<NodeId> silent_switches_;
};

}  // namespace fabscope::survey
