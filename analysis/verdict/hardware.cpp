#include "hardware.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "wording.hpp"

namespace fabscope::verdict {
namespace {

// Headers, checksums and gaps of one packet.
constexpr double infiniband_overhead_bytes = 30;
constexpr double ethernet_overhead_bytes = 82;
// What is left of PCIe's encoded rate after packet headers and flow control, with 256-byte payloads.
constexpr double pcie_efficiency = 0.87;

double pcie_payload_gbps(double speed_gts, std::uint32_t width) {
  return speed_gts * width * (speed_gts < 8 ? 0.8 : 128.0 / 130) * pcie_efficiency;
}

double packet_efficiency(LinkLayer layer, double mtu_bytes) {
  if (mtu_bytes <= 0) mtu_bytes = 1024;
  return mtu_bytes /
         (mtu_bytes + (layer == LinkLayer::infiniband ? infiniband_overhead_bytes : ethernet_overhead_bytes));
}

auto type_of(const Endpoint& port) { return std::tie(port.rail, port.link_layer, port.board_id); }

bool runs_on_rail(const Endpoint& port) { return port.rail != no_rail && port.state == PortState::active; }

// The upper median of the values that are known, so that of two ports the better one sets the standard.
template <class Value>
double usual(const RunInfo& run, const std::vector<EndpointId>& ports, Value value_of) {
  std::vector<double> values;
  for (const EndpointId id : ports) {
    if (const double value = value_of(run.endpoints[id]); value > 0) values.push_back(value);
  }
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

double link_rate_of(const Endpoint& port) { return port.rate_gbps; }
double pcie_rate_of(const Endpoint& port) { return pcie_payload_gbps(port.pcie_speed_gts, port.pcie_width); }
double mtu_of(const Endpoint& port) { return port.mtu_bytes; }

void set_nominal_rates(const RunInfo& run, const std::vector<EndpointId>& ports, std::vector<float>& rates) {
  const double link_gbps = usual(run, ports, link_rate_of);
  const double pcie_gbps = usual(run, ports, pcie_rate_of);
  double mtu_bytes = usual(run, ports, mtu_of);
  if (const double asked = run.settings.address.mtu_bytes; asked > 0) mtu_bytes = std::min(mtu_bytes, asked);
  std::map<double, std::size_t> ports_at_rate;
  for (const EndpointId id : ports) ++ports_at_rate[run.endpoints[id].rate_gbps];
  for (const EndpointId id : ports) {
    const Endpoint& port = run.endpoints[id];
    // A quarter of the ports at one rate is a design, such as splitter cables, and no accident.
    const std::size_t alike = ports_at_rate[port.rate_gbps];
    const bool by_design = port.rate_gbps > 0 && alike >= 4 && alike * 4 >= ports.size();
    const double gbps =
        (by_design ? port.rate_gbps : link_gbps) * packet_efficiency(port.link_layer, mtu_bytes);
    rates[id] = pcie_gbps > 0 ? std::min(gbps, pcie_gbps) : gbps;
  }
}

double usual_cable_gbps(const Fabric& fabric, bool between_switches) {
  std::vector<double> rates;
  for (CableId cable = 0; cable < fabric.cables.size(); ++cable) {
    if (fabric.joins_switches(cable) == between_switches) rates.push_back(fabric.cables[cable].rate_gbps());
  }
  std::ranges::sort(rates);
  return rates.empty() ? 0 : rates[rates.size() / 2];
}

const Cable* cable_of_endpoint(const Context& context, EndpointId id) {
  if (!context.map || !context.map->switch_port(id).known()) return nullptr;
  const Fabric& fabric = context.map->fabric();
  return &fabric.cables[cable_of(fabric.port(context.map->switch_port(id)).out)];
}

bool runs_below(const Cable* cable, double usual_gbps) {
  return cable != nullptr && cable->rate_gbps() > 0 && cable->rate_gbps() < usual_gbps;
}

void add_slow_cable_note(const Context& context, std::vector<std::string>& notes) {
  const Fabric& fabric = context.map->fabric();
  std::vector<std::string> slower;
  const double host_gbps = usual_cable_gbps(fabric, false);
  for (EndpointId id = 0; id < context.info.endpoints.size(); ++id) {
    const Cable* cable = cable_of_endpoint(context, id);
    if (context.endpoint(id).rail == no_rail || !runs_below(cable, host_gbps)) continue;
    slower.push_back(fmt::format("{} ({}x {})", context.endpoint(id).name(), cable->lanes, cable->speed));
  }
  const double switch_gbps = usual_cable_gbps(fabric, true);
  for (CableId id = 0; id < fabric.cables.size(); ++id) {
    const Cable& cable = fabric.cables[id];
    if (!fabric.joins_switches(id) || !runs_below(&cable, switch_gbps)) continue;
    slower.push_back(fmt::format("{} ({}x {})", fabric.describe(cable.ends[0]), cable.lanes, cable.speed));
  }
  if (slower.empty()) return;
  notes.push_back(fmt::format("The topology file shows {} at a lower rate than most: {}.",
                              counted(slower.size(), "cable"), some_of(slower)));
}

}  // namespace

std::vector<float> nominal_rates_gbps(const RunInfo& run) {
  std::vector<float> rates(run.endpoints.size());
  if (run.origin == Origin::imported || run.settings.measure.transport == Transport::tcp) return rates;
  std::map<std::tuple<std::int32_t, LinkLayer, std::string>, std::vector<EndpointId>> types;
  for (EndpointId id = 0; id < run.endpoints.size(); ++id) {
    const Endpoint& port = run.endpoints[id];
    if (port.rail != no_rail && !port.software) types[type_of(port)].push_back(id);
  }
  for (const auto& type : types) set_nominal_rates(run, type.second, rates);
  return rates;
}

Handicap handicap_of(const Context& context, EndpointId id) {
  const Endpoint& port = context.endpoint(id);
  std::vector<EndpointId> alike;
  for (EndpointId other = 0; other < context.info.endpoints.size() && !port.software; ++other) {
    if (type_of(context.endpoint(other)) == type_of(port)) alike.push_back(other);
  }
  const std::string retrain = "Reseat the cable at both ends; replace it if the link trains low again.";
  if (const double gbps = usual(context.info, alike, link_rate_of);
      port.rate_gbps > 0 && port.rate_gbps < gbps) {
    return {fmt::format("Its link runs at {} ({}x {}) where its like run at {}.", format_gbps(port.rate_gbps),
                        port.lanes, port.speed_name, format_gbps(gbps)),
            retrain};
  }
  const double pcie_gbps = pcie_rate_of(port);
  if (pcie_gbps > 0 && pcie_gbps < usual(context.info, alike, pcie_rate_of)) {
    return {
        fmt::format(
            "Its PCIe link is x{} at {} GT/s, which carries about {}; the adapter can do x{} at {} GT/s.",
            port.pcie_width, port.pcie_speed_gts, format_gbps(pcie_gbps), port.pcie_max_width,
            port.pcie_max_speed_gts),
        "Reseat the adapter and its riser, and check the slot's width and speed in the BIOS and lspci -vv."};
  }
  if (const double mtu = usual(context.info, alike, mtu_of); port.mtu_bytes > 0 && port.mtu_bytes < mtu) {
    return {fmt::format("Its MTU is {} where its like have {}.", port.mtu_bytes, mtu),
            "Set the same MTU as on the other hosts."};
  }
  const Cable* cable = cable_of_endpoint(context, id);
  if (cable != nullptr && runs_below(cable, usual_cable_gbps(context.map->fabric(), false))) {
    return {fmt::format("The topology file shows its link at {}x {}, below the others.", cable->lanes,
                        cable->speed),
            retrain};
  }
  return {};
}

std::vector<std::string> mixed_rate_notes(const Context& context) {
  std::vector<std::string> notes;
  std::map<long, std::size_t> ports_at_rate;
  for (EndpointId id = 0; id < context.info.endpoints.size(); ++id) {
    const float gbps = context.nominal_gbps[id];
    if (gbps > 0 && runs_on_rail(context.endpoint(id))) ++ports_at_rate[std::lround(gbps)];
  }
  if (ports_at_rate.size() > 1) {
    std::vector<std::string> kinds;
    for (const auto& [gbps, ports] : ports_at_rate) {
      kinds.push_back(fmt::format("{} of {} Gb/s", counted(ports, "port"), gbps));
    }
    notes.push_back(
        fmt::format("Ports differ in the payload rate they allow, and each is judged by its own: "
                    "{}. Check that this is by design.",
                    some_of(kinds)));
  }
  if (context.map) add_slow_cable_note(context, notes);
  return notes;
}

}  // namespace fabscope::verdict
