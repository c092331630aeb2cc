#include "fabscope/retest/retest.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <set>
#include <tuple>

#include "fabscope/core/random.hpp"
#include "rounds.hpp"

namespace fabscope {
namespace retest {
namespace {

constexpr std::size_t max_first_steps = 1200;
constexpr std::size_t max_repeat_steps = 200;
constexpr std::size_t max_failed_links = 8192;
constexpr double max_seconds = 180;
constexpr std::size_t max_rounds_with_failures = 3;  // each may have cost a timeout
constexpr std::size_t pairs_for_an_experiment = 4;
constexpr std::uint16_t more_queue_pairs = 4;
constexpr std::uint32_t larger_message_bytes = 1U << 20;
constexpr std::uint32_t flow_label_count = (1U << 20) - 257;  // leaves room for each queue pair's own

enum class Wave : std::uint8_t { first, repeat, fresh_labels, last_repeat, experiments, failures, done };

using FlowKey = std::tuple<EndpointId, EndpointId, Test, std::uint32_t>;

std::uint32_t fresh_label(const Recheck& recheck, std::uint64_t number) {
  const auto [low, high] = std::minmax(recheck.src, recheck.dst);
  return 1 + mix_bits(mix_bits(std::uint64_t{low} << 32 | high) + number) % flow_label_count;
}

bool is_worse(Test test, double value, double other) {
  return is_latency(test) ? value > other : value < other;
}

class RetestPlanner : public Planner {
 public:
  RetestPlanner(const RunSource& run, Suspects suspects)
      : settings_(run.info().settings), suspects_(std::move(suspects)) {
    for (const Event& event : run.events()) {
      if (event.kind == EventKind::set_aside) aside_.insert(event.endpoint);
      if (event.kind == EventKind::reinstated) aside_.erase(event.endpoint);
      if (event.kind == EventKind::resumed) aside_.clear();
    }
    for (const Endpoint& port : run.info().endpoints) {
      uses_labels_.push_back(port.link_layer == LinkLayer::roce);
      usable_.push_back(port.state != PortState::missing);
    }
    open_ = prepared(suspects_.slow);
  }

  std::optional<Round> next() override {
    while (queue_.empty() && outstanding_ == 0 && wave_ != Wave::done) {
      plan_wave();
      wave_ = static_cast<Wave>(static_cast<int>(wave_) + 1);
    }
    if (queue_.empty()) return std::nullopt;
    Round round = std::move(queue_.front());
    queue_.pop_front();
    ++outstanding_;
    return round;
  }

  void absorb(const Round& round, RoundResult& result) override {
    --outstanding_;
    seconds_ += result.seconds;
    add_rows_of_failed_links(round, result);
    bool failed = false;
    for (const Measurement& row : result.measurements) {
      if (row.outcome.ok()) remember(row);
      if (row.outcome.ok() || row.outcome.status == Status::unsupported) continue;
      failed = true;
      failed_pairs_.insert(std::minmax(row.src, row.dst));
    }
    rounds_with_failures_ += failed ? 1 : 0;
    if (is_spent()) queue_.clear();
  }

  [[nodiscard]] std::uint64_t rounds_left() const override {
    return queue_.size() + (wave_ == Wave::done ? 0 : 1);
  }

 private:
  [[nodiscard]] bool is_spent() const {
    return seconds_ > max_seconds || rounds_with_failures_ >= max_rounds_with_failures;
  }

  [[nodiscard]] RoundShape shape() const {
    return {.queue_pairs = settings_.plan.queue_pairs,
            .bidirectional = settings_.plan.bidirectional,
            .timeout_seconds = settings_.measure.timeout_seconds,
            .max_steps = suspects_.noisy ? 8U : 32U};
  }

  void enqueue(const std::vector<Batch>& batches, const RoundShape& with) {
    for (Round& round : rounds_of(batches, with)) queue_.push_back(std::move(round));
  }

