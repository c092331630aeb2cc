#include "fabscope/transport/tracer.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <list>
#include <map>

#include "clock.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/path.hpp"
#include "probe_socket.hpp"

namespace fabscope {
namespace transport {
namespace {

constexpr double most_tracing_seconds = 10;
constexpr double probe_gap_seconds = 0.002;
constexpr double probe_retry_seconds = 0.2;
// Linux answers a source once a second after its first six, so only a longer silence is the path's.
constexpr double silent_hop_seconds = 1.3;
constexpr unsigned least_probe_tries = 4;
constexpr std::size_t most_open_traces = 128;
constexpr std::size_t most_routers = 15;
constexpr std::uint16_t traceroute_port = 33434;
constexpr unsigned scout_ports_per_hop = 16;
constexpr double timing_gap_seconds = 0.02;
constexpr std::size_t least_timed_replies = 3;

// Asks for one hop after the other. A scout does so as traceroute does, on another path with each try, to
// count the routers. The flows' own probes then end at the last router, and none reaches an adapter, which
// might count it as a damaged packet.
class HopWalk {
 public:
  HopWalk(const FlowAddress& flow, std::optional<FlowTrace>& result, const FlowTrace* scouted)
      : flow_(flow), socket_(flow, scouted != nullptr), result_(result), is_scout_(scouted == nullptr) {
    trace_.length = is_scout_ ? most_routers : scouted->length;
    // All flows to a partner have one gateway.
    if (!is_scout_ && trace_.length > 0) trace_.hops = {scouted->hops.front()};
  }

  [[nodiscard]] bool is_over() const { return ended_ || trace_.hops.size() >= trace_.length; }
  [[nodiscard]] bool is_due() const { return !is_over() && retry_.passed(); }
  [[nodiscard]] bool has_tried_enough() const { return tries_ >= least_probe_tries && retry_.passed(); }
  [[nodiscard]] int descriptor() const { return socket_.descriptor(); }
  [[nodiscard]] unsigned tries() const { return tries_; }

  void send() {
    const unsigned scout_port = traceroute_port + ttl() * scout_ports_per_hop + tries_ % scout_ports_per_hop;
    socket_.send(ttl(), is_scout_ ? scout_port : roce_udp_port);
    ++tries_;
    retry_ = Deadline(probe_retry_seconds);
  }

  // Whether it got further.
  bool read() {
    bool advanced = false;
    while (const std::optional<IcmpReply> reply = socket_.read()) {
      if (is_over() || !answers_last_probe(*reply)) continue;
      // A router without a route may be on only this try's path.
      ended_ = !reply->time_exceeded && (!is_scout_ || reply->sender == flow_.destination);
      if (!reply->time_exceeded) continue;
      trace_.hops.push_back({reply->sender, reply->round_trip_us});
      tries_ = 0;
      retry_ = Deadline(0);
      advanced = true;
    }
    return advanced;
  }

  void finish() {
    if (is_scout_) trace_.length = trace_.hops.size();
    result_ = trace_;
  }

 private:
  [[nodiscard]] std::uint8_t ttl() const { return trace_.hops.size() + 1; }

  [[nodiscard]] bool answers_last_probe(const IcmpReply& reply) const {
    if (is_scout_) return (reply.destination_port - traceroute_port) / scout_ports_per_hop == ttl();
    if (reply.ttl != 0) return reply.ttl == ttl();
    return std::ranges::count(trace_.hops, reply.sender, &RouterReply::router) == 0;
  }

