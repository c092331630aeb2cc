#include "fabscope/switches/view.hpp"

#include <algorithm>
#include <cmath>

#include "fabscope/observations/tiers.hpp"
#include "shortages.hpp"

namespace fabscope::switches {
namespace {

// One survey, with its nodes' ids in the view.
struct Placed {
  const Survey& survey;
  std::vector<NodeId> ids;

  [[nodiscard]] PortRef in_view(PortRef at) const { return at.known() ? PortRef{ids[at.node], at.port} : at; }
};

void add_superseded_cables(const std::vector<const Fabric*>& former, Fabric& fabric) {
  using End = std::pair<NodeId, std::uint32_t>;
  std::set<std::pair<End, End>> added;
  for (const Fabric* one : former) {
    const std::vector<NodeId> ids = add_fabric(*one, fabric);
    for (Cable cable : one->cables) {
      auto& [from, to] = cable.ends;
      from.node = ids[from.node];
      to.node = ids[to.node];
      if (fabric.peer(from) != to &&
          added.insert(std::minmax(End(from.node, from.port), End(to.node, to.port))).second)
        fabric.cables.push_back(std::move(cable));
    }
  }
}

bool shows_cables(const Fabric& fabric) {
  return !fabric.cables.empty() && fabric.format == FabricFormat::ibnetdiscover;
}

void add_reading(double value, const Survey& survey, SwitchCounter counter, Count& count) {
  count.missed = std::isnan(value) && (count.missed || survey.origin != Origin::imported);
  if (std::isnan(value)) return;
  count.old_total_counts = std::isnan(count.last) && !survey.baseline;
  if (!std::isnan(count.last)) {
    // Someone may have cleared it meanwhile.
    count.rise = std::fmax(count.rise, 0) + (value >= count.last ? value - count.last : value);
    count.seconds += survey.taken_seconds - count.last_seconds;
  }
  count.last = value;
  count.last_seconds = survey.taken_seconds;
  count.saturated = value == saturation_of(counter);
}

void add_ports(const Placed& placed, View& view) {
  std::map<std::pair<NodeId, std::uint32_t>, const SurveyedPort*> listed;
  for (const SurveyedPort& port : placed.survey.ports)
    listed[{placed.ids[port.at.node], port.at.port}] = &port;
  for (LinkId link = 0; placed.survey.lists_only_errors && link < view.fabric.link_count(); ++link)
    listed.try_emplace({view.fabric.source(link).node, view.fabric.source(link).port}, nullptr);
  for (const auto& [at, port] : listed) {
    PortRecord& record = view.ports[at];
    for (std::size_t index = 0; index < switch_counter_count; ++index) {
      const auto counter = static_cast<SwitchCounter>(index);
      const double value = port != nullptr ? port->counts[index] : unread;
      const bool is_zero = placed.survey.lists_only_errors && counter < SwitchCounter::port_xmit_data;
      add_reading(is_zero ? std::fmax(value, 0) : value, placed.survey, counter, record.counts[index]);
    }
    if (port == nullptr) continue;
    if (port->state != LinkState::unknown || port->unanswered) record.status = port;
    if (!std::isnan(std::fmax(port->effective_ber, port->symbol_ber))) record.ber = port;
  }
}

// A later survey's word on a cable replaces an earlier one's.
class LinkReader {
 public:
  LinkReader(const Placed& placed, View& view)
      : placed_(placed),
        seen_(placed.survey.fabric),
        view_(view),
        own_ids_(view.fabric.nodes.size(), no_node) {
    for (NodeId node = 0; node < placed.ids.size(); ++node) own_ids_[placed.ids[node]] = node;
    for (const SurveyedPort& port : placed.survey.ports) listed_[{port.at.node, port.at.port}] = &port;
  }

  void read() {
    view_.mute_switches.clear();
    for (const NodeId node : placed_.survey.mute_switches) view_.mute_switches.insert(placed_.ids[node]);
    for (CableId cable = 0; cable < view_.cables.size(); ++cable) read_cable(cable);
    forget_lost_switches();
    if (!seen_.has_routes()) return;
    for (NodeId node = 0; node < seen_.nodes.size(); ++node) {
      const FabricNode& latest = seen_.nodes[node];
      FabricNode& own = view_.fabric.nodes[placed_.ids[node]];
      own.forwarding = latest.forwarding;
      for (std::size_t port = 0; port < latest.ports.size(); ++port) {
        if (latest.ports[port].out != no_link || port == 0) own.ports[port].lid = latest.ports[port].lid;
      }
    }
  }

 private:
  [[nodiscard]] const SurveyedPort* status_of(PortRef own) const {
    const auto found = listed_.find({own.node, own.port});
    return found == listed_.end() ? nullptr : found->second;
  }

  [[nodiscard]] bool is_inactive(PortRef own) const {
    const SurveyedPort* port = status_of(own);
    return port != nullptr && (port->state == LinkState::init || port->state == LinkState::armed);
  }

