#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "fabscope/survey/packets.hpp"

// A subnet below the packet layer, with a clock of its own, for what ibsim cannot do. It lays out its replies
// by bytes, and shares no table with the product.
namespace fabscope::survey::fake {

enum class Speed { qdr, fdr10, hdr, ndr, xdr };

struct Port {
  int peer = -1;
  int peer_port = 0;
  Speed active = Speed::ndr;
  Speed enabled = Speed::ndr;
  std::uint8_t width = 2;  // a mask: 4x
  std::uint8_t fec = 0;
  std::uint64_t symbol_errors = 0;
  std::uint64_t xmit_data = 0;
  bool drops = false;  // what leaves by it is lost
};

struct Node {
  bool is_switch = false;
  std::string name;
  std::uint64_t guid = 0;
  std::uint16_t lid = 0;
  std::vector<Port> ports;
  std::uint32_t vendor = 0x2c9;
  std::uint64_t m_key = 0;  // at a protection level that hides it from a wrong one
  bool adaptive = false;
  std::uint16_t counter_mask = 0x1200;  // PortXmitWait, and 64-bit data
  bool wide_errors = true;
  std::set<int> ignores;  // attributes; those of counters as 0x400 + theirs
  std::set<int> refuses;
  int answers_left = INT32_MAX;  // at 0 it forwards nothing either
};

class Subnet : public Host {
 public:
  std::vector<Node> nodes;
  std::vector<LocalPort> local_ports;
  std::map<std::string, std::pair<int, int>> attached;  // by a local port's name
  std::uint16_t top_lid = 150;
  // May change a reply, or lose it by returning false.
  std::function<bool(Mad&)> tamper = [](Mad& /*unused*/) { return true; };
  double latency_seconds = 1e-3;

  double clock_seconds = 0;
  std::vector<Mad> sent;
  std::set<std::pair<std::string, Service>> used;
  std::map<Service, std::size_t> most_replies_under_way;
  std::size_t wrong_keys = 0;

  int add(const std::string& name, int ports);  // a switch, if it has more than 2
  void link(int node, int port, int peer, int peer_port);
  void attach(const std::string& device, int node, int port = 1);
  Node& operator[](const std::string& name);
  // Hosts cn1 and cn2 on leaf1, cn3 and cn4 on leaf2; each leaf's port 4 + N goes to spineN. It is seen from
  // cn1.
  void add_tree(int spines = 2, const std::string& device = "mlx5_0");
  [[nodiscard]] static std::uint8_t route_of(const Node& node, std::size_t lid) {
    return (lid + node.lid) % 7;
  }

  std::vector<LocalPort> ports() override { return local_ports; }
  std::unique_ptr<Wire> open(const LocalPort& port, Service service) override;
  double steady_seconds() override { return clock_seconds; }

  std::optional<Mad> reply_to(const Get& get, std::pair<int, int> from);

 private:
  bool answer_smp(const Node& node, int arrival, Mad& mad) const;
};

}  // namespace fabscope::survey::fake
