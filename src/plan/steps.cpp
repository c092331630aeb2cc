#include "steps.hpp"

#include <algorithm>
#include <array>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/random.hpp"
#include "schedule.hpp"

namespace fabscope {

std::uint32_t flow_label_of(std::uint64_t seed, EndpointId one, EndpointId other) {
  constexpr std::uint32_t labels = (1U << 20) - max_queue_pairs;
  return 1 + mix_bits(mix_bits(seed) ^ plan::unordered_key(one, other)) % labels;
}

namespace plan {
namespace {

struct Directions {
  std::vector<Flow> forward;
  std::vector<Flow> backward;

  void add(std::uint32_t connection, const Pair& pair) {
    forward.push_back({connection, false});
    if (pair.both_ways) backward.push_back({connection, true});
  }
};

Load load_of(const PlanSettings& settings) {
  return settings.pattern == Pattern::serial ? Load::quiet : Load::concurrent;
}

void add_test(Round& round, Test test, const Directions& flows, const PlanSettings& settings) {
  const bool together = is_latency(test) ? is_ping_pong(test) : settings.bidirectional;
  for (const Memory memory : settings.memories) {
    for (const std::uint32_t size_bytes : settings.sizes_for(test)) {
      const Step empty{.test = test, .size_bytes = size_bytes, .load = load_of(settings), .memory = memory};
      round.steps.emplace_back(empty).flows = flows.forward;
      if (flows.backward.empty()) continue;
      if (!together) round.steps.push_back(empty);
      std::vector<Flow>& last = round.steps.back().flows;
      last.insert(last.end(), flows.backward.begin(), flows.backward.end());
    }
  }
}

// An endpoint that answered two partners at once would add its own queue to their latency.
std::vector<Directions> one_partner_at_a_time(const Batch& batch) {
  std::vector<Directions> turns;
  FirstFit fit;
  for (std::uint32_t connection = 0; connection < batch.size(); ++connection) {
    const std::size_t turn = fit.place(std::array{batch[connection].first, batch[connection].second});
    if (turn == turns.size()) turns.emplace_back();
    turns[turn].add(connection, batch[connection]);
  }
  return turns;
}

Batch background_pairs(std::vector<std::vector<EndpointId>> idle, Background kind, std::uint64_t seed) {
  Batch pairs;
  Random random(seed);
  for (std::vector<EndpointId>& rail : idle) {
    random.shuffle(rail);
    if (kind == Background::incast) {
      add_incasts(rail, 0, pairs);
    } else {
      for (std::size_t at = 0; at + 1 < rail.size(); at += 2) pairs.push_back({rail[at], rail[at + 1]});
    }
  }
  return pairs;
}

}  // namespace

Round round_of_connections(const Batch& batch, const PlanSettings& settings, std::uint64_t seed) {
  Round round;
  round.queue_pairs = settings.queue_pairs;
  round.connections.reserve(batch.size());
  for (const Pair& pair : batch) {
    round.connections.push_back({pair.first, pair.second, flow_label_of(seed, pair.first, pair.second)});
  }
  return round;
}

void add_steps(Round& round, const Batch& batch, const PlanSettings& settings) {
  Directions all;
  for (std::uint32_t connection = 0; connection < batch.size(); ++connection)
    all.add(connection, batch[connection]);
  const std::vector<Directions> turns =
      is_load_pattern(settings.pattern) ? one_partner_at_a_time(batch) : std::vector{all};
  for (const Test test : settings.tests) {
    if (!is_latency(test)) continue;
    for (const Directions& turn : turns) add_test(round, test, turn, settings);
  }
  for (const Test test : settings.tests) {
    if (!is_latency(test)) add_test(round, test, all, settings);
  }
}

void add_background(Round& round, std::vector<std::vector<EndpointId>> idle, const Settings& settings,
                    std::uint64_t seed) {
  std::vector<Flow> load;
  for (const Pair& pair : background_pairs(std::move(idle), settings.plan.background, seed)) {
    const auto connection = static_cast<std::uint32_t>(round.connections.size());
    round.connections.push_back({pair.first, pair.second, flow_label_of(seed, pair.first, pair.second)});
    load.push_back({connection, false, true});
    if (pair.both_ways) load.push_back({connection, true, true});
  }
  if (load.empty()) return;

  const auto quiet_end = std::find_if(round.steps.begin(), round.steps.end(),
                                      [](const Step& step) { return !is_latency(step.test); });
  std::vector<Step> loaded(round.steps.begin(), quiet_end);
  for (Step& step : loaded) {
    step.load = Load::background;
    step.flows.insert(step.flows.end(), load.begin(), load.end());
    if (!capabilities_of(settings.measure).rdma) step.background_test = Test::send_bw;
  }
  round.steps.insert(quiet_end, loaded.begin(), loaded.end());
}

std::size_t rows_per_direction(const PlanSettings& settings) {
  std::size_t rows = 0;
  for (const Test test : settings.tests) rows += settings.sizes_for(test).size();
  return rows * settings.memories.size();
}

void add_failure_rows(const Pair& pair, const Outcome& outcome, const PlanSettings& settings,
                      std::uint32_t round, std::uint32_t flow_label, std::vector<Measurement>& rows) {
  for (const Test test : settings.tests) {
    for (const std::uint32_t size_bytes : settings.sizes_for(test)) {
      Measurement row{.src = pair.first,
                      .dst = pair.second,
                      .round = round,
                      .size_bytes = size_bytes,
                      .flow_label = flow_label,
                      .queue_pairs = settings.queue_pairs,
                      .test = test,
                      .load = load_of(settings),
                      .outcome = outcome};
      for (const Memory memory : settings.memories) {
        row.memory = memory;
        rows.push_back(row);
        if (!pair.both_ways) continue;
        Measurement& back = rows.emplace_back(row);
        std::swap(back.src, back.dst);
        back.outcome = outcome.reversed();
      }
    }
  }
}

}  // namespace plan
}  // namespace fabscope
