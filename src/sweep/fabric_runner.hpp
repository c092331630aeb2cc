#pragma once

#include <deque>
#include <string>
#include <vector>

#include "cluster.hpp"
#include "reports.hpp"
#include "stopwatch.hpp"

namespace fabscope::sweep {

// Runs rounds on the job's ranks.
class FabricRunner final : public RoundRunner {
 public:
  // `stored_ids` gives each of the cluster's endpoints the id that rounds use; empty if they are the same.
  explicit FabricRunner(Cluster& cluster, std::vector<EndpointId> stored_ids = {});

  void submit(const Round& round) override;
  std::optional<RoundResult> collect_interim() override;
  RoundResult collect() override;
  std::vector<CounterSnapshot> read_counters() override;
  [[nodiscard]] double elapsed_seconds() const override { return since_start_.seconds(); }

  // Connects and probes these pairs, all at once.
  std::vector<Outcome> probe(const std::vector<ProbePair>& pairs, double timeout_seconds);

  // Starts counting messages for timings_text().
  void mark_traffic();
  // Where the time of the rounds went, and how many messages they took.
  std::string timings_text(double writing_seconds);

 private:
  struct RoundCost {
    double measuring_seconds = 0;
    double connecting_seconds = 0;
    double exchanging_seconds = 0;
    double whole_seconds = 0;
    double merging_seconds = 0;
  };

  Replies await();
  std::vector<std::uint64_t> messages_by_rank();
  void note_cost(const std::vector<RankReport>& reports, double whole_seconds, double merging_seconds);

  Cluster& cluster_;
  std::vector<EndpointId> stored_ids_;
  std::vector<EndpointId> found_ids_;
  std::deque<Round> outstanding_;
  std::optional<RoundResult> ended_;  // the oldest round, until it is collected
  Stopwatch since_start_;
  Stopwatch since_round_began_;
  std::vector<std::uint64_t> messages_before_;
  std::vector<RoundCost> costs_;  // only after mark_traffic()
};

}  // namespace fabscope::sweep