  // Without repeats, and with a label where the sweep gave none.
  [[nodiscard]] std::vector<Recheck> prepared(std::vector<Recheck> rechecks) const {
    std::set<FlowKey> seen;
    std::erase_if(rechecks, [&](const Recheck& one) {
      const bool both_ways =
          is_ping_pong(one.test) || (settings_.plan.bidirectional && !is_latency(one.test));
      const bool swapped = both_ways && one.dst < one.src;
      return !usable_[one.src] || !usable_[one.dst] ||
             !seen.insert(
                      {swapped ? one.dst : one.src, swapped ? one.src : one.dst, one.test, one.size_bytes})
                  .second;
    });
    for (Recheck& recheck : rechecks) {
      if (recheck.flow_label == 0) recheck.flow_label = fresh_label(recheck, 0);
    }
    return rechecks;
  }

  void plan_wave() {
    if (wave_ == Wave::failures) return plan_failures();
    if (is_spent()) return;
    if (wave_ == Wave::first)
      return enqueue(pack(open_, suspects_.noisy ? 1 : SIZE_MAX, max_first_steps), shape());
    if (wave_ == Wave::experiments) return plan_experiments();
    if (wave_ == Wave::fresh_labels) return plan_fresh_labels();
    keep_the_bad();
    plan_repeat(open_);
  }

  // What the analysis took for separate paths may share a link that it does not know, so a repeat runs with
  // as few others as the bound allows, and with different ones.
  void plan_repeat(std::vector<Recheck> rechecks) {
    random_.shuffle(rechecks);
    const std::size_t width = suspects_.noisy ? 1 : 1 + rechecks.size() / max_repeat_steps;
    enqueue(pack(rechecks, width, 2 * max_repeat_steps), shape());
  }

  void plan_fresh_labels() {
    keep_the_bad();
    std::vector<Recheck> fresh;
    for (const std::uint64_t number : {1, 2}) {
      for (Recheck recheck : open_) {
        if (recheck.control || !uses_labels_[recheck.src] || suspects_.noisy) continue;
        recheck.flow_label = fresh_label(recheck, number);
        fresh.push_back(std::move(recheck));
      }
    }
    plan_repeat(fresh);
    open_.insert(open_.end(), fresh.begin(), fresh.end());
  }

  // Where software moves the data, all pairs are faster alone, so the controls set the bar.
  void keep_the_bad() {
    std::map<Test, std::vector<double>> controls;
    for (const Recheck& recheck : open_) {
      const auto best = best_.find({recheck.src, recheck.dst, recheck.test, recheck.flow_label});
      if (recheck.control && suspects_.noisy && best != best_.end())
        controls[recheck.test].push_back(best->second);
    }
    for (auto& entry : controls) std::ranges::sort(entry.second);
    std::set<Test> still_open;
    std::erase_if(open_, [&](const Recheck& recheck) {
      const auto best = best_.find({recheck.src, recheck.dst, recheck.test, recheck.flow_label});
      if (best == best_.end() || failed_pairs_.contains(std::minmax(recheck.src, recheck.dst))) return true;
      if (recheck.control) return false;
      const std::vector<double>& good = controls[recheck.test];
      const double bar = good.empty() ? NAN : good[good.size() / 2] * (is_latency(recheck.test) ? 2 : 0.7);
      double value = best->second;
      const auto back = best_.find({recheck.dst, recheck.src, recheck.test, recheck.flow_label});
      if (settings_.plan.bidirectional && back != best_.end() && is_worse(recheck.test, back->second, value))
        value = back->second;
      if (!is_worse(recheck.test, value, recheck.limit) && !is_worse(recheck.test, value, bar)) return true;
      still_open.insert(recheck.test);
      return false;
    });
    std::erase_if(open_, [&](const Recheck& recheck) { return !still_open.contains(recheck.test); });
  }

