#pragma once

#include <optional>
#include <string>
#include <vector>

#include "blame.hpp"
#include "fabscope/verdict/analysis.hpp"

namespace fabscope::verdict {

// A finding, with what is needed to merge and rank it.
struct Cause {
  Finding finding;
  FindingScope scope;
  double level = 1;  // how bad, as in Field
  Extent extent = Extent::always;
  bool is_side_effect = false;  // any other symptom of the same subject says more
  bool link_went_down = false;  // the port says so itself
};

using Causes = std::vector<Cause>;

Cause port_cause(const Context& context, EndpointId id, Symptom symptom, std::string evidence);
Cause host_cause(const std::string& host, Symptom symptom, std::string evidence, std::string advice);
// Of a rail; of the fabric if there is no other rail, or none is given.
Cause whole_cause(const Context& context, std::optional<std::int32_t> rail, Symptom symptom,
                  std::string evidence);
// With subjects, scope and advice.
Cause cause_of(const Domain& domain, const Blame& blame, Symptom symptom, std::string evidence);

// Adds as many as max_listed_pairs leaves room for.
void add_pairs(FindingScope& scope, const std::vector<OrderedPair>& pairs);

// Folds together causes that name the same subject. Candidates narrow down to those they have in common.
void merge_same_subjects(Causes& causes);
// The ports of a leaf, host or rail become one cause. `leaves` are lists of endpoints that share a switch.
void widen_causes(const Context& context, const std::vector<std::vector<EndpointId>>& leaves, Causes& causes,
                  std::vector<std::string>& notes);
// Adds what checks found, as evidence where a cause already names the subject.
void merge_checks(const Context& context, const std::vector<Finding>& checks, Causes& causes);
void sort_worst_first(Causes& causes);

}  // namespace fabscope::verdict
