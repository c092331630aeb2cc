#include "watch.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace fabscope::retest {
namespace {

using diagnosis::LabelledFlow;
using diagnosis::Recheck;

// A round whose ports are all down may take no time.
constexpr double least_round_seconds = 0.001;

class Watch final : public Planner {
 public:
  Watch(std::map<EndpointId, LabelledFlow> probes, double seconds, double timeout_seconds)
      : probes_(std::move(probes)), seconds_left_(seconds), timeout_seconds_(timeout_seconds) {}

  std::optional<Round> next() override {
    if (rounds_left() == 0) return std::nullopt;
    Round round{.phase = Phase::retest, .probe_timeout_seconds = timeout_seconds_};
    std::set<std::pair<EndpointId, EndpointId>> pairs;
    std::map<EndpointId, std::uint32_t> uses;
    for (const auto& [port, probe] : probes_) {
      if (pairs.insert(std::minmax(probe.src, probe.dst)).second &&
          ++uses[probe.dst] < max_connections_per_endpoint)
        round.connections.push_back({probe.src, probe.dst, probe.flow_label});
    }
    return round;
  }

  void absorb(const Round& /*round*/, RoundResult& result) override {
    seconds_left_ -= std::max(result.seconds, least_round_seconds);
    for (const Event& event : result.events) {
      if (event.kind == EventKind::port_up) probes_.erase(event.endpoint);
    }
  }

  [[nodiscard]] std::uint64_t rounds_left() const override {
    return seconds_left_ > 0 && !probes_.empty() ? 1 : 0;
  }

 private:
  std::map<EndpointId, LabelledFlow> probes_;  // by the port that is watched
  double seconds_left_;
  double timeout_seconds_;
};

}  // namespace

std::unique_ptr<Planner> plan_watch(const RunSource& run, const std::vector<Recheck>& rechecks,
                                    double budget_seconds) {
  std::map<EndpointId, LabelledFlow> probes;
  double seconds = 0;
  for (const Recheck& recheck : rechecks) {
    if (recheck.purpose != Recheck::Purpose::watch) continue;
    for (const LabelledFlow& flow : recheck.flows) probes[flow.src] = flow;
    seconds = std::max(seconds, recheck.seconds);
  }
  const observed::History history(run);
  for (const Event& event : run.events()) {
    if (event.kind == EventKind::port_up && !history.is_past(event.endpoint, event.round))
      probes.erase(event.endpoint);
  }
  if (probes.empty()) return nullptr;
  return std::make_unique<Watch>(std::move(probes), std::min(seconds, budget_seconds),
                                 run.info().settings.measure.timeout_seconds);
}

}  // namespace fabscope::retest
