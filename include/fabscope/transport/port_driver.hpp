#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "fabscope/core/run.hpp"
#include "fabscope/core/wire.hpp"

namespace fabscope {

// What a round will run on a connection. Both ends size their queues and buffers from it alike.
struct ConnectionNeeds {
  std::uint32_t tests = 0;  // a bit for each Test
  std::uint32_t max_size_bytes = 0;
  std::uint16_t queue_pairs = 1;
  bool on_gpu = false;  // its payload is; probes and control messages never are

  void add(Test test, std::uint32_t size_bytes) {
    tests |= 1U << static_cast<unsigned>(test);
    max_size_bytes = std::max(max_size_bytes, size_bytes);
  }
  [[nodiscard]] bool has(Test test) const { return (tests >> static_cast<unsigned>(test) & 1U) != 0; }
};

struct ConnectionRequest {
  Endpoint peer;
  bool connects = false;  // true at exactly one end
  std::uint32_t flow_label = 0;
  double start_delay_seconds = 0;  // spreads a large job's route queries
  ConnectionNeeds needs;
};

// What one end tells the other so that it can connect. In every Outcome of this header the end that reports
// it counts as the source.
struct Offer {
  Outcome outcome;
  wire::Bytes details;
  std::uint32_t turns = 1;  // this end may take so many timeouts to connect

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("outcome", self.outcome);
    visit("details", self.details);
    visit("turns", self.turns);
  }
};

// One connection's part in a step.
struct ConnectionWork {
  std::size_t connection = 0;  // index into the requests
  Test test = Test::send_lat;
  std::uint32_t size_bytes = 0;
  bool outgoing = false;
  bool incoming = false;
  bool background = false;
};

// One end's report of a flow: its figures, or a fault that leaves the connection usable.
struct FlowFigures {
  std::size_t connection = 0;
  bool outgoing = false;
  Outcome outcome;
  Latency latency;
  Transfer transfer;
};

// Shared with the thread that coordinates.
struct DriverSignals {
  std::atomic<std::uint64_t> heartbeat{0};  // rises while the driver is not stuck
  std::atomic<bool> abandon{false};
  std::atomic<bool> stop_background{false};
  // Called once a step, when only background flows are left.
  std::function<void()> on_foreground_done;
};

// Runs one port's side of each round: open, connect, probe, steps. Every call is bounded in time, and a
// connection that fails only changes its outcome. Use it from one thread, the one that should do the
// measuring.
class PortDriver {
 public:
  // Never throws for a port that cannot be used: its connections fail with the cause.
  PortDriver(const Endpoint& self, const Settings& settings, DriverSignals& signals);
  ~PortDriver();
  PortDriver(const PortDriver&) = delete;
  PortDriver& operator=(const PortDriver&) = delete;

  // The endpoint, with what the device granted.
  [[nodiscard]] const Endpoint& endpoint() const;
  // Why the port cannot be used at all, or ok.
  [[nodiscard]] Outcome setup_outcome() const;

  // Closes the connections of the round before, and makes the queues for these.
  std::vector<Offer> open(const std::vector<ConnectionRequest>& requests);
  void connect(const std::vector<Offer>& peer_offers, double timeout_seconds);
  // Only after both ends have connected: an early packet is dropped, and costs a retransmission timeout.
  void probe(double timeout_seconds);
  // A flow fails after `timeout_seconds` without progress.
  std::vector<FlowFigures> run_step(std::uint32_t step, const std::vector<ConnectionWork>& work,
                                    bool beside_background, double timeout_seconds);
  // Checks what a finished step left in memory and, once in a round, audits each direction of a connection.
  // Returns the flows that failed.
  std::vector<FlowFigures> verify(const std::vector<ConnectionWork>& work, double timeout_seconds);
  // For work beside the driver on its thread: shows that it is not stuck. False once the job is abandoned.
  bool beat();
  // Stops using a connection, since the other end has failed.
  void drop(std::size_t connection);
  void close();

  [[nodiscard]] Outcome outcome(std::size_t connection) const;
  // The time that connecting and probing took.
  [[nodiscard]] double setup_seconds(std::size_t connection) const;
  // Asynchronous events since the last call, with only `kind` and `detail` set.
  std::vector<Event> take_events();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// About how much memory one port needs with so many connections.
std::uint64_t memory_bytes_per_port(const Settings& settings, std::uint32_t connections);
// About how much memory one port locks.
std::uint64_t locked_bytes_per_port(const Settings& settings);

}  // namespace fabscope
