#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "checks.hpp"
#include "collectors.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/path.hpp"

namespace fabscope {
namespace {

bool has_overrides(const AddressSettings& settings) {
  return settings.gid_index >= 0 || settings.vlan >= 0 || !settings.subnet.empty() || settings.pkey >= 0;
}

std::string add_address_advice(const Endpoint& port) {
  const std::string interface = port.interface.empty() ? "INTERFACE" : shell_quoted(port.interface);
  return fmt::format("Give it an address: `ip addr add ADDRESS/PREFIX dev {0}; ip link set {0} up`.",
                     interface);
}

std::string pkeys_words(const Endpoint& port) {
  std::vector<std::string> keys;
  for (const std::uint16_t key : port.pkeys) {
    if ((key & 0x7fff) != 0) keys.push_back(fmt::format("{:#06x}", key));
  }
  return keys.empty() ? "none" : join(keys, ", ");
}

Problem why_no_verbs_path(const Endpoint& port, const Outcome& outcome, const AddressSettings& settings) {
  if (static_cast<Reason>(outcome.code) == Reason::no_common_pkey) {
    return {HostCheck::no_pkey,
            fmt::format(
                "no usable P_Key in common with its peers{}; it has {}. Two limited members (below 0x8000) "
                "cannot talk.",
                settings.pkey < 0 ? "" : " that fits --pkey", pkeys_words(port)),
            "Make the port a full member of its peers' partition in the subnet manager's partitions.conf, or "
            "choose another with --pkey."};
  }
  if (port.gids.empty())
    return {HostCheck::no_gid, "no usable GID: its GID table is empty.", add_address_advice(port)};
  if (has_overrides(settings)) {
    return {
        HostCheck::no_gid, "no usable GID: none fits --gid-index, --vlan or --subnet at both ends.",
        "Indices differ between hosts, so prefer --vlan or --subnet, and set that VLAN and address up here."};
  }
  return {HostCheck::no_gid, "no usable GID: none has the RoCE version and address family of its peers'.",
          add_address_advice(port)};
}

// A few ports spread over the rail: enough to tell an odd port from its odd peer.
std::vector<const Endpoint*> sample_peers(const std::vector<const Endpoint*>& rail) {
  constexpr std::size_t wanted = 5;
  std::vector<const Endpoint*> active = rail;
  std::erase_if(active, [](const Endpoint* port) { return port->state != PortState::active; });
  if (active.size() <= wanted) return active;
  std::vector<const Endpoint*> sample;
  for (std::size_t index = 0; index < wanted; ++index)
    sample.push_back(active[index * active.size() / wanted]);
  return sample;
}

// The failure that `port` has with most of its peers, where they are not themselves to blame.
template <class Choose>
Outcome usual_failure(const Endpoint& port, const std::vector<const Endpoint*>& peers, Choose choose) {
  Outcome failed;
  std::size_t failures = 0;
  std::size_t tried = 0;
  for (const Endpoint* peer : peers) {
    if (peer == &port || peer->link_layer != port.link_layer) continue;
    const Outcome outcome = choose(port, *peer);
    if (outcome.end == End::destination) continue;
    ++tried;
    if (outcome.ok()) continue;
    ++failures;
    failed = outcome;
  }
  if (tried == 0) return choose(port, port);
  return 2 * failures > tried ? failed : Outcome{};
}

const InterfaceFacts* interface_named(const HostFacts& facts, const std::string& name) {
  const auto found = std::find_if(facts.interfaces.begin(), facts.interfaces.end(),
                                  [&](const InterfaceFacts& interface) { return interface.name == name; });
  return found == facts.interfaces.end() ? nullptr : &*found;
}

bool is_rdma_interface(const ExaminedHost& host, const std::string& name) {
  return std::any_of(host.ports.begin(), host.ports.end(), [&](const Endpoint* port) {
    return std::any_of(port->addresses.begin(), port->addresses.end(),
                       [&](const IpAddress& address) { return address.interface == name; });
  });
}

std::vector<const InterfaceFacts*> interfaces_in(const Subnet& subnet, const HostFacts& facts) {
  std::vector<const InterfaceFacts*> found;
  for (const InterfaceFacts& interface : facts.interfaces) {
    const auto inside = [&](const IpAddress& address) { return subnet.contains(address.value); };
    if (std::any_of(interface.addresses.begin(), interface.addresses.end(), inside))
      found.push_back(&interface);
  }
  return found;
}

class AddressChecker {
 public:
  AddressChecker(const Examination& exam, ProblemList& problems)
      : exam_(exam), settings_(exam.settings.address), problems_(problems) {
    for (const auto& rail : exam.by_rail) peers_.push_back(sample_peers(rail));
    for (const ExaminedHost& host : exam.hosts) {
      for (const RouteCheck& route : host.facts->routes) routes_[route.endpoint] = &route;
    }
  }

