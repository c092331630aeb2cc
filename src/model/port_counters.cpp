#include "port_counters.hpp"

namespace fabscope::model {
namespace {

Counter counter_of(const char* name, double value, int bits) {
  const std::uint64_t most = (1ULL << bits) - 1;
  if (value >= static_cast<double>(most)) return {name, most, CounterState::saturated};
  return {name, static_cast<std::uint64_t>(value)};
}

}  // namespace

PortCounters PortCounters::aged(Random& random) {
  PortCounters counters{.sent_bytes = 1e12 * random.uniform(), .received_bytes = 1e12 * random.uniform()};
  counters.times_down = static_cast<double>(random.below(3));
  if (random.below(20) == 0) counters.receive_errors = static_cast<double>(random.below(40));
  return counters;
}

std::vector<Counter> PortCounters::read() const {
  constexpr double ticks_per_second = 1e7;
  return {counter_of("excessive_buffer_overrun_errors", 0, 4),
          counter_of("link_downed", times_down, 8),
          counter_of("link_error_recovery", 0, 8),
          counter_of("local_ack_timeout_err", 0, 32),
          counter_of("local_link_integrity_errors", 0, 4),
          counter_of("out_of_sequence", lost_arriving, 32),
          counter_of("packet_seq_err", lost_sending, 32),
          counter_of("port_rcv_data", received_bytes / 4, 63),
          counter_of("port_rcv_errors", receive_errors, 16),
          counter_of("port_xmit_data", sent_bytes / 4, 63),
          counter_of("port_xmit_discards", 0, 16),
          counter_of("port_xmit_wait", waited_seconds * ticks_per_second, 32),
          counter_of("symbol_error", 3 * receive_errors, 16)};
}

}  // namespace fabscope::model
