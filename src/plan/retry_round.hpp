#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "batch.hpp"
#include "fabscope/core/random.hpp"
#include "ports.hpp"

namespace fabscope::plan {

struct RetryLimits {
  std::size_t connections = 0;
  std::uint32_t connections_per_endpoint = 0;
};

// One round with the full timeout, which settles many doubts for the price of one wait. It retries pairs that
// were put off, and tests suspect ports against known-good partners. A partner counts only if it passes
// another connection of the same round, so that no port is blamed for a partner's fault.
class RetryRound {
 public:
  // Enough for a port's closest partners.
  static constexpr std::uint32_t least_connections_per_endpoint = 16;

  RetryRound(Trouble trouble, bool closing, RetryLimits limits, const EndpointGrid& grid, std::uint64_t seed);

  // Call these in this order: each takes the room that the one before has left.
  void add_suspects(const std::vector<EndpointId>& suspects, Ports& ports);
  // Takes the pairs that fit out of `put_off`.
  void add_pairs(Batch& put_off);
  void add_distant_partners(const Ports& ports);

  [[nodiscard]] Trouble trouble() const { return trouble_; }
  [[nodiscard]] const Batch& connections() const { return connections_; }

  struct Retried {
    Pair pair;
    std::uint32_t connection = 0;
  };
  [[nodiscard]] std::uint32_t most_connections_of(const Pair& pair) const {
    return std::max(connection_counts_[pair.first], connection_counts_[pair.second]);
  }
  [[nodiscard]] const std::vector<Retried>& retried() const { return retried_; }

  // Sets ports aside, clears and reinstates them. `outcomes` has one for each connection. Returns whether it
  // set any port aside.
  bool update_ports(const std::vector<Outcome>& outcomes, Ports& ports) const;

 private:
  static constexpr std::uint32_t no_connection = UINT32_MAX;

  // The connection between the two, old or new; no_connection if there is no room.
  std::uint32_t connect(EndpointId one, EndpointId other);
  std::vector<EndpointId> known_good_partners(EndpointId id, const Ports& ports);
  void connect_neighbours(EndpointId id, const Ports& ports);

  Trouble trouble_;
  bool closing_;
  RetryLimits limits_;
  const EndpointGrid& grid_;
  Random random_;
  Batch connections_;
  std::unordered_map<std::uint64_t, std::uint32_t> connection_of_;
  std::vector<std::uint32_t> connection_counts_;  // by endpoint
  std::vector<bool> is_suspect_;
  std::vector<EndpointId> under_test_;  // the suspects that are not yet aside
  std::vector<Retried> retried_;
};

}  // namespace fabscope::plan
