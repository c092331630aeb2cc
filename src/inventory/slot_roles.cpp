// Which slots are the fabric, and which are storage, management or spare ports.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "fabscope/core/units.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "fabscope/inventory/path.hpp"
#include "fabscope/inventory/tally.hpp"
#include "slots.hpp"

namespace fabscope {
namespace {

// What is usual in a slot, so that one odd host does not decide its role.
struct SlotProfile {
  LinkLayer link_layer = LinkLayer::unknown;
  std::string board_id;
  double rate_gbps = 0;
  std::size_t ports = 0;
  bool software = false;
  bool management = false;
  bool bond = false;
  bool internal = false;
  bool uncabled = false;  // if it has no link: nothing shows that it has a cable
  bool lone_spare = false;
  bool outnumbered = false;  // by InfiniBand adapters that have no link
  std::string card;
  bool has_link = false;     // on any host
  bool has_address = false;  // on most hosts; or else a cable that has trained
  bool beside_link = false;  // another port of its adapter has a link
  std::string excluded_because;

  [[nodiscard]] auto kind() const { return std::pair(link_layer, software); }
};

bool is_beside_link(const Endpoint& port, std::size_t host, const std::vector<Slot>& slots) {
  return std::any_of(slots.begin(), slots.end(), [&](const Slot& slot) {
    const Endpoint* other = slot[host];
    return other && other != &port && other->state != PortState::down && port.shares_adapter_with(*other);
  });
}

SlotProfile profile_of(const Slot& slot, const std::vector<Slot>& slots) {
  SlotProfile profile;
  Tally<std::tuple<LinkLayer, bool, std::string>> models;
  Tally<double> rates;
  Tally<bool> management;
  Tally<bool> bonds;
  Tally<bool> internal;
  Tally<bool> uncabled;
  Tally<std::string> cards;
  Tally<bool> addressed;
  Tally<bool> beside_link;
  for (std::size_t host = 0; host < slot.size(); ++host) {
    if (slot[host] == nullptr) continue;
    const Endpoint& port = *slot[host];
    ++profile.ports;
    models.add({port.link_layer, port.software, port.board_id});
    management.add(port.management && port.link_layer != LinkLayer::infiniband);
    // The kernel names the device after its bond, which a partial capture may lack.
    bonds.add(!port.bond_members.empty() || port.device.find("bond") != std::string::npos);
    internal.add(port.internal);
    cards.add(port.card());
    if (port.state == PortState::down) {
      const bool infiniband = port.link_layer == LinkLayer::infiniband;
      addressed.add(preferred_address(port, {}).has_value() ||
                    (infiniband && port.physical_state == "LinkUp"));
      uncabled.add(!infiniband || port.physical_state == "Disabled");
      beside_link.add(is_beside_link(port, host, slots));
    } else {
      profile.has_link = true;
      rates.add(port.rate_gbps);
    }
  }
  std::tie(profile.link_layer, profile.software, profile.board_id) = models.usual();
  profile.rate_gbps = rates.usual();
  profile.management = management.usual();
  profile.bond = bonds.usual();
  profile.internal = internal.usual();
  profile.uncabled = uncabled.usual();
  profile.card = cards.usual();
  profile.has_address = addressed.usual();
  profile.beside_link = beside_link.usual();
  return profile;
}

// How much a slot speaks for its kind of adapter being the fabric: its bandwidth, mostly.
double fabric_weight(const SlotProfile& slot) {
  // A fabric whose switches are off must outweigh a 25 Gb/s service network that works. The unused ports of
  // an Ethernet card must not outweigh anything.
  const bool infiniband = slot.link_layer == LinkLayer::infiniband;
  const double unlinked_gbps = slot.beside_link || slot.lone_spare ? 0 : infiniband ? 45 : 1;
  double weight = slot.has_link ? std::max(slot.rate_gbps, 1.0) : unlinked_gbps;
  if (infiniband) weight *= 2;  // seldom installed for anything else
  if (slot.management || slot.outnumbered) weight /= 1000;
  if (slot.software) weight /= 1e6;
  return weight * static_cast<double>(slot.ports);
}

// The weightiest slot of the weightiest group, among those not yet excluded.
template <class Key>
const SlotProfile& leading_slot(const std::vector<SlotProfile>& slots, Key key) {
  std::map<decltype(key(slots.front())), double> weights;
  for (const SlotProfile& slot : slots) {
    if (slot.excluded_because.empty()) weights[key(slot)] += fabric_weight(slot);
  }
  const auto standing = [&](const SlotProfile& slot) {
    return std::tuple(slot.excluded_because.empty(), weights[key(slot)], fabric_weight(slot));
  };
  return *std::max_element(
      slots.begin(), slots.end(),
      [&](const SlotProfile& left, const SlotProfile& right) { return standing(left) < standing(right); });
}

// A working bond is no service network beside a fabric that is off, if that fabric would be one uncabled
// card.
void find_lone_spare(std::vector<SlotProfile>& slots) {
  if (std::ranges::none_of(slots, [](const SlotProfile& slot) { return slot.bond && slot.has_link; })) return;
  std::set<std::string> dark_cards;
  for (const SlotProfile& slot : slots) {
    if (!slot.has_link && !slot.beside_link) dark_cards.insert(slot.card);
  }
  for (SlotProfile& slot : slots)
    slot.lone_spare = dark_cards.size() == 1 && !slot.has_link && slot.uncabled && !slot.has_address;
}

// More dark InfiniBand adapters than working Ethernet ports is a fabric that is off, however fast those are.
void find_outnumbered(std::vector<SlotProfile>& slots) {
  std::set<std::string> dark_cards;
  std::size_t working = 0;
  for (const SlotProfile& slot : slots) {
    if (!slot.excluded_because.empty() || slot.software) continue;
    if (slot.link_layer != LinkLayer::infiniband)
      working += slot.has_link ? 1 : 0;
    else if (!slot.has_link && !slot.beside_link)
      dark_cards.insert(slot.card);
  }
  for (SlotProfile& slot : slots)
    slot.outnumbered =
        slot.link_layer != LinkLayer::infiniband && slot.has_link && dark_cards.size() > working;
}

void exclude_other_kinds(std::vector<SlotProfile>& slots) {
  const SlotProfile fabric = leading_slot(slots, [](const SlotProfile& slot) { return slot.kind(); });
  for (SlotProfile& slot : slots) {
    if (slot.kind() == fabric.kind() || !slot.excluded_because.empty()) continue;
    slot.excluded_because = slot.software && !fabric.software
                                ? "a software device beside real adapters"
                                : fmt::format("{} beside a fabric of {}, so taken for storage or management",
                                              name_of(slot.link_layer), name_of(fabric.link_layer));
  }
}

// A slower slot with the fabric's own model of adapter stays: that is a fault.
void exclude_service_adapters(std::vector<SlotProfile>& slots) {
  const SlotProfile fabric = leading_slot(slots, [](const SlotProfile& slot) { return slot.board_id; });
  for (SlotProfile& slot : slots) {
    if (!slot.excluded_because.empty()) continue;
    const bool other_model = slot.board_id != fabric.board_id;
    const bool slower = slot.has_link && slot.rate_gbps < fabric.rate_gbps;
    if (slot.management && !fabric.management && (other_model || slower || slot.board_id.empty())) {
      slot.excluded_because = "carries the management network";
    } else if (other_model && slot.bond && !fabric.bond) {
      slot.excluded_because = "a bond on another model of adapter, so taken for storage or management";
    } else if (other_model && slower) {
      slot.excluded_because = fmt::format(
          "another model of adapter and slower than the fabric's {}, so taken for storage or "
          "management",
          format_gbps(fabric.rate_gbps));
    }
  }
}

// An address shows that a port was meant to work, and on one host alone "down everywhere" says nothing.
void exclude_spares(std::vector<SlotProfile>& slots, std::size_t hosts) {
  const SlotProfile fabric = leading_slot(slots, [](const SlotProfile& slot) { return slot.board_id; });
  std::size_t linked = 0;
  std::map<std::string, std::size_t> dark_adapters;  // by model
  for (const SlotProfile& slot : slots) {
    if (!slot.excluded_because.empty()) continue;
    if (slot.has_link) ++linked;
    if (!slot.has_link && !slot.beside_link) ++dark_adapters[slot.board_id];
  }
  for (SlotProfile& slot : slots) {
    if (!slot.excluded_because.empty() || slot.has_link || slot.has_address || linked == 0) continue;
    const bool other_model = slot.board_id != fabric.board_id;
    // Two is one unused dual-port card; more dark ports than working ones is a fabric that is off.
    const bool few = dark_adapters[slot.board_id] <= std::max<std::size_t>(linked, other_model ? 2 : 0);
    if (slot.beside_link || (few && (hosts > 1 || other_model))) {
      slot.excluded_because = "down on every host and without an address, so taken for an uncabled spare";
    }
  }
}

enum class InterfaceRole : std::uint8_t { fabric, management, host_only, loopback };

InterfaceRole role_of(const Endpoint& port) {
  if (port.device == "lo") return InterfaceRole::loopback;
  if (port.management) return InterfaceRole::management;
  return port.driver == virtual_interface_driver ? InterfaceRole::host_only : InterfaceRole::fabric;
}

}  // namespace

std::vector<std::string> reasons_to_exclude(const std::vector<Slot>& slots) {
  std::vector<SlotProfile> profiles;
  for (const Slot& slot : slots) profiles.push_back(profile_of(slot, slots));
  if (!profiles.empty() && profiles.front().link_layer != LinkLayer::tcp) {
    for (SlotProfile& profile : profiles) {
      if (profile.internal) profile.excluded_because = "a bridge to the switches on the host's own GPU board";
    }
    find_lone_spare(profiles);
    find_outnumbered(profiles);
    exclude_other_kinds(profiles);
    exclude_service_adapters(profiles);
    exclude_spares(profiles, slots.front().size());
  }
  std::vector<std::string> reasons;
  for (const SlotProfile& profile : profiles) reasons.push_back(profile.excluded_because);
  return reasons;
}

void exclude_lesser_interfaces(std::vector<HostPorts>& hosts) {
  // Decided for all hosts at once: one whose fabric interface is down must not pass over its management one.
  std::vector<InterfaceRole> best_roles;
  for (const HostPorts& ports : hosts) {
    if (ports.empty() || ports.front()->link_layer != LinkLayer::tcp) continue;
    InterfaceRole& best = best_roles.emplace_back(InterfaceRole::loopback);
    for (const Endpoint* port : ports) best = std::min(best, role_of(*port));
  }
  if (best_roles.empty()) return;
  std::sort(best_roles.begin(), best_roles.end());
  const InterfaceRole wanted = best_roles[(best_roles.size() - 1) / 2];
  constexpr std::array reasons{"most hosts have no such interface", "carries the management network",
                               "a bridge or tunnel", "the loopback interface"};
  for (HostPorts& ports : hosts) {
    for (Endpoint* port : ports) {
      if (role_of(*port) != wanted)
        port->excluded_because = reasons[static_cast<std::size_t>(role_of(*port))];
    }
    std::erase_if(ports, [](const Endpoint* port) { return !port->excluded_because.empty(); });
  }
}

}  // namespace fabscope
