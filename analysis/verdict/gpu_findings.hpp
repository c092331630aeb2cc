#pragma once

#include "findings.hpp"

namespace fabscope::verdict {

// Of a cause that GPU memory showed: adds the GPU, what host memory did, and the likely cause with its
// advice.
void add_gpu_words(const Dossier& dossier, const Cause& cause, Finding& finding);

}  // namespace fabscope::verdict
