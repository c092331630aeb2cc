#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "clock.hpp"
#include "fabscope/transport/port_driver.hpp"

// What each transport implements.
namespace fabscope::transport {

// Thrown while setting a connection up, and caught where it becomes the connection's outcome.
struct SetupFailure : std::exception {
  explicit SetupFailure(Outcome what) : outcome(what) {}
  Outcome outcome;
};

// More than the largest frame.
inline constexpr std::uint32_t probe_bytes = 12U << 10;

// A path that changes 1 message in 1,000 gets so many through unchanged once in 3,600 audits.
inline constexpr std::uint32_t audited_messages = 8192;

enum class Activity : std::uint8_t { idle, progressed, finished };

// One end's part of a flow or a probe. It never blocks, so that one thread can serve many. A task that fails
// says so through its channel.
class Task {
 public:
  virtual ~Task() = default;
  virtual Activity poll() = 0;
  // After it finished, at the end that has them.
  [[nodiscard]] virtual std::optional<FlowFigures> figures() const { return std::nullopt; }
  // How much data must move before the task can see progress.
  [[nodiscard]] virtual std::uint64_t bytes_per_progress() const { return 0; }
  // Ends a background flow.
  virtual void stop() {}
};

using Tasks = std::vector<std::unique_ptr<Task>>;

struct TaskOrder {
  std::uint32_t step = 0;
  ConnectionWork work;
  // How many empty polls a task may make before it lets others run.
  std::uint32_t spins = 1;
  bool emulated = false;  // rxe or siw
  bool competes = false;  // with the step's other flows, on purpose
};

enum class Connecting : std::uint8_t {
  at_once,
  blocks,   // until the other end or the network answers
  answers,  // the other end calls
};

// One end of a connection.
class Channel {
 public:
  virtual ~Channel() = default;
  [[nodiscard]] virtual wire::Bytes offer() const = 0;
  // Throws SetupFailure. Where it blocks, it runs on another thread, and may outlive the round.
  virtual void connect(const wire::Bytes& peer_offer, const Deadline& deadline) = 0;
  [[nodiscard]] virtual Connecting connecting() const = 0;
  // For an end that answers, after connect(): takes the calls that have come, without waiting. True once it
  // has them all. Throws SetupFailure.
  virtual bool answer() { return true; }
  // Sends a small and then a full-size message each way. Null at an end that has nothing to do for it.
  virtual std::unique_ptr<Task> probe() = 0;
  // Both ends give the same status. This one counts as the source.
  [[nodiscard]] virtual Outcome supports(Test test, std::uint32_t size_bytes) const = 0;
  virtual Tasks tasks(const TaskOrder& order) = 0;
  // Makes what has arrived visible to check_payload(). Null where it already is.
  virtual std::unique_ptr<Task> flush() { return nullptr; }
  // Whether the incoming flow's last message is what was sent. Wipes it for the next step.
  virtual bool check_payload(const ConnectionWork& work) = 0;
  // Moves `audited_messages` more in the given directions, and compares each. The task for the incoming
  // direction has figures only if one was changed.
  virtual Tasks audit(bool outgoing, bool incoming) = 0;
  // Whether a control message from the other end lies here changed, so that a task waits for it in vain.
  [[nodiscard]] virtual bool holds_damaged_control() const { return false; }

  // Keeps the first cause.
  void fail(Outcome outcome) {
    if (!failed()) failure_ = outcome;
  }
  [[nodiscard]] bool failed() const { return !failure_.ok(); }
  [[nodiscard]] Outcome first_failure() const { return failure_; }

  Stage current_stage = Stage::probe;
  // While true, silence means that full-size messages are lost.
  bool only_small_passed = false;

 private:
  Outcome failure_;
};

class Port {
 public:
  virtual ~Port() = default;
  // Makes room for a round's connections, once the last round's are closed. Both throw SetupFailure.
  virtual void prepare(const std::vector<ConnectionRequest>& requests) = 0;
  virtual std::shared_ptr<Channel> open(const ConnectionRequest& request, std::size_t index) = 0;
  virtual bool is_up() = 0;
  virtual std::vector<Event> read_events() = 0;
};

// These record in `self` what the device granted, and throw SetupFailure.
std::unique_ptr<Port> make_rdma_port(Endpoint& self, const Settings& settings);
std::unique_ptr<Port> make_tcp_port(const Endpoint& self, const Settings& settings);

}  // namespace fabscope::transport