  void check(const ExaminedHost& host, const Endpoint& port) {
    const bool tcp = port.link_layer == LinkLayer::tcp;
    if (!tcp && !exam_.uses_cm(port)) check_verbs_path(host, port);
    if (host.facts->captured) return;  // sysfs holds no addresses
    if (tcp || is_kernel_device(port)) check_ip_address(host, port);
    check_route(port);
    check_shared_subnet(host, port);
    for (const CmFailure& failure : host.facts->cm_failures) {
      if (failure.endpoint == port.name()) report_cm_failure(port, failure);
    }
  }

 private:
  void check_verbs_path(const ExaminedHost& host, const Endpoint& port) {
    const DeviceFacts* device = host.device_of(port);
    if (port.link_layer == LinkLayer::roce && device != nullptr && !device->has_gid_table) return;
    const Outcome outcome = usual_failure(port, peers_[port.rail], [&](const auto& from, const auto& to) {
      return choose_verbs_path(from, to, settings_).outcome;
    });
    if (!outcome.ok()) {
      Problem problem = why_no_verbs_path(port, outcome, settings_);
      // A limited member may talk to full members that are not in this job.
      problem.harmful = peers_[port.rail].size() > 1 || pkeys_words(port) == "none" || settings_.pkey >= 0;
      problems_.add(port, problem);
      return;
    }
    note_other_subnet(port);
    const auto gid = preferred_gid(port, settings_);
    if (port.link_layer == LinkLayer::roce && gid &&
        (gid->type != GidType::roce_v2 || is_link_local(gid->value))) {
      problems_.add(
          port,
          {.check = HostCheck::link_local_gid,
           .seen = "its best GID is link-local or RoCE v1, which works only where no router is in between.",
           .advice = "A routed fabric needs an IP address on the port, and RoCE v2.",
           .harmful = false});
    }
  }

  // Only the subnet administrator knows a router's LID, and verbs does not ask it.
  void note_other_subnet(const Endpoint& port) {
    const auto lacks_flid = [&](const Endpoint* peer) {
      const VerbsPath path = choose_verbs_path(port, *peer, settings_);
      return path.routed && path.destination_flid == 0;
    };
    const auto& peers = peers_[port.rail];
    if (port.link_layer != LinkLayer::infiniband || std::none_of(peers.begin(), peers.end(), lacks_flid))
      return;
    problems_.add(
        port, {.check = HostCheck::no_flid,
               .seen = "some peers are on another InfiniBand subnet, and there is no FLID to reach them by.",
               .advice = "If a router joins the subnets, use --transport cm, which asks for the path.",
               .harmful = false});
  }

  // The interface without RDMA that has an address where this port should have one, or "".
  [[nodiscard]] std::string misplaced_address(const ExaminedHost& host, const Endpoint& port) const {
    std::vector<Subnet> subnets;
    if (!settings_.subnet.empty()) subnets.push_back(parse_subnet(settings_.subnet));
    for (const Endpoint* peer : peers_[port.rail]) {
      const auto address = preferred_address(*peer, settings_);
      if (address) subnets.push_back({address->value, address->prefix_bits});
    }
    for (const Subnet& subnet : subnets) {
      for (const InterfaceFacts* interface : interfaces_in(subnet, *host.facts)) {
        if (is_rdma_interface(host, interface->name)) continue;
        return fmt::format(" The host's address in {} belongs to {}, a non-RDMA interface.", subnet.text(),
                           interface->name);
      }
    }
    return "";
  }

