// The default sweep of 1,024 hosts by 8 rails on scripted fabrics: its modelled time, and the processor time
// that the planner needs for a round.
#include <fmt/core.h>

#include <ctime>

#include "fabscope/plan/round_loop.hpp"
#include "fabscope/plan/sweep_planner.hpp"
#include "unit/plan/scripted_runner.hpp"

namespace fabscope::scripted {
namespace {

constexpr std::uint32_t hosts = 1024;
constexpr std::uint32_t rails = 8;

class TimedPlanner : public Planner {
 public:
  explicit TimedPlanner(std::unique_ptr<Planner> inner) : inner_(std::move(inner)) {}

  std::optional<Round> next() override {
    ticks_ -= std::clock();
    std::optional<Round> round = inner_->next();
    ticks_ += std::clock();
    return round;
  }
  void absorb(const Round& round, RoundResult& result) override {
    ticks_ -= std::clock();
    inner_->absorb(round, result);
    ticks_ += std::clock();
  }
  [[nodiscard]] std::uint64_t rounds_left() const override { return inner_->rounds_left(); }
  [[nodiscard]] double processor_ms() const { return 1e3 * ticks_ / CLOCKS_PER_SEC; }

 private:
  std::unique_ptr<Planner> inner_;
  std::clock_t ticks_ = 0;
};

void print_sweep(const char* fabric, ScriptedRunner::Script probe, ScriptedRunner::Script step = {},
                 double connect_seconds = 0.003) {
  const RunInfo run = cluster(hosts, rails);
  ScriptedRunner runner(run);
  runner.probe = std::move(probe);
  runner.step = std::move(step);
  runner.probe_seconds = [connect_seconds] { return connect_seconds; };
  TimedPlanner planner(make_sweep_planner(run, runner));
  std::size_t set_aside = 0;
  RoundLoop loop;
  loop.store = [&set_aside](RoundResult& result) {
    set_aside += std::ranges::count(result.events, EventKind::set_aside, &Event::kind);
  };
  run_rounds(planner, runner, loop);
  fmt::print("| {} | {:.1f} s | {} | {} | {:.2f} ms |\n", fabric, runner.now_seconds, runner.rounds,
             set_aside, planner.processor_ms() / runner.rounds);
}

// On rail 0, with leaves of 32 hosts under 32 spines and routes by destination: from leaf 5 to spine 7.
Outcome over_dead_spine_cable(EndpointId one, EndpointId other) {
  const EndpointId left = one / rails;
  const EndpointId right = other / rails;
  const bool touches = one % rails == 0 && left / 32 != right / 32 && (left / 32 == 5 || right / 32 == 5);
  return touches && (left % 32 == 7 || right % 32 == 7) ? ScriptedRunner::timed_out : Outcome{};
}

}  // namespace
}  // namespace fabscope::scripted

int main() {
  using namespace fabscope::scripted;
  fmt::print("| Fabric | Modelled time | Rounds | Ports set aside | Planner's CPU time a round |\n");
  fmt::print("|---|---|---|---|---|\n");
  print_sweep("Healthy", {});
  print_sweep("One silent port", ScriptedRunner::cut({700}));
  print_sweep("10 silent ports", ScriptedRunner::cut({0, 9, 700, 1234, 2000, 3003, 4500, 6001, 7777, 8191}));
  print_sweep("A port that connects and then stalls", {},
              ScriptedRunner::cut({700}, ScriptedRunner::stalled));
  print_sweep("A silently dead spine cable", over_dead_spine_cable);
  print_sweep("Healthy, with 20 ms to connect", {}, {}, 0.02);
  print_sweep("A silently dead spine cable, with 20 ms to connect", over_dead_spine_cable, {}, 0.02);
  print_sweep("A silent rail", [](fabscope::EndpointId one, fabscope::EndpointId /*unused*/) {
    return one % rails == 0 ? ScriptedRunner::timed_out : fabscope::Outcome{};
  });
}
