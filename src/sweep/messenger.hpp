#pragma once

#include <memory>
#include <optional>
#include <string>

#include "fabscope/core/wire.hpp"

namespace fabscope::sweep {

enum class Topic : std::uint8_t { order, reply, arrival, release, exchange, heartbeat, alarm };

struct Message {
  int from = 0;
  Topic topic = Topic::heartbeat;
  wire::Bytes bytes;
};

// Whether mpirun or srun started this process as one rank of a job.
bool under_launcher();
// Whether srun started several copies of this process with no MPI plug-in, and this is not the first.
bool is_later_task_without_mpi();

// All of MPI that fabscope uses: nonblocking messages between ranks, from the main thread. Without a launcher
// MPI is never started, and the process is a job of one rank.
class Messenger {
 public:
  Messenger();
  ~Messenger();
  Messenger(const Messenger&) = delete;
  Messenger& operator=(const Messenger&) = delete;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] std::string library_version() const;

  void send(int to, Topic topic, wire::Bytes bytes);
  // Messages from one rank on one topic keep their order.
  std::optional<Message> receive();
  // Whether a message is still on its way in or out, which takes further calls of receive().
  [[nodiscard]] bool is_busy() const;

  // Ends MPI together with the other ranks; if they do not come, exits with `status` after a minute.
  void finish(int status);
  // Ends every rank now.
  [[noreturn]] void abort(int status) const;

 private:
  struct Traffic;
  std::unique_ptr<Traffic> traffic_;
  bool started_ = false;
  int rank_ = 0;
  int ranks_ = 1;
};

}  // namespace fabscope::sweep
