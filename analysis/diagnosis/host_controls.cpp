#include "host_controls.hpp"

#include <algorithm>
#include <map>

#include "fabscope/diagnosis/gpu_paths.hpp"

namespace fabscope::diagnosis {
namespace {

using namespace observed;

class HostControls {
 public:
  HostControls(const Context& host, bool for_retest, Diagnosis& diagnosis)
      : context_(host), for_retest_(for_retest), diagnosis_(diagnosis), doubted_(host.info.endpoints.size()) {
    for (const std::int32_t rail : host.rails) {
      rails_[rail] = host.endpoints_on(rail);
      std::erase_if(rails_[rail],
                    [&](EndpointId id) { return host.endpoint(id).state != PortState::active; });
    }
    for (const Hypothesis& one : diagnosis.hypotheses) {
      if (one.component().kind == FindingKind::port) doubted_[one.component().ports.front()] = true;
    }
  }

  void run() {
    for (const Hypothesis& one : diagnosis_.hypotheses) {
      if (!on_gpu(one.memory) || !is_of_ports(one) || !one.test || one.basis == Basis::rails_at_once)
        continue;
      for (const Component& component : one.candidates) {
        for (const EndpointId id : component.ports) control(one, id);
      }
    }
  }

 private:
  struct Tried {
    std::size_t times = 0;
    double best = no_value;
  };
  using ByPort = std::vector<std::array<Tried, 2>>;  // sending and receiving

  const ByPort& readings_of(Test test, std::uint32_t size_bytes) {
    const auto [entry, is_new] = readings_.try_emplace({test, size_bytes}, context_.info.endpoints.size());
    ByPort& ports = entry->second;
    if (!is_new) return ports;
    context_.run.scan({.test = test, .every_statistic = false}, [&](std::span<const Measurement> rows) {
      for (const Measurement& row : rows) {
        if (on_gpu(row.memory) || row.size_bytes != size_bytes ||
            context_.history.is_past(row.src, row.round))
          continue;
        for (Tried* tried : {&ports[row.src][0], &ports[row.dst][1]}) {
          ++tried->times;
          if (row.outcome.ok())
            tried->best =
                is_latency(test) ? std::fmin(tried->best, row.value()) : std::fmax(tried->best, row.value());
        }
      }
    });
    return ports;
  }

  // The nearest in the rail's order, those that nothing doubts first.
  [[nodiscard]] std::vector<EndpointId> partners_of(EndpointId id) const {
    constexpr std::ptrdiff_t reach = 16;
    const std::vector<EndpointId>& rail = rails_.at(context_.endpoint(id).rail);
    const std::ptrdiff_t place = std::ranges::lower_bound(rail, id) - rail.begin();
    std::vector<EndpointId> partners;
    for (std::ptrdiff_t step = 1; step < 2 * reach; ++step) {
      const std::ptrdiff_t other = place ^ step;
      if (other < std::ssize(rail) && context_.host_of[rail[other]] != context_.host_of[id])
        partners.push_back(rail[other]);
    }
    std::ranges::stable_sort(partners, {}, [&](EndpointId other) {
      return std::pair(static_cast<bool>(doubted_[other]),
                       context_.rates[other].gbps < context_.rates[id].gbps);
    });
    return partners;
  }

  [[nodiscard]] bool is_sound(const Hypothesis& one, EndpointId id, double best, double partners_best) const {
    if (one.symptom == Symptom::latency) return best < partners_best + (one.measured - one.expected) / 2;
    if (one.symptom != Symptom::slow) return known(best);
    const double due_gbps = context_.rates[id].expected_gbps;
    const double share =
        (context_.software ? threshold::noisy_bandwidth_share : threshold::fraction_of_peers) *
        (context_.plan().bidirectional ? threshold::both_ways_share : 1);
    return best >= share * (due_gbps > 0 ? std::min(due_gbps, one.expected) : one.expected);
  }

  void control(const Hypothesis& one, EndpointId id) {
    const std::vector<EndpointId> partners = partners_of(id);
    if (partners.empty()) return;
    const ByPort& ports = readings_of(*one.test, one.size_bytes);
    // Latency has no standard in the hardware, so two of its neighbours give one.
    const bool needs_standard = one.symptom == Symptom::latency && partners.size() > 1;
    double partners_best = no_value;
    for (const EndpointId other : partners) partners_best = std::fmin(partners_best, ports[other][0].best);
    for (const int side : {0, 1}) {
      const Tried& tried = ports[id][side];
      if (is_sound(one, id, tried.best, partners_best)) {
        diagnosis_.host_controls.push_back(
            {{control_clause(one)}, one.test, side == 0 ? Direction::tx : Direction::rx, {id}});
        if (one.symptom == Symptom::latency) std::erase(diagnosis_.late_ports, id);
      } else if (for_retest_ && tried.times < threshold::confirming_rounds) {
        const EndpointId partner = partners[tried.times % partners.size()];
        side == 0 ? ask(one, id, partner) : ask(one, partner, id);
        if (needs_standard) ask(one, partners[0], partners[1]);
      }
    }
  }

  void ask(const Hypothesis& one, EndpointId src, EndpointId dst) {
    if (!asked_.emplace(*one.test, src, dst).second) return;
    diagnosis_.rechecks.push_back({.test = *one.test,
                                   .size_bytes = one.size_bytes,
                                   .alone = context_.software,
                                   .flows = {{src, dst}},
                                   .needs = {context_.host_of[src], context_.host_of[dst]}});
  }

  const Context& context_;
  bool for_retest_;
  Diagnosis& diagnosis_;
  std::vector<bool> doubted_;  // by endpoint
  std::map<std::int32_t, std::vector<EndpointId>> rails_;
  std::map<std::pair<Test, std::uint32_t>, ByPort> readings_;
  std::set<std::tuple<Test, EndpointId, EndpointId>> asked_;
};

}  // namespace

void control_from_host(const observed::Context& host, bool for_retest, Diagnosis& diagnosis) {
  HostControls(host, for_retest, diagnosis).run();
}

}  // namespace fabscope::diagnosis
