#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "fabscope/transport/port_driver.hpp"
#include "rank_tree.hpp"

namespace fabscope::sweep {

// A rank's ports, each with a pinned thread that does all its work.
class ThreadPool {
 public:
  using Work = std::function<void(std::size_t worker, PortDriver& driver)>;
  // While a clock runs, the main thread keeps off the CPUs that it may share.
  enum class Timed : std::uint8_t { no, yes };

  ThreadPool(RankTree& tree, const std::vector<Endpoint>& ports, const Settings& settings);
  ~ThreadPool();

  [[nodiscard]] std::size_t size() const { return workers_.size(); }
  // Only while no work runs.
  [[nodiscard]] PortDriver& driver(std::size_t worker) const { return *workers_[worker]->driver; }

  // Runs the work on every worker's thread. `beside_background`, if given, is called once only background
  // flows are left, and these stop when it returns.
  void run(const Work& work, Timed timed = Timed::no, const std::function<void()>& beside_background = {});

 private:
  struct Worker {
    Endpoint port;
    DriverSignals signals;
    std::unique_ptr<PortDriver> driver;
    bool busy = true;
    bool in_foreground = true;
    std::thread thread;
  };

  void serve(Worker& worker, std::size_t index);
  void clear(bool& flag);
  void await(bool Worker::*flag, Timed timed);
  // Keeps what `job` throws for the main thread.
  template <class Job>
  void guarded(const Job& job);
  void stop_workers();

  RankTree& tree_;
  Settings settings_;
  std::mutex mutex_;
  std::condition_variable work_posted_;
  std::condition_variable work_done_;
  const Work* work_ = nullptr;
  std::exception_ptr failure_;
  bool stopping_ = false;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace fabscope::sweep
