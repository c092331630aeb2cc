#include "hardware.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "paths.hpp"
#include "targets.hpp"

namespace fabscope::model {
namespace {

constexpr double fibre_us_per_metre = 0.005;
constexpr double default_severity = 0.5;

bool adds_latency(FaultKind kind) {
  return kind == FaultKind::port_latency || kind == FaultKind::host_latency;
}

class HardwareBuilder {
 public:
  HardwareBuilder(const ModelSettings& settings, RailMode rail_mode)
      : settings_(settings),
        hardware_{.wiring = wire(settings, rail_mode)},
        wiring_(hardware_.wiring),
        fabric_(wiring_.fabric),
        random_(mix_bits(settings.seed)),
        targets_(wiring_, random_) {
    for (const Fault& fault : settings.faults) hardware_.faults.push_back({fault});
  }

  Hardware build() && {
    // The management knows of missing cables, and routes round them.
    plant_each([](FaultKind kind) { return kind == FaultKind::missing_uplinks; });
    if (settings_.routing != Routing::fixed) {
      unplug(fabric_, {});
    } else if (!fabric_.has_routes()) {
      compute_routes(wiring_);
    }
    hardware_.described = std::make_shared<Fabric>(fabric_);
    make_healthy();
    plant_each([](FaultKind kind) { return kind != FaultKind::missing_uplinks; });
    return std::move(hardware_);
  }

 private:
  void make_healthy() {
    const Physics& physics = settings_.physics;
    // A stream of its own, so that a fabric is the same with and without its faults.
    Random random(mix_bits(~settings_.seed));
    std::vector<double> place(fabric_.nodes.size());
    for (double& distance : place) distance = 0.5 + random.uniform();
    hardware_.ports.resize(wiring_.endpoints.size());
    for (PortCondition& port : hardware_.ports)
      port.latency_us = physics.offset_us * (2 * random.uniform() - 1);
    for (LinkId link = 0; link < fabric_.link_count(); ++link) {
      const Cable& cable = fabric_.cables[cable_of(link)];
      const double metres =
          fabric_.joins_switches(cable_of(link)) ? physics.switch_cable_metres : physics.host_cable_metres;
      const double switch_us = fabric_.is_switch(fabric_.target(link).node) ? physics.switch_latency_us : 0;
      const NodeId lower = std::min(cable.ends[0].node, cable.ends[1].node);
      hardware_.delay_us.push_back(metres * place[lower] * fibre_us_per_metre + switch_us);
      hardware_.capacity_gbps.push_back(cable.rate_gbps() > 0 ? cable.rate_gbps() : physics.link_gbps);
    }
    hardware_.host_resource.assign(wiring_.host_count, no_link);
  }

  template <class Wanted>
  void plant_each(Wanted&& wanted) {
    // Named parts first, so that none of them is drawn for another fault.
    std::vector<PlantedFault*> faults;
    for (PlantedFault& planted : hardware_.faults) {
      if (wanted(planted.fault.kind)) faults.push_back(&planted);
    }
    std::stable_partition(faults.begin(), faults.end(),
                          [](const PlantedFault* planted) { return !planted->fault.target.empty(); });
    for (PlantedFault* planted : faults) {
      Fault& fault = planted->fault;
      fault.severity = fault.severity.value_or(default_severity);
      try {
        if (!(*fault.severity > 0) || (*fault.severity >= 1 && !adds_latency(fault.kind))) {
          throw InputError("the severity must lie between 0 and 100%, such as 0.3 or 30%");
        }
        planted->expected = plant(fault.kind, fault.target, *fault.severity);
      } catch (const InputError& error) {
        throw InputError(fmt::format("fault {}: {}", name_of(fault.kind), error.what()));
      }
    }
  }

  Finding plant(FaultKind kind, std::string& target, double severity) {
    if (kind <= FaultKind::miscabled) return plant_on_port(kind, targets_.endpoint(target), severity);
    switch (kind) {
      case FaultKind::host_dead:
        return plant_on_host(FaultKind::port_dead, targets_.host(target), severity);
      case FaultKind::host_slow:
        return plant_on_host(FaultKind::port_slow, targets_.host(target), severity);
      case FaultKind::host_latency:
        return plant_on_host(FaultKind::port_latency, targets_.host(target), severity);
      case FaultKind::host_starved:
        return starve(targets_.host(target), severity);
      case FaultKind::cable_slow:
      case FaultKind::cable_dead:
        return slow_cable(targets_.cable(target), kind == FaultKind::cable_dead ? 1 : severity);
      case FaultKind::switch_slow:
      case FaultKind::switch_dead:
        return slow_switch(targets_.upper_switch(target), kind == FaultKind::switch_dead ? 1 : severity);
      case FaultKind::missing_uplinks:
        return remove_uplinks(targets_.leaf(target), severity);
      case FaultKind::rail_slow:
      case FaultKind::rail_dead:
        return slow_rail(targets_.rail(target), kind == FaultKind::rail_dead ? 1 : severity);
      case FaultKind::fabric_slow:
        if (!target.empty()) throw InputError("it takes no target");
        for (double& gbps : hardware_.capacity_gbps) gbps *= 1 - severity;
        return loss(FindingKind::fabric, {}, severity);
      default:
        return plant_on_pair(kind, targets_.pair(target), severity);
    }
  }

