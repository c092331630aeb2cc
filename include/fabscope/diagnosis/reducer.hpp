#pragma once

#include <map>
#include <vector>

#include "fabscope/diagnosis/diagnosis.hpp"

namespace fabscope::diagnosis {

// The ports of one run or many, each once. The first run's keep their ids.
struct Cluster {
  std::vector<Endpoint> ports;
  std::vector<std::uint32_t> host_of;
  std::vector<std::vector<EndpointId>> ports_of_host;  // without excluded ports
  std::map<std::int32_t, std::vector<EndpointId>> ports_of_rail;
  std::vector<Leaf> leaves;
  std::vector<EndpointId> late_ports;
  std::vector<bool> both_ways_at_once;  // by run: a slow direction also held up the other's acknowledgements
  const Fabric* fabric = nullptr;
};

struct Cause {
  Hypothesis lead;  // names the components, the symptom and the direction
  std::vector<Hypothesis>
      support;  // all that it explains, as the detectors gave them; the most telling first
};

struct Reduction {
  std::vector<Cause> causes;     // worst first
  std::vector<Hypothesis> hops;  // latency that one more switch explains
};

// The fewest causes for the hypotheses of one run or many: one for each component, with parents in place of
// their children.
Reduction reduce(const Cluster& cluster, std::vector<Hypothesis> hypotheses);

}  // namespace fabscope::diagnosis
