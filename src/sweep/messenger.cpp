#include "messenger.hpp"

#include <mpi.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <future>
#include <list>
#include <thread>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "launcher_guard.hpp"

namespace fabscope::sweep {
namespace {

std::optional<long> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? std::nullopt : std::optional(std::strtol(text, nullptr, 10));
}

std::optional<long> launcher_rank() {
  for (const char* variable : {"PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "PALS_RANKID"}) {
    if (const std::optional<long> rank = number_in(variable)) return rank;
  }
  return std::nullopt;
}

// Later ranks wait a little longer, so that the first to complain ends the job before the others do.
std::chrono::seconds staggered(std::chrono::seconds limit) {
  return limit + std::chrono::seconds(std::clamp(launcher_rank().value_or(0), 0L, 30L));
}

// Starting and ending MPI have no nonblocking form, so a thread bounds them.
class Watchdog {
 public:
  Watchdog(std::chrono::seconds limit, int status, const char* complaint) {
    try {
      thread_ = std::thread([done = done_.get_future(), limit, status, complaint] {
        if (done.wait_for(limit) == std::future_status::ready) return;
        std::fputs(complaint, stderr);
        _exit(status);
      });
    } catch (const std::system_error&) {
      return;  // At a limit on processes the job must still be able to end.
    }
  }
  ~Watchdog() {
    done_.set_value();
    if (thread_.joinable()) thread_.join();
  }

 private:
  std::promise<void> done_;
  std::thread thread_;
};

// MPI over TCP keeps a socket for each partner so far.
void allow_more_open_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

struct Transmission {
  MPI_Request request = MPI_REQUEST_NULL;
  Message message;

  bool complete() {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }
};

struct Messenger::Traffic {
  std::list<Transmission> outgoing;
  std::list<Transmission> incoming;
  std::deque<Message> to_self;

  void start_receiving() {
    for (;;) {
      int found = 0;
      MPI_Message matched = MPI_MESSAGE_NULL;
      MPI_Status status{};
      MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &matched, &status);
      if (found == 0) return;
      int size_bytes = 0;
      MPI_Get_count(&status, MPI_BYTE, &size_bytes);
      Transmission& next = incoming.emplace_back();
      next.message = {status.MPI_SOURCE, static_cast<Topic>(status.MPI_TAG), wire::Bytes(size_bytes)};
      MPI_Imrecv(next.message.bytes.data(), size_bytes, MPI_BYTE, &matched, &next.request);
    }
  }

  std::optional<Message> take_complete() {
    for (auto next = incoming.begin(); next != incoming.end(); ++next) {
      const auto same_line = [&](const Transmission& earlier) {
        return earlier.message.from == next->message.from && earlier.message.topic == next->message.topic;
      };
      if (std::any_of(incoming.begin(), next, same_line) || !next->complete()) continue;
      Message message = std::move(next->message);
      incoming.erase(next);
      return message;
    }
    return std::nullopt;
  }
};

bool under_launcher() { return launcher_rank().has_value(); }

bool is_later_task_without_mpi() { return !under_launcher() && number_in("SLURM_PROCID").value_or(0) > 0; }

Messenger::Messenger() : traffic_(std::make_unique<Traffic>()) {
  allow_more_open_files();
  if (!under_launcher()) return;
  const Watchdog watchdog(staggered(std::chrono::minutes(10)), static_cast<int>(ExitStatus::incomplete),
                          "fabscope: MPI did not start within 10 minutes: a host is stuck or unreachable\n");
  int granted = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
  started_ = true;
}

Messenger::~Messenger() = default;

std::string Messenger::library_version() const {
  if (!started_) return "none";
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return std::string(trim(split(split(text.data(), '\n').front(), ',').front()));
}

void Messenger::send(int to, Topic topic, wire::Bytes bytes) {
  if (to == rank_) return traffic_->to_self.push_back({rank_, topic, std::move(bytes)});
  Transmission& next = traffic_->outgoing.emplace_back();
  next.message.bytes = std::move(bytes);
  MPI_Isend(next.message.bytes.data(), static_cast<int>(next.message.bytes.size()), MPI_BYTE, to,
            static_cast<int>(topic), MPI_COMM_WORLD, &next.request);
}

std::optional<Message> Messenger::receive() {
  if (!traffic_->to_self.empty()) {
    Message message = std::move(traffic_->to_self.front());
    traffic_->to_self.pop_front();
    return message;
  }
  if (!started_) return std::nullopt;
  traffic_->outgoing.remove_if([](Transmission& sent) { return sent.complete(); });
  traffic_->start_receiving();
  // A probe that finds nothing only then looks at the network, so what it brought in needs a second one.
  if (traffic_->incoming.empty()) traffic_->start_receiving();
  return traffic_->take_complete();
}

bool Messenger::is_busy() const { return !traffic_->outgoing.empty() || !traffic_->incoming.empty(); }

void Messenger::finish(int status) {
  if (!started_) return;
  const Watchdog watchdog(staggered(std::chrono::minutes(1)), status,
                          "fabscope: MPI did not end within a minute; leaving it\n");
  MPI_Request everyone = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &everyone);
  for (int arrived = 0; arrived == 0 || is_busy();) {
    if (!receive()) usleep(1000);
    MPI_Test(&everyone, &arrived, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
  started_ = false;
}

void Messenger::abort(int status) const {
  std::fflush(nullptr);
  const Watchdog watchdog(std::chrono::seconds(10), status, "");
  if (started_) {
    end_launcher_if_it_lingers();
    MPI_Abort(MPI_COMM_WORLD, status);
  }
  _exit(status);
}

}  // namespace fabscope::sweep
