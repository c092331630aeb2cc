#include <algorithm>

#include "detectors.hpp"
#include "fabscope/core/ethernet.hpp"

// What an Ethernet adapter's own counters say of its buffers, pauses and priorities.
namespace fabscope::diagnosis {
namespace {

// The spec's own limit replaces these detectors'.
bool is_left_to_us(const Context& context, const std::string& name) {
  return !context.spec.counters.contains(std::string(without_member(name)));
}

void detect_discards(Inquiry& inquiry, EndpointId id, double received_bytes) {
  const Context& context = inquiry.domain.context;
  const Endpoint& port = context.endpoint(id);
  const PortCounters& counters = inquiry.counters.of_port[id];
  // Other priorities carry other people's traffic, and may drop it.
  const bool by_priority =
      port.priority >= 0 && std::ranges::any_of(counters, [&](const auto& entry) {
        return entry.second.meaning == Meaning::discarded && entry.second.priority == port.priority;
      });
  const int priority = by_priority ? port.priority : -1;
  const double limit = has_pfc(port.pfc_priorities, priority) ? 0 : threshold::loss_share;
  const double packets = received_bytes / std::max(1024U, port.mtu_bytes);
  for (const auto& [name, track] : counters) {
    if (track.meaning != Meaning::discarded || track.priority != priority ||
        track.rise < threshold::lost_packets || !is_left_to_us(context, name))
      continue;
    const double share = track.rise / (track.rise + packets);
    if (share <= limit) continue;
    Hypothesis hypothesis =
        port_hypothesis(id, Symptom::errors, Basis::discards, {Clause::packet_loss, share, limit});
    hypothesis.direction = Direction::rx;
    hypothesis.measured = share;
    hypothesis.expected = limit;
    hypothesis.count = track.rise;
    hypothesis.detail = name;
    // A slow port overflows.
    hypothesis.side_effect = true;
    inquiry.diagnosis.hypotheses.push_back(std::move(hypothesis));
  }
}

// Only pauses that a port sends are its fault. Those it gets are an incast's, or another port's storm.
void detect_pause_storms(Inquiry& inquiry, EndpointId id) {
  for (const auto& [name, track] : inquiry.counters.of_port[id]) {
    const double share = std::min(1.0, track.most_per_second * 1e-6);
    const bool counted = track.meaning == Meaning::pause_storm && track.rise > 0;
    const bool timed = track.meaning == Meaning::pausing_us && share > threshold::pause_storm_share;
    if (!(counted || timed) || !is_left_to_us(inquiry.domain.context, name)) continue;
    Hypothesis hypothesis = port_hypothesis(id, Symptom::errors, Basis::pause_storm, {Clause::link_errors});
    hypothesis.direction = Direction::rx;
    if (timed) hypothesis.measured = share, hypothesis.expected = threshold::pause_storm_share;
    hypothesis.count = track.rise;
    hypothesis.detail = name;
    hypothesis.self_evident = true;
    inquiry.diagnosis.hypotheses.push_back(std::move(hypothesis));
  }
}

// Held against the run's own bytes, since the port may carry any amount of other traffic.
void detect_stray_priority(Inquiry& inquiry, EndpointId id, Direction direction, double measured_bytes) {
  const Endpoint& port = inquiry.domain.context.endpoint(id);
  if (!has_pfc(port.pfc_priorities, port.priority) || measured_bytes <= 0) return;
  const Meaning meaning = direction == Direction::tx ? Meaning::sent_bytes : Meaning::received_bytes;
  std::array<double, ethernet_priorities> bytes{};
  for (const auto& [name, track] : inquiry.counters.of_port[id]) {
    if (track.meaning == meaning) bytes.at(track.priority) += track.rise;
  }
  const int taken = static_cast<int>(std::ranges::max_element(bytes) - bytes.begin());
  const double enough_bytes = threshold::priority_share * measured_bytes;
  // Where the counters missed much of the run, as a killed job's do, other traffic could outweigh it.
  if (inquiry.counters.unread_from.contains(id) || !inquiry.domain.context.finished()) return;
  if (bytes[port.priority] >= enough_bytes || bytes[taken] < enough_bytes ||
      has_pfc(port.pfc_priorities, taken))
    return;
  Hypothesis hypothesis = port_hypothesis(id, Symptom::config, Basis::priority, {Clause::traffic_class});
  hypothesis.direction = direction;
  hypothesis.measured = bytes[port.priority] / measured_bytes;
  hypothesis.expected = threshold::priority_share;
  hypothesis.priorities = {port.priority, taken};
  hypothesis.side_effect = true;
  inquiry.diagnosis.hypotheses.push_back(std::move(hypothesis));
}

}  // namespace

void detect_flow_control(Inquiry& inquiry) {
  const auto& [context, readings, layout] = inquiry.domain;
  const auto on_ethernet = [&all = context](EndpointId id) {
    const LinkLayer link_layer = all.endpoint(id).link_layer;
    return link_layer == LinkLayer::roce || link_layer == LinkLayer::iwarp;
  };
  if (context.info.loopback || std::ranges::none_of(readings.members, on_ethernet)) return;
  std::vector<std::array<double, 2>> bytes(readings.members.size());  // sent, received
  for (Cell cell = 0; cell < readings.pairs.size(); ++cell) {
    // Within a host, traffic need not reach the wire.
    if (context.host_of[readings.src(cell)] == context.host_of[readings.dst(cell)]) continue;
    for (const int side : {0, 1}) bytes[readings.pairs.end(cell, side)][side] += readings.states[cell].bytes;
  }
  for (Member member = 0; member < readings.members.size(); ++member) {
    const EndpointId id = readings.members[member];
    detect_pause_storms(inquiry, id);
    // The kernel's traffic is dropped whenever a CPU is late, and takes its priority from the socket.
    if (context.endpoint(id).runs_in_kernel()) continue;
    if (bytes[member][1] > 0) detect_discards(inquiry, id, bytes[member][1]);
    detect_stray_priority(inquiry, id, Direction::tx, bytes[member][0]);
    detect_stray_priority(inquiry, id, Direction::rx, bytes[member][1]);
  }
}

}  // namespace fabscope::diagnosis
