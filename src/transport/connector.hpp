#pragma once

#include <memory>
#include <vector>

#include "channel.hpp"

namespace fabscope::transport {

struct ConnectOrder {
  std::shared_ptr<Channel> channel;
  wire::Bytes peer_offer;
  double delay_seconds = 0;  // that the connecting end waits first
};

struct ConnectResult {
  Outcome outcome;
  double seconds = 0;
};

// Connects all at once, and returns by the timeout. A call that is still blocked in the kernel then keeps its
// thread and its share of the channel until it ends, so a channel that failed must not be used again.
std::vector<ConnectResult> connect_all(std::vector<ConnectOrder> orders, double timeout_seconds,
                                       DriverSignals& signals);

}  // namespace fabscope::transport
