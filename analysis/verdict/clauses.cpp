#include "clauses.hpp"

#include <algorithm>

namespace fabscope::verdict {

const ClauseText& text_of(diagnosis::Clause clause) {
  using enum diagnosis::Clause;
  constexpr const char* measure =
      "Finish the run with its retest, or measure the suspects with sweep --pairs.";
  constexpr const char* fill = "It takes a bandwidth test of 32 KiB or more, with its retest.";
  constexpr const char* ping = "It takes send_lat or write_lat of at most 1 KiB, with its retest.";
  constexpr const char* load =
      "It takes a sweep with a latency and a bandwidth test and its retest, not --pattern serial, and all "
      "pairs or --topology.";
  static constexpr auto texts = std::to_array<ClauseText>({
      {finished, "run.finished"},
      {screened, "run.screened_afresh", "", Bound::least, "Finish the --retest, or run it again."},
      {soaked, "run.soaked", "", Bound::least,
       "A --retest does not soak. Run a new --soak, and judge that file."},
      {hosts, "cluster.hosts", "hosts"},
      {ports_per_host, "cluster.ports_per_host", "ports"},
      {dark_adapters, "cluster.dark_adapters", "ports", Bound::most},
      {measured_bandwidth, "cluster.measured_bandwidth", "Gb/s"},
      {coverage, "cluster.min_coverage", "ratio"},
      {host_checks, "hosts.checks"},
      {cabling, "cabling.as_planned"},
      {surveyed, "switches.surveyed"},
      {switches_answer, "switches.answer"},
      {links_up, "cabling.links_up"},
      {cable_rates, "cabling.link_rates", "Gb/s"},
      {addresses, "switches.lids"},
      {routes, "switches.routes"},
      {switch_errors, "switches.errors"},
      {switch_ber, "switches.bit_error_rate", "ratio", Bound::most},
      {cable_shares, "switches.cable_shares", "ratio"},
      {link_rate, "ports.link_gbps", "Gb/s", Bound::least, "It takes a sweep over hardware adapters."},
      {attachment, "ports.link_and_slot", "ratio"},
      {firmware, "ports.firmware", "", Bound::least,
       "It takes a sweep over adapters that report their firmware."},
      {connectivity, "pairs.connected", "", Bound::least, measure},
      {stability, "pairs.steady"},
      {payload, "pairs.payload_intact"},
      {link_errors, "errors.link"},
      {counter, "counters.", "count", Bound::most,
       "The counter is absent, unread or at its maximum: clear it (perfquery -R), or take it out of "
       "the spec."},
      {bit_error_rate, "ports.max_bit_error_rate", "ratio", Bound::most,
       "It takes error counters below their maximum, and a --soak in which each link carries 3 bits "
       "divided by that rate; more if it has errors."},
      {packet_loss, "errors.packet_loss", "ratio", Bound::most},
      {fraction_of_link, "bandwidth.min_fraction_of_link", "ratio", Bound::least,
       "It takes a bandwidth test of 32 KiB or more over hardware adapters, with its retest and with "
       "settings that fill a link."},
      {fraction_of_peers, "bandwidth.min_fraction_of_peers", "ratio", Bound::least, measure},
      {min_gbps, "bandwidth.min_gbps", "Gb/s", Bound::least, fill},
      {min_loaded_gbps, "bandwidth.min_loaded_gbps", "Gb/s", Bound::least,
       "It takes a finished sweep with --pattern bisection --bidirectional."},
      {rails_at_once, "bandwidth.rails_at_once", "ratio", Bound::least,
       "It takes a sweep with its retest, and for a host that sits apart, --topology or another host beside "
       "it."},
      {latency_ratio, "latency.max_ratio_to_peers", "ratio", Bound::most, measure},
      {max_us, "latency.max_us", "us", Bound::most, ping},
      {max_p99_us, "tail.max_p99_us", "us", Bound::most, ping},
      {tail_ratio, "tail.max_ratio_to_median", "ratio", Bound::most, ping},
      {uplinks, "fabric.uplinks", "ratio", Bound::least,
       "It takes a sweep with a latency and a bandwidth test and its retest. If most leaves carry less than "
       "a few, count their uplinks; where that is the design, give --topology or the spec's "
       "fabric.oversubscription."},
      {oversubscription, "fabric.oversubscription", "ratio", Bound::most, load},
      {bisection, "fabric.min_bisection_gbps", "Gb/s", Bound::least,
       "It takes a finished sweep with --pattern bisection."},
      {routing, "fabric.routing", "ratio", Bound::least, load},
      {incast, "fabric.incast", "ratio", Bound::least,
       "Give --topology, to tell whether near senders merely get more than far ones."},
      {service_level, "fabric.service_level"},
      {traffic_class, "fabric.traffic_class"},
      {suspects, "readings.suspects", "ratio", Bound::most},
  });
  static_assert(texts.size() == static_cast<std::size_t>(suspects) + 1 &&
                std::ranges::adjacent_find(texts, std::greater_equal{}, &ClauseText::clause) == texts.end());
  return texts.at(static_cast<std::size_t>(clause));
}

}  // namespace fabscope::verdict
