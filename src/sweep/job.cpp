#include "job.hpp"

#include <sched.h>

#include <cstdio>
#include <system_error>
#include <thread>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/doctor/facts.hpp"
#include "fabscope/sweep/sweep.hpp"
#include "rank_service.hpp"
#include "signals.hpp"

namespace fabscope {
namespace sweep {
namespace {

void coordinate_to_the_end(OrderQueue& queue, const std::function<ExitStatus(OrderQueue&)>& coordinate) {
  ExitStatus status = ExitStatus::incomplete;
  try {
    status = coordinate(queue);
  } catch (const RunInterrupted& error) {
    print_error(error.what());
  } catch (const std::exception& error) {
    print_error(explain(error));
    status = ExitStatus::bad_input;
  }
  std::fflush(stdout);
  queue.post(unsplit({OrderKind::finish, wire::encode(static_cast<int>(status))}));
}

}  // namespace

std::string explain(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return "out of memory; see 'ulimit -v' and the job's limit on memory";
  const auto* refusal = dynamic_cast<const std::system_error*>(&error);
  if (refusal != nullptr && refusal->code() == std::errc::resource_unavailable_try_again)
    return "cannot start a thread; see 'ulimit -u', 'ulimit -v' and the job's pids.max";
  return error.what();
}

ExitStatus run_job(double rank_timeout_seconds, const std::function<ExitStatus(OrderQueue&)>& coordinate) {
  // Before MPI, which may lock memory itself.
  raise_memlock_limit();
  catch_signals();
  Messenger messenger;
  OrderQueue queue;
  RankTree tree(messenger, queue, rank_timeout_seconds);
  std::thread coordinator;
  int status = 0;
  try {
    if (messenger.rank() == 0) {
      coordinator = std::thread([&] { coordinate_to_the_end(queue, coordinate); });
      tree.watch_coordinator(coordinator);
    }
    status = serve_orders(tree, messenger.library_version());
  } catch (const std::exception& error) {
    print_error("rank " + std::to_string(messenger.rank()) + ": " + explain(error));
    messenger.abort(static_cast<int>(ExitStatus::incomplete));
  }
  if (coordinator.joinable()) coordinator.join();
  // Launchers pass any rank's failure on. For each host with one, mpirun waits seconds and srun prints an
  // error.
  if (messenger.rank() != 0) status = static_cast<int>(ExitStatus::passed);
  messenger.finish(status);
  return static_cast<ExitStatus>(status);
}

void keep_off_cpus(const std::vector<std::int32_t>& cpus) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  for (const std::int32_t cpu : cpus) {
    if (cpu >= 0) CPU_CLR(cpu, &allowed);
  }
  if (CPU_COUNT(&allowed) > 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace sweep

void speak_once(const std::function<void()>& speak) {
  sweep::Messenger messenger;
  if (messenger.rank() == 0) speak();
  std::fflush(nullptr);
  messenger.finish(static_cast<int>(ExitStatus::bad_input));
}

}  // namespace fabscope
