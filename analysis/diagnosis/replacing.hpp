#pragma once

#include "fabscope/diagnosis/reducer.hpp"

namespace fabscope::diagnosis {

// Of two symptoms of one component, the lower names it.
int gravity(Symptom symptom);
// Whether the one's symptom would also show as the other's.
bool can_explain(const Hypothesis& one, const Hypothesis& other);
bool are_alike(const Hypothesis& one, const Hypothesis& other);

// Each cause that another explains becomes part of that one's support.
void replace_children(const Cluster& cluster, std::vector<Cause>& causes);

}  // namespace fabscope::diagnosis
