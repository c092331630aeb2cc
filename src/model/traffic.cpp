#include "traffic.hpp"

#include <algorithm>
#include <cmath>

namespace fabscope::model {
namespace {

constexpr double connect_seconds = 0.004;
constexpr double barrier_seconds = 0.001;
constexpr double messages_per_second = 15e6;  // one thread's
constexpr double atomics_per_second = 2.5e6;
constexpr double full_queue_us = 8;  // the wait behind a saturated link
constexpr std::uint16_t retry_exceeded_completion = 12;
constexpr double least_timed_messages = 16;

}  // namespace

Traffic::Traffic(Hardware& hardware, const ModelSettings& settings, const Settings& run)
    : hardware_(hardware),
      physics_(settings.physics),
      routing_(settings.routing),
      measure_(run.measure),
      mtu_bytes_(run.address.mtu_bytes != 0 ? run.address.mtu_bytes : 4096),
      paths_(hardware.wiring, settings.routing, hardware.capacity_gbps),
      noise_(mix_bits(settings.seed + 1) ^ 1, settings.physics.outlier_share) {
  Random random(mix_bits(settings.seed + 2) ^ 2);
  for (EndpointId id = 0; id < hardware.ports.size(); ++id) {
    counters_.push_back(PortCounters::aged(random));
    if (hardware.ports[id].flap_period != 0) flapping_.push_back(id);
  }
}

RoundResult Traffic::run(const Round& round, double start_seconds) {
  RoundResult result{.index = round.index};
  flap_ports(round, start_seconds, result);
  for (const Link& link : round.links) {
    result.links.push_back(connect(round, link));
    result.seconds = std::max<double>(result.seconds, result.links.back().probe_seconds);
  }
  std::size_t flows = 0;
  for (const Step& step : round.steps) flows += step.flows.size();
  result.measurements.reserve(flows);
  for (const Step& step : round.steps) result.seconds += barrier_seconds + run_step(round, step, result);
  ++rounds_run_;
  return result;
}

void Traffic::flap_ports(const Round& round, double seconds, RoundResult& result) {
  for (const EndpointId id : flapping_) {
    const bool down = hardware_.ports[id].flapped_down(rounds_run_);
    if (rounds_run_ == 0 || down == hardware_.ports[id].flapped_down(rounds_run_ - 1)) continue;
    result.events.push_back({down ? EventKind::port_down : EventKind::port_up, id, round.index, seconds});
    if (down) ++counters_[id].times_down;
  }
}

bool Traffic::is_down(EndpointId endpoint) const {
  return hardware_.wiring.endpoints[endpoint].state != PortState::active ||
         hardware_.ports[endpoint].flapped_down(rounds_run_);
}

bool Traffic::reaches(EndpointId src, EndpointId dst, const Link& link, std::uint32_t queue_pairs) {
  if (const auto pair = hardware_.pairs.find({src, dst}); pair != hardware_.pairs.end()) {
    if (pair->second.bad_label == 0) pair->second.bad_label = link.flow_label;
    if (pair->second.rate_share == 0) return false;
  }
  Path path;
  for (std::uint32_t lane = 0; lane < paths_per_flow(queue_pairs); ++lane) {
    if (!paths_.follow(src, dst, link.flow_label + lane, path)) return false;
  }
  return true;
}

LinkResult Traffic::connect(const Round& round, const Link& link) {
  if (is_down(link.first) || is_down(link.second)) {
    const End end = is_down(link.first) ? End::source : End::destination;
    return {failure(Status::port_down, Stage::setup, Reason::none, end)};
  }
  // Acknowledgements take the path back, so either direction can break a connection.
  if (reaches(link.first, link.second, link, round.queue_pairs) &&
      reaches(link.second, link.first, link, round.queue_pairs)) {
    return {{}, static_cast<float>(connect_seconds)};
  }
  return {
      {Status::retry_exceeded, Stage::probe, CauseKind::completion, End::unknown, retry_exceeded_completion},
      static_cast<float>(round.probe_timeout_seconds)};
}

std::uint32_t Traffic::paths_per_flow(std::uint32_t queue_pairs) const {
  return routing_ == Routing::ecmp ? std::max(queue_pairs, 1U) : 1;
}

double Traffic::payload_share(std::uint32_t size_bytes) const {
  const double header_bytes = routing_ == Routing::ecmp ? 82 : 30;
  const double payload_bytes = std::max(size_bytes, 1U);
  return payload_bytes / (payload_bytes + header_bytes * std::ceil(payload_bytes / mtu_bytes_));
}

// The transport gives every queue pair as many messages, so a flow is one stream with a share on each path.
void Traffic::add_stream(const Measurement& row) {
  const std::uint32_t paths = paths_per_flow(row.queue_pairs);
  usages_.clear();
  for (std::uint32_t path = 0; path < paths; ++path)
    paths_.spread(row.src, row.dst, row.flow_label + path, usages_);
  for (Usage& usage : usages_) usage.share /= paths;
  const Wiring& wiring = hardware_.wiring;
  const std::uint32_t sending_host = hardware_.host_resource[wiring.host_of[row.src]];
  const std::uint32_t receiving_host = hardware_.host_resource[wiring.host_of[row.dst]];
  if (sending_host != no_link) usages_.push_back({sending_host, 1});
  if (receiving_host != no_link) usages_.push_back({receiving_host + 1, 1});

  double limit_gbps = (is_atomic(row.test) ? atomics_per_second : messages_per_second) *
                      std::max(row.size_bytes, 1U) * 8e-9 / payload_share(row.size_bytes);
  if (const auto pair = hardware_.pairs.find({row.src, row.dst}); pair != hardware_.pairs.end()) {
    const auto& fault = pair->second;
    const bool hit = !fault.one_label_only || fault.bad_label - row.flow_label < paths;
    const double share = fault.rate_share * (fault.one_label_only ? paths : 1);
    if (hit && share < 1) limit_gbps = std::min(limit_gbps, wiring.endpoints[row.src].rate_gbps) * share;
  }
  sharing_.add_stream(limit_gbps, usages_);
}

double Traffic::run_step(const Round& round, const Step& step, RoundResult& result) {
  sharing_.clear();
  const bool too_large = measure_.connection == Connection::ud && step.size_bytes > mtu_bytes_;
  const auto runs = [&](const Flow& flow) { return result.links[flow.link].outcome.ok(); };
  for (const Flow& flow : step.flows) {
    if (!runs(flow) || flow.background || is_latency(step.test)) continue;
    add_stream(blank_row(round, step, flow));
  }
  for (const Flow& flow : step.flows) {
    if (!runs(flow) || !flow.background) continue;
    Measurement load = blank_row(round, step, flow);
    load.test = step.background_test;
    load.size_bytes = step.background_size_bytes;
    add_stream(load);
  }
  auto next_rate = sharing_.solve(hardware_.capacity_gbps).begin();

  // One exchange times both directions of a link.
  std::vector<Latency> exchanges(is_ping_pong(step.test) ? round.links.size() : 0);
  double seconds = 0;
  for (const Flow& flow : step.flows) {
    if (!runs(flow) || flow.background) continue;
    Measurement& row = result.measurements.emplace_back(blank_row(round, step, flow));
    if (too_large) {
      row.outcome = failure(Status::unsupported, Stage::setup, Reason::larger_than_mtu);
    } else if (measure_.verify && (hardware_.ports[row.src].corrupts || hardware_.ports[row.dst].corrupts)) {
      row.outcome = failure(Status::corrupt, Stage::verify);
    }
    if (!is_latency(step.test)) {
      const double wire_gbps = *next_rate++;
      if (row.outcome.ok()) seconds = std::max(seconds, time_transfer(row, wire_gbps));
    } else if (row.outcome.ok() && !exchanges.empty() && exchanges[flow.link].samples > 0) {
      row.latency = exchanges[flow.link];
    } else if (row.outcome.ok()) {
      seconds = std::max(seconds, time_latency(row));
      if (!exchanges.empty()) exchanges[flow.link] = row.latency;
    }
  }
  return seconds;
}

double Traffic::one_way_us(EndpointId src, EndpointId dst, std::uint32_t flow_label,
                           std::uint32_t size_bytes) {
  Path path;
  paths_.follow(src, dst, flow_label, path);
  double us = physics_.adapter_latency_us + hardware_.ports[src].latency_us + hardware_.ports[dst].latency_us;
  double slowest_gbps = hardware_.capacity_gbps[path.links[0]];
  for (const LinkId link : path) {
    us += hardware_.delay_us[link] + full_queue_us * std::pow(sharing_.utilization(link), 8);
    if (hardware_.capacity_gbps[link] > 0)
      slowest_gbps = std::min(slowest_gbps, hardware_.capacity_gbps[link]);
  }
  return us + size_bytes * 8e-3 / (slowest_gbps * payload_share(size_bytes));
}

double Traffic::time_latency(Measurement& row) {
  // A ping-pong reports half its round trip; a read or an atomic all of it, with an empty request.
  const bool halved = is_ping_pong(row.test);
  const double round_trip_us = one_way_us(row.src, row.dst, row.flow_label, row.size_bytes) +
                               one_way_us(row.dst, row.src, row.flow_label, halved ? row.size_bytes : 0);
  const double true_us = halved ? round_trip_us / 2 : round_trip_us;
  const double median_us =
      std::max(true_us + physics_.latency_noise_us * noise_.scatter(), true_us / 2) * noise_.disturbance();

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

double Traffic::time_transfer(Measurement& row, double wire_gbps) {
  // Nothing beats the wire, so the scatter lies below it.
  const double kept = std::clamp(1 - physics_.bandwidth_noise * (2 + noise_.scatter()), 0.1, 1.0);
  const double bytes_per_second =
      wire_gbps * payload_share(row.size_bytes) * kept / noise_.disturbance() / 8e-9;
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

  const double own_gbps = hardware_.capacity_gbps[hardware_.wiring.sending_link(row.src)];
  counters_[row.src].sent_bytes += messages * size_bytes;
  if (wire_gbps < own_gbps * 0.99) counters_[row.src].waited_seconds += seconds * (1 - wire_gbps / own_gbps);
  counters_[row.dst].received_bytes += messages * size_bytes;
  counters_[row.dst].receive_errors += hardware_.ports[row.dst].error_rate;
  return seconds;
}

}  // namespace fabscope::model
