#include "fabscope/inventory/path.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/inventory/address.hpp"

namespace fabscope {
namespace {

constexpr std::uint16_t full_member = 0x8000;
constexpr std::uint16_t partition_bits = 0x7fff;

// Ties are broken by the order of the ends, so both must see them in the same order.
bool in_canonical_order(const Endpoint& first, const Endpoint& second) {
  return std::tie(first.host, first.device, first.port) <= std::tie(second.host, second.device, second.port);
}

template <class Entry>
std::vector<const Entry*> entries_on_network(const std::vector<Entry>& entries,
                                             const AddressSettings& settings) {
  const bool any_subnet = settings.subnet.empty();
  const Subnet subnet = any_subnet ? Subnet{} : parse_subnet(settings.subnet);
  std::vector<const Entry*> kept;
  for (const Entry& entry : entries) {
    // --vlan 0 asks for untagged frames.
    if (settings.vlan >= 0 && std::max(entry.vlan, 0) != settings.vlan) continue;
    if (any_subnet || subnet.contains(entry.value)) kept.push_back(&entry);
  }
  return kept;
}

std::vector<const GidEntry*> usable_gids(const Endpoint& port, const AddressSettings& settings) {
  auto gids =
      entries_on_network(port.gids, port.link_layer == LinkLayer::roce ? settings : AddressSettings{});
  std::erase_if(gids, [&](const GidEntry* gid) {
    return settings.gid_index >= 0 && gid->index != static_cast<std::uint32_t>(settings.gid_index);
  });
  return gids;
}

std::vector<const IpAddress*> usable_addresses(const Endpoint& port, const AddressSettings& settings) {
  auto addresses = entries_on_network(port.addresses, settings);
  std::erase_if(addresses, [&](const IpAddress* address) {
    if (settings.pkey >= 0 && ((address->pkey ^ settings.pkey) & partition_bits) != 0) return true;
    return is_link_local(address->value) && !is_ipv4(address->value);
  });
  return addresses;
}

template <class Entry>
bool share_subnet(const Entry& first, const Entry& second) {
  const unsigned bits = std::max(first.prefix_bits, second.prefix_bits);
  return bits > 0 && common_prefix_bits(first.value, second.value) >= bits;
}

// A /30 or /31, or IPv6's like, has room only for the port and its router.
template <class Entry>
bool is_router_link(const Entry& entry) {
  return entry.prefix_bits == 126 || entry.prefix_bits == 127;
}

// Greater is better.
template <class Entry>
auto merit(const Entry& first, const Entry& second) {
  bool v2 = true;
  if constexpr (requires { first.type; }) v2 = first.type == GidType::roce_v2;
  const bool shared = share_subnet(first, second);
  const bool router_links = !shared && is_router_link(first) && is_router_link(second);
  // Between subnets, the longer common prefix is the likelier to be routed.
  return std::tuple(v2, !is_link_local(first.value), shared, router_links, first.vlan == second.vlan,
                    is_ipv4(first.value), first.vlan < 0 && second.vlan < 0,
                    shared ? 0 : common_prefix_bits(first.value, second.value));
}

template <class Entry>
bool can_talk(const Entry& first, const Entry& second) {
  if constexpr (requires { first.type; }) {
    if (first.type != second.type) return false;
  }
  return is_ipv4(first.value) == is_ipv4(second.value) &&
         is_link_local(first.value) == is_link_local(second.value);
}

template <class Entry>
std::pair<const Entry*, const Entry*> best_pair(const std::vector<const Entry*>& firsts,
                                                const std::vector<const Entry*>& seconds) {
  std::pair<const Entry*, const Entry*> best{};
  for (const Entry* first : firsts) {
    for (const Entry* second : seconds) {
      if (!can_talk(*first, *second)) continue;
      if (!best.first || merit(*first, *second) > merit(*best.first, *best.second)) best = {first, second};
    }
  }
  return best;
}

// The best once the addresses of so many better pairs are left out, or the last that there is.
template <class Entry>
std::pair<const Entry*, const Entry*> best_pair_after(unsigned skipped, std::vector<const Entry*> firsts,
                                                      std::vector<const Entry*> seconds) {
  auto best = best_pair(firsts, seconds);
  for (; skipped > 0 && best.first != nullptr; --skipped) {
    std::erase_if(firsts, [&](const Entry* entry) { return entry->value == best.first->value; });
    std::erase_if(seconds, [&](const Entry* entry) { return entry->value == best.second->value; });
    if (const auto next = best_pair(firsts, seconds); next.first != nullptr) best = next;
  }
  return best;
}

template <class Entry>
std::optional<Entry> best_alone(std::vector<const Entry*> entries, unsigned skipped) {
  std::optional<Entry> best;
  for (unsigned tried = 0; tried <= skipped && !entries.empty(); ++tried) {
    best = **std::max_element(entries.begin(), entries.end(), [](const Entry* left, const Entry* right) {
      return merit(*left, *left) < merit(*right, *right);
    });
    std::erase_if(entries, [&](const Entry* entry) { return entry->value == best->value; });
  }
  return best;
}

template <class Entry>
std::string address_words(const Entry& first, const Entry& second) {
  const char* family = is_ipv4(first.value) ? "IPv4" : "IPv6";
  std::string words = is_link_local(first.value)
                          ? fmt::format("link-local {}, which no router passes", family)
                          : fmt::format("routable {}", family);
  if (&first != &second && !is_link_local(first.value) && first.prefix_bits > 0) {
    words += share_subnet(first, second) ? ", same subnet" : ", different subnets";
  }
  if (first.vlan >= 0 && first.vlan == second.vlan) words += fmt::format(", VLAN {}", first.vlan);
  return words;
}

std::string overrides_text(const AddressSettings& settings, bool with_pkey) {
  std::vector<std::string> flags;
  if (settings.gid_index >= 0) flags.push_back(fmt::format("--gid-index {}", settings.gid_index));
  if (settings.vlan >= 0) flags.push_back(fmt::format("--vlan {}", settings.vlan));
  if (!settings.subnet.empty()) flags.push_back("--subnet " + settings.subnet);
  if (with_pkey && settings.pkey >= 0) flags.push_back(fmt::format("--pkey {:#06x}", settings.pkey));
  return flags.empty() ? "" : " that fits " + join(flags, " ");
}

struct Ends {
  const Endpoint& first;
  const Endpoint& second;

