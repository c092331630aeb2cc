#pragma once

#include <ctime>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <thread>

#include "messenger.hpp"
#include "order_queue.hpp"
#include "stopwatch.hpp"
#include "subtree.hpp"

namespace fabscope::sweep {

// Thrown on a rank's main thread, out of any wait, when the job is told to finish.
struct JobFinished : std::exception {
  explicit JobFinished(int exit_status) : status(exit_status) {}
  int status;
};

// One rank's place in the job: orders come down a tree, replies and barriers go up it, and neighbours watch
// each other's heartbeat. No wait here has a deadline of its own: each ends when a rank falls silent.
class RankTree {
 public:
  // Cuts a subtree's order down to what each of its parts needs.
  using Splitter = std::function<OrderParts(const Order&, Subtree)>;
  // This rank's reply on a round that has finished so many steps, and goes on.
  using InterimReporter = std::function<wire::Bytes(std::uint32_t)>;

  RankTree(Messenger& messenger, OrderQueue& queue, double rank_timeout_seconds);

  [[nodiscard]] int rank() const { return messenger_.rank(); }
  [[nodiscard]] double rank_timeout_seconds() const { return timeout_seconds_; }
  // A clock that stands still while the job is suspended.
  [[nodiscard]] double awake_seconds() const { return awake_seconds_; }
  [[nodiscard]] std::uint64_t messages_sent() const { return messages_sent_; }
  void split_rounds_with(Splitter splitter) { splitter_ = std::move(splitter); }
  // Where the kernel does the adapter's work, waiting must not spin.
  void forbid_spinning() { never_spins_ = true; }
  [[nodiscard]] bool never_spins() const { return never_spins_; }
  // On rank 0: ends the job if this thread blocks, as on a file system that hangs.
  void watch_coordinator(std::thread& coordinator);
  void name_writer_host(std::string host) { writer_host_ = std::move(host); }

  Order next_order();
  // Answers the oldest unanswered order; the answer travels while this rank goes on.
  void reply(const wire::Bytes& bytes);
  // Set for the length of a round.
  void report_interims_with(InterimReporter reporter);
  // After a barrier that is not the round's last. Should the round go on for long, rank 0 calls for an extra
  // reply from every rank, so that a kill does not lose these steps.
  void note_finished_steps(std::uint32_t steps);
  // Returns every rank's `failed_connections`.
  std::vector<std::uint32_t> barrier(std::vector<std::uint32_t> failed_connections);
  // Sends to each partner and returns what each sent. All ranks must call it equally often.
  std::vector<wire::Bytes> exchange(std::map<int, wire::Bytes> by_partner, double partner_busy_seconds);

  // Moves messages and checks heartbeats. Call it several times a second.
  void pump();
  // Whether replies wait for this rank to pump.
  [[nodiscard]] bool passes_replies() const { return gatherer_.holds_any() || messenger_.is_busy(); }
  void wait_until(const std::function<bool()>& done);
  void raise(AlarmKind kind, int about_rank, const std::string& detail);

 private:
  struct Neighbour {
    int rank = 0;
    Stopwatch since_heard;
    Stopwatch since_told;
    bool reported = false;
    bool only_told = false;  // it raised an alarm, and waits to hear that rank 0 is still at work
  };
  // Barriers end and interim replies are called for on one topic, so that no call comes after its round.
  struct Release {
    std::uint32_t interim_steps = 0;  // 0 ends a barrier
    std::vector<std::uint32_t> failed_connections;

    template <class Self, class Visit>
    static void fields(Self& self, Visit&& visit) {
      visit("interim_steps", self.interim_steps);
      visit("failed_connections", self.failed_connections);
    }
  };

  void tell_children(const Release& release);
  void answer_interim(std::uint32_t steps);
  void send(int to, Topic topic, wire::Bytes bytes);
  void handle(Message message);
  [[nodiscard]] OrderParts parts_of(Order order) const;
  void accept(OrderParts parts);
  void gather(std::size_t source, Bundle bundle);
  void watch_neighbours();
  void watch_signals();
  void check_coordinator();
  void lose_writer();
  Neighbour* neighbour(int rank);

  Messenger& messenger_;
  OrderQueue& queue_;
  double timeout_seconds_;
  TreePlace place_;
  std::vector<Neighbour> neighbours_;
  Splitter splitter_;
  std::string writer_host_;
  bool never_spins_ = false;

  std::deque<Order> orders_;
  Gatherer gatherer_{place_.children.size() + 1};  // this rank, then its children
  std::size_t arrivals_ = 0;
  std::vector<std::uint32_t> arrived_failed_connections_;
  std::optional<std::vector<std::uint32_t>> release_;
  InterimReporter interim_reporter_;
  std::uint32_t finished_steps_ = 0;
  std::optional<Stopwatch> since_unreported_step_;  // on rank 0
  std::uint64_t exchanges_ = 0;
  std::map<std::uint64_t, std::vector<wire::Bytes>> exchanged_;

  Stopwatch since_pump_;
  double awake_seconds_ = 0;
  std::optional<clockid_t> coordinator_clock_;
  long coordinator_nanoseconds_ = 0;
  double coordinator_moved_seconds_ = 0;
  double coordinator_checked_seconds_ = 0;
  bool stop_reported_ = false;
  std::optional<Stopwatch> since_termination_;
  std::optional<Stopwatch> since_alarm_;
  std::uint64_t messages_sent_ = 0;
};

}  // namespace fabscope::sweep
