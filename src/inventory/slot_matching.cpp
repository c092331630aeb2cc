#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/path.hpp"
#include "fabscope/inventory/tally.hpp"
#include "slots.hpp"

namespace fabscope {
namespace {

// The host whose layout is the most common; of equally common ones, that with the most ports.
const HostPorts& reference_host(const std::vector<HostPorts>& hosts) {
  std::vector<std::string> layouts;
  Tally<std::string> tally;
  for (const HostPorts& ports : hosts) {
    std::string& layout = layouts.emplace_back();
    for (const Endpoint* port : ports) layout += fmt::format("{}/{} ", port->pci_address, port->port);
    if (!ports.empty()) tally.add(layout);
  }
  const auto standing = [&](std::size_t host) {
    return std::pair(tally.count(layouts[host]), hosts[host].size());
  };
  std::size_t best = 0;
  for (std::size_t host = 1; host < hosts.size(); ++host) {
    if (standing(host) > standing(best)) best = host;
  }
  return hosts[best];
}

bool same_link_layer(const Endpoint* left, const Endpoint* right) {
  return left->link_layer == right->link_layer;
}
bool same_model(const Endpoint* left, const Endpoint* right) {
  return same_link_layer(left, right) && left->board_id == right->board_id && left->port == right->port;
}
// Whatever the link layer: a port that was set to the wrong one keeps its rail.
bool same_position(const Endpoint* left, const Endpoint* right) {
  return !left->pci_address.empty() && left->pci_address == right->pci_address && left->port == right->port;
}
bool same_interface(const Endpoint* left, const Endpoint* right) {
  return same_model(left, right) && !left->interface.empty() && left->interface == right->interface;
}
bool same_device_name(const Endpoint* left, const Endpoint* right) {
  return left->device == right->device && left->port == right->port;
}

class SlotMatcher {
 public:
  SlotMatcher(const HostPorts& reference, std::size_t hosts)
      : reference_(reference), examples_(reference), slots_(reference.size(), Slot(hosts)), hosts_(hosts) {}

  void add(std::size_t host, HostPorts ports) {
    // Bus numbers shift between hosts of one design, but the order stays.
    if (std::equal(ports.begin(), ports.end(), reference_.begin(), reference_.end(), same_model)) {
      for (std::size_t slot = 0; slot < ports.size(); ++slot) slots_[slot][host] = ports[slot];
      return;
    }
    for (const auto alike : {same_position, same_interface, same_device_name, same_model, same_link_layer}) {
      HostPorts unmatched;
      for (Endpoint* port : ports) {
        if (!take_free_slot(host, port, alike)) unmatched.push_back(port);
      }
      ports = std::move(unmatched);
    }
    for (Endpoint* port : ports) {
      examples_.push_back(port);
      slots_.emplace_back(hosts_)[host] = port;
    }
  }

  // In the order of their position.
  std::vector<Slot> take() {
    std::vector<std::size_t> order;
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) order.push_back(slot);
    std::stable_sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
      return position_less(*examples_[left], *examples_[right]);
    });
    std::vector<Slot> sorted;
    for (const std::size_t slot : order) sorted.push_back(std::move(slots_[slot]));
    return sorted;
  }

 private:
  bool take_free_slot(std::size_t host, Endpoint* port, bool (*alike)(const Endpoint*, const Endpoint*)) {
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      if (slots_[slot][host] != nullptr || !alike(examples_[slot], port)) continue;
      slots_[slot][host] = port;
      return true;
    }
    return false;
  }

  const HostPorts& reference_;
  std::vector<Endpoint*> examples_;  // by slot
  std::vector<Slot> slots_;
  std::size_t hosts_;
};

std::string subnet_hint(const Endpoint& port) {
  if (port.link_layer == LinkLayer::infiniband) {
    if (port.state != PortState::active || port.gids.empty()) return "";
    return fmt::format("{} with SM LID {}", Subnet{port.gids.front().value, 64}.text(), port.sm_lid);
  }
  const auto address = preferred_address(port, {});
  return address && !is_link_local(address->value) ? Subnet{address->value, address->prefix_bits}.text() : "";
}

// For each port, the slot where most of its subnet is. A subnet that holds two ports of a host says nothing.
std::map<const Endpoint*, std::size_t> slots_by_subnet(const std::vector<Slot>& slots, std::size_t hosts) {
  struct Members {
    std::vector<const Endpoint*> ports;
    Tally<std::size_t> slots;
    bool spans_rails = false;
  };
  std::map<std::string, Members> subnets;
  for (std::size_t host = 0; host < hosts; ++host) {
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
      const Endpoint* port = slots[slot][host];
      const std::string hint = port == nullptr ? "" : subnet_hint(*port);
      if (hint.empty()) continue;
      Members& members = subnets[hint];
      if (!members.ports.empty() && members.ports.back()->host == port->host) members.spans_rails = true;
      members.ports.push_back(port);
      members.slots.add(slot);
    }
  }
  std::map<const Endpoint*, std::size_t> homes;
  for (const auto& [hint, members] : subnets) {
    if (members.spans_rails || members.ports.size() < 2) continue;
    const std::size_t home = members.slots.usual();
    for (const Endpoint* port : members.ports) homes[port] = home;
  }
  return homes;
}

void correct_by_subnet(std::vector<Slot>& slots, std::size_t hosts, std::vector<std::string>& notes) {
  const auto homes = slots_by_subnet(slots, hosts);
  const auto home_of = [&](const Endpoint* port) {
    const auto found = homes.find(port);
    return found == homes.end() ? slots.size() : found->second;
  };
  std::vector<std::string> corrected;
  for (std::size_t host = 0; host < hosts; ++host) {
    for (std::size_t slot = 0; slot < slots.size();) {
      const std::size_t home = home_of(slots[slot][host]);
      if (home == slots.size() || home_of(slots[home][host]) == home) {
        ++slot;
        continue;
      }
      corrected.push_back(slots[slot][host]->host);
      std::swap(slots[slot][host], slots[home][host]);  // settles one port, so the loop ends
    }
  }
  std::erase_if(slots, [&](const Slot& slot) {
    return std::all_of(slot.begin(), slot.end(), [](const Endpoint* port) { return port == nullptr; });
  });
  if (corrected.empty()) return;
  notes.push_back(compress_hostlist(corrected) +
                  ": ports were given their rails by subnet, since their PCI order differs from the other "
                  "hosts'. If the hosts are built alike, cables are swapped.");
}

}  // namespace

bool position_less(const Endpoint& left, const Endpoint& right) {
  if (left.pci_address != right.pci_address) return left.pci_address < right.pci_address;
  // Software devices on virtual interfaces have only the interface to tell their position by.
  const auto label = [](const Endpoint& port) -> const std::string& {
    return port.software && !port.interface.empty() ? port.interface : port.device;
  };
  return label(left) == label(right) ? left.port < right.port : natural_less(label(left), label(right));
}

std::vector<Slot> match_slots(const std::vector<HostPorts>& hosts, std::vector<std::string>& notes) {
  if (hosts.empty()) return {};
  SlotMatcher matcher(reference_host(hosts), hosts.size());
  for (std::size_t host = 0; host < hosts.size(); ++host) matcher.add(host, hosts[host]);
  std::vector<Slot> slots = matcher.take();
  correct_by_subnet(slots, hosts.size(), notes);
  return slots;
}

}  // namespace fabscope
