#include "hardware.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "fabscope/core/error.hpp"
#include "fabscope/core/host.hpp"
#include "fabscope/core/random.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/model/addresses.hpp"
#include "gpus.hpp"
#include "insides.hpp"
#include "paths.hpp"
#include "targets.hpp"

namespace fabscope::model {
namespace {

constexpr double fibre_us_per_metre = 0.005;
constexpr double default_severity = 0.5;
constexpr double default_packet_loss = 0.01;
constexpr double most_damaged_per_byte = 1e-7;

// A link or a slot loses half of its lanes, or three quarters.
std::uint32_t narrowing_of(double severity) { return severity > 0.6 ? 4 : 2; }

bool drops_packets(FaultKind kind) { return kind == FaultKind::port_loss || kind == FaultKind::fabric_loss; }

void check_scope(const Fault& fault) {
  const bool is_cabling = fault.kind == FaultKind::miscabled || fault.kind == FaultKind::missing_uplinks;
  if (is_cabling && fault.scope.is_limited())
    throw InputError("cables stay where they are for the whole run: it takes no from, for or test");
  const bool is_state = fault.kind == FaultKind::port_down || fault.kind == FaultKind::port_flapping;
  if (is_state && fault.scope.test)
    throw InputError("a link is down for every test; port-dead can be limited to one");
}

bool adds_latency(FaultKind kind) {
  return kind == FaultKind::port_latency || kind == FaultKind::host_latency || kind == FaultKind::gpu_latency;
}

class HardwareBuilder {
 public:
  HardwareBuilder(const ModelSettings& settings, const PlanSettings& plan)
      : settings_(settings),
        hardware_{.wiring = wire(settings, plan.rails)},
        wiring_(hardware_.wiring),
        fabric_(wiring_.fabric),
        random_(mix_bits(settings.seed)),
        targets_(wiring_, random_) {
    fit_gpus(settings, plan, wiring_.endpoints);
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
    hardware_.lasting.ports.resize(wiring_.endpoints.size());
    for (PortCondition& port : hardware_.lasting.ports)
      port.latency_us = physics.offset_us * (2 * random.uniform() - 1);
    for (LinkId link = 0; link < fabric_.link_count(); ++link) {
      const Cable& cable = fabric_.cables[cable_of(link)];
      const double metres =
          fabric_.joins_switches(cable_of(link)) ? physics.switch_cable_metres : physics.host_cable_metres;
      const double switch_us = fabric_.is_switch(fabric_.target(link).node) ? physics.switch_latency_us : 0;
      const NodeId lower = std::min(cable.ends[0].node, cable.ends[1].node);
      hardware_.delay_us.push_back(metres * place[lower] * fibre_us_per_metre + switch_us);
      hardware_.lasting.capacity_gbps.push_back(cable.rate_gbps() > 0 ? cable.rate_gbps()
                                                                      : physics.link_gbps);
    }
    hardware_.host_resource.assign(wiring_.host_count, no_link);
    hardware_.member_share.assign(wiring_.endpoints.size(), 1);
    build_insides_of_hosts(!settings_.host.empty(), hardware_);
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
      fault.severity =
          fault.severity.value_or(drops_packets(fault.kind) ? default_packet_loss : default_severity);
      try {
        if (!(*fault.severity > 0) || (*fault.severity >= 1 && !adds_latency(fault.kind))) {
          throw InputError("the severity must lie between 0 and 100%, such as 0.3 or 30%");
        }
        check_scope(fault);
        scope_ = fault.scope;
        if (scope_.is_limited()) hardware_.passing.push_back({scope_});
        planted->expected = plant(fault.kind, fault.target, *fault.severity);
      } catch (const InputError& error) {
        throw InputError(fmt::format("fault {}: {}", name_of(fault.kind), error.what()));
      }
    }
  }

