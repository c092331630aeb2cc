#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <vector>

#include "fabscope/diagnosis/hypothesis.hpp"
#include "fabscope/observations/counters.hpp"
#include "fabscope/observations/layout.hpp"

namespace fabscope::diagnosis {

// A poor reading that nothing explains or clears, or a pair that would prove a port.
struct Doubt {
  OrderedPair pair;
  double limit = no_figure;  // a reading this good clears it
  bool firm = false;         // no passing disturbance accounts for it
};

struct Doubts {
  Test test = Test::write_bw;
  std::uint32_t size_bytes = 0;
  std::vector<Doubt> listed;  // firm ones first; at most max_listed_pairs
  std::size_t count = 0;
  std::size_t readings = 0;
  Memory memory = Memory::host;
};

// Pairs that were slow under load, and the sample of them that was sound alone.
struct Contention {
  std::int32_t rail = 0;
  Test test = Test::write_bw;
  std::uint64_t readings = 0;
  std::uint64_t retested = 0;
  double loaded = no_figure;  // medians of the sample
  double quiet = no_figure;
};

// Other settings with which a rail fills its links.
struct Remedy {
  std::int32_t rail = 0;
  std::uint16_t queue_pairs = 1;
  std::uint32_t size_bytes = 0;
  double gbps = 0;
};

// Pairs that leave a group take longer than any switch explains, and no other group shows that to be a fault.
struct LongHop {
  double near_us = 0;
  double far_us = 0;
};

struct LabelledFlow {
  EndpointId src = 0;
  EndpointId dst = 0;
  std::uint32_t flow_label = 0;  // 0: any
};

// Flows that the retest should run in one step.
struct Recheck {
  // The most telling first.
  enum class Purpose : std::uint8_t {
    watch,  // nothing is measured: the sender's link may go down
    trace,  // nor here
    part,
    rails_at_once,
    uplinks_to_one,
    uplinks_to_many,
    repeat,
    sample,
    timed_trace,  // the routers' round trips are timed beside the flow
    traced_path,
    failure
  };

  [[nodiscard]] bool is_of_tracing() const {
    return purpose == Purpose::trace || purpose == Purpose::timed_trace || purpose == Purpose::traced_path;
  }

  Purpose purpose = Purpose::part;
  Test test = Test::write_bw;
  std::uint32_t size_bytes = 0;
  Load load = Load::quiet;
  bool alone = false;             // nothing else may run in its step
  std::uint16_t queue_pairs = 0;  // 0: the sweep's
  std::vector<LabelledFlow> flows;
  // What it must not share with another of its step: hosts, links, and the ways in and out of groups.
  std::vector<std::uint64_t> needs;
  Memory memory = Memory::host;
  double seconds = 0;  // of a watch
};

// What a rail's sound pairs reach in one test.
struct RailLevel {
  std::int32_t rail = 0;
  Test test = Test::write_bw;
  std::uint32_t size_bytes = 0;
  double best = no_figure;
  double usual = no_figure;
  double allowance = 0;  // on noisy rails, as a logarithm
  bool confirmed = false;
  std::vector<Recheck> rechecks;
};

// What a port did beside other flows, in the test that loads the fabric.
struct PortLoad {
  struct Poor {
    std::uint32_t round = 0;
    EndpointId partner = 0;
    float gbps = 0;
  };

  EndpointId id = 0;
  bool sound = false;                                   // alone, it met its limits both ways
  float gbps = 0;                                       // what it reaches alone
  std::array<std::vector<bool>, 2> good_rounds;         // sending and receiving
  std::array<std::vector<Poor>, 2> poor;                // readings that no collision explains
  std::array<std::set<std::uint32_t>, 2> tried_rounds;  // by the retest
};

struct Leaf {
  std::int32_t rail = 0;
  std::vector<EndpointId> ports;
  NodeId node = no_node;
  bool blamed = false;    // its pairs with other leaves are bad even alone
  double loaded_sum = 0;  // of those pairs' shares of their rate, in the sweep
  std::size_t loaded_pairs = 0;
};

// The test that loads the fabric, for what only the whole run can show.
struct Loads {
  std::optional<Test> test;
  std::uint32_t size_bytes = 0;
  std::vector<PortLoad> ports;
  std::vector<Measurement> uplink_flows;
  std::set<OrderedPair> spoilt;  // pairs of sound ports that fail, or cross a faulty part
  bool ports_unsettled = false;
  bool dense = true;
  bool collides = false;
  bool may_hide_leaves = false;
  bool sketchy = false;  // the leaves are
};

// What came of tracing the paths of a RoCE rail's bad pairs.
enum class Tracing : std::uint8_t {
  slow_cable,
  dead_cable,
  unknown_ports,  // of UDP, so nothing was traced
  no_router,
  one_router,
  paths_vary,
  no_cable,
};

// Traces know a dead cable by other addresses of its routers, and each rail's traces by different ones.
struct DeadCable {
  std::vector<std::string> addresses;
  std::set<std::string> of_leaf;
};

// Detectors only append to this.
struct Diagnosis {
  std::vector<Hypothesis> hypotheses;
  std::vector<Proof> proofs;
  std::vector<Proof> host_controls;  // of a run from GPU memory alone; they count towards no criterion
  std::vector<Doubts> doubts;
  std::set<CableId> unproven_cables;  // that a cover owes; the doubts have pairs that would prove them
  std::vector<Recheck> rechecks;
  std::vector<Contention> contention;
  std::vector<Remedy> remedies;
  std::vector<OrderedPair> recovered;  // failed once, with no cause, and passed later
  std::vector<EndpointId> late_ports;  // their latency is at least halfway to its limit
  std::vector<LongHop> long_hops;
  std::vector<RailLevel> rail_levels;
  std::vector<Leaf> leaves;
  std::set<Tracing> tracing;
  std::vector<DeadCable> dead_cables;
  Loads loads;

  void append(Diagnosis other);
};

// Of one rail, or of all where pairs cross rails. It may run for several at once.
Diagnosis diagnose_domain(const observed::Domain& domain, const observed::Counters& counters,
                          bool for_retest);
// Adds what the inventory, the counters and the rails side by side show to the domains' diagnoses.
void diagnose_run(const observed::Context& context, const observed::Counters& counters, bool for_retest,
                  Diagnosis& diagnosis);

}  // namespace fabscope::diagnosis