  // Each end opens its port before any address is tried, and learns of skipped ones from its peer's record.
  [[nodiscard]] unsigned skipped_addresses() const {
    return std::max(first.skipped_addresses, second.skipped_addresses);
  }

  // Blames an end only if it alone lacks `what`.
  template <class Choice>
  [[nodiscard]] Choice lacking(bool first_lacks, bool second_lacks, Reason reason,
                               std::string_view what) const {
    const End end = first_lacks == second_lacks ? End::unknown : first_lacks ? End::source : End::destination;
    Choice choice{.outcome = failure(Status::no_address, Stage::address, reason, end)};
    choice.why = end == End::unknown
                     ? fmt::format("{} and {} have no {}{}", first.name(), second.name(), what,
                                   first_lacks ? "" : " in common")
                     : fmt::format("{} has no {}", (first_lacks ? first : second).name(), what);
    return choice;
  }
};

std::vector<std::uint16_t> usable_pkey_indices(const Endpoint& port, const AddressSettings& settings) {
  std::vector<std::uint16_t> indices;
  for (std::size_t index = 0; index < port.pkeys.size(); ++index) {
    const int partition = port.pkeys[index] & partition_bits;
    if (partition != 0 && (settings.pkey < 0 || partition == (settings.pkey & partition_bits))) {
      indices.push_back(index);
    }
  }
  return indices;
}

VerbsPath choose_partition(const Ends& ends, const AddressSettings& settings) {
  // Tables that were not captured are not known to be empty.
  if (ends.first.pkeys.empty() && ends.second.pkeys.empty() && settings.pkey < 0)
    return {.why = "P_Key index 0"};
  const auto firsts = usable_pkey_indices(ends.first, settings);
  const auto seconds = usable_pkey_indices(ends.second, settings);
  VerbsPath path;
  int most_full_members = 0;  // two limited members cannot talk
  for (const std::uint16_t first : firsts) {
    for (const std::uint16_t second : seconds) {
      const std::uint16_t first_key = ends.first.pkeys[first];
      const std::uint16_t second_key = ends.second.pkeys[second];
      const int full_members = (first_key >= full_member ? 1 : 0) + (second_key >= full_member ? 1 : 0);
      if (((first_key ^ second_key) & partition_bits) != 0 || full_members <= most_full_members) continue;
      most_full_members = full_members;
      path = {.why = fmt::format("P_Key {:#06x}", first_key | full_member),
              .source_pkey_index = first,
              .destination_pkey_index = second};
    }
  }
  if (most_full_members > 0) return path;
  const std::string key = settings.pkey < 0 ? "P_Key" : fmt::format("P_Key {:#06x}", settings.pkey);
  const bool both_have_keys = !firsts.empty() && !seconds.empty();
  return ends.lacking<VerbsPath>(firsts.empty(), seconds.empty(), Reason::no_common_pkey,
                                 both_have_keys ? key + " with a full member" : key);
}

// Routers that forward by FLID give a port a further GID, with the FLID in bytes 4 and 5 of the prefix and
// the subnet in bytes 6 and 7. An alias GID has the port's own prefix. 0 if there is none.
std::uint16_t flid_of(const GidEntry& gid, const Endpoint& port) {
  if (common_prefix_bits(gid.value, port.gids.front().value) >= 64) return 0;
  return gid.value[4] << 8 | gid.value[5];
}

const GidEntry* gid_with_flid(const Endpoint& port, const AddressSettings& settings) {
  for (const GidEntry* gid : usable_gids(port, settings)) {
    if (flid_of(*gid, port) != 0) return gid;
  }
  return nullptr;
}

const char* addressing_words(const VerbsPath& path, bool grh_required, const AddressSettings& settings) {
  if (!path.global) return "by LID";
  if (path.destination_flid != 0) return "with a GRH and by FLID, since the subnets differ";
  if (path.routed) return "with a GRH, since the subnet prefixes differ";
  if (grh_required) return "with a GRH, which a port requires";
  return settings.gid_index >= 0 ? "with a GRH, for --gid-index" : "with a GRH, for --tclass";
}

VerbsPath choose_infiniband(const Ends& ends, const AddressSettings& settings) {
  VerbsPath path = choose_partition(ends, settings);
  if (!path.outcome.ok()) return path;
  const auto first = preferred_gid(ends.first, settings);
  const auto second = preferred_gid(ends.second, settings);
  if (first) path.source_gid = *first;
  if (second) path.destination_gid = *second;
  path.routed = first && second && common_prefix_bits(first->value, second->value) < 64;
  const GidEntry* near = gid_with_flid(ends.first, settings);
  const GidEntry* far = gid_with_flid(ends.second, settings);
  if (near != nullptr && far != nullptr) {
    path.routed = near->value[6] != far->value[6] || near->value[7] != far->value[7];
    if (path.routed) {
      path.source_gid = *near;
      path.destination_gid = *far;
      path.source_flid = flid_of(*near, ends.first);
      path.destination_flid = flid_of(*far, ends.second);
    }
  }
  const bool required = ends.first.grh_required || ends.second.grh_required;
  // The traffic class is a field of the GRH.
  path.global = path.routed || required || settings.gid_index >= 0 || settings.sets_infiniband_class();
  if (path.global && !(first && second)) {
    return ends.lacking<VerbsPath>(!first, !second, Reason::no_gid, "GID" + overrides_text(settings, false));
  }
  path.why = fmt::format("{}, {}", addressing_words(path, required, settings), path.why);
  return path;
}

VerbsPath choose_roce(const Ends& ends, const AddressSettings& settings) {
  const auto firsts = usable_gids(ends.first, settings);
  const auto seconds = usable_gids(ends.second, settings);
  const auto [first, second] = best_pair_after(ends.skipped_addresses(), firsts, seconds);
  if (first == nullptr) {
    const char* what = firsts.empty() || seconds.empty() ? "GID" : "type and family of GID";
    return ends.lacking<VerbsPath>(firsts.empty(), seconds.empty(), Reason::no_gid,
                                   what + overrides_text(settings, false));
  }
  return {.why = first->type == GidType::roce_v2 ? "RoCE v2, " + address_words(*first, *second)
                                                 : "RoCE v1, which no router passes",
          .source_gid = *first,
          .destination_gid = *second,
          .global = true};
}

template <class Choice>
Choice different_link_layers(const Ends& ends) {
  return {.outcome = failure(Status::no_address, Stage::address, Reason::link_layers_differ),
          .why = fmt::format("{} is {} and {} is {}", ends.first.name(), name_of(ends.first.link_layer),
                             ends.second.name(), name_of(ends.second.link_layer))};
}

VerbsPath choose_ordered_verbs_path(const Ends& ends, const AddressSettings& settings) {
  if (ends.first.link_layer != ends.second.link_layer) return different_link_layers<VerbsPath>(ends);
  VerbsPath path = ends.first.link_layer == LinkLayer::infiniband ? choose_infiniband(ends, settings)
                                                                  : choose_roce(ends, settings);
  if (!path.outcome.ok()) return path;
  for (const std::uint32_t mtu : {ends.first.mtu_bytes, ends.second.mtu_bytes, settings.mtu_bytes}) {
    if (mtu != 0 && (path.mtu_bytes == 0 || mtu < path.mtu_bytes)) path.mtu_bytes = mtu;
  }
  return path;
}

IpPath choose_ordered_ip_path(const Ends& ends, const AddressSettings& settings) {
  if (ends.first.link_layer != ends.second.link_layer) return different_link_layers<IpPath>(ends);
  const auto firsts = usable_addresses(ends.first, settings);
  const auto seconds = usable_addresses(ends.second, settings);
  const auto [first, second] = best_pair_after(ends.skipped_addresses(), firsts, seconds);
  if (first == nullptr) {
    const char* what = firsts.empty() || seconds.empty() ? "IP address" : "family of IP address";
    return ends.lacking<IpPath>(firsts.empty(), seconds.empty(), Reason::no_ip_address,
                                what + overrides_text(settings, true));
  }
  return {.why = address_words(*first, *second), .source = *first, .destination = *second};
}

void require_applicable(const Endpoint& port, const AddressSettings& settings, Transport transport) {
  const bool verbs = capabilities_of(transport).chooses_path;
  if (settings.gid_index >= 0 && !verbs) {
    throw InputError(
        fmt::format("--gid-index is for --transport verbs; {} goes by IP address, so use "
                    "--subnet or --vlan",
                    name_of(transport)));
  }
  if (verbs && port.link_layer == LinkLayer::infiniband && (settings.vlan >= 0 || !settings.subnet.empty())) {
    throw InputError(
        "--vlan and --subnet do not apply to verbs on InfiniBand; choose a partition with --pkey");
  }
  if (settings.pkey >= 0 && (port.link_layer == LinkLayer::roce || port.link_layer == LinkLayer::iwarp)) {
    throw InputError(fmt::format("--pkey is for InfiniBand, and {} is {}; use --vlan", printable(port.name()),
                                 name_of(port.link_layer)));
  }
}

bool meets_overrides(const Endpoint& port, const AddressSettings& settings, Transport transport) {
  if (!capabilities_of(transport).chooses_path) return !usable_addresses(port, settings).empty();
  if (settings.pkey >= 0 && usable_pkey_indices(port, settings).empty()) return false;
  return !usable_gids(port, settings).empty();
}

}  // namespace

VerbsPath choose_verbs_path(const Endpoint& source, const Endpoint& destination,
                            const AddressSettings& settings) {
  if (in_canonical_order(source, destination))
    return choose_ordered_verbs_path({source, destination}, settings);
  VerbsPath path = choose_ordered_verbs_path({destination, source}, settings);
  path.outcome = path.outcome.reversed();
  std::swap(path.source_gid, path.destination_gid);
  std::swap(path.source_flid, path.destination_flid);
  std::swap(path.source_pkey_index, path.destination_pkey_index);
  return path;
}

IpPath choose_ip_path(const Endpoint& source, const Endpoint& destination, const AddressSettings& settings) {
  if (in_canonical_order(source, destination)) return choose_ordered_ip_path({source, destination}, settings);
  IpPath path = choose_ordered_ip_path({destination, source}, settings);
  path.outcome = path.outcome.reversed();
  std::swap(path.source, path.destination);
  return path;
}

std::optional<GidEntry> preferred_gid(const Endpoint& port, const AddressSettings& settings) {
  const auto gids = usable_gids(port, settings);
  if (port.link_layer != LinkLayer::roce && !gids.empty()) return *gids.front();
  return best_alone(gids, port.skipped_addresses);
}

std::optional<IpAddress> preferred_address(const Endpoint& port, const AddressSettings& settings) {
  return best_alone(usable_addresses(port, settings), port.skipped_addresses);
}

void validate_address_settings(const std::vector<Endpoint>& endpoints, const AddressSettings& settings,
                               Transport transport) {
  if (!settings.subnet.empty()) parse_subnet(settings.subnet);
  const std::string overrides = overrides_text(settings, true);
  if (overrides.empty()) return;
  const Endpoint* example = nullptr;
  for (const Endpoint& port : endpoints) {
    if (port.rail == no_rail || port.state != PortState::active) continue;
    if (example == nullptr) require_applicable(port, settings, transport);
    if (meets_overrides(port, settings, transport)) return;
    example = &port;
  }
  if (example == nullptr) return;
  const char* what = !capabilities_of(transport).chooses_path ? "an IP address"
                     : settings.pkey >= 0                     ? "a P_Key"
                                                              : "a GID";
  throw InputError(fmt::format("no port has {}{}; `fabscope doctor` lists what each port has", what,
                               printable(overrides)));
}

}  // namespace fabscope
