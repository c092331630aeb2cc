#pragma once

#include "fabscope/diagnosis/reducer.hpp"

// GPU memory is diagnosed by the same detectors as the host's. What only it shows is the way to the GPU.
namespace fabscope::diagnosis {

// Marks what depends on the memory in the diagnosis of a GPU's `context`. Beside host memory it drops the
// rest, which that shows too.
void mark_as_of_gpu(const observed::Context& context, Diagnosis& diagnosis);

// For a run without host memory: what the retest has shown from there of the ports that the diagnosis doubts,
// and what it still should.
void control_from_host(const observed::Context& host, bool for_retest, Diagnosis& diagnosis);

// Lays to their GPU paths the hypotheses of ports that `of_host`, the proofs from host memory, show to be
// sound.
void lay_to_gpu_paths(const Cluster& cluster, const std::vector<const Proof*>& of_host,
                      std::vector<Hypothesis>& hypotheses);

}  // namespace fabscope::diagnosis
