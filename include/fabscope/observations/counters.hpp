#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/observations/context.hpp"

namespace fabscope::observed {

enum class Meaning : std::uint8_t {
  link_lost,
  damaged,       // bits arrived wrong on this port's own cable
  loss_sending,  // what it sent did not arrive
  loss_arriving,
  dropped,    // an error, but one that does not say where the fault is
  discarded,  // arrived intact, and the adapter had no room
  pause_storm,
  // A healthy fabric under load shows the rest.
  congestion,
  pausing_us,
  paused_us,
  sent_bytes,
  received_bytes,
  received_words,  // of 4 bytes
};

constexpr bool is_error(Meaning meaning) { return meaning < Meaning::congestion; }
constexpr bool is_traffic(Meaning meaning) { return meaning >= Meaning::sent_bytes; }

// Which bit errors a counter shows. The permitted bit error rate lets those rise.
enum class BitErrors : std::uint8_t { none, in_packets, on_the_link };

// What one counter of one port did during the run.
struct Track {
  Meaning meaning = Meaning::dropped;
  BitErrors bit_errors = BitErrors::none;
  int priority = -1;  // of Ethernet; -1 for the whole port
  std::optional<std::uint64_t> last;
  std::uint64_t rise = 0;
  bool compared = false;  // a reading followed the baseline
  bool saturated = false;
  bool unreadable = false;
  double first_rise_seconds = 0;
  double last_seconds = 0;
  double watched_seconds = 0;
  double most_per_second = 0;  // between two readings
};

using PortCounters = std::map<std::string, Track>;

// When rounds began, from the events and the counter readings that have a time.
class RoundClock {
 public:
  void add(std::uint32_t round, double seconds);
  // Since the round's job began. NaN if the run has no times.
  [[nodiscard]] double seconds_at(std::uint32_t round) const;

 private:
  std::map<std::uint32_t, double> starts_;
};

struct Counters {
  std::vector<PortCounters> of_port;
  // A job ended, as a killed one does, after these ports' last reading: the first round that none covers.
  std::map<EndpointId, std::uint32_t> unread_from;
  std::vector<std::optional<std::uint32_t>> last_read_before;  // by port, a round
  RoundClock clock;
};

Counters read_counters(const Context& context);

}  // namespace fabscope::observed
