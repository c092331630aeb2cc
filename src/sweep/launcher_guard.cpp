#include "launcher_guard.hpp"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <string>

namespace fabscope::sweep {
namespace {

bool is_mpirun(pid_t process) {
  std::string name;
  std::ifstream("/proc/" + std::to_string(process) + "/comm") >> name;
  return name.starts_with("mpirun") || name.starts_with("mpiexec") || name == "orterun" || name == "prterun";
}

// In a fork of a process with threads, so it makes only system calls. Its descriptors end with it.
[[noreturn]] void watch_launcher(pid_t launcher, long open_files) {
  // The launcher kills its ranks' process groups, and waits for their output to close.
  setsid();
  if (syscall(SYS_close_range, 0, ~0U, 0) != 0) {
    for (int descriptor = 0; descriptor < open_files; ++descriptor) close(descriptor);
  }
  // Unlike a process id, this cannot come to mean another process.
  pollfd ended{.fd = static_cast<int>(syscall(SYS_pidfd_open, launcher, 0)), .events = POLLIN};
  constexpr int patience_ms = 10'000;
  for (int tries = 0; ended.fd >= 0 && tries < 2 && poll(&ended, 1, patience_ms) == 0; ++tries)
    syscall(SYS_pidfd_send_signal, ended.fd, SIGTERM, nullptr, 0);
  _exit(0);
}

}  // namespace

void end_launcher_if_it_lingers() {
  const pid_t launcher = getppid();
  const long open_files = sysconf(_SC_OPEN_MAX);
  if (is_mpirun(launcher) && fork() == 0) watch_launcher(launcher, open_files);
}

}  // namespace fabscope::sweep
