#include "walk.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/fabric/node_identity.hpp"

namespace fabscope::survey {
namespace {

// The first route, and two others.
constexpr unsigned routes_to_try = 3;

}  // namespace

Walk::End Walk::run(std::uint64_t local_port_guid) {
  std::optional<NodeInfo> own;
  window_.ask({}, {.attribute = attribute::node_info, .m_key = keys_.of(local_port_guid)},
              {.answered = [&](Payload payload) { own = decode_node_info(payload); }});
  if (!window_.run()) return End::deadline;
  if (!own) return End::own_port_silent;
  start(*own);
  if (!insist(&Walk::ask_node) || !insist(&Walk::ask_table)) return End::deadline;
  // A device may ignore these, so silence on one must not count against the next.
  for (const Asking ask : {&Walk::ask_adaptive_routing, &Walk::ask_nvidia_ports, &Walk::ask_standard_fec}) {
    for (const PortRef address : found_) {
      if (!chart_[address.node].mute) (this->*ask)(address);
    }
    if (!window_.run()) return End::deadline;
  }
  return End::done;
}

void Walk::start(const NodeInfo& info) {
  const std::optional<NodeId> known = chart_.find(info);
  const std::optional<NodeId> node = known ? known : chart_.add(info);
  if (!node) return;
  origin_ = chart_.address_of({*node, info.arrival_port});
  const bool is_switch = origin_.port == 0;
  if (known && (is_switch || origin_.port >= chart_[*node].ports.size() || chart_[origin_].info ||
                chart_.fabric.peer(origin_).known())) {
    return;
  }
  std::vector<FabricPort>& ports = chart_.fabric.nodes[*node].ports;
  ports.resize(std::max<std::size_t>(ports.size(), origin_.port + 1));
  ports[origin_.port].guid = info.port_guid;
  router_.emplace(chart_.fabric, origin_);
  if (is_switch) router_->add_switch(*node, {});
  found_.push_back(origin_);
}

bool Walk::insist(Asking ask_what_is_missing) {
  for (unsigned pass = 0; pass < routes_to_try; ++pass) {
    if (pass > 0) router_->reroute();
    anything_lost_ = false;
    silent_switches_.clear();
    for (const PortRef address : found_) {
      if (!chart_[address.node].mute) (this->*ask_what_is_missing)(address);
    }
    if (!window_.run()) return false;
    if (!anything_lost_) break;
  }
  for (const NodeId node : silent_switches_) chart_[node].mute = true;
  return true;
}

Question Walk::question(PortRef at, Attribute attribute, std::uint32_t index) {
  return {.attribute = attribute,
          .index = index,
          .route = router_->to(at),
          .m_key = keys_.of(chart_.fabric.port(chart_.address_of(at)).guid)};
}

void Walk::demand(PortRef at, Attribute attribute, std::uint32_t index, Answered answered) {
  const auto failed = [this, at] {
    anything_lost_ = true;
    router_->doubt(at);
    if (chart_.fabric.is_switch(at.node)) silent_switches_.push_back(at.node);
  };
  window_.ask(chart_.address_of(at), question(at, attribute, index), {std::move(answered), failed, failed});
}

void Walk::ask_node(PortRef address) {
  const NodeId node = address.node;
  if (!chart_[node].described) {
    demand(address, attribute::node_description, 0, [this, node](Payload payload) {
      chart_[node].described = true;
      identify_node(chart_.fabric.nodes[node], decode_description(payload), chart_[node].info.device_id);
    });
  }
  const std::uint32_t last = address.port == 0 ? chart_[node].info.port_count : address.port;
  for (std::uint32_t number = address.port; number <= last; ++number) ask_port({node, number});
}

// A port that still leads nowhere is asked again, since its link may have gone down meanwhile.
void Walk::ask_port(PortRef at) {
  const bool is_exit = at.port != 0 && (chart_.fabric.is_switch(at.node) || at == origin_);
  const ChartedPort& port = chart_[at];
  const bool leads_nowhere = is_exit && !port.dead_end && !chart_.fabric.peer(at).known();
  if (port.info && !(port.info->up() && leads_nowhere)) return;
  demand(at, attribute::port_info, at.port, [this, at, is_exit](Payload payload) {
    const PortInfo& info = chart_[at].info.emplace(decode_port_info(payload));
    if (at == chart_.address_of(at)) chart_.fabric.nodes[at.node].ports[at.port].lid = info.lid;
    // Also where the cable is known from its other end: that shows two nodes with one GUID.
    if (is_exit && info.up()) probe(at);
  });
}

void Walk::probe(PortRef exit) {
  const DirectedRoute route = router_->through(exit);
  if (route.size() > max_directed_hops) {
    chart_[exit].dead_end = true;
    return chart_.cut_short(fmt::format("some nodes are more than {} hops away", max_directed_hops));
  }
  const auto failed = [this, exit] {
    if (chart_.fabric.peer(exit).known()) return;
    anything_lost_ = chart_[exit].probe_lost = true;
    router_->doubt(exit);
  };
  const auto answered = [this, exit, route, failed](Payload payload) {
    const std::optional<NodeInfo> info = decode_node_info(payload);
    if (!info || info->arrival_port == 0) return failed();
    chart_[exit].probe_lost = false;
    arrive(exit, route, *info);
  };
  const std::uint64_t m_key = keys_.behind(chart_.fabric.port(chart_.address_of(exit)).guid, exit.port);
  // Whatever is behind a port is an agent by itself, which a number beyond any port's stands for.
  window_.ask({exit.node, exit.port + no_route},
              {.attribute = attribute::node_info, .route = route, .m_key = m_key},
              {answered, failed, failed});
}

void Walk::arrive(PortRef exit, const DirectedRoute& route, const NodeInfo& info) {
  Fabric& fabric = chart_.fabric;
  const std::optional<NodeId> known = chart_.find(info);
  const std::optional<NodeId> node = known ? known : chart_.add(info);
  chart_[exit].dead_end = true;
  if (!node) return;
  const PortRef entry{*node, info.arrival_port};
  if (entry == exit || fabric.peer(exit) == entry) return;  // a loopback plug, or nothing new
  if (fabric.peer(exit).known() || fabric.peer(entry).known() || entry.port >= chart_[*node].ports.size())
    return chart_.add_conflict(exit, entry);
  fabric.connect(exit, entry);
  if (fabric.is_switch(*node)) {
    if (known) return;
    router_->add_switch(*node, route);
  } else {
    if (entry == origin_) return;
    fabric.nodes[*node].ports[entry.port].guid = info.port_guid;
  }
  found_.push_back(chart_.address_of(entry));
  ask_node(found_.back());
}

void Walk::ask_table(PortRef address) {
  if (address.port != 0) return;
  if (chart_[address.node].top_lid) return ask_blocks(address);
  demand(address, attribute::switch_info, 0, [this, address](Payload payload) {
    const std::uint32_t top = decode_top_lid(payload);
    chart_[address.node].top_lid = top;
    if (top == 0) return;
    chart_[address.node].blocks_read.resize(top / lids_per_block + 1);
    chart_.fabric.nodes[address.node].forwarding.assign(top + 1, no_route);
    ask_blocks(address);
  });
}

// One block leads to the next, so that a large fabric's million questions do not all wait in memory.
void Walk::ask_blocks(PortRef address) {
  const std::vector<bool>& read = chart_[address.node].blocks_read;
  const std::uint32_t block = std::find(read.begin(), read.end(), false) - read.begin();
  if (block == read.size()) return;
  demand(address, attribute::forwarding_table, block, [this, address, block](Payload payload) {
    std::vector<std::uint8_t>& table = chart_.fabric.nodes[address.node].forwarding;
    const std::size_t first = block * lids_per_block;
    std::copy_n(payload.begin(), std::min<std::size_t>(lids_per_block, table.size() - first), &table[first]);
    chart_[address.node].blocks_read[block] = true;
    ask_blocks(address);
  });
}

std::vector<PortRef> Walk::linked_ports(PortRef address) {
  std::vector<PortRef> linked;
  for (PortRef at{address.node, 1}; at.port < chart_[at.node].ports.size(); ++at.port) {
    if (chart_.address_of(at) == address && chart_[at].info && chart_[at].info->up()) linked.push_back(at);
  }
  return linked;
}

void Walk::ask_adaptive_routing(PortRef address) {
  if (address.port != 0 || !chart_[address.node].info.nvidia) return;
  window_.ask(address, question(address, attribute::nvidia_adaptive_routing, 0),
              {.answered = [this, address](Payload payload) {
                chart_[address.node].adaptive_routing = decode_adaptive_routing(payload);
              }});
}

void Walk::ask_nvidia_ports(PortRef address) {
  if (!chart_[address.node].info.nvidia) return;
  for (const PortRef at : linked_ports(address)) {
    // FDR10 is each port's own matter. On faster links only the FEC mode is wanted, which both ends share.
    const PortRef peer = chart_.fabric.peer(at);
    const bool peer_is_asked =
        peer.known() && peer.node < at.node && chart_[peer.node].info.nvidia && !chart_[peer.node].mute;
    if (peer_is_asked && chart_[at].info->extended_speed.active != 0) continue;
    const auto answered = [this, at](Payload payload) {
      chart_.set_fec(at, chart_[at].nvidia.emplace(decode_nvidia_port_info(payload)).fec);
    };
    window_.ask(address, question(at, attribute::nvidia_port_info, at.port),
                {.answered = answered, .refused = [this, at] { chart_[at].nvidia = NvidiaPortInfo{}; }});
  }
}

void Walk::ask_standard_fec(PortRef address) {
  if (!chart_[address].info || !chart_[address].info->capabilities.port_info_extended) return;
  for (const PortRef at : linked_ports(address)) {
    if (chart_[at].surveyed.fec != Fec::unknown) continue;
    window_.ask(
        address, question(at, attribute::port_info_extended, at.port),
        {.answered = [this, at](Payload payload) { chart_.set_fec(at, decode_standard_fec(payload)); }});
  }
}

}  // namespace fabscope::survey