  void check_ip_address(const ExaminedHost& host, const Endpoint& port) {
    const Outcome outcome = usual_failure(port, peers_[port.rail], [&](const auto& from, const auto& to) {
      return choose_ip_path(from, to, settings_).outcome;
    });
    if (outcome.ok()) return;
    Problem problem{.check = HostCheck::no_ip_address,
                    .advice = add_address_advice(port),
                    .harmful = exam_.uses_cm(port)};
    if (port.interface.empty() && port.link_layer == LinkLayer::infiniband) {
      problem.check = HostCheck::no_ipoib;
      problem.seen = "no IPoIB interface, so no IP address.";
      problem.advice = "Run `modprobe ib_ipoib`. " + problem.advice;
    } else if (!preferred_address(port, {})) {
      problem.seen = "no IP address.";
    } else {
      problem.seen = has_overrides(settings_) ? "no IP address that fits --subnet, --vlan or --pkey."
                                              : "no IP address of its peers' family.";
    }
    problem.seen += misplaced_address(host, port);
    if (port.link_layer != LinkLayer::tcp) {
      problem.seen +=
          problem.harmful ? " rdma_cm needs one." : " Verbs needs none, but rdma_cm (--transport cm) does.";
    }
    problems_.add(port, problem);
  }

  [[nodiscard]] const RouteCheck* route_of(const std::string& endpoint) const {
    const auto found = routes_.find(endpoint);
    return found == routes_.end() ? nullptr : found->second;
  }

  void check_route(const Endpoint& port) {
    const auto is_cut_off = [](const RouteCheck* route) {
      return route && 2 * route->unroutable > route->peers;
    };
    const RouteCheck* route = route_of(port.name());
    if (route == nullptr || route->unroutable == 0) return;
    // One port on the wrong subnet is unroutable from all the others.
    if (!is_cut_off(route) && is_cut_off(route_of(route->unroutable_peer))) return;
    const std::string peers =
        route->unroutable == route->peers
            ? "any of its peers"
            : fmt::format("{} of its peers, such as {}", route->unroutable, route->unroutable_peer);
    problems_.add(
        port,
        {HostCheck::no_ip_route,
         fmt::format("no route from its address, through its own interface, to {}.", peers),
         "Check the address and prefix length; on a routed fabric, `ip route add PEERS/PREFIX via GATEWAY "
         "dev INTERFACE`. `ip route get PEER from ADDRESS` shows the route."});
  }

