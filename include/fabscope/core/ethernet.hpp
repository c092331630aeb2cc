#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/core/settings.hpp"

// What those who read an Ethernet port and those who judge it must agree on.
namespace fabscope {

inline constexpr int ethernet_priorities = 8;

enum class EthernetCount : std::uint8_t {
  bad_frames,
  bad_symbols,  // that FEC did not correct; they count on an idle link too
  corrected_bits,
  link_downs,
  discards,  // arrived intact, and found no buffer
  other_drops,
  pause_frames,
  pausing_us,  // it told the switch to stop
  paused_us,   // the switch told it to stop
  pause_storms,
  sent_bytes,
  received_bytes,
};

struct EthernetCounter {
  EthernetCount counts{};
  int priority = -1;  // -1: of the whole port
};

// What a name of `ethtool -S` counts. None for the thousands that say nothing about the fabric.
std::optional<EthernetCounter> ethernet_counter(std::string_view name);

// Stands for all of ethtool's counters where they could not be read.
inline constexpr std::string_view ethtool_counters_name = "ethtool";

// The counters of a bond's members are stored as "eth2/rx_crc_errors".
constexpr std::string_view without_member(std::string_view name) { return name.substr(name.rfind('/') + 1); }

constexpr bool has_pfc(std::int32_t pfc_priorities, int priority) {
  return pfc_priorities > 0 && priority >= 0 && priority < ethernet_priorities &&
         (pfc_priorities >> priority & 1) != 0;
}

// A RoCE port's traffic takes a priority without PFC beside one with it or, where the port does not tell,
// the default class.
bool misses_lossless_class(const Endpoint& port, const AddressSettings& settings);

}  // namespace fabscope
