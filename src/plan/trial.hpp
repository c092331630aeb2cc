#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "batch.hpp"
#include "fabscope/core/random.hpp"
#include "ports.hpp"

namespace fabscope::plan {

struct TrialLimits {
  std::size_t links = 0;
  std::uint32_t links_per_endpoint = 0;
};

// One round with the full timeout, which settles many doubts for the price of one wait. It retries pairs that
// were put off, and hears accused ports against witnesses. A witness counts only if it passes another link
// of the same round, so that no port answers for a partner's fault.
class Trial {
 public:
  // Enough for a port's closest witnesses.
  static constexpr std::uint32_t least_links_per_endpoint = 16;

  Trial(Trouble trouble, bool closing, TrialLimits limits, const Seating& seating, std::uint64_t seed);

  // Call these in this order: each takes the room that the one before has left.
  void hear(const std::vector<EndpointId>& accused, Ports& ports);
  // Takes the pairs that fit out of `put_off`.
  void retry(Batch& put_off);
  void add_distant_witnesses(const Ports& ports);

  [[nodiscard]] Trouble trouble() const { return trouble_; }
  [[nodiscard]] const Batch& links() const { return links_; }

  struct Retried {
    Pair pair;
    std::uint32_t link = 0;
  };
  [[nodiscard]] const std::vector<Retried>& retried() const { return retried_; }

  // Sets aside, acquits and reinstates. `outcomes` has one for each link. Returns whether it set any port
  // aside.
  bool judge(const std::vector<Outcome>& outcomes, Ports& ports) const;

 private:
  static constexpr std::uint32_t no_link = UINT32_MAX;

  // The link between the two, old or new; no_link if there is no room.
  std::uint32_t connect(EndpointId one, EndpointId other);
  std::vector<EndpointId> trusted_witnesses(EndpointId id, const Ports& ports);
  void connect_neighbours(EndpointId id, const Ports& ports);

  Trouble trouble_;
  bool closing_;
  TrialLimits limits_;
  const Seating& seating_;
  Random random_;
  Batch links_;
  std::unordered_map<std::uint64_t, std::uint32_t> link_of_;
  std::vector<std::uint32_t> link_counts_;  // by endpoint
  std::vector<bool> is_accused_;
  std::vector<EndpointId> defendants_;  // the accused that are not yet aside
  std::vector<Retried> retried_;
};

}  // namespace fabscope::plan
