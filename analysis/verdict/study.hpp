#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fabscope/diagnosis/reducer.hpp"
#include "fabscope/switches/judge.hpp"
#include "fabscope/verdict/analysis.hpp"

namespace fabscope::verdict {

using namespace observed;
using namespace diagnosis;

// The figures of a run, or of some of its rails. They judge nothing.
struct Figures {
  RunSummary summary;
  std::vector<std::string> notes;
  std::vector<bool> covered_cables;
  std::uint64_t pairs_left_out = 0;  // skipped, and not because a device lacks the test
  std::int64_t last_ok_round = -1;
  bool crosses_rails = false;
};

// One run, observed and diagnosed.
struct Study {
  Study(const NamedRun& run, const AnalysisOptions& options, bool for_retest);

  std::string name;
  Context context;
  Counters counters;
  Diagnosis diagnosis;
  Figures figures;
  std::vector<EndpointId> port_of;  // by endpoint: its id in the cluster
};

// All runs, with their diagnoses in the cluster's ids.
struct Dossier {
  const AnalysisOptions& options;
  std::vector<std::unique_ptr<Study>> studies;
  Cluster cluster;
  std::vector<const Context*> context_of;  // by port: of the first run that has it
  std::vector<EndpointId> id_in_run;       // by port: in that run
  // Null without a topology or a survey.
  std::unique_ptr<switches::View> view;
  std::unique_ptr<FabricMap> map;  // of the cluster's ports in the view
  switches::SwitchDiagnosis of_switches;

  [[nodiscard]] const HostTerms& terms(EndpointId port) const {
    return context_of[port]->terms(id_in_run[port]);
  }
  [[nodiscard]] const Spec& spec() const { return studies.front()->context.spec; }
  // "[run.h5] ", where there are several.
  [[nodiscard]] std::string prefix(std::size_t run) const {
    return studies.size() > 1 ? '[' + studies[run]->name + "] " : "";
  }
};

Dossier gather(const std::vector<NamedRun>& runs, const AnalysisOptions& options);

void summarize_domain(const Domain& domain, Figures& figures);
void summarize_pattern(const Domain& domain, const Series& series, Figures& figures);
// Of a cover: the cables that no route uses, and those that it left unproven.
void note_routed_cables(Study& study);
void fit_curves(Figures& figures);
// Once all rails are in: the coverage, the counters, and what the run did not cover.
void summarize_run(Study& study);

inline constexpr std::string_view switch_errors_gap = "switch-side errors";
inline constexpr std::string_view adaptive_cables_gap =
    "single switch-to-switch cables (routing is adaptive)";

// All pairs that a run of these ports could measure.
std::uint64_t possible_pairs(const std::vector<Endpoint>& ports, bool crosses_rails, bool loopback);

}  // namespace fabscope::verdict
