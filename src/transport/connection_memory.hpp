#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "buffer.hpp"
#include "fabscope/core/capabilities.hpp"
#include "fabscope/transport/port_driver.hpp"

namespace fabscope::transport {

// A few words that one end writes into the other's memory. The check makes it safe to poll on adapters that
// place bytes in any order.
struct alignas(64) ControlMessage {
  std::uint64_t step = 0;  // from 1
  std::array<std::uint64_t, 3> words{};
  std::uint64_t check = 0;
};
inline constexpr std::uint32_t control_message_bytes =
    offsetof(ControlMessage, check) + sizeof(ControlMessage::check);

enum class Mailbox : std::uint8_t { credits, done };

// UD puts the routing header in front of every message.
inline constexpr std::uint32_t routing_header_bytes = 40;

// The start of a connection's own memory.
struct ControlHeader {
  std::array<ControlMessage, 2> boxes;
  std::array<ControlMessage, 16> outgoing;
};

// Small messages walk through a page, as in perftest: one cache line would serialize the adapter's accesses.
inline constexpr std::size_t spread_bytes = 4096;
inline std::size_t spread_offset(std::size_t index, std::size_t size_bytes) {
  const std::size_t stride = round_up(std::max<std::size_t>(size_bytes, 1), 64);
  return index % std::max<std::size_t>(spread_bytes / stride, 1) * stride;
}

// An audit has so many packets in flight, each with its own place in the inbox.
inline constexpr std::uint32_t audit_slots = 16;
inline constexpr std::uint32_t audit_slot_bytes = 4096;

// Where things are in a connection's own memory, which is strictly ordered; the same at both ends. Payload
// that is checked or counted lands in the connection's inbox, and all other in the port's sink.
struct ControlLayout {
  ControlLayout(const ConnectionNeeds& needs, const MeasureSettings& settings) {
    if (needs.tests == 0) return;
    const bool reliable = capabilities_of(settings).reliable;
    if (needs.has(Test::write_lat) || !reliable) ping_bytes = round_up(needs.max_size_bytes, 64);
    if (settings.verify || !reliable) inbox_bytes = round_up(needs.max_size_bytes + routing_header_bytes, 64);
    if (settings.verify) inbox_bytes = std::max(inbox_bytes, std::size_t{audit_slots} * audit_slot_bytes);
    if (needs.has(Test::atomic_lat) || needs.has(Test::atomic_bw)) atomic_bytes = spread_bytes;
  }

  std::size_t ping_bytes = 0;
  std::size_t inbox_bytes = 0;
  std::size_t atomic_bytes = 0;

  [[nodiscard]] static std::size_t ping_out() { return sizeof(ControlHeader); }
  [[nodiscard]] std::size_t ping_in() const { return ping_out() + ping_bytes; }
  [[nodiscard]] std::size_t pings_end() const { return ping_in() + ping_bytes; }
  [[nodiscard]] std::size_t atomics() const { return pings_end(); }
  [[nodiscard]] std::size_t size_bytes() const { return atomics() + atomic_bytes; }
};

// Registered memory, at this end or the other.
struct Region {
  std::uint64_t address = 0;
  std::uint32_t key = 0;

  [[nodiscard]] Region at(std::size_t offset) const { return {address + offset, key}; }
  [[nodiscard]] std::uint8_t* bytes() const { return reinterpret_cast<std::uint8_t*>(address); }
};

// What a connection may use, with local keys or with remote ones.
struct ConnectionMemory {
  Region source;  // these three are in host memory
  Region sink;
  Region control;
  Region payload_source;  // and these where the connection's payload is
  Region payload_sink;
  Region inbox;
};

}  // namespace fabscope::transport
