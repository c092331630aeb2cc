#pragma once

#include <optional>
#include <vector>

#include "fabscope/diagnosis/reducer.hpp"
#include "fabscope/switches/view.hpp"

namespace fabscope::switches {

// The ports and switches that a verdict is about.
struct Scope {
  const View& view;
  const diagnosis::Cluster& cluster;
  const FabricMap& map;  // of the cluster's ports in the view
  const Spec& spec;
  // False where the cluster is just the surveys' adapters. Otherwise only what lies between its ports counts.
  bool has_traffic = true;
  std::vector<bool> knows_own_link;                  // by port: a run has its inventory
  std::vector<bool> is_in_plan;                      // by port: the cabling plan has its row
  std::vector<std::optional<double>> declared_gbps;  // by port: the spec's link_gbps
};

struct SwitchDiagnosis {
  std::vector<diagnosis::Hypothesis> hypotheses;
  std::vector<diagnosis::Proof> proofs;
  std::vector<diagnosis::Hypothesis> elsewhere;  // of parts that the cluster does not use
  std::vector<PortRef> saturated;                // an error counter of theirs is at its maximum
  std::vector<PortRef> discarding;
  std::vector<PortRef> may_be_split;  // adapters at half width, which may be all that they have
  std::size_t unread_cables = 0;      // the counters of a switch's end were not read
  std::size_t switch_cables = 0;
  std::size_t compared_cables = 0;  // of those, with their siblings by the bytes they carried
};

SwitchDiagnosis diagnose_switches(const Scope& scope);

// Surveys saw it linked at both times, and it counted no error in between.
bool is_clean(const View& view, CableId cable);

}  // namespace fabscope::switches
