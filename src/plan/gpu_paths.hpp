#pragma once

#include <vector>

#include "fabscope/plan/round.hpp"

namespace fabscope::plan {

// A flow that fails from GPU memory says nothing of its ports, but may cost the round a timeout. So the GPU
// flows of a port that keeps failing them are left out, while its host memory goes on being measured.
class GpuPaths {
 public:
  explicit GpuPaths(std::size_t endpoints) : failures_in_a_row_(endpoints) {}

  // Takes those flows out of the round, and returns their rows.
  std::vector<Measurement> withhold(Round& round);
  void learn(const std::vector<Measurement>& rows);

 private:
  std::vector<std::uint32_t> failures_in_a_row_;  // by endpoint, in rounds
  std::uint64_t rounds_ = 0;
};

}  // namespace fabscope::plan