  // Before a whole rail is called slow: alone, with more queue pairs, with larger messages, and as the only
  // rail.
  void plan_experiments() {
    for (const std::vector<Recheck>& rail : suspects_.slow_rails) {
      const std::vector<Recheck> all = prepared(rail);
      std::vector<Recheck> few(all.begin(), all.begin() + std::min(all.size(), pairs_for_an_experiment));
      for (int reading = 0; reading < (suspects_.noisy ? 3 : 1); ++reading)
        enqueue(pack(few, 1, few.size()), shape());
      if (few.empty() || is_latency(few.front().test) || suspects_.noisy) continue;
      RoundShape changed = shape();
      changed.load = Load::one_rail;
      if (suspects_.rails > 1) enqueue({all}, changed);
      changed = shape();
      changed.queue_pairs = more_queue_pairs;
      if (shape().queue_pairs < more_queue_pairs) enqueue(pack(few, 1, few.size()), changed);
      if (few.front().size_bytes >= larger_message_bytes || is_atomic(few.front().test)) continue;
      for (Recheck& recheck : few) recheck.size_bytes = larger_message_bytes;
      enqueue(pack(few, 1, few.size()), shape());
    }
  }

  // All in one step of one round, so that the dead ones share a single timeout.
  void plan_failures() {
    const std::vector<Test>& tests = settings_.plan.tests;
    if (tests.empty()) return;
    const auto bandwidth = std::ranges::find_if_not(tests, is_latency);
    const Test test = bandwidth != tests.end() ? *bandwidth : tests.front();
    std::set<std::pair<EndpointId, EndpointId>> linked;
    std::vector<std::uint32_t> links_of(usable_.size());
    Batch batch;
    for (Recheck recheck : prepared(suspects_.failed)) {
      if (std::max(links_of[recheck.src], links_of[recheck.dst]) == max_links_per_endpoint / 8) continue;
      if (batch.size() == max_failed_links || !linked.insert(std::minmax(recheck.src, recheck.dst)).second)
        continue;
      ++links_of[recheck.src];
      ++links_of[recheck.dst];
      recheck.test = test;
      recheck.size_bytes = settings_.plan.sizes_for(test).back();
      batch.push_back(std::move(recheck));
    }
    RoundShape together = shape();
    together.load = Load::concurrent;
    together.bidirectional = true;
    // A port that is still set aside has just had the full timeout in the sweep's closing hearing.
    const auto is_aside = [&](const Recheck& one) {
      return aside_.contains(one.src) || aside_.contains(one.dst);
    };
    if (std::ranges::all_of(batch, is_aside)) together.timeout_seconds /= 4;
    if (!batch.empty()) enqueue({batch}, together);
  }

  static void add_rows_of_failed_links(const Round& round, RoundResult& result) {
    for (const Step& step : round.steps) {
      for (const Flow& flow : step.flows) {
        const Outcome& outcome = result.links[flow.link].outcome;
        if (outcome.ok()) continue;
        result.measurements.push_back(blank_row(round, step, flow));
        result.measurements.back().outcome = flow.reversed ? outcome.reversed() : outcome;
      }
    }
  }

  void remember(const Measurement& row) {
    double& best = best_.try_emplace({row.src, row.dst, row.test, row.flow_label}, row.value()).first->second;
    if (is_worse(row.test, best, row.value())) best = row.value();
  }

  Settings settings_;
  Suspects suspects_;
  std::vector<bool> uses_labels_;
  std::vector<bool> usable_;
  std::set<EndpointId> aside_;
  std::vector<Recheck> open_;
  std::map<FlowKey, double> best_;  // by flow label
  std::set<std::pair<EndpointId, EndpointId>> failed_pairs_;
  std::deque<Round> queue_;
  Wave wave_ = Wave::first;
  std::size_t outstanding_ = 0;
  std::size_t rounds_with_failures_ = 0;
  double seconds_ = 0;
  Random random_{1};
};

}  // namespace
}  // namespace retest

std::unique_ptr<Planner> make_retest_planner(const RunSource& run, const AnalysisOptions& options) {
  return std::make_unique<retest::RetestPlanner>(run, find_suspects(run, options));
}

}  // namespace fabscope