  static Finding loss(FindingKind kind, std::vector<std::string> subjects, double severity) {
    if (severity == 1) return {kind, Symptom::dead, Direction::none, std::move(subjects)};
    return {kind, Symptom::slow, Direction::both, std::move(subjects)};
  }
  [[nodiscard]] std::vector<std::string> names_of(const std::vector<EndpointId>& ids) const {
    std::vector<std::string> names;
    for (const EndpointId id : ids) names.push_back(wiring_.endpoints[id].name());
    return names;
  }
  void slow_both_ways(LinkId link, double severity) {
    hardware_.capacity_gbps[link] *= 1 - severity;
    hardware_.capacity_gbps[opposite(link)] *= 1 - severity;
  }

  [[nodiscard]] double longest_path_us(EndpointId src) const {
    Paths paths(wiring_, settings_.routing, hardware_.capacity_gbps);
    double longest_us = 0;
    for (EndpointId dst = 0; dst < wiring_.endpoints.size(); ++dst) {
      Path path;
      paths.follow(src, dst, 1, path);
      double us = 0;
      for (const LinkId link : path) us += hardware_.delay_us[link];
      longest_us = std::max(longest_us, us);
    }
    return settings_.physics.adapter_latency_us + longest_us;
  }

  Finding plant_on_port(FaultKind kind, EndpointId id, double severity) {
    Endpoint& endpoint = wiring_.endpoints[id];
    PortCondition& condition = hardware_.ports[id];
    const LinkId out = wiring_.sending_link(id);
    const auto finding = [&](Symptom symptom, Direction direction = Direction::none) {
      return Finding{FindingKind::port, symptom, direction, {endpoint.name()}};
    };
    switch (kind) {
      case FaultKind::port_down:
        endpoint.state = PortState::down;
        endpoint.physical_state = "Polling";
        [[fallthrough]];
      case FaultKind::port_dead:
        slow_both_ways(out, 1);
        return finding(Symptom::dead);
      case FaultKind::port_slow:
        slow_both_ways(out, severity);
        return finding(Symptom::slow, Direction::both);
      case FaultKind::port_slow_tx:
        hardware_.capacity_gbps[out] *= 1 - severity;
        return finding(Symptom::slow, Direction::tx);
      case FaultKind::port_slow_rx:
        hardware_.capacity_gbps[opposite(out)] *= 1 - severity;
        return finding(Symptom::slow, Direction::rx);
      case FaultKind::port_latency:
        condition.latency_us += severity * longest_path_us(id);
        return finding(Symptom::latency);
      case FaultKind::port_errors:
        condition.error_rate = 20 * severity;
        return finding(Symptom::errors);
      case FaultKind::port_flapping:
        // About three flaps in an all-pairs run.
        condition.flap_period = std::max(4U, wiring_.host_count / 3);
        condition.flap_rounds = std::clamp(condition.flap_period / 6, 1U, 6U);
        condition.flap_start = 1 + random_.below(condition.flap_period / 2);
        return finding(Symptom::flapping);
      case FaultKind::port_corrupt:
        condition.corrupts = true;
        return finding(Symptom::corrupt);
      case FaultKind::port_narrow_pcie:
        endpoint.pcie_width = std::max(1U, endpoint.pcie_width / (severity > 0.6 ? 4 : 2));
        slow_both_ways(out, 1 - slot_gbps(endpoint.pcie_speed_gts, endpoint.pcie_width) / endpoint.rate_gbps);
        return finding(Symptom::slow, Direction::both);
      default:
        move_to_leaf(id, targets_.wrong_leaf(id));
        return {FindingKind::miscabled, Symptom::config, Direction::none, {endpoint.name()}};
    }
  }

