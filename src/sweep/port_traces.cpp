#include "port_traces.hpp"

#include <algorithm>

namespace fabscope::sweep {

PortTraces::PortTraces(const Round& round, const RunSetup& setup, EndpointId own, PortDriver& driver)
    : own_(own) {
  std::vector<Traced> asked;
  std::vector<FlowAddress> flows;
  std::size_t index = 0;
  for (const Connection& connection : round.connections) {
    if (connection.first != own && connection.second != own) continue;
    const EndpointId partner = connection.first == own ? connection.second : connection.first;
    const std::optional<FlowAddress> flow = flow_address(driver.endpoint(), setup.endpoints[partner],
                                                         setup.settings.address, connection.flow_label);
    // What is not IP crosses no router.
    (flow ? asked : traced_)
        .push_back({index++, partner, flow.value_or(FlowAddress{.flow_label = connection.flow_label})});
    if (flow) flows.push_back(*flow);
  }
  const std::vector<std::optional<FlowTrace>> traces = trace_flows(flows, [&] { return driver.beat(); });
  for (std::size_t flow = 0; flow < flows.size(); ++flow) {
    if (const std::optional<FlowTrace>& trace = traces[flow])
      traced_.emplace_back(asked[flow]).trace = *trace;
  }
}

std::jthread PortTraces::time_beside(const std::vector<ConnectionWork>& work) {
  if (traced_.empty() || work.size() != 1 || !work.front().outgoing) return {};
  const auto traced = std::ranges::find(traced_, work.front().connection, &Traced::connection);
  if (traced == traced_.end()) return {};
  try {
    return std::jthread([traced](const std::stop_token& stop) {
      time_hops(traced->flow, traced->trace, [&] { return !stop.stop_requested(); });
    });
  } catch (const std::system_error&) {
    return {};  // under a limit on processes, the trace stays untimed
  }
}

void PortTraces::append_events(std::vector<Event>& events) const {
  for (const Traced& traced : traced_) {
    Event& event = events.emplace_back(event_of(traced.trace, traced.flow.flow_label));
    event.endpoint = own_;
    event.partner = traced.partner;
  }
}

}  // namespace fabscope::sweep
