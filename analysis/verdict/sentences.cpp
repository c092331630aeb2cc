#include <fmt/core.h>

#include "counter_words.hpp"
#include "fabscope/core/host.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "switch_study.hpp"
#include "wording.hpp"

// A sentence for each thing that a detector can see.
namespace fabscope::verdict {
namespace {

std::string test_prefix(const Hypothesis& one) {
  return one.test ? test_words(*one.test, one.size_bytes) + memory_words(one.memory) + ": " : "";
}

std::string pair_words(const Hypothesis& one) {
  if (one.count >= one.out_of) return counted(one.count, "pair");
  return fmt::format("{} of {}", one.count, counted(one.out_of, "pair"));
}

std::string time_words(const Hypothesis& one) {
  const std::string rounds = one.rounds[0] == one.rounds[1]
                                 ? fmt::format("round {}", one.rounds[0])
                                 : fmt::format("rounds {} to {}", one.rounds[0], one.rounds[1]);
  if (!known(one.seconds[0]) || !known(one.seconds[1])) return "in " + rounds;
  return fmt::format("from {:.1f} s to {:.1f} s ({})", one.seconds[0], one.seconds[1], rounds);
}

std::string label_words(const Hypothesis& one) {
  return one.flow_label == 0
             ? ""
             : fmt::format(" It depends on the path: flow label {:#x} is bad and another is good.",
                           one.flow_label);
}

std::string against(const Hypothesis& one) {
  const Test test = one.test.value_or(Test::write_bw);
  return fmt::format("{} where {} is expected ({})", reading_words(test, one.measured),
                     reading_words(test, one.expected),
                     is_latency(test) ? "+" + format_microseconds(one.measured - one.expected)
                                      : percent(one.measured / one.expected));
}

std::string failure_words(const Hypothesis& one) {
  std::string text =
      fmt::format("{}{} failed: {}.", test_prefix(one), pair_words(one), describe(one.outcome));
  if (one.retested > 0) text += fmt::format(" {} failed again in the retest.", one.retested);
  return text + label_words(one);
}

std::string state_words(const Endpoint& port, const Hypothesis& one) {
  if (port.state == PortState::missing) return "The port is missing: other hosts have one on this rail.";
  const std::string physical = port.physical_state.empty() ? "" : " (" + port.physical_state + ")";
  return fmt::format("The port's state was {}{} when the run began.{}", name_of(port.state), physical,
                     one.symptom == Symptom::flapping ? " It came up later." : "");
}

std::string attachment_words(const Endpoint& port, const PortRate& rate, const Hypothesis& one) {
  if (rate.bottleneck == Bottleneck::mtu)
    return fmt::format("Its MTU of {} is below that of ports of the same model.", port.mtu_bytes);
  if (rate.bottleneck == Bottleneck::pcie) {
    const PcieLink link = narrowest_pcie_link(port);
    const bool own = link.address == port.card();
    return fmt::format("{} is x{} at {} GT/s, which carries about {}; {} can do x{} at {} GT/s.",
                       own ? "Its PCIe link" : fmt::format("The PCIe link above its switch {}", link.address),
                       link.width, link.speed_gts, format_gbps(rate.gbps),
                       port.pcie_slot_width > 0 ? "both ends" : "the adapter", link.best_width,
                       link.best_speed_gts);
  }
  return fmt::format("Its link runs at {} ({}x {}) where {} {}.", format_gbps(port.rate_gbps), port.lanes,
                     port.speed_name,
                     one.breaches.front().clause == Clause::link_rate ? "the spec asks for"
                                                                      : "ports of the same model run at",
                     format_gbps(rate.expected_link_gbps));
}

std::string loss_words(const Hypothesis& one) {
  const char* const way = one.direction == Direction::tx   ? " from it"
                          : one.direction == Direction::rx ? " to it"
                                                           : "";
  const std::string share =
      fmt::format("{:.3g}% of those sent where {:.3g}% is allowed", 100 * one.measured, 100 * one.expected);
  if (one.basis == Basis::lost_messages)
    return fmt::format("{}{} messages{} were lost, {}.", test_prefix(one), one.count, way, share);
  return fmt::format("Packets{} are lost: {} rose by {}, {}.", way, one.detail, one.count, share);
}

std::string limit_words(const Hypothesis& one) {
  const Clause clause = one.breaches.front().clause;
  if (clause == Clause::tail_ratio) {
    return fmt::format(
        "{}the 99th percentile is {:.3g} times the median in {}, where the spec allows {:.3g}.",
        test_prefix(one), one.measured, pair_words(one), one.expected);
  }
  const std::string what = clause == Clause::max_us       ? "the median of " + pair_words(one)
                           : clause == Clause::max_p99_us ? "the 99th percentile of " + pair_words(one)
                           : clause == Clause::bisection  ? "the mean flow between random halves"
                                                          : "a port's mean while all send";
  const Test test = one.test.value_or(Test::write_bw);
  return fmt::format("{}{} is {}, where the spec's limit is {}.", test_prefix(one), what,
                     reading_words(test, one.measured), reading_words(test, one.expected));
}

std::string standard_words(const Hypothesis& one) {
  if (one.breaches.front().clause == Clause::oversubscription)
    return fmt::format("the spec's {:g}:1 oversubscription promises", one.breaches.front().limit);
  return one.promised ? "the topology's uplinks allow" : "comparable leaves have";
}

std::string load_words(const Hypothesis& one) {
  switch (one.basis) {
    case Basis::rails_at_once:
      return fmt::format("with the host's ports all at once, each got {} in {}. Alone, each is sound.",
                         against(one), counted(one.count, "round"));
    case Basis::uplinks_counted:
      return fmt::format("The topology shows {}{} with {} in all, where {} {}.", counted(one.count, "uplink"),
                         one.detail.empty() ? "" : " from the pod of " + one.detail + ",",
                         format_gbps(one.measured), standard_words(one), format_gbps(one.expected));
    case Basis::uplinks_measured:
      return fmt::format(
          "with all of a leaf's ports sending, its uplinks carried at most {} in {}, where {} {}.",
          format_gbps(one.measured), counted(one.count, "round"), standard_words(one),
          format_gbps(one.expected));
    case Basis::loaded_mean:
      return fmt::format("under load, pairs with other leaves averaged {}.", against(one));
    case Basis::routing:
      return fmt::format(
          "flows collide as under static routes: they average {} of an even share of the uplinks.",
          percent(one.measured));
    case Basis::incast_intake:
      return fmt::format("under incast the best target takes in {} of what link, MTU and PCIe allow.",
                         percent(one.measured));
    case Basis::incast_fairness:
      return fmt::format("under incast, fairness (Jain's index) among senders equally far away is {:.2f}.",
                         one.measured);
    default:
      return fmt::format("in every incast it got at most {} of what comparable senders did.",
                         percent(one.measured));
  }
}

}  // namespace

std::string evidence_of(const Dossier& dossier, const Hypothesis& one) {
  if (is_of_switches(one.basis)) return switch_evidence(dossier, one);
  const Study& study = *dossier.studies[one.run];
  const auto in_run = [&] {
    return static_cast<EndpointId>(std::ranges::find(study.port_of, one.component().ports.front()) -
                                   study.port_of.begin());
  };
  switch (one.basis) {
    case Basis::failures:
      return failure_words(one);
    case Basis::separate_rails:
      return fmt::format("The rails do not reach each other: all {} across rails failed.",
                         counted(one.count, "pair"));
    case Basis::port_state:
      return state_words(study.context.endpoint(in_run()), one);
    case Basis::link_events:
      if (one.symptom == Symptom::dead)
        return fmt::format("The port went down in round {} and stayed down.", one.rounds[0]);
      return fmt::format("The port went down {} and came back, {}.", counted(one.count, "time"),
                         time_words(one));
    case Basis::set_aside:
      if (one.symptom == Symptom::flapping)
        return fmt::format("It answered nobody {}, and then came back.", time_words(one));
      return fmt::format("It answered nobody from round {} on.", one.rounds[0]);
    case Basis::device_error:
      return fmt::format("The adapter reported: {}.", one.detail.empty() ? "a fatal error" : one.detail);
    case Basis::outage:
      return fmt::format("An outage {}: pairs fell silent {}, and answered again later.", time_words(one),
                         counted(one.count, "time"));
    case Basis::counter:
      return fmt::format("{} rose by {:.0f}, first by {:.0f} s, where {:.0f} is allowed.", one.detail,
                         one.measured, one.seconds[0], one.expected);
    case Basis::discards:
    case Basis::pause_storm:
    case Basis::priority:
      return flow_control_words(one);
    case Basis::lost_packets:
    case Basis::lost_messages:
      return loss_words(one);
    case Basis::attachment:
      if (on_gpu(one.memory)) return fmt::format("The PCIe path allows {}.", against(one));
      return attachment_words(study.context.endpoint(in_run()), study.context.rates[in_run()], one);
    case Basis::firmware:
      return fmt::format("Its firmware is {}, and the spec allows {}.", one.detail,
                         join(study.context.terms(in_run()).ports.firmware, ", "));
    case Basis::stray:
      return fmt::format(
          "It measures as a member of {} ({} to the ports there), and the topology file puts it on {} ({}).",
          dossier.cluster.fabric->describe(one.leaves[1]), format_microseconds(one.expected),
          dossier.cluster.fabric->describe(one.leaves[0]), format_microseconds(one.measured));
    case Basis::speed:
      return fmt::format(
          "{}{}, in {}; {}.{}", test_prefix(one), against(one), pair_words(one),
          one.retested > 0 ? fmt::format("{} retested alone", one.retested) : "none was retested",
          label_words(one));
    case Basis::limit:
      return limit_words(one);
    case Basis::like_rails:
      return fmt::format("{}its pairs reach {}, which the best comparable rail does.", test_prefix(one),
                         against(one));
    case Basis::collapse:
      return fmt::format("{}{}, in {} of its {}, {}.", test_prefix(one), against(one), one.count,
                         counted(one.out_of, "round"), time_words(one));
    case Basis::uneven_repeats:
      return fmt::format("{}{}, in one repeat or more of {}. Their other repeats are sound.",
                         test_prefix(one), against(one), pair_words(one));
    default:
      return test_prefix(one) + load_words(one);
  }
}

}  // namespace fabscope::verdict
