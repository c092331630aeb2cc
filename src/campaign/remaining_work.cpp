#include <algorithm>

#include "earlier_run.hpp"
#include "fabscope/plan/pair_set.hpp"

namespace fabscope {
namespace {

struct EarlierPairs {
  explicit EarlierPairs(std::size_t endpoints)
      : done(endpoints), redone(endpoints), suspect(endpoints), suspect_endpoints(endpoints) {}

  [[nodiscard]] bool wanted(EndpointId src, EndpointId dst) const {
    if (redone.contains(src, dst)) return false;
    return !done.contains(src, dst) || suspect_endpoints[src] || suspect_endpoints[dst] ||
           suspect.contains(src, dst);
  }

  PairSet done;
  PairSet redone;  // by a --retest that did not finish
  PairSet suspect;
  std::vector<bool> suspect_endpoints;
};

// For each endpoint, the first round whose rows describe today's adapter.
std::vector<std::uint32_t> first_valid_rounds(const RunSource& earlier, const MergedRun& merged) {
  std::vector<std::uint32_t> rounds(merged.run.endpoints.size());
  for (const Event& event : earlier.events()) {
    if (event.kind == EventKind::replaced && event.endpoint < rounds.size())
      rounds[event.endpoint] = event.round;
  }
  for (const Event& event : merged.replaced) rounds[event.endpoint] = UINT32_MAX;
  return rounds;
}

// The first round of the last --retest, if the run has stayed unfinished since.
std::optional<std::uint32_t> unfinished_retest(const RunSource& earlier) {
  std::optional<std::uint32_t> round;
  if (earlier.end().state == RunState::complete) return round;
  for (const Event& event : earlier.events()) {
    if (event.kind == EventKind::resumed && event.detail == "retest") round = event.round;
  }
  return round;
}

struct CountsAsDone {
  std::uint32_t since_round = 0;
  bool failures = true;
};

// A kill can leave a pair with only the first steps of a test: its first sizes, or its latency without load.
bool ends_its_test(const Measurement& row, std::uint32_t last_size_bytes, bool expects_load) {
  return row.size_bytes == last_size_bytes &&
         !(expects_load && row.outcome.ok() && row.load != Load::background);
}

// The pairs whose last row counts, in every test. Raises `last_round` to that of the last row.
PairSet done_pairs(const RunSource& earlier, const MergedRun& merged, CountsAsDone counts,
                   std::uint32_t& last_round) {
  const PlanSettings& plan = merged.run.settings.plan;
  const std::vector<std::uint32_t> first_valid = first_valid_rounds(earlier, merged);
  std::optional<PairSet> done;
  std::vector<std::pair<Test, Memory>> series;
  for (const Test test : plan.tests) {
    for (const Memory memory : plan.memories) series.emplace_back(test, memory);
  }
  for (const std::pair<Test, Memory>& one : series) {
    const Test test = one.first;
    const std::uint32_t last_size_bytes = plan.sizes_for(test).back();
    const bool expects_load =
        is_latency(test) && plan.background != Background::none && earlier.end().state != RunState::complete;
    PairSet here(first_valid.size());
    earlier.scan({.test = test}, [&](std::span<const Measurement> rows) {
      for (const Measurement& row : rows) {
        last_round = std::max(last_round, row.round);
        const std::uint32_t since =
            std::max({counts.since_round, first_valid[row.src], first_valid[row.dst]});
        if (row.phase != Phase::sweep || row.round < since || on_gpu(row.memory) != on_gpu(one.second) ||
            (done && !done->contains(row.src, row.dst)))
          continue;
        const bool counts_as_done =
            counts.failures || row.outcome.ok() || row.outcome.status == Status::unsupported;
        if (counts_as_done && ends_its_test(row, last_size_bytes, expects_load)) {
          here.insert(row.src, row.dst);
        } else {
          here.erase(row.src, row.dst);
        }
      }
    });
    done = std::move(here);
  }
  return std::move(done).value_or(PairSet(first_valid.size()));
}

StoredCells cells_of_unfinished_pairs(const RunSource& earlier, const MergedRun& merged,
                                      const PairSet& done) {
  const std::vector<std::uint32_t> first_valid = first_valid_rounds(earlier, merged);
  StoredCells cells;
  for (const Test test : merged.run.settings.plan.tests) {
    earlier.scan({.test = test}, [&](std::span<const Measurement> rows) {
      for (const Measurement& row : rows) {
        if (row.phase == Phase::sweep && row.outcome.ok() && !done.contains(row.src, row.dst) &&
            row.round >= std::max(first_valid[row.src], first_valid[row.dst]))
          cells.add(row);
      }
    });
  }
  return cells;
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

RemainingWork remaining_work(const RunSource& earlier, const MergedRun& merged,
                             const CampaignOptions& options) {
  const std::size_t endpoints = merged.run.endpoints.size();
  const std::optional<std::uint32_t> retest_round =
      options.resume ? unfinished_retest(earlier) : std::nullopt;
  const bool retesting = !options.resume || retest_round.has_value();
  std::uint32_t last_round = 0;
  const auto pairs = std::make_shared<EarlierPairs>(endpoints);
  pairs->done = done_pairs(earlier, merged, {.failures = !retesting}, last_round);
  if (retest_round) pairs->redone = done_pairs(earlier, merged, {.since_round = *retest_round}, last_round);
  RemainingWork work;
  if (retesting) {
    const RetestTargets targets = options.judge->retest_targets(earlier, options.inputs);
    for (const EndpointId id : targets.endpoints) pairs->suspect_endpoints[id] = true;
    for (const auto& [src, dst] : targets.pairs) pairs->suspect.insert(src, dst);
    work.plan.unscreened = [pairs](EndpointId src, EndpointId dst) {
      return !pairs->redone.contains(src, dst);
    };
  }

  // A load pattern is judged round by round, so a repeated round is stored whole.
  if (!retesting && !is_load_pattern(merged.run.settings.plan.pattern)) {
    work.plan.narrows_pairs = true;
    work.stored = cells_of_unfinished_pairs(earlier, merged, pairs->done);
  }
  work.plan.wanted = [pairs](EndpointId src, EndpointId dst) { return pairs->wanted(src, dst); };
  work.plan.soaked_seconds = seconds_measured(earlier, last_round);
  if (earlier.end().state == RunState::complete)
    work.plan.soaked_seconds = merged.run.settings.plan.soak_seconds;
  work.first_round = last_round + 1;
  return work;
}

}  // namespace fabscope
