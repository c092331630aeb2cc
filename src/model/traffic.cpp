#include "traffic.hpp"

#include <algorithm>
#include <cmath>

#include "fabscope/core/capabilities.hpp"
#include "gpus.hpp"
#include "tracing.hpp"

namespace fabscope::model {
namespace {

constexpr double connect_seconds = 0.004;
constexpr double barrier_seconds = 0.001;
constexpr double messages_per_second = 15e6;  // one thread's
constexpr double atomics_per_second = 2.5e6;
constexpr double full_queue_us = 8;  // the wait behind a saturated link
constexpr std::uint16_t retry_exceeded_completion = 12;
constexpr double least_timed_messages = 16;
constexpr double flaps_before_the_run = 12;  // a port does not begin to flap with the job

// After a gap a reliable connection sends everything again from there, and loses this long.
constexpr double go_back_us = 20;
// No later packet shows that a lone message was lost, so only a timer does.
constexpr double ack_timeout_us = 4194;

Outcome unanswered(Stage stage) {
  return {Status::retry_exceeded, stage, CauseKind::completion, End::unknown, retry_exceeded_completion};
}

}  // namespace

Traffic::Traffic(const Hardware& hardware, const ModelSettings& settings, const Settings& run)
    : hardware_(hardware),
      physics_(settings.physics),
      routing_(settings.routing),
      measure_(run.measure),
      mtu_bytes_(run.address.mtu_bytes != 0 ? run.address.mtu_bytes
                                            : hardware.wiring.endpoints.front().mtu_bytes),
      timeline_(hardware.lasting, hardware.passing),
      paths_(hardware.wiring, settings.routing, now().capacity_gbps),
      noise_(mix_bits(settings.seed + 1) ^ 1, settings.physics.outlier_share),
      roughness_(settings.rough ? std::optional(Roughness(settings, run.plan)) : std::nullopt),
      contention_(roughness_ ? &*roughness_ : nullptr) {
  Random random(mix_bits(settings.seed + 2) ^ 2);
  for (const Endpoint& endpoint : hardware.wiring.endpoints) {
    counters_.push_back(PortCounters::aged(random));
    if (now().ports[was_down_.size()].flap_period != 0) counters_.back().times_down += flaps_before_the_run;
    was_down_.push_back(endpoint.state != PortState::active);
  }
}

RoundResult Traffic::run(const Round& round, double start_seconds) {
  RoundResult result{.index = round.index};
  move_to(start_seconds, std::nullopt);
  note_port_states(result);
  if (round.traces) trace_round(hardware_.wiring, now().capacity_gbps, paths_, round, result);
  if (round.traces && round.steps.empty()) return result;
  connect(round, result);
  std::size_t flows = 0;
  for (const Step& step : round.steps) flows += step.flows.size();
  result.measurements.reserve(flows);
  for (const Step& step : round.steps)
    result.seconds += barrier_seconds + run_step(round, step, start_seconds + result.seconds, result);
  ++rounds_run_;
  return result;
}

void Traffic::move_to(double seconds, std::optional<Test> running) {
  now_seconds_ = seconds;
  if (timeline_.move_to(seconds, running)) paths_.reroute();
}

void Traffic::note_port_states(RoundResult& result) {
  for (EndpointId id = 0; id < was_down_.size(); ++id) {
    const bool down = now().ports[id].is_down(rounds_run_);
    if (down == was_down_[id]) continue;
    was_down_[id] = down;
    result.events.push_back(
        {down ? EventKind::port_down : EventKind::port_up, id, result.index, now_seconds_});
    if (down) ++counters_[id].times_down;
    if (down && !link_counters_.empty()) ++link_counters_[hardware_.wiring.sending_link(id)].times_down;
  }
}

bool Traffic::reaches(EndpointId src, EndpointId dst, const Connection& connection,
                      std::uint32_t queue_pairs) {
  const std::vector<std::uint32_t>& fabric_of = hardware_.wiring.fabric_of;
  if (!fabric_of.empty() && fabric_of[src] != fabric_of[dst]) return false;
  if (const auto pair = now().pairs.find({src, dst}); pair != now().pairs.end()) {
    first_labels_.try_emplace({src, dst}, connection.flow_label);
    if (pair->second.rate_share == 0) return false;
  }
  Path path;
  for (std::uint32_t queue_pair = 0; queue_pair < paths_per_flow(queue_pairs); ++queue_pair) {
    if (!paths_.follow(src, dst, connection.flow_label + queue_pair, path)) return false;
  }
  return true;
}

// Acknowledgements take the path back, so either direction can break a connection.
bool Traffic::joins(const Connection& connection, std::uint32_t queue_pairs) {
  return reaches(connection.first, connection.second, connection, queue_pairs) &&
         reaches(connection.second, connection.first, connection, queue_pairs);
}

// A probe is sent again until its timeout, so it outlasts a short outage.
void Traffic::connect(const Round& round, RoundResult& result) {
  const double start_seconds = now_seconds_;
  std::vector<std::size_t> waiting;
  for (const Connection& connection : round.connections) {
    if (was_down_[connection.first] || was_down_[connection.second]) {
      const End end = was_down_[connection.first] ? End::source : End::destination;
      result.connections.push_back({failure(Status::port_down, Stage::setup, Reason::none, end)});
    } else {
      waiting.push_back(result.connections.size());
      result.connections.push_back(
          {unanswered(Stage::probe), static_cast<float>(round.probe_timeout_seconds)});
    }
  }
  for (double at = start_seconds; !waiting.empty() && at - start_seconds <= round.probe_timeout_seconds;
       at = timeline_.next_recovery_seconds(at)) {
    move_to(at, std::nullopt);
    std::erase_if(waiting, [&](std::size_t connection) {
      if (!joins(round.connections[connection], round.queue_pairs)) return false;
      result.connections[connection] = {{}, static_cast<float>(at - start_seconds + connect_seconds)};
      return true;
    });
  }
  for (const ConnectionResult& connection : result.connections)
    result.seconds = std::max<double>(result.seconds, connection.probe_seconds);
}

std::uint32_t Traffic::paths_per_flow(std::uint32_t queue_pairs) const {
  return routing_ == Routing::ecmp ? std::max(queue_pairs, 1U) : 1;
}

double Traffic::packets_per_message(std::uint32_t size_bytes) const {
  return std::ceil(static_cast<double>(std::max(size_bytes, 1U)) / mtu_bytes_);
}

double Traffic::payload_share(std::uint32_t size_bytes) const {
  const double header_bytes =
      hardware_.wiring.endpoints.front().link_layer == LinkLayer::infiniband ? 30 : 82;
  const double payload_bytes = std::max(size_bytes, 1U);
  return payload_bytes / (payload_bytes + header_bytes * packets_per_message(size_bytes));
}

// Each queue pair hashes to one member, and the fullest member holds up the others.
double Traffic::bond_limit_gbps(const Measurement& row, EndpointId end, LinkId link) const {
  if (hardware_.member_share[end] == 1) return INFINITY;
  std::vector<std::uint32_t> loads(
      std::ranges::count(hardware_.wiring.endpoints[end].bond_members, true, &BondMember::up));
  for (std::uint32_t index = 0; index < row.queue_pairs; ++index)
    ++loads[mix_bits(std::uint64_t{end} << 32 | (row.flow_label + index)) % loads.size()];
  return now().capacity_gbps[link] * hardware_.member_share[end] * row.queue_pairs / std::ranges::max(loads);
}

// The transport gives every queue pair as many messages, so a flow is one stream with a share on each path.
double Traffic::add_stream(const Measurement& row) {
  const std::uint32_t paths = paths_per_flow(row.queue_pairs);
  usages_.clear();
  for (std::uint32_t path = 0; path < paths; ++path)
    paths_.spread(row.src, row.dst, row.flow_label + path, usages_);
  double delivered = 1;
  for (Usage& usage : usages_) {
    usage.share /= paths;
    if (!now().delivered.empty()) delivered *= std::pow(now().delivered[usage.resource], usage.share);
  }
  const Wiring& wiring = hardware_.wiring;
  const std::uint32_t sending_host = hardware_.host_resource[wiring.host_of[row.src]];
  const std::uint32_t receiving_host = hardware_.host_resource[wiring.host_of[row.dst]];
  if (sending_host != no_link) usages_.push_back({sending_host, 1});
  if (receiving_host != no_link) usages_.push_back({receiving_host + 1, 1, Path::max_links});
  const auto& inner_resources = hardware_.inner_resources.at(on_gpu(row.memory) ? 1 : 0);
  for (const std::uint32_t resource : inner_resources[row.src]) usages_.push_back({resource, 1});
  for (const std::uint32_t resource : inner_resources[row.dst])
    usages_.push_back({resource + 1, 1, Path::max_links});

  const double port_gbps = wiring.endpoints[row.src].rate_gbps;
  double limit_gbps = (is_atomic(row.test) ? atomics_per_second : messages_per_second) *
                      std::max(row.size_bytes, 1U) * 8e-9 / payload_share(row.size_bytes);
  limit_gbps = std::min({limit_gbps, bond_limit_gbps(row, row.src, wiring.sending_link(row.src)),
                         bond_limit_gbps(row, row.dst, opposite(wiring.sending_link(row.dst)))});
  if (physics_.queue_pair_gbps > 0)
    limit_gbps =
        std::min(limit_gbps, row.queue_pairs * physics_.queue_pair_gbps / payload_share(row.size_bytes));
  if (const auto pair = now().pairs.find({row.src, row.dst}); pair != now().pairs.end()) {
    const auto& fault = pair->second;
    const std::uint32_t first_label = first_labels_.try_emplace(pair->first, row.flow_label).first->second;
    const bool hit = !fault.one_label_only || first_label - row.flow_label < paths;
    const double share = fault.rate_share * (fault.one_label_only ? paths : 1);
    if (hit && share < 1) limit_gbps = std::min(limit_gbps, port_gbps) * share;
  }
  if (delivered < 1 && capabilities_of(measure_).reliable) {
    const double packet_bits = 8.0 * std::max(row.size_bytes, 1U) / packets_per_message(row.size_bytes);
    const double sending_us = packet_bits * 1e-3 / std::min(limit_gbps, port_gbps);
    limit_gbps = packet_bits * 1e-3 / (sending_us + (1 / delivered - 1) * go_back_us);
  }
  contention_.add_stream(row.src, limit_gbps, usages_);
  return 1 - delivered;
}

// Flows that an outage cuts off wait for its end, and fail if their timeout comes first.
double Traffic::run_step(const Round& round, const Step& step, double start_seconds, RoundResult& result) {
  std::vector<Flow> waiting = step.flows;
  std::erase_if(waiting, [&](const Flow& flow) { return !result.connections[flow.connection].outcome.ok(); });
  double seconds = 0;
  for (double at = start_seconds; !waiting.empty() && at - start_seconds <= measure_.timeout_seconds;
       at = timeline_.next_recovery_seconds(at)) {
    move_to(at, step.test);
    std::vector<Flow> ready;
    std::erase_if(waiting, [&](const Flow& flow) {
      if (timeline_.varies() && !joins(round.connections[flow.connection], round.queue_pairs)) return false;
      ready.push_back(flow);
      return true;
    });
    seconds = std::max(seconds, run_flows(round, step, ready, at - start_seconds, result));
  }
  for (const Flow& flow : waiting) {
    if (flow.background) continue;
    result.measurements.emplace_back(blank_row(round, step, flow)).outcome = unanswered(Stage::measure);
    seconds = std::max(seconds, measure_.timeout_seconds);
  }
  return seconds;
}

double Traffic::run_flows(const Round& round, const Step& step, const std::vector<Flow>& flows,
                          double waited_seconds, RoundResult& result) {
  contention_.clear();
  std::vector<double> packet_losses;
  for (const Flow& flow : flows) {
    if (!flow.background && !is_latency(step.test))
      packet_losses.push_back(add_stream(blank_row(round, step, flow)));
  }
  for (const Flow& flow : flows) {
    if (!flow.background) continue;
    Measurement load = blank_row(round, step, flow);
    load.test = step.background_test;
    load.memory = Memory::host;
    load.size_bytes = step.background_size_bytes;
    add_stream(load);
  }
  const std::vector<double>& rates_gbps = contention_.solve(now().capacity_gbps);

  const bool too_large = capabilities_of(measure_).datagrams && step.size_bytes > mtu_bytes_;
  // One exchange times both directions of a connection.
  std::vector<const Measurement*> exchanges(is_ping_pong(step.test) ? round.connections.size() : 0);
  std::size_t next_stream = 0;
  double seconds = 0;
  for (const Flow& flow : flows) {
    if (flow.background) continue;
    const std::size_t stream = next_stream++;
    Measurement& row = result.measurements.emplace_back(blank_row(round, step, flow));
    if (on_gpu(step.memory)) row.outcome = gpu_flow_outcome(row, now(), measure_);
    if (!row.outcome.ok()) continue;
    if (too_large) {
      row.outcome = failure(Status::unsupported, Stage::setup, Reason::larger_than_mtu);
    } else if (measure_.verify && (now().ports[row.src].corrupts || now().ports[row.dst].corrupts)) {
      row.outcome = failure(Status::corrupt, Stage::verify);
    } else if (!is_latency(step.test)) {
      seconds =
          std::max(seconds, waited_seconds + time_transfer(row, rates_gbps[stream], packet_losses[stream]));
      row.transfer.seconds += static_cast<float>(waited_seconds);
      if (!link_counters_.empty()) count_on_links(row, contention_.usages_of(stream));
    } else if (!exchanges.empty() && exchanges[flow.connection] != nullptr) {
      row.latency = exchanges[flow.connection]->latency;
      row.transfer = exchanges[flow.connection]->transfer;
    } else {
      const double timed_seconds = time_latency(row);
      seconds = std::max(seconds, waited_seconds + timed_seconds + lose_exchanges(row));
      row.latency.max_us += static_cast<float>(waited_seconds * 1e6);
      if (!exchanges.empty()) exchanges[flow.connection] = &row;  // run() has reserved every row
    }
  }
  return seconds;
}

double Traffic::disturbance(const Measurement& row) {
  const std::vector<std::uint32_t>& host_of = hardware_.wiring.host_of;
  return noise_.disturbance() *
         (roughness_ ? roughness_->slowdown(host_of[row.src], host_of[row.dst], row.round, now_seconds_) : 1);
}

double Traffic::one_way_us(EndpointId src, EndpointId dst, std::uint32_t flow_label,
                           std::uint32_t size_bytes) {
  Path path;
  paths_.follow(src, dst, flow_label, path);
  double us = physics_.adapter_latency_us + now().ports[src].latency_us + now().ports[dst].latency_us;
  double slowest_gbps = now().capacity_gbps[path.links[0]];
  for (const LinkId link : path) {
    us += hardware_.delay_us[link] + full_queue_us * std::pow(contention_.utilization(link), 8);
    if (now().capacity_gbps[link] > 0) slowest_gbps = std::min(slowest_gbps, now().capacity_gbps[link]);
  }
  return us + size_bytes * 8e-3 / (slowest_gbps * payload_share(size_bytes));
}

double Traffic::time_latency(Measurement& row) {
  // A ping-pong reports half its round trip; a read or an atomic all of it, with an empty request.
  const bool halved = is_ping_pong(row.test);
  const double gpus_us =
      2 * physics_.gpu_latency_us + now().ports[row.src].gpu_latency_us + now().ports[row.dst].gpu_latency_us;
  const double round_trip_us = (on_gpu(row.memory) ? 2 * gpus_us : 0) +
                               one_way_us(row.src, row.dst, row.flow_label, row.size_bytes) +
                               one_way_us(row.dst, row.src, row.flow_label, halved ? row.size_bytes : 0);
  const double true_us = halved ? round_trip_us / 2 : round_trip_us;
  const double median_us =
      std::max(true_us + physics_.latency_noise_us * noise_.scatter(), true_us / 2) * disturbance(row);

  double samples =
      measure_.iterations != 0 ? static_cast<double>(measure_.iterations) : default_latency_samples;
  if (measure_.duration_seconds > 0) {
    const double fitting = std::max(least_timed_messages, measure_.duration_seconds * 1e6 / round_trip_us);
    samples = measure_.iterations != 0 ? std::min(samples, fitting) : fitting;
  }
  const double p99_us = median_us + 0.05 + 0.1 * noise_.uniform();
  const double p999_us = p99_us + 0.3 / std::sqrt(1.01 - noise_.uniform());
  const double max_us = p999_us + 0.5 / std::sqrt(1.001 - noise_.uniform());
  row.latency = {.min_us = static_cast<float>(median_us * (0.97 - 0.02 * noise_.uniform())),
                 .median_us = static_cast<float>(median_us),
                 .mean_us = static_cast<float>(median_us + 0.005 + 0.002 * (max_us - median_us)),
                 .p99_us = static_cast<float>(p99_us),
                 .p999_us = static_cast<float>(p999_us),
                 .max_us = static_cast<float>(max_us),
                 .samples = static_cast<std::uint32_t>(std::min(samples, 4e9))};
  return samples * round_trip_us * 1e-6;
}

double Traffic::time_transfer(Measurement& row, double wire_gbps, double packet_loss) {
  // Nothing beats the wire, so the scatter lies below it.
  const double kept = std::clamp(1 - physics_.bandwidth_noise * (2 + noise_.scatter()), 0.1, 1.0);
  const double bytes_per_second = wire_gbps * payload_share(row.size_bytes) * kept / disturbance(row) / 8e-9;
  const double size_bytes = std::max(row.size_bytes, 1U);
  const double duration =
      measure_.duration_seconds > 0 ? measure_.duration_seconds : default_duration_seconds;
  double messages = std::max(least_timed_messages, std::ceil(duration * bytes_per_second / size_bytes));
  if (measure_.iterations != 0) {
    const auto iterations = static_cast<double>(measure_.iterations);
    messages = measure_.duration_seconds > 0 ? std::min(messages, iterations) : iterations;
  }
  const double seconds = messages * size_bytes / bytes_per_second;
  row.transfer = {.bytes = static_cast<std::uint64_t>(messages) * row.size_bytes,
                  .messages = static_cast<std::uint64_t>(messages),
                  .seconds = static_cast<float>(seconds)};

  const double own_gbps =
      now().capacity_gbps[hardware_.wiring.sending_link(row.src)] * hardware_.member_share[row.src];
  counters_[row.src].sent_bytes += messages * size_bytes;
  const bool held_up = wire_gbps < own_gbps * 0.99;
  if (held_up && packet_loss == 0) counters_[row.src].waited_seconds += seconds * (1 - wire_gbps / own_gbps);
  counters_[row.dst].received_bytes += messages * size_bytes;
  counters_[row.dst].receive_errors += now().ports[row.dst].error_rate;
  lose_packets(row, packet_loss + (roughness_ ? roughness_->stray_loss(row.src, row.dst, held_up) : 0));
  return seconds;
}

void Traffic::count_on_links(const Measurement& row, std::span<const Usage> usages) {
  for (const Usage& usage : usages) {
    if (usage.resource >= link_counters_.size()) continue;
    LinkCounters& link = link_counters_[usage.resource];
    const double bytes = usage.share * static_cast<double>(row.transfer.bytes);
    link.bytes += bytes;
    if (const auto damage = now().damaged_per_byte.find(usage.resource);
        damage != now().damaged_per_byte.end())
      link.damaged_packets += damage->second * bytes;
  }
}

Survey Traffic::survey(const ModelSettings& settings, double seconds) {
  move_to(seconds, std::nullopt);
  link_counters_.resize(hardware_.wiring.fabric.link_count());
  return survey_of(hardware_, settings, now(), was_down_, link_counters_);
}

// A reliable connection counts each gap at both ends. The others lose the whole message.
void Traffic::lose_packets(Measurement& row, double packet_loss) {
  if (packet_loss == 0) return;
  const auto messages = static_cast<double>(row.transfer.messages);
  const double packets = packets_per_message(row.size_bytes);
  if (capabilities_of(measure_).reliable) {
    const double gaps = noise_.count(messages * packets * packet_loss);
    counters_[row.src].lost_sending += gaps;
    counters_[row.dst].lost_arriving += gaps;
    return;
  }
  const double lost = std::min(messages, noise_.count(messages * (1 - std::pow(1 - packet_loss, packets))));
  row.transfer.messages -= static_cast<std::uint64_t>(lost);
  row.transfer.bytes = row.transfer.messages * row.size_bytes;
  row.transfer.lost_messages = static_cast<std::uint32_t>(std::min<double>(lost, UINT32_MAX));
  if (row.transfer.messages == 0)
    row.outcome = failure(Status::timeout, Stage::measure, Reason::all_messages_lost);
}

// Each lost exchange waits for a timer, which a reliable connection shows in its tail.
double Traffic::lose_exchanges(Measurement& row) {
  if (now().delivered.empty()) return 0;
  double delivered = 1;
  for (const auto& [src, dst] : {std::pair(row.src, row.dst), std::pair(row.dst, row.src)}) {
    Path path;
    paths_.follow(src, dst, row.flow_label, path);
    for (const LinkId link : path) delivered *= now().delivered[link];
  }
  Latency& latency = row.latency;
  const double lost_share = 1 - std::pow(delivered, packets_per_message(row.size_bytes));
  const double lost = std::min<double>(latency.samples, noise_.count(latency.samples * lost_share));
  if (!capabilities_of(measure_).reliable) {
    row.transfer.lost_messages = static_cast<std::uint32_t>(lost);
  } else {
    for (const auto& [figure_us, share_above] : {std::pair(&latency.max_us, 0.0),
                                                 {&latency.p999_us, 0.001},
                                                 {&latency.p99_us, 0.01},
                                                 {&latency.median_us, 0.5}}) {
      if (lost > share_above * latency.samples) *figure_us += ack_timeout_us;
    }
    latency.mean_us += static_cast<float>(ack_timeout_us * lost / latency.samples);
  }
  return lost * ack_timeout_us * 1e-6;
}

}  // namespace fabscope::model
