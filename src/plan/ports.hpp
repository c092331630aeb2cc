#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "batch.hpp"
#include "fabscope/plan/pair_set.hpp"

namespace fabscope::plan {

// The two ways in which a port costs timeouts.
enum class Trouble : std::uint8_t {
  silent,    // its connections fail the probe
  stalling,  // they pass it, and then make no progress in a step
};

[[nodiscard]] constexpr bool is_stall(const Outcome& outcome) {
  return outcome.status == Status::timeout || outcome.status == Status::retry_exceeded;
}

// Failures in a row, and how many of them make a port suspect.
struct Streak {
  static constexpr std::uint32_t first_limit = 3;
  std::uint32_t length = 0;
  std::uint32_t limit = first_limit;
};

struct Port {
  bool missing = false;  // no rank serves it
  bool aside = false;
  Trouble trouble = Trouble::silent;  // while aside
  Outcome cause;                      // while aside, with the port as the source
  bool had_closing_test = false;
  std::uint32_t probed_epoch = 0;
  bool had_silent_streak = false;
  std::uint32_t late_answers = 0;  // since that streak
  std::array<Streak, 2> streaks;   // by Trouble
  std::array<EndpointId, 2> good_partners{no_endpoint, no_endpoint};

  Streak& streak(Trouble of) { return streaks[static_cast<std::size_t>(of)]; }
  [[nodiscard]] const Streak& streak(Trouble of) const { return streaks[static_cast<std::size_t>(of)]; }
};

// What is known of each port, and the pairs that wait for those that are set aside.
class Ports {
 public:
  // Sets aside the ports that are not active.
  explicit Ports(const std::vector<Endpoint>& endpoints);

  [[nodiscard]] std::size_t size() const { return ports_.size(); }
  Port& operator[](EndpointId id) { return ports_[id]; }
  const Port& operator[](EndpointId id) const { return ports_[id]; }
  [[nodiscard]] bool any_aside(const Pair& pair) const {
    return ports_[pair.first].aside || ports_[pair.second].aside;
  }

  // Counts against the end that the outcome names, else against both.
  void note_failure(const Pair& pair, const Outcome& outcome, Trouble trouble);
  // Clears both ends of this trouble, and reinstates one that was set aside for it.
  void note_success(const Pair& pair, Trouble trouble);
  // The pair missed a short probe and passed its retry. After a streak, several give a port one event.
  void note_late_answer(const Pair& pair);
  // Whether a streak has reached its limit since the last call of suspects().
  [[nodiscard]] bool any_suspect(Trouble trouble) const {
    return any_suspect_[static_cast<std::size_t>(trouble)];
  }
  // The ports to test in a retry round. When closing, also those set aside, once.
  std::vector<EndpointId> suspects(Trouble trouble, bool closing);

  void set_aside(EndpointId id, Trouble trouble, const Outcome& cause, std::string detail);
  void clear_suspicion(EndpointId id, Trouble trouble);

  // Keeps a pair, one end of which is aside, until that end returns or the run ends.
  void park(const Pair& pair);
  // The port's parked pairs that have no rows yet. The port is their Pair::first or, one way, their second.
  Batch take_unmeasured(EndpointId id);
  // The pairs of reinstated ports.
  Batch& released() { return released_; }
  [[nodiscard]] const Batch& released() const { return released_; }
  // Without round and time.
  std::vector<Event>& events() { return events_; }

 private:
  void reinstate(EndpointId id);

  std::vector<Port> ports_;
  std::array<bool, 2> any_suspect_{};
  // By the end that is aside, and its partner.
  PairSet parked_outward_;
  PairSet parked_inward_;
  std::vector<Batch> parked_with_rows_;
  Batch released_;
  std::vector<Event> events_;
};

}  // namespace fabscope::plan
