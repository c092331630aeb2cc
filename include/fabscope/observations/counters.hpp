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
  dropped,     // an error, but one that does not say where the fault is
  congestion,  // a healthy fabric under load shows it
};

// What one counter of one port did during the run.
struct Track {
  Meaning meaning = Meaning::dropped;
  std::uint64_t allowed = 0;  // for link_lost and damaged
  std::optional<std::uint64_t> last;
  std::uint64_t rise = 0;
  bool compared = false;  // a reading followed the baseline
  bool saturated = false;
  bool unreadable = false;
  double first_rise_seconds = 0;
};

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
  std::vector<std::map<std::string, Track>> of_port;
  // A job ended, as a killed one does, after these ports' last reading: the first round that none covers.
  std::map<EndpointId, std::uint32_t> unread_from;
  std::vector<std::optional<std::uint32_t>> last_read_before;  // by port, a round
  RoundClock clock;
};

Counters read_counters(const Context& context);

}  // namespace fabscope::observed
