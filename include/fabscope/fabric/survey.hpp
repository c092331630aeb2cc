#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "fabscope/core/run.hpp"
#include "fabscope/fabric/fabric.hpp"

// What the switches say at one moment: read in band, imported from other tools' files, or modelled.
namespace fabscope {

inline constexpr double unread = std::numeric_limits<double>::quiet_NaN();

// Named as in sysfs, so that the spec's [counters] hold for switches too.
enum class SwitchCounter : std::uint8_t {
  symbol_error,
  link_error_recovery,
  link_downed,
  port_rcv_errors,
  port_rcv_remote_physical_errors,
  port_rcv_switch_relay_errors,
  port_xmit_discards,
  local_link_integrity_errors,
  excessive_buffer_overrun_errors,
  vl15_dropped,
  port_xmit_wait,
  port_xmit_data,  // in words of 4 bytes
  port_rcv_data,
};
constexpr auto enum_names(SwitchCounter /*unused*/) {
  return std::array{"symbol_error",
                    "link_error_recovery",
                    "link_downed",
                    "port_rcv_errors",
                    "port_rcv_remote_physical_errors",
                    "port_rcv_switch_relay_errors",
                    "port_xmit_discards",
                    "local_link_integrity_errors",
                    "excessive_buffer_overrun_errors",
                    "VL15_dropped",
                    "port_xmit_wait",
                    "port_xmit_data",
                    "port_rcv_data"};
}
inline constexpr std::size_t switch_counter_count = enum_names(SwitchCounter{}).size();

// Where the counter of the basic PortCounters attribute stops.
double saturation_of(SwitchCounter counter);

enum class LinkState : std::uint8_t { unknown, down, init, armed, active };
constexpr auto enum_names(LinkState /*unused*/) {
  return std::array{"unknown", "down", "init", "armed", "active"};
}

// `low_latency`: the short Reed-Solomon codes (271 and 272). `_plr`: with the link's own retransmission.
enum class Fec : std::uint8_t { unknown, none, fire_code, rs528, kp4, kp4_plr, low_latency, low_latency_plr };
constexpr auto enum_names(Fec /*unused*/) {
  return std::array{"unknown", "none",    "fire_code",   "rs528",
                    "kp4",     "kp4_plr", "low_latency", "low_latency_plr"};
}

// A port of a switch or an adapter, with or without a cable. The cable has the width and speed in use.
struct SurveyedPort {
  PortRef at;
  LinkState state = LinkState::unknown;
  std::string physical_state;  // "LinkUp", "Polling", "Disabled"
  // Its link is up, and what is at the other end did not answer. It has no cable in the survey.
  bool unanswered = false;
  // The best that the port is set to try, and the best that it can do; 0 and empty if unknown.
  std::uint32_t enabled_lanes = 0;
  std::string enabled_speed;
  std::uint32_t supported_lanes = 0;
  std::string supported_speed;
  Fec fec = Fec::unknown;
  double raw_ber = unread;  // 0: no error
  double effective_ber = unread;
  double symbol_ber = unread;
  // Totals since they were last cleared, by SwitchCounter.
  std::array<double, switch_counter_count> counts = [] {
    std::array<double, switch_counter_count> none;
    none.fill(unread);
    return none;
  }();

  double& operator[](SwitchCounter counter) { return counts[static_cast<std::size_t>(counter)]; }
  double operator[](SwitchCounter counter) const { return counts[static_cast<std::size_t>(counter)]; }

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("node", self.at.node);
    visit("port", self.at.port);
    visit("state", self.state);
    visit("physical_state", self.physical_state);
    visit("unanswered", self.unanswered);
    visit("enabled_lanes", self.enabled_lanes);
    visit("enabled_speed", self.enabled_speed);
    visit("supported_lanes", self.supported_lanes);
    visit("supported_speed", self.supported_speed);
    visit("fec", self.fec);
    visit("raw_ber", self.raw_ber);
    visit("effective_ber", self.effective_ber);
    visit("symbol_ber", self.symbol_ber);
    for (std::size_t counter = 0; counter < switch_counter_count; ++counter)
      visit(enum_names(SwitchCounter{})[counter], self.counts[counter]);
  }
};

struct Survey {
  Origin origin = Origin::measured;
  std::string taken_utc;          // empty if unknown
  double taken_seconds = unread;  // since 1970, or by a model's clock
  // A sweep took it before measuring, so only what its counters gain counts.
  bool baseline = false;
  // Why it may have missed part of the fabric, such as its deadline; empty if it saw all.
  std::string cut_short;
  // As ibqueryerrors does: an error counter that is not listed is 0.
  bool lists_only_errors = false;
  // Its notes say what was skipped or doubted. A list of counters alone gives switches and no cables.
  Fabric fabric;
  std::vector<SurveyedPort> ports;  // each at most once; a cabled port that is not listed is up
  // They told who they are, and then left questions about their ports or routes unanswered.
  std::vector<NodeId> mute_switches;

  // Without the fabric.
  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("origin", self.origin);
    visit("taken_utc", self.taken_utc);
    visit("taken_seconds", self.taken_seconds);
    visit("baseline", self.baseline);
    visit("cut_short", self.cut_short);
    visit("lists_only_errors", self.lists_only_errors);
    visit("ports", self.ports);
    visit("mute_switches", self.mute_switches);
  }
};

using Surveys = std::vector<std::shared_ptr<const Survey>>;

// Adds to `fabric` the nodes of `more` that it lacks, by GUID, the cables whose ends are both free, and the
// tables of switches that have none. Returns where each node of `more` is in `fabric`.
std::vector<NodeId> add_fabric(const Fabric& more, Fabric& fabric);

// All that the surveys saw, the earliest first. Null if none has a cable.
std::shared_ptr<Fabric> topology_of(const Surveys& surveys);

}  // namespace fabscope
