#pragma once

#include "findings.hpp"

namespace fabscope::verdict {

// Of a cause that GPU memory showed: adds the GPU, what host memory did, and the likely cause with its
// advice.
void add_gpu_words(const Dossier& dossier, const Cause& cause, Finding& finding);

// Ports are otherwise held only to each other, so a fault of all GPU paths would pass: holds each rail's GPU
// readings to its host readings, where nothing else gives a standard.
void compare_memories(const Dossier& dossier, Entries& entries);
// What no run measured of the hosts' GPUs.
void add_gpu_gaps(const Dossier& dossier, std::vector<std::string>& gaps);

}  // namespace fabscope::verdict
