#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <optional>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/doctor/facts.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/netlink.hpp"
#include "fabscope/inventory/path.hpp"

namespace fabscope {
namespace {

struct RouteQuestion {
  AddressBytes source{};
  AddressBytes destination{};
  std::string interface;
};

struct RouteAnswer {
  bool unroutable = false;
  std::uint32_t interface_index = 0;  // 0 if unknown, or if the destination is this host
};

// What `ip route get` asks. `bound_index` restricts the route to one interface, as RDMA does; 0 does not.
RouteAnswer ask_route(const RouteNetlink& kernel, const RouteQuestion& question, std::uint32_t bound_index) {
  const bool ipv4 = is_ipv4(question.source);
  const std::size_t address_bytes = ipv4 ? 4 : 16;
  rtmsg route{};
  route.rtm_family = ipv4 ? AF_INET : AF_INET6;
  route.rtm_dst_len = route.rtm_src_len = address_bytes * 8;
  // Without the flag, the kernel assumes that any address is on a bound interface's wire.
  if (bound_index != 0) route.rtm_flags = RTM_F_FIB_MATCH;
  const auto [error, payload] =
      kernel.ask(RTM_GETROUTE, bytes_of(route),
                 {{RTA_DST, bytes_of(question.destination).last(address_bytes)},
                  {RTA_SRC, bytes_of(question.source).last(address_bytes)},
                  {RTA_OIF, bound_index != 0 ? bytes_of(bound_index) : std::span<const std::byte>{}}});
  RouteAnswer answer{.unroutable = error == ENETUNREACH || error == EHOSTUNREACH || error == EACCES};
  if (payload.size() < sizeof route) return answer;
  std::memcpy(&route, payload.data(), sizeof route);
  const auto index = netlink_attribute(std::span(payload).subspan(sizeof route), RTA_OIF);
  if (route.rtm_type != RTN_LOCAL && index.size() == sizeof answer.interface_index)
    std::memcpy(&answer.interface_index, index.data(), index.size());
  return answer;
}

// None where the pair does not go through IP routing, or has no addresses.
std::optional<RouteQuestion> route_question(const Endpoint& local, const Endpoint& peer,
                                            const AddressSettings& settings, Transport transport) {
  if (!capabilities_of(transport).chooses_path || local.link_layer == LinkLayer::iwarp) {
    const IpPath path = choose_ip_path(local, peer, settings);
    if (!path.outcome.ok()) return std::nullopt;
    return RouteQuestion{path.source.value, path.destination.value, path.source.interface};
  }
  if (local.link_layer != LinkLayer::roce) return std::nullopt;
  const VerbsPath path = choose_verbs_path(local, peer, settings);
  const GidEntry& gid = path.source_gid;
  if (!path.outcome.ok() || gid.type != GidType::roce_v2 || is_link_local(gid.value)) return std::nullopt;
  return RouteQuestion{gid.value, path.destination_gid.value, gid.interface};
}

}  // namespace

RouteCheck check_routes(const Endpoint& local, const std::vector<Endpoint>& all,
                        const AddressSettings& settings, Transport transport) {
  RouteCheck check{.endpoint = local.name()};
  if (local.rail == no_rail || local.state != PortState::active) return check;
  const RouteNetlink kernel;
  for (const Endpoint& peer : all) {
    if (peer.rail != local.rail || peer.state != PortState::active || peer.host == local.host) continue;
    const auto question = route_question(local, peer, settings, transport);
    const std::uint32_t index = question ? if_nametoindex(question->interface.c_str()) : 0;
    if (!question || index == 0) continue;
    ++check.peers;
    const RouteAnswer unbound = ask_route(kernel, *question, 0);
    if (!unbound.unroutable && (unbound.interface_index == 0 || unbound.interface_index == index)) continue;
    std::array<char, IF_NAMESIZE> name{};
    if (ask_route(kernel, *question, index).unroutable) {
      if (check.unroutable++ == 0) check.unroutable_peer = peer.name();
    } else if (if_indextoname(unbound.interface_index, name.data()) != nullptr) {
      check.detour = name.data();
    }
  }
  return check;
}

}  // namespace fabscope
