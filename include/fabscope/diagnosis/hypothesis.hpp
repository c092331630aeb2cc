#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/core/finding.hpp"
#include "fabscope/core/measurement.hpp"
#include "fabscope/fabric/fabric.hpp"

// What detectors say: what may be wrong, and what is proven. Neither holds a word of English.
namespace fabscope {

struct OrderedPair {
  EndpointId src = 0;
  EndpointId dst = 0;
  auto operator<=>(const OrderedPair&) const = default;
};

inline constexpr std::size_t max_listed_pairs = 20000;

}  // namespace fabscope

namespace fabscope::diagnosis {

// In the order in which the criteria are shown.
enum class Clause : std::uint8_t {
  finished,
  screened,
  soaked,
  hosts,
  ports_per_host,
  dark_adapters,
  measured_bandwidth,
  coverage,
  host_checks,
  cabling,
  surveyed,
  switches_answer,
  links_up,
  cable_rates,
  addresses,
  routes,
  switch_errors,
  switch_ber,
  cable_shares,
  link_rate,
  attachment,
  firmware,
  connectivity,
  stability,
  payload,
  link_errors,
  counter,
  bit_error_rate,
  packet_loss,
  fraction_of_link,
  fraction_of_peers,
  min_gbps,
  min_loaded_gbps,
  rails_at_once,
  latency_ratio,
  max_us,
  max_p99_us,
  tail_ratio,
  uplinks,
  oversubscription,
  bisection,
  routing,
  incast,
  service_level,
  traffic_class,
  suspects,
};

// A figure beside the limit that a clause sets for it.
struct Figure {
  Clause clause = Clause::connectivity;
  double measured = no_figure;
  double limit = no_figure;
  std::string counter;  // of Clause::counter
  bool on_gpu = false;  // each memory owes a clause for itself
};

// The ports that have met a clause in one respect, and those that owe evidence for it. Any run may pay.
struct Proof {
  Figure figure;  // the worst among the ports that met it
  std::optional<Test> test;
  Direction direction = Direction::none;
  std::vector<EndpointId> met;
  std::vector<EndpointId> open;
};

// A node of the tree: fabric > rail > switch > cable > port, and host > port.
struct Component {
  FindingKind kind = FindingKind::port;
  std::vector<EndpointId> ports;          // of a pair: from, to. None for a cable or a switch between others
  std::uint32_t id = 0;                   // of a cable or a switch in the topology
  Direction direction = Direction::both;  // of a cable: tx is from its first end
  std::vector<std::string> addresses;     // of a cable that only traces show: its ends, in place of `id`
};

enum class Extent : std::uint8_t { always, some_pairs, under_load, for_a_while };

// What showed it, and so which members of the hypothesis have a meaning.
enum class Basis : std::uint8_t {
  failures,
  separate_rails,
  port_state,
  link_events,
  set_aside,
  device_error,
  outage,
  counter,
  lost_packets,
  lost_messages,
  discards,
  pause_storm,
  priority,
  attachment,
  firmware,
  stray,
  speed,
  limit,
  like_rails,
  collapse,
  uneven_repeats,
  rails_at_once,
  uplinks_counted,
  uplinks_measured,
  loaded_mean,
  routing,
  incast_intake,
  incast_fairness,
  incast_sender,
  // Of the switches' own view.
  no_manager,
  mute_switch,
  cable_down,
  cable_inferred,
  cable_inactive,
  cable_unanswered,
  cable_moved,
  cable_rate,
  uplinks_lacking,
  crossed_rails,
  no_lid,
  shared_lid,
  route_hole,
  route_loop,
  switch_counter,
  switch_ber,
  cable_share,
};

constexpr bool is_of_switches(Basis basis) { return basis >= Basis::no_manager; }

struct Hypothesis {
  std::vector<Component> candidates;  // more than one: the data cannot choose
  Symptom symptom = Symptom::dead;
  Direction direction = Direction::none;
  Extent extent = Extent::always;
  Basis basis = Basis::failures;
  std::vector<Figure> breaches;

  std::optional<Test> test;
  std::uint32_t size_bytes = 0;
  double measured = no_figure;
  double expected = no_figure;
  std::vector<OrderedPair> pairs;  // the bad ones, at most max_listed_pairs
  std::size_t count = 0;           // of bad pairs, events, packets or uplinks
  std::size_t out_of = 0;
  std::size_t retested = 0;
  Outcome outcome;
  std::uint32_t flow_label = 0;           // that is bad where another is good
  std::string detail;                     // a counter's name, a firmware's version, or what a device reported
  std::array<std::uint32_t, 2> rounds{};  // first and last
  std::array<double, 2> seconds{no_figure, no_figure};  // likewise
  std::array<std::uint32_t, 2> leaves{};                // of a stray: declared and measured
  std::vector<PortRef> seen_at;                         // the switches' ports that showed it
  std::array<int, 2> priorities{};                      // of Ethernet: asked for and taken

  bool self_evident = false;  // the port says so itself, so no other part's fault explains it
  bool side_effect = false;   // any other symptom of the same component says more
  bool may_be_a_hop = false;  // a host alone on its leaf would measure the same
  bool promised = false;      // by the spec or the topology, and not only reached by its like
  std::size_t run = 0;
  Memory memory = Memory::host;

  [[nodiscard]] const Component& component() const { return candidates.front(); }
};

}  // namespace fabscope::diagnosis