  Finding plant(FaultKind kind, std::string& target, double severity) {
    if (is_of_gpu(kind)) return plant_on_gpus(kind, targets_.gpu_paths(target), severity);
    if (kind <= FaultKind::miscabled || kind == FaultKind::port_loss || kind == FaultKind::port_narrow_link)
      return plant_on_port(kind, targets_.endpoint(target), severity);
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
      case FaultKind::cable_narrow:
        return narrow_cable(targets_.cable(target), severity);
      case FaultKind::cable_errors:
        return damage_packets(targets_.cable(target), severity);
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
        harm([severity](Condition& now) {
          for (double& gbps : now.capacity_gbps) gbps *= 1 - severity;
        });
        return loss(FindingKind::fabric, {}, severity);
      case FaultKind::fabric_loss:
        if (!target.empty()) throw InputError("it takes no target");
        for (CableId cable = 0; cable < fabric_.cables.size(); ++cable) drop_packets(cable, severity);
        return {FindingKind::fabric, Symptom::errors};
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
  void harm(Harm change) {
    if (scope_.is_limited()) {
      hardware_.passing.back().harms.push_back(std::move(change));
    } else {
      change(hardware_.lasting);
    }
  }
  void slow(LinkId link, double severity) {
    harm([=](Condition& now) { now.capacity_gbps[link] *= 1 - severity; });
  }
  void slow_both_ways(LinkId link, double severity) {
    slow(link, severity);
    slow(opposite(link), severity);
  }
  void drop_packets(CableId cable, double share) {
    harm([=, links = fabric_.link_count()](Condition& now) {
      now.delivered.resize(links, 1);
      for (const LinkId link : {2 * cable, 2 * cable + 1}) now.delivered[link] *= 1 - share;
    });
  }

  [[nodiscard]] double longest_path_us(EndpointId src) const {
    Paths paths(wiring_, settings_.routing, hardware_.lasting.capacity_gbps);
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

  // About three flaps in an all-pairs run, however short.
  void flap(EndpointId id) {
    const std::uint32_t period = std::max(4U, wiring_.host_count / 3);
    const std::uint32_t last_round = wiring_.host_count - 2 + wiring_.host_count % 2;
    const auto start = std::min<std::uint32_t>(1 + random_.below(period / 2), last_round);
    harm([=](Condition& now) {
      now.ports[id].flap_period = period;
      now.ports[id].flap_rounds = std::clamp(period / 6, 1U, 6U);
      now.ports[id].flap_start = start;
    });
  }

  Finding plant_on_port(FaultKind kind, EndpointId id, double severity) {
    // The inventory is taken at the start, and misses what comes later.
    Endpoint unlisted = wiring_.endpoints[id];
    Endpoint& endpoint = scope_.holds(0, std::nullopt) ? wiring_.endpoints[id] : unlisted;
    const LinkId out = wiring_.sending_link(id);
    const std::uint32_t narrowing = narrowing_of(severity);
    const auto slow_as_listed = [&, before_gbps = port_wire_gbps(endpoint)] {
      if (before_gbps > 0) slow_both_ways(out, 1 - port_wire_gbps(endpoint) / before_gbps);
    };
    const auto finding = [&](Symptom symptom, Direction direction = Direction::none) {
      return Finding{FindingKind::port, symptom, direction, {endpoint.name()}};
    };
    switch (kind) {
      case FaultKind::port_down:
        endpoint.state = PortState::down;
        endpoint.physical_state = "Polling";
        harm([id](Condition& now) { now.ports[id].down = true; });
        [[fallthrough]];
      case FaultKind::port_dead:
        slow_both_ways(out, 1);
        return finding(Symptom::dead);
      case FaultKind::port_slow:
        slow_both_ways(out, severity);
        return finding(Symptom::slow, Direction::both);
      case FaultKind::port_slow_tx:
        slow(out, severity);
        return finding(Symptom::slow, Direction::tx);
      case FaultKind::port_slow_rx:
        slow(opposite(out), severity);
        return finding(Symptom::slow, Direction::rx);
      case FaultKind::port_latency:
        harm([id, us = severity * longest_path_us(id)](Condition& now) { now.ports[id].latency_us += us; });
        return finding(Symptom::latency);
      case FaultKind::port_errors:
        harm([=](Condition& now) { now.ports[id].error_rate = 20 * severity; });
        return finding(Symptom::errors);
      case FaultKind::port_loss:
        drop_packets(cable_of(out), severity);
        return finding(Symptom::errors);
      case FaultKind::port_flapping:
        flap(id);
        return finding(Symptom::flapping);
      case FaultKind::port_corrupt:
        harm([id](Condition& now) { now.ports[id].corrupts = true; });
        return finding(Symptom::corrupt);
      case FaultKind::port_narrow_pcie:
        if (endpoint.pcie_width == 0) throw InputError("it needs a port whose PCIe link is known");
        endpoint.pcie_width = std::max(1U, endpoint.pcie_width / narrowing);
        slow_as_listed();
        return finding(Symptom::slow, Direction::both);
      case FaultKind::port_narrow_link: {
        if (endpoint.lanes < 2) throw InputError("it needs a link of two or more lanes");
        const std::uint32_t lanes = std::max(1U, endpoint.lanes / narrowing);
        const double kept = static_cast<double>(lanes) / endpoint.lanes;
        endpoint.lanes = lanes;
        endpoint.rate_gbps *= kept;
        slow_as_listed();
        return finding(Symptom::slow, Direction::both);
      }
      default:
        move_to_leaf(id, targets_.wrong_leaf(id));
        return {FindingKind::miscabled, Symptom::config, Direction::none, {endpoint.name()}};
    }
  }

  Finding plant_on_gpus(FaultKind kind, const std::vector<EndpointId>& ports, double severity) {
    for (const EndpointId id : ports) {
      if (kind == FaultKind::gpu_dead) {
        harm([id](Condition& now) { now.ports[id].gpu_refuses = true; });
      } else if (kind == FaultKind::gpu_latency) {
        const double us = severity * (longest_path_us(id) + 2 * settings_.physics.gpu_latency_us);
        harm([id, us](Condition& now) { now.ports[id].gpu_latency_us += us; });
      } else {
        slow_both_ways_to_gpu(
            id, kind == FaultKind::gpu_slow ? severity : change_gpu(kind, wiring_.endpoints[id], severity));
      }
    }
    if (kind == FaultKind::gpu_latency)
      return {FindingKind::gpu, Symptom::latency, Direction::none, names_of(ports)};
    return loss(FindingKind::gpu, names_of(ports), kind == FaultKind::gpu_dead ? 1 : severity);
  }

  void slow_both_ways_to_gpu(EndpointId id, double severity) {
    const std::uint32_t out = hardware_.inner_resources[1][id].back();
    slow(out, severity);
    slow(out + 1, severity);
  }

  // Returns the share of its rate that the port loses by it.
  static double change_gpu(FaultKind kind, Endpoint& port, double severity) {
    const double before_gbps = gpu_wire_gbps(port);
    if (port.gpu.links.empty()) throw InputError("it needs a GPU whose PCIe link is known");
    if (kind == FaultKind::gpu_far) port.gpu.distance = GpuDistance::other_socket;
    if (kind == FaultKind::gpu_narrow)
      port.gpu.links.back().width = std::max(1U, port.gpu.links.back().width / narrowing_of(severity));
    return before_gbps > 0 ? 1 - gpu_wire_gbps(port) / before_gbps : 0;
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
    std::vector<double>& capacity_gbps = hardware_.lasting.capacity_gbps;
    std::uint32_t& resource = hardware_.host_resource[wiring_.host_of[ports.front()]];
    if (resource == no_link) {
      resource = capacity_gbps.size();
      capacity_gbps.insert(capacity_gbps.end(), 2, total_gbps);
    }
    harm([out = resource, gbps = std::max(fastest_gbps, total_gbps * (1 - severity))](Condition& now) {
      now.capacity_gbps[out] = now.capacity_gbps[out + 1] = gbps;
    });
    return loss(FindingKind::host, {wiring_.endpoints[ports.front()].host}, severity);
  }

  Finding slow_cable(CableId cable, double severity) {
    slow_both_ways(2 * cable, severity);
    const bool traced = settings_.routing == Routing::ecmp;
    return loss(FindingKind::link, traced ? cable_addresses(fabric_, cable) : fabric_.cable_subjects(cable),
                severity);
  }

  Finding narrow_cable(CableId cable, double severity) {
    const std::uint32_t before = fabric_.cables[cable].lanes;
    if (before < 2) throw InputError("it needs a link of two or more lanes");
    const std::uint32_t lanes = std::max(1U, before / narrowing_of(severity));
    harm([=](Condition& now) { now.lanes[cable] = lanes; });
    return slow_cable(cable, 1 - 1.0 * lanes / before);
  }

  Finding damage_packets(CableId cable, double severity) {
    const LinkId link = 2 * cable + random_.below(2);
    harm([=](Condition& now) { now.damaged_per_byte[link] = severity * most_damaged_per_byte; });
    return {FindingKind::link, Symptom::errors, Direction::none, fabric_.cable_subjects(cable)};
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
    harm([=](Condition& now) { now.pairs[pair] = condition; });
    Finding finding = loss(FindingKind::pair, names_of({pair.first, pair.second}), severity);
    if (kind == FaultKind::pair_slow) {
      finding.direction = Direction::tx;
    } else {
      harm([=](Condition& now) { now.pairs[{pair.second, pair.first}] = condition; });
    }
    return finding;
  }

  const ModelSettings& settings_;
  Hardware hardware_;
  Wiring& wiring_;
  Fabric& fabric_;
  Random random_;
  Targets targets_;
  FaultScope scope_;  // of the fault that is being planted
};

}  // namespace

Hardware build_hardware(const ModelSettings& settings, const PlanSettings& plan) {
  return HardwareBuilder(settings, plan).build();
}

}  // namespace fabscope::model