  const FlowAddress& flow_;
  ProbeSocket socket_;
  std::optional<FlowTrace>& result_;
  bool is_scout_;
  FlowTrace trace_;
  bool ended_ = false;
  unsigned tries_ = 0;
  Deadline retry_{0};
};

// Whether any got further.
bool read_replies(std::list<HopWalk>& walks) {
  std::vector<pollfd> sockets;
  for (const HopWalk& walk : walks) sockets.push_back({.fd = walk.descriptor()});
  poll(sockets.data(), sockets.size(), 0);
  bool advanced = false;
  auto socket = sockets.begin();
  for (HopWalk& walk : walks) advanced = ((socket++->revents & POLLERR) != 0 && walk.read()) || advanced;
  return advanced;
}

// Runs `count` walks, which `start` appends to the open ones.
void run_walks(std::size_t count, const std::function<void(std::size_t, std::list<HopWalk>&)>& start,
               const Deadline& deadline, const KeepGoing& keep_going) {
  std::list<HopWalk> open;
  Deadline silence(silent_hop_seconds);
  for (std::size_t next = 0; (next < count || !open.empty()) && !deadline.passed() && keep_going();) {
    // First tries go before repeats, which would otherwise use up a slow host's time.
    auto due =
        std::ranges::find_if(open, [](const HopWalk& walk) { return walk.is_due() && walk.tries() == 0; });
    if (due == open.end() && next < count && open.size() < most_open_traces) {
      start(next++, open);
      silence = Deadline(silent_hop_seconds);
      continue;
    }
    if (due == open.end()) due = std::ranges::find_if(open, &HopWalk::is_due);
    if (due != open.end()) {
      due->send();
      open.splice(open.end(), open, due);
    }
    if (!std::ranges::all_of(open, &HopWalk::is_over)) sleep_seconds(probe_gap_seconds);
    if (read_replies(open)) silence = Deadline(silent_hop_seconds);
    std::erase_if(open, [&](HopWalk& walk) {
      const bool done = walk.is_over() || (silence.passed() && walk.has_tried_enough());
      if (done) walk.finish();
      return done;
    });
  }
  for (HopWalk& walk : open) {
    if (walk.is_over()) walk.finish();
  }
}

}  // namespace
}  // namespace transport

std::optional<FlowAddress> flow_address(const Endpoint& source, const Endpoint& destination,
                                        const AddressSettings& settings, std::uint32_t flow_label) {
  const VerbsPath path = choose_verbs_path(source, destination, settings);
  if (!path.outcome.ok() || path.source_gid.type != GidType::roce_v2) return std::nullopt;
  return FlowAddress{path.source_gid.value, path.destination_gid.value, path.source_gid.interface, flow_label,
                     settings.traffic_class};
}

std::vector<std::optional<FlowTrace>> trace_flows(const std::vector<FlowAddress>& flows,
                                                  const KeepGoing& keep_going) {
  using namespace transport;
  std::map<AddressBytes, std::optional<FlowTrace>> scouted;
  std::vector<const FlowAddress*> scouts;
  for (const FlowAddress& flow : flows) {
    if (scouted.try_emplace(flow.destination).second) scouts.push_back(&flow);
  }
  const Deadline deadline(most_tracing_seconds);
  const auto start_scout = [&](std::size_t index, std::list<HopWalk>& open) {
    open.emplace_back(*scouts[index], scouted[scouts[index]->destination], nullptr);
  };
  run_walks(scouts.size(), start_scout, Deadline(most_tracing_seconds / 2), keep_going);
  std::vector<std::optional<FlowTrace>> traces(flows.size());
  const auto start_flow = [&](std::size_t index, std::list<HopWalk>& open) {
    if (const std::optional<FlowTrace>& scout = scouted[flows[index].destination])
      open.emplace_back(flows[index], traces[index], &*scout);
  };
  run_walks(flows.size(), start_flow, deadline, keep_going);
  return traces;
}

void time_hops(const FlowAddress& flow, FlowTrace& trace, const KeepGoing& keep_going) {
  using namespace transport;
  ProbeSocket socket(flow, true);
  std::vector<std::vector<double>> round_trips_us(trace.hops.size());
  for (const Deadline deadline(most_tracing_seconds); !deadline.passed() && keep_going();) {
    // All at once, so that they meet the same queues.
    for (std::size_t hop = 0; hop < trace.hops.size(); ++hop) socket.send(hop + 1, roce_udp_port);
    sleep_seconds(timing_gap_seconds);
    while (const std::optional<IcmpReply> reply = socket.read()) {
      if (reply->ttl > 0 && reply->ttl <= trace.hops.size())
        round_trips_us[reply->ttl - 1].push_back(reply->round_trip_us);
    }
  }
  for (std::size_t hop = 0; hop < trace.hops.size(); ++hop) {
    std::vector<double>& own_us = round_trips_us[hop];
    std::ranges::sort(own_us);
    if (own_us.size() >= least_timed_replies) trace.hops[hop].loaded_us = own_us[own_us.size() / 2];
  }
}

Event event_of(const FlowTrace& trace, std::uint32_t flow_label) {
  std::vector<std::string> hops;
  std::vector<std::string> times;
  for (const RouterReply& hop : trace.hops) {
    hops.push_back(format_address(hop.router));
    if (hop.loaded_us > 0) times.push_back(fmt::format("{:.0f}/{:.0f}", hop.quiet_us, hop.loaded_us));
  }
  hops.resize(trace.length, "*");
  return {.kind = EventKind::traced,
          .detail = times.size() == hops.size() ? join(times, " ") : "",
          .flow_label = flow_label,
          .hops = join(hops, " ")};
}

}  // namespace fabscope