  void move_to_leaf(EndpointId id, NodeId leaf) {
    const std::uint32_t lid = fabric_.port(wiring_.ports[id]).lid;
    const std::uint32_t neighbour_lid = fabric_.port(wiring_.ports[wiring_.endpoints_on(leaf).front()]).lid;
    const LinkId down = opposite(wiring_.sending_link(id));
    PortRef& end = fabric_.cables[cable_of(down)].ends[down % 2];
    fabric_.nodes[end.node].ports[end.port].out = no_link;
    end = fabric_.next_port(leaf);
    fabric_.nodes[leaf].ports.push_back({.out = down});
    for (NodeId node = 0; node < fabric_.nodes.size(); ++node) {
      const std::vector<std::uint8_t>& table = fabric_.nodes[node].forwarding;
      if (neighbour_lid < table.size())
        fabric_.set_route(node, lid, node == leaf ? end.port : table[neighbour_lid]);
    }
  }

  Finding plant_on_host(FaultKind kind, const std::vector<EndpointId>& ports, double severity) {
    Finding finding;
    for (const EndpointId id : ports) finding = plant_on_port(kind, id, severity);
    if (ports.size() == 1) return finding;
    return {FindingKind::host, finding.symptom, finding.direction, {wiring_.endpoints[ports.front()].host}};
  }

  Finding starve(const std::vector<EndpointId>& ports, double severity) {
    if (ports.size() < 2) throw InputError("a host needs two or more rails to starve");
    double total_gbps = 0;
    double fastest_gbps = 0;
    for (const EndpointId id : ports) {
      total_gbps += wiring_.endpoints[id].rate_gbps;
      fastest_gbps = std::max(fastest_gbps, wiring_.endpoints[id].rate_gbps);
    }
    hardware_.host_resource[wiring_.host_of[ports.front()]] = hardware_.capacity_gbps.size();
    hardware_.capacity_gbps.insert(hardware_.capacity_gbps.end(), 2,
                                   std::max(fastest_gbps, total_gbps * (1 - severity)));
    return loss(FindingKind::host, {wiring_.endpoints[ports.front()].host}, severity);
  }

  Finding slow_cable(CableId cable, double severity) {
    slow_both_ways(2 * cable, severity);
    return loss(FindingKind::link, fabric_.cable_subjects(cable), severity);
  }

  Finding slow_switch(NodeId node, double severity) {
    for (const FabricPort& port : fabric_.nodes[node].ports) {
      if (port.out != no_link) slow_both_ways(port.out, severity);
    }
    return loss(FindingKind::network_switch, {fabric_.switch_subject(node)}, severity);
  }

  Finding slow_rail(const std::vector<EndpointId>& ports, double severity) {
    for (const EndpointId id : ports) slow_both_ways(wiring_.sending_link(id), severity);
    if (ports.size() == wiring_.endpoints.size()) return loss(FindingKind::fabric, {}, severity);
    return loss(FindingKind::rail, names_of(ports), severity);
  }

  Finding remove_uplinks(NodeId leaf, double severity) {
    std::vector<CableId> uplinks;
    for (const LinkId link : wiring_.switch_links(leaf)) uplinks.push_back(cable_of(link));
    const std::vector<EndpointId> residents = wiring_.endpoints_on(leaf);
    if (uplinks.size() < 2 || residents.empty()) throw InputError("it needs a leaf with two or more uplinks");
    random_.shuffle(uplinks);
    const auto missing = static_cast<std::size_t>(std::ceil(severity * uplinks.size() - 1e-9));
    uplinks.resize(std::clamp<std::size_t>(missing, 1, uplinks.size() - 1));
    unplug(fabric_, uplinks);
    return loss(FindingKind::group, names_of(residents), severity);
  }

  Finding plant_on_pair(FaultKind kind, std::pair<EndpointId, EndpointId> pair, double severity) {
    const bool by_label = kind == FaultKind::flow_label;
    if (by_label && settings_.routing != Routing::ecmp)
      throw InputError("flow labels matter only with ecmp routing");
    if (kind == FaultKind::pair_dead) severity = 1;
    const PairCondition condition{.rate_share = 1 - severity, .one_label_only = by_label};
    hardware_.pairs[pair] = condition;
    Finding finding = loss(FindingKind::pair, names_of({pair.first, pair.second}), severity);
    if (kind == FaultKind::pair_slow) {
      finding.direction = Direction::tx;
    } else {
      hardware_.pairs[{pair.second, pair.first}] = condition;
    }
    return finding;
  }

  const ModelSettings& settings_;
  Hardware hardware_;
  Wiring& wiring_;
  Fabric& fabric_;
  Random random_;
  Targets targets_;
};

}  // namespace

Hardware build_hardware(const ModelSettings& settings, RailMode rail_mode) {
  return HardwareBuilder(settings, rail_mode).build();
}

}  // namespace fabscope::model
