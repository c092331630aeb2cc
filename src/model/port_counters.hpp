#pragma once

#include <vector>

#include "fabscope/core/random.hpp"
#include "fabscope/core/run.hpp"

namespace fabscope::model {

struct PortCounters {
  double sent_bytes = 0;
  double received_bytes = 0;
  double waited_seconds = 0;  // with data to send and no credit
  double receive_errors = 0;
  double times_down = 0;
  double lost_sending = 0;  // packets of reliable connections
  double lost_arriving = 0;

  // Real ports have a past: most were down once, and a few carry old errors.
  static PortCounters aged(Random& random);
  // As sysfs shows them: data in words, and narrow counters stuck at their maximum.
  [[nodiscard]] std::vector<Counter> read() const;
};

}  // namespace fabscope::model