  // Its neighbours lead to it no more, so what an earlier survey saw beyond it no longer holds.
  void forget_lost_switches() {
    const Fabric& fabric = view_.fabric;
    const auto is_seen = [&](PortRef end) { return own_ids_[end.node] != no_node; };
    std::set<NodeId> lost;
    for (CableId id = 0; id < view_.cables.size(); ++id) {
      const auto& [one, other] = fabric.cables[id].ends;
      if (!view_.is_linked(id) && fabric.joins_switches(id) && is_seen(one) != is_seen(other))
        lost.insert((is_seen(one) ? other : one).node);
    }
    for (const NodeId node : lost) {
      for (const FabricPort& port : fabric.nodes[node].ports) {
        if (port.out == no_link) continue;
        const PortRef peer = fabric.target(port.out);
        if (!fabric.is_switch(peer.node) || !is_seen(peer)) view_.cables[cable_of(port.out)] = {};
      }
    }
  }

  void read_cable(CableId id) {
    Cable& cable = view_.fabric.cables[id];
    for (const int side : {0, 1}) {
      const PortRef end = cable.ends[side];
      const PortRef other = cable.ends[1 - side];
      const PortRef own{own_ids_[end.node], end.port};
      if (!own.known() || !seen_.is_switch(own.node)) continue;
      const PortRef peer = seen_.peer(own);
      const SurveyedPort* port = status_of(own);
      const bool unanswered = port != nullptr && port->unanswered;
      const bool has_state = port != nullptr && port->state != LinkState::unknown;
      const bool saw_all = placed_.survey.cut_short.empty() && !view_.mute_switches.contains(end.node);
      if (!peer.known() && !unanswered && (has_state ? port->state != LinkState::down : !saw_all)) continue;

      CableRecord& record = view_.cables[id] = {.seen_at = end, .surveyed = true};
      if (placed_.in_view(peer) == other) {
        const Cable& latest = seen_.cables[cable_of(seen_.port(own).out)];
        cable.lanes = latest.lanes;
        cable.speed = latest.speed;
        view_.best_gbps[id] = std::max(view_.best_gbps[id], cable.rate_gbps());
        if (is_inactive(own) || is_inactive(peer)) record.standing = Standing::inactive;
        view_.moved_adapters.erase(other.node);
        return;
      }
      record.standing = unanswered ? Standing::unanswered : Standing::down;
      if (!view_.fabric.is_switch(other.node)) return read_adapter(other, placed_.in_view(peer), record);
      if (!peer.known()) continue;
      record.standing = Standing::moved;
      record.new_peer = placed_.in_view(peer);
      return;
    }
  }

  // It may be on another port now, or a new adapter may have taken its place.
  void read_adapter(PortRef adapter, PortRef successor, CableRecord& record) {
    const PortRef now_at = placed_.in_view(seen_.peer({own_ids_[adapter.node], adapter.port}));
    if (now_at.known()) view_.moved_adapters[adapter.node] = now_at;
    if (!now_at.known() && !successor.known()) return;
    record.standing = Standing::moved;
    record.new_peer = successor;
  }

  const Placed& placed_;
  const Fabric& seen_;
  View& view_;
  std::vector<NodeId> own_ids_;  // by node of the view
  std::map<std::pair<NodeId, std::uint32_t>, const SurveyedPort*> listed_;
};

}  // namespace

View::View(const Fabric* known, const Fabric* planned, const Surveys& given)
    : fabric(known != nullptr ? *known : Fabric{}), surveys(given) {
  std::vector<Placed> placed;
  for (const auto& survey : surveys) placed.push_back({*survey, add_fabric(survey->fabric, fabric)});
  const bool is_comparable = planned != nullptr && planned->format == FabricFormat::ibnetdiscover &&
                             std::ranges::count(planned->nodes, 0U, &FabricNode::guid) == 0;
  std::vector<const Fabric*> former;
  for (const auto& survey : surveys) {
    if (shows_cables(survey->fabric)) former.push_back(&survey->fabric);
  }
  if (!former.empty()) former.pop_back();
  if (is_comparable) former.push_back(planned);
  add_superseded_cables(former, fabric);
  cables.resize(fabric.cables.size());
  best_gbps.resize(fabric.cables.size());
  for (const Placed& one : placed) {
    add_ports(one, *this);
    if (shows_cables(one.survey.fabric)) LinkReader(one, *this).read();
  }
  tiers = observed::switch_tiers(fabric);
  pods = observed::switch_pods(fabric, tiers);
  if (has_cables()) find_shortages(*this);
}

const PortRecord& View::record(PortRef at) const {
  static const PortRecord none;
  const auto found = ports.find({at.node, at.port});
  return found == ports.end() ? none : found->second;
}

std::vector<LinkId> View::uplinks(NodeId node) const {
  std::vector<LinkId> links;
  for (const FabricPort& port : fabric.nodes[node].ports) {
    if (port.out != no_link && tiers[fabric.target(port.out).node] > tiers[node]) links.push_back(port.out);
  }
  return links;
}

}  // namespace fabscope::switches
