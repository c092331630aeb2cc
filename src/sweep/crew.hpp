#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "fabscope/transport/port_driver.hpp"
#include "team.hpp"

namespace fabscope::sweep {

// A rank's ports, each with a pinned thread that does all its work.
class Crew {
 public:
  using Job = std::function<void(std::size_t member, PortDriver& driver)>;
  // While a clock runs, the main thread keeps off the CPUs that it may share.
  enum class Timed : std::uint8_t { no, yes };

  Crew(Team& team, const std::vector<Endpoint>& ports, const Settings& settings);
  ~Crew();

  [[nodiscard]] std::size_t size() const { return members_.size(); }
  // Only while no job runs.
  [[nodiscard]] PortDriver& driver(std::size_t member) const { return *members_[member]->driver; }

  // Runs the job on every member's thread. `beside_background`, if given, is called once only background
  // flows are left, and these stop when it returns.
  void run(const Job& job, Timed timed = Timed::no, const std::function<void()>& beside_background = {});

 private:
  struct Member {
    Endpoint port;
    DriverSignals signals;
    std::unique_ptr<PortDriver> driver;
    bool busy = true;
    bool in_foreground = true;
    std::thread thread;
  };

  void serve(Member& member, std::size_t index);
  void note(bool& flag);
  void await(bool Member::*flag, Timed timed);
  void dismiss();

  Team& team_;
  Settings settings_;
  std::mutex mutex_;
  std::condition_variable job_posted_;
  std::condition_variable job_done_;
  const Job* job_ = nullptr;
  bool dismissed_ = false;
  std::vector<std::unique_ptr<Member>> members_;
};

}  // namespace fabscope::sweep
