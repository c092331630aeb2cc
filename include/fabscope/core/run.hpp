#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/core/finding.hpp"
#include "fabscope/core/measurement.hpp"
#include "fabscope/core/settings.hpp"

namespace fabscope {

enum class Origin : std::uint8_t { measured, modelled, imported };
constexpr auto enum_names(Origin /*unused*/) { return std::array{"measured", "modelled", "imported"}; }

// A --resume or --retest that took the run up.
struct LaterJob {
  std::string started_utc;  // empty in files that did not keep it
  std::uint32_t first_round = 0;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("started_utc", self.started_utc);
    visit("first_round", self.first_round);
  }
};

// Everything about a run that is known before it measures.
struct RunInfo {
  Origin origin = Origin::measured;
  bool loopback = false;    // ranks or ports of one host stand in for hosts
  std::string started_utc;  // ISO 8601
  std::string command_line;
  std::string job_id;
  std::map<std::string, std::string> requested;  // the flags as given
  std::map<std::string, std::string> versions;
  Settings settings;
  // Excluded ports too. A resumed or retested run only appends, so ids stay valid.
  std::vector<Endpoint> endpoints;
  // The host checks that ran before measuring.
  Assessment checks;
  // Rounds were split by the routes until no two flows shared a link between switches.
  bool flows_kept_apart = false;
  // Passes of its soak met the hosts in the order of their names, so that a port's collisions come in a row.
  bool soaked_in_order = false;
  std::vector<LaterJob> later_jobs;
  // How the queue pairs and the rails' turns were chosen, in sentences.
  std::vector<std::string> calibration;

  // Its file holds surveys, and no traffic.
  [[nodiscard]] bool is_survey() const { return endpoints.empty(); }

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("origin", self.origin);
    visit("loopback", self.loopback);
    visit("started_utc", self.started_utc);
    visit("command_line", self.command_line);
    visit("job_id", self.job_id);
    visit("requested", self.requested);
    visit("versions", self.versions);
    visit("settings", self.settings);
    visit("endpoints", self.endpoints);
    visit("checks", self.checks);
    visit("flows_kept_apart", self.flows_kept_apart);
    visit("soaked_in_order", self.soaked_in_order);
    visit("later_jobs", self.later_jobs);
    visit("calibration", self.calibration);
  }
};

// The labels that every output carries: "loopback", "software devices", "TCP", "modelled", "imported", and
// "bus bandwidth" for nccl-tests' figures.
std::vector<std::string> labels_of(const RunInfo& run);

// When its last job began.
std::string last_started_utc(const RunInfo& run);

// What its GPU rows are labelled: the vendor of the first port that has a GPU.
Memory gpu_memory_of(const RunInfo& run);

enum class RunState : std::uint8_t {
  unfinished,  // still running, or killed
  stopped,     // closed early: a signal, --time-limit, or a silent rank
  complete,
};
constexpr auto enum_names(RunState /*unused*/) { return std::array{"unfinished", "stopped", "complete"}; }

struct RunEnd {
  RunState state = RunState::unfinished;
  std::string reason;  // why it stopped

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("state", self.state);
    visit("reason", self.reason);
  }
};

enum class EventKind : std::uint8_t {
  port_down,
  port_up,
  address_changed,  // LID, GID, P_Key or subnet manager
  queue_pair_error,
  device_error,
  set_aside,     // the scheduler stopped measuring this endpoint
  reinstated,    // it answered again
  rank_silent,   // the endpoint's rank stopped answering
  resumed,       // --resume or --retest took the run up; no endpoint
  replaced,      // --retest or --resume found another adapter under this name
  soak_pass,     // the pattern starts over; no endpoint
  fell_silent,   // it missed the short probes of several partners, and answered their retries
  missed_probe,  // a pair of it missed a short probe; `seconds` is when that round ended
  time_mark,     // in a soak, `round` ended at `seconds` and the pace of rounds changed; no endpoint
  thinned,       // from `round` on, a soak stores only some of its rows; no endpoint
  traced,        // the routers on the way to `partner`, for one flow label
};
constexpr auto enum_names(EventKind /*unused*/) {
  return std::array{"port_down",    "port_up",   "address_changed", "queue_pair_error",
                    "device_error", "set_aside", "reinstated",      "rank_silent",
                    "resumed",      "replaced",  "soak_pass",       "fell_silent",
                    "missed_probe", "time_mark", "thinned",         "traced"};
}

inline constexpr EndpointId no_endpoint = UINT32_MAX;

struct Event {
  EventKind kind = EventKind::port_down;
  EndpointId endpoint = no_endpoint;
  std::uint32_t round = 0;
  double seconds = 0;  // since this job began measuring
  std::string detail;
  // Of a trace. `hops` has the addresses that answered, between blanks, and * for a hop that did not.
  EndpointId partner = no_endpoint;
  std::uint32_t flow_label = 0;
  std::string hops;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("kind", self.kind);
    visit("endpoint", self.endpoint);
    visit("round", self.round);
    visit("seconds", self.seconds);
    visit("detail", self.detail);
    visit("partner", self.partner);
    visit("flow_label", self.flow_label);
    visit("hops", self.hops);
  }
};

enum class CounterState : std::uint8_t { ok, saturated, unreadable };
constexpr auto enum_names(CounterState /*unused*/) { return std::array{"ok", "saturated", "unreadable"}; }

struct Counter {
  std::string name;  // as in sysfs: "symbol_error", "rcvd_seq_err"
  std::uint64_t value = 0;
  CounterState state = CounterState::ok;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("name", self.name);
    visit("value", self.value);
    visit("state", self.state);
  }
};

// One endpoint's counters at one moment: before `round`, or after the last one.
struct CounterSnapshot {
  EndpointId endpoint = 0;
  std::uint32_t round = 0;
  double seconds = 0;
  bool baseline = false;  // a job's first reading: what rose before it is not this run's
  std::vector<Counter> counters;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("endpoint", self.endpoint);
    visit("round", self.round);
    visit("seconds", self.seconds);
    visit("baseline", self.baseline);
    visit("counters", self.counters);
  }
};

}  // namespace fabscope
