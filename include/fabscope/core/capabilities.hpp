#pragma once

#include "fabscope/core/settings.hpp"

namespace fabscope {

// What a transport can do over one type of connection. Code asks this record, and not which transport it is.
struct Capabilities {
  bool rdma = false;  // an adapter moves registered memory; otherwise the kernel does, through sockets
  // fabscope sets up the queue pairs, and so chooses their type, GID, P_Key, MTU and flow label. Otherwise it
  // gives an IP address, and the kernel chooses.
  bool chooses_path = false;
  bool uses_rdma_cm = false;
  bool reliable = false;   // what is lost is sent again
  bool datagrams = false;  // a message is one packet, with a routing header before it
  bool writes = false;
  bool reads_and_atomics = false;

  [[nodiscard]] constexpr bool carries(Test test) const {
    if (test == Test::send_lat || test == Test::send_bw) return true;
    return test == Test::write_lat || test == Test::write_bw ? writes : reads_and_atomics;
  }
  // Where ping-pong numbers its messages, the CPU writes and watches a byte of each.
  [[nodiscard]] constexpr bool polls_payload(Test test) const {
    return test == Test::write_lat || (test == Test::send_lat && !reliable);
  }
  [[nodiscard]] constexpr Test default_bandwidth_test() const {
    return writes ? Test::write_bw : Test::send_bw;
  }
};

// Comparisons, not a table, so that asking costs a timed loop no more than a test of the enum would.
constexpr Capabilities capabilities_of(Transport transport, QpType type = QpType::rc) {
  const bool rdma = transport != Transport::tcp;
  return {.rdma = rdma,
          .chooses_path = transport == Transport::verbs,
          .uses_rdma_cm = transport == Transport::cm,
          .reliable = type == QpType::rc,
          .datagrams = type == QpType::ud,
          .writes = rdma && type != QpType::ud,
          .reads_and_atomics = rdma && type == QpType::rc};
}

constexpr Capabilities capabilities_of(const MeasureSettings& settings) {
  return capabilities_of(settings.transport, settings.connection);
}

}  // namespace fabscope
