#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "batch.hpp"

namespace fabscope::plan {

// Remembers short probes that were missed until their pairs answer. Such a pair ends with good rows, so these
// events are the only trace of a short outage. Each port has an allowance of them, which a soak renews; a
// miss is kept while either end has some left, so the partners of a port that is out go on reporting it.
class MissedProbes {
 public:
  // `run` must outlive it.
  explicit MissedProbes(const RunInfo& run);

  void note_miss(const Pair& pair, std::uint32_t round, double seconds);
  // Appends an event for both ends of each of its misses.
  void note_answer(const Pair& pair, std::vector<Event>& events);
  // The pair failed its retry too, and has rows that say so.
  void forget(const Pair& pair);

 private:
  struct Miss {
    std::uint32_t round = 0;
    double seconds = 0;
    EndpointId charged = no_endpoint;
  };
  struct Allowance {
    double spent = 0;
    double at_seconds = 0;
  };

  double spent_by(EndpointId id, double seconds);

  const std::vector<Endpoint>& endpoints_;
  double most_per_port_;
  double renewed_per_second_;
  std::vector<Allowance> allowances_;
  std::unordered_map<std::uint64_t, std::vector<Miss>> unanswered_;
};

}  // namespace fabscope::plan
