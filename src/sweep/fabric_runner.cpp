#include "fabric_runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "fabscope/campaign/campaign.hpp"

namespace fabscope::sweep {

FabricRunner::FabricRunner(Cluster& cluster, std::vector<EndpointId> stored_ids)
    : cluster_(cluster), stored_ids_(std::move(stored_ids)) {
  if (stored_ids_.empty()) {
    stored_ids_.resize(cluster.endpoints().size());
    std::iota(stored_ids_.begin(), stored_ids_.end(), 0);
  }
  for (EndpointId found = 0; found < stored_ids_.size(); ++found) {
    if (cluster.endpoints()[found].rank < 0) continue;
    found_ids_.resize(std::max<std::size_t>(found_ids_.size(), stored_ids_[found] + 1), no_endpoint);
    found_ids_[stored_ids_[found]] = found;
  }
}

void FabricRunner::submit(const Round& round) {
  if (outstanding_.empty()) since_round_began_.lap();
  Round ranks_view = round;
  const auto found_id = [this](EndpointId id) {
    if (id >= found_ids_.size() || found_ids_[id] == no_endpoint) {
      throw RunInterrupted("a round names a port that no rank of this job has",
                           RunInterrupted::TimeLeft::enough);
    }
    return found_ids_[id];
  };
  for (Connection& connection : ranks_view.connections)
    connection = {found_id(connection.first), found_id(connection.second), connection.flow_label};
  cluster_.post_round(std::move(ranks_view));
  outstanding_.push_back(round);
}

Replies FabricRunner::await() {
  try {
    return cluster_.await();
  } catch (RunInterrupted& interruption) {
    for (Event& event : interruption.events) {
      event.endpoint = stored_ids_[event.endpoint];
      event.seconds = elapsed_seconds();
    }
    throw;
  }
}

std::optional<RoundResult> FabricRunner::collect_interim() {
  if (ended_) return std::nullopt;
  const Replies replies = await();
  const Stopwatch merging;
  std::vector<RankReport> reports;
  for (const wire::Bytes& reply : replies) reports.push_back(wire::decode<RankReport>(reply));
  RoundResult result = merge_reports(outstanding_.front(), reports);
  result.seconds = reports.front().times.whole_seconds;
  for (Event& event : result.events) {
    event.endpoint = stored_ids_[event.endpoint];
    if (event.partner != no_endpoint) event.partner = stored_ids_[event.partner];
    event.round = result.index;
    event.seconds = elapsed_seconds();
  }
  if (!reports.front().interim_steps.empty()) return result;
  const double whole_seconds = since_round_began_.lap();
  if (!messages_before_.empty() && !reports.front().step_seconds.empty())
    note_cost(reports, whole_seconds, merging.seconds());
  ended_ = std::move(result);
  return std::nullopt;
}

RoundResult FabricRunner::collect() {
  std::vector<Event> events;
  while (const std::optional<RoundResult> interim = collect_interim())
    events.insert(events.end(), interim->events.begin(), interim->events.end());
  RoundResult result = std::exchange(ended_, std::nullopt).value();
  result.events.insert(result.events.begin(), events.begin(), events.end());
  outstanding_.pop_front();
  return result;
}

std::vector<CounterSnapshot> FabricRunner::read_counters() {
  cluster_.post({OrderKind::counters});
  std::vector<CounterSnapshot> all;
  for (const wire::Bytes& reply : await()) {
    for (CounterSnapshot& snapshot : wire::decode<std::vector<CounterSnapshot>>(reply)) {
      snapshot.endpoint = stored_ids_[snapshot.endpoint];
      snapshot.seconds = elapsed_seconds();
      all.push_back(std::move(snapshot));
    }
  }
  return all;
}

std::vector<Outcome> FabricRunner::probe(const std::vector<ProbePair>& pairs, double timeout_seconds) {
  Round round{.probe_timeout_seconds = timeout_seconds};
  std::map<std::pair<EndpointId, EndpointId>, std::size_t> connection_of;
  for (const ProbePair& pair : pairs) {
    if (connection_of.try_emplace(std::minmax(pair.src, pair.dst), round.connections.size()).second)
      round.connections.push_back({pair.src, pair.dst, 1});
  }
  submit(round);
  const RoundResult result = collect();
  std::vector<Outcome> outcomes;
  for (const ProbePair& pair : pairs) {
    const std::size_t connection = connection_of[std::minmax(pair.src, pair.dst)];
    const Outcome outcome = result.connections[connection].outcome;
    outcomes.push_back(round.connections[connection].first == pair.src ? outcome : outcome.reversed());
  }
  return outcomes;
}

std::vector<std::uint64_t> FabricRunner::messages_by_rank() {
  std::vector<std::uint64_t> messages;
  for (const wire::Bytes& reply : cluster_.ask({OrderKind::traffic}))
    messages.push_back(wire::decode<std::uint64_t>(reply));
  return messages;
}

void FabricRunner::mark_traffic() { messages_before_ = messages_by_rank(); }

// The slowest rank sets the pace of each part; what is left from one result to the next counts as barriers.
void FabricRunner::note_cost(const std::vector<RankReport>& reports, double whole_seconds,
                             double merging_seconds) {
  RoundCost cost{.whole_seconds = whole_seconds, .merging_seconds = merging_seconds};
  std::vector<float> step_seconds(reports.front().step_seconds.size());
  double setting_up_seconds = 0;
  for (const RankReport& report : reports) {
    cost.connecting_seconds = std::max<double>(cost.connecting_seconds, report.times.connecting_seconds);
    setting_up_seconds = std::max<double>(setting_up_seconds,
                                          report.times.connecting_seconds + report.times.exchanging_seconds);
    std::ranges::transform(step_seconds, report.step_seconds, step_seconds.begin(), std::ranges::max);
  }
  cost.exchanging_seconds = setting_up_seconds - cost.connecting_seconds;
  cost.measuring_seconds = std::accumulate(step_seconds.begin(), step_seconds.end(), 0.0);
  costs_.push_back(cost);
}

std::string FabricRunner::timings_text(double writing_seconds) {
  if (costs_.empty()) return "Timings: no round was measured\n";
  const auto rounds = static_cast<double>(costs_.size());
  const auto mean_ms = [&](double RoundCost::*part) {
    double seconds = 0;
    for (const RoundCost& cost : costs_) seconds += cost.*part;
    return seconds * 1e3 / rounds;
  };
  std::vector<std::uint64_t> messages = messages_by_rank();
  std::ranges::transform(messages, messages_before_, messages.begin(), std::minus{});
  const double whole = mean_ms(&RoundCost::whole_seconds);
  const double measuring = mean_ms(&RoundCost::measuring_seconds);
  const double connecting = mean_ms(&RoundCost::connecting_seconds);
  const double exchanging = mean_ms(&RoundCost::exchanging_seconds);
  return fmt::format(
      "Timings: rounds={} round_ms={:.3f} measure_ms={:.3f} connect_ms={:.3f} exchange_ms={:.3f} "
      "barrier_ms={:.3f} merge_ms={:.3f} write_ms={:.3f} messages_mean={:.1f} messages_max={:.1f}\n",
      costs_.size(), whole, measuring, connecting, exchanging,
      std::max(whole - measuring - connecting - exchanging, 0.0), mean_ms(&RoundCost::merging_seconds),
      writing_seconds * 1e3 / rounds,
      std::accumulate(messages.begin(), messages.end(), 0.0) / static_cast<double>(messages.size()) / rounds,
      static_cast<double>(std::ranges::max(messages)) / rounds);
}

}  // namespace fabscope::sweep
