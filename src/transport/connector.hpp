#pragma once

#include <memory>
#include <vector>

#include "channel.hpp"

namespace fabscope::transport {

struct ConnectOrder {
  std::shared_ptr<Channel> channel;
  wire::Bytes peer_offer;
  double delay_seconds = 0;      // that the connecting end waits first
  std::uint32_t peer_turns = 1;  // see Connector::reserve
};

struct ConnectResult {
  Outcome outcome;
  double seconds = 0;
};

// Connects one port's channels. Calls that block go to a bounded pool of threads, and each has the whole
// timeout from when a thread takes it up, so that dead partners cannot make a live one look dead.
class Connector {
 public:
  static constexpr std::size_t most_threads = 32;

  Connector();
  ~Connector();
  Connector(const Connector&) = delete;
  Connector& operator=(const Connector&) = delete;

  // Starts threads for so many blocking calls, as far as the bound and the system allow. Returns the turns
  // that the calls will take on them: an end that answers must wait for that many timeouts.
  std::uint32_t reserve(std::size_t calls);

  // A call that is still blocked in the kernel after its timeout keeps its thread and its share of the
  // channel until it ends, so a channel that failed must not be used again.
  std::vector<ConnectResult> connect_all(std::vector<ConnectOrder> orders, double timeout_seconds,
                                         DriverSignals& signals);

 private:
  struct Pool;
  std::shared_ptr<Pool> pool_;  // the threads share it, since one may never return
};

}  // namespace fabscope::transport
