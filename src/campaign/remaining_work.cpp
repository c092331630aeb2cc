#include <algorithm>

#include "earlier_run.hpp"
#include "fabscope/plan/pair_set.hpp"
#include "fabscope/verdict/analysis.hpp"

namespace fabscope {
namespace {

struct EarlierPairs {
  PairSet done;
  PairSet suspect;
  std::vector<bool> suspect_endpoints;
};

// For each endpoint, the first round whose rows describe today's adapter.
std::vector<std::uint32_t> first_valid_rounds(const RunSource& earlier, const MergedRun& merged) {
  std::vector<std::uint32_t> rounds(merged.run.endpoints.size());
  for (const Event& event : earlier.events()) {
    if (event.kind == EventKind::replaced && event.endpoint < rounds.size()) rounds[event.endpoint] = event.round;
  }
  for (const Event& event : merged.replaced) rounds[event.endpoint] = UINT32_MAX;
  return rounds;
}

// A pair is done when it has a row in every test. Raises `last_round` to that of the last row.
PairSet done_pairs(const RunSource& earlier, const MergedRun& merged, std::uint32_t& last_round) {
  const std::vector<std::uint32_t> first_valid = first_valid_rounds(earlier, merged);
  const std::vector<Test>& planned = merged.run.settings.plan.tests;
  std::optional<PairSet> done;
  for (const Test test : planned) {
    PairSet here(first_valid.size());
    earlier.scan({.test = test}, [&](std::span<const Measurement> rows) {
      for (const Measurement& row : rows) {
        last_round = std::max(last_round, row.round);
        const bool valid = row.phase == Phase::sweep && row.round >= std::max(first_valid[row.src], first_valid[row.dst]);
        if (valid && (!done || done->contains(row.src, row.dst))) here.insert(row.src, row.dst);
      }
    });
    done = std::move(here);
  }
  return std::move(done).value_or(PairSet(first_valid.size()));
}

// Each job's clock starts at zero, so the jobs' last times add up. Raises `last_round` too.
double seconds_measured(const RunSource& earlier, std::uint32_t& last_round) {
  std::map<std::uint32_t, double> by_first_round{{0, 0}};
  for (const Event& event : earlier.events()) {
    if (event.kind == EventKind::resumed) by_first_round[event.round] = 0;
  }
  const auto note = [&](std::uint32_t round, double seconds) {
    double& longest = std::prev(by_first_round.upper_bound(round))->second;
    longest = std::max(longest, seconds);
    last_round = std::max(last_round, round);
  };
  for (const Event& event : earlier.events()) note(event.round, event.seconds);
  earlier.scan_counters([&](const CounterSnapshot& snapshot) { note(snapshot.round, snapshot.seconds); });
  double total = 0;
  for (const auto& job : by_first_round) total += job.second;
  return total;
}

}  // namespace

RemainingWork remaining_work(const RunSource& earlier, const MergedRun& merged, const CampaignOptions& options) {
  const std::size_t endpoints = merged.run.endpoints.size();
  std::uint32_t last_round = 0;
  auto pairs = std::make_shared<EarlierPairs>(
      EarlierPairs{done_pairs(earlier, merged, last_round), PairSet(endpoints), std::vector<bool>(endpoints)});
  RemainingWork work;
  work.plan.soaked_seconds = seconds_measured(earlier, last_round);
  work.first_round = last_round + 1;
  if (earlier.end().state == RunState::complete) work.plan.soaked_seconds = merged.run.settings.plan.soak_seconds;

  if (!options.retest_path.empty()) {
    const Analysis analysis = analyze_run(earlier, options.analysis);
    for (const EndpointId id : analysis.suspect_endpoints) pairs->suspect_endpoints[id] = true;
    for (const OrderedPair& pair : analysis.suspect_pairs) pairs->suspect.insert(pair.src, pair.dst);
  }
  work.plan.wanted = [pairs](EndpointId src, EndpointId dst) {
    return !pairs->done.contains(src, dst) || pairs->suspect_endpoints[src] || pairs->suspect_endpoints[dst] ||
           pairs->suspect.contains(src, dst);
  };
  return work;
}

}  // namespace fabscope
