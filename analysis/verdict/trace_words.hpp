#pragma once

#include <string>
#include <vector>

#include "fabscope/diagnosis/diagnosis.hpp"

// What the verdict says of paths that were traced on routed RoCE.
namespace fabscope::verdict {

std::string traced_cable_advice(Symptom symptom);
void note_tracing(const diagnosis::Diagnosis& diagnosis, std::vector<std::string>& notes);

}  // namespace fabscope::verdict