  void check_shared_subnet(const ExaminedHost& host, const Endpoint& port) {
    const auto address = preferred_address(port, settings_);
    if (!address || !is_ipv4(address->value)) return;
    const Subnet subnet{address->value, address->prefix_bits};
    const RouteCheck* route = route_of(port.name());
    const bool detour = route != nullptr && !route->detour.empty();
    auto sharers = interfaces_in(subnet, *host.facts);
    // One that is off the wire matters only if it draws the port's traffic.
    std::erase_if(sharers, [&](const InterfaceFacts* other) {
      return !other->hears_arp && other->name != address->interface &&
             !(detour && other->name == route->detour);
    });
    if (sharers.size() < 2) return;
    std::vector<std::string> names;
    bool arp_flux = false;
    for (const InterfaceFacts* interface : sharers) {
      names.push_back(interface->name +
                      (is_rdma_interface(host, interface->name) ? "" : " (a non-RDMA interface)"));
      arp_flux = arp_flux || (interface->hears_arp && interface->answers_arp_for_others);
    }
    // With one interface on the wire, no other can answer for it.
    arp_flux = arp_flux && std::count_if(sharers.begin(), sharers.end(),
                                         [](const InterfaceFacts* one) { return one->hears_arp; }) > 1;
    const InterfaceFacts* own = interface_named(*host.facts, address->interface);
    if (!arp_flux && !detour) return;
    // RoCE and iWARP send through the bound interface, so a detour matters only where the way back is
    // checked.
    const bool drops =
        port.link_layer == LinkLayer::infiniband || (own != nullptr && own->strict_reverse_path);
    problems_.add(
        port,
        {.check = HostCheck::misdirected_traffic,
         .seen = fmt::format("{} are on one subnet, {}, and {}, so traffic can land on the wrong adapter.",
                             join(names, " and "), subnet.text(),
                             arp_flux ? "ARP answers for any of them on each (arp_ignore is off)"
                                      : "routing sends this port's traffic out of " + route->detour),
         .advice = "Give each rail its own subnet; or `sysctl -w net.ipv4.conf.all.arp_ignore=2 "
                   "net.ipv4.conf.all.arp_announce=2 net.ipv4.conf.all.rp_filter=2` and a routing table "
                   "for each port (`ip rule add from ADDRESS table N`).",
         .harmful =
             exam_.uses_cm(port) ? arp_flux || drops : arp_flux && port.link_layer == LinkLayer::roce});
  }

  void report_cm_failure(const Endpoint& port, const CmFailure& failure) {
    Problem problem{.check = HostCheck::cm_address,
                    .seen = fmt::format("rdma_cm cannot {} the port's own address: {}.",
                                        failure.step == CmStep::bind ? "bind" : "resolve",
                                        std::generic_category().message(failure.error_number)),
                    .advice =
                        "Check that the interface is up and the address has a GID (`ibv_devinfo -v`), "
                        "and read the kernel log.",
                    .harmful = exam_.uses_cm(port)};
    if (!failure.landed_on.empty()) {
      problem.check = HostCheck::duplicate_address;
      problem.seen =
          fmt::format("rdma_cm puts the port's own address on {}: two ports claim it.", failure.landed_on);
      problem.advice =
          "Give each port its own interface and address; `rdma link` shows which device is on which.";
    } else if (failure.error_number == ENODEV) {
      problem.check = HostCheck::non_rdma_address;
      problem.seen += " To rdma_cm the address belongs to a non-RDMA interface.";
      problem.advice =
          "Put the address on the adapter's own interface (`rdma link`), not on a bridge or tunnel above it.";
    } else if (failure.error_number == EADDRINUSE || failure.error_number == EADDRNOTAVAIL) {
      problem.seen += " Every port number is in use, or the address is not ready.";
      problem.advice =
          "See who holds them with `rdma resource show cm_id`, or widen net.ipv4.ip_local_port_range; "
          "`ip addr` must not show the address as tentative.";
    }
    problems_.add(port, problem);
  }

  const Examination& exam_;
  const AddressSettings& settings_;
  ProblemList& problems_;
  std::vector<std::vector<const Endpoint*>> peers_;  // by rail
  std::map<std::string, const RouteCheck*> routes_;
};

// Other rdma_cm programs are usually given the host's name, and then fail for no visible reason.
void note_management_address(const ExaminedHost& host, ProblemList& problems) {
  for (const InterfaceFacts& interface : host.facts->interfaces) {
    if (!interface.management || is_rdma_interface(host, interface.name)) continue;
    problems.note(host.facts->host, HostCheck::management_address,
                  fmt::format("the host's main address belongs to {}, a non-RDMA interface. fabscope uses "
                              "each port's own address; give other rdma_cm programs those too.",
                              interface.name));
  }
}

}  // namespace

void check_addresses(const Examination& exam, ProblemList& problems) {
  AddressChecker checker(exam, problems);
  for (const ExaminedHost& host : exam.hosts) {
    const auto ports = host.active_rail_ports();
    for (const Endpoint* port : ports) checker.check(host, *port);
    if (!ports.empty() && exam.uses_cm(*ports.front())) note_management_address(host, problems);
  }
}

}  // namespace fabscope
