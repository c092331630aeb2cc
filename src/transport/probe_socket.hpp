#pragma once

#include <cstdint>
#include <optional>

#include "fabscope/transport/tracer.hpp"
#include "socket.hpp"

namespace fabscope::transport {

struct IcmpReply {
  AddressBytes sender{};
  bool time_exceeded = false;  // else the probe can go no further
  std::uint16_t destination_port = 0;
  std::uint8_t ttl = 0;      // of the probe; 0 if the router quoted too little of it
  double round_trip_us = 0;  // likewise
};

// Sends UDP probes from one source port to one destination, and reads the ICMP errors that they cause.
class ProbeSocket {
 public:
  // With `as_the_flow` it has the flow's own UDP ports, and else any. One that cannot be set up gets no
  // reply.
  ProbeSocket(const FlowAddress& flow, bool as_the_flow);

  [[nodiscard]] int descriptor() const { return socket_.descriptor(); }
  void send(std::uint8_t ttl, std::uint16_t destination_port);
  // Never waits.
  std::optional<IcmpReply> read();

 private:
  const FlowAddress* flow_;
  bool ipv4_;
  Socket socket_;
};

inline constexpr std::uint16_t roce_udp_port = 4791;

}  // namespace fabscope::transport
