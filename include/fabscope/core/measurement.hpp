#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "fabscope/core/memory.hpp"
#include "fabscope/core/outcome.hpp"

namespace fabscope {

// Index into RunInfo::endpoints.
using EndpointId = std::uint32_t;

enum class Test : std::uint8_t {
  send_lat,
  write_lat,
  read_lat,
  send_bw,
  write_bw,
  read_bw,
  atomic_lat,
  atomic_bw
};
constexpr auto enum_names(Test /*unused*/) {
  return std::array{"send_lat", "write_lat", "read_lat",   "send_bw",
                    "write_bw", "read_bw",   "atomic_lat", "atomic_bw"};
}
// One exchange times both directions of a pair.
constexpr bool is_ping_pong(Test test) { return test == Test::send_lat || test == Test::write_lat; }
constexpr bool is_atomic(Test test) { return test == Test::atomic_lat || test == Test::atomic_bw; }
constexpr bool is_latency(Test test) {
  return is_ping_pong(test) || test == Test::read_lat || test == Test::atomic_lat;
}

enum class Phase : std::uint8_t { sweep, retest };
constexpr auto enum_names(Phase /*unused*/) { return std::array{"sweep", "retest"}; }

// What else ran during a measurement.
enum class Load : std::uint8_t {
  concurrent,  // the round's other flows
  quiet,       // nothing that shares a link with it
  background,  // latency beside --background traffic
  one_rail,    // other flows of its own rail only
  uplinks,     // every port of its leaf, each sending to several others beyond it
};
constexpr auto enum_names(Load /*unused*/) {
  return std::array{"concurrent", "quiet", "background", "one_rail", "uplinks"};
}

inline constexpr float no_value = std::numeric_limits<float>::quiet_NaN();

struct Latency {
  float min_us = no_value;
  float median_us = no_value;
  float mean_us = no_value;
  float p99_us = no_value;
  float p999_us = no_value;
  float max_us = no_value;
  std::uint32_t samples = 0;
};

struct Transfer {
  std::uint64_t bytes = 0;  // payload delivered in the timed part
  std::uint64_t messages = 0;
  std::uint32_t lost_messages = 0;  // UC and UD, counted at the receiver
  float seconds = no_value;

  [[nodiscard]] double gbps() const { return static_cast<double>(bytes) * 8e-9 / seconds; }
  [[nodiscard]] double messages_per_second() const { return static_cast<double>(messages) / seconds; }
};

// One row of a result file. Data flows from src to dst.
struct Measurement {
  EndpointId src = 0;
  EndpointId dst = 0;
  std::uint32_t round = 0;
  std::uint32_t size_bytes = 0;
  std::uint32_t flow_label = 0;  // RoCE only; queue pair k uses flow_label + k
  std::uint16_t queue_pairs = 1;
  Test test = Test::send_lat;
  Phase phase = Phase::sweep;
  Load load = Load::concurrent;
  Memory memory = Memory::host;
  Outcome outcome;
  Latency latency;    // latency tests
  Transfer transfer;  // bandwidth tests

  // The median latency in microseconds or the bandwidth in Gb/s; NaN where there is none.
  [[nodiscard]] double value() const { return is_latency(test) ? latency.median_us : transfer.gbps(); }
};

}  // namespace fabscope
