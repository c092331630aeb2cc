#include "connector.hpp"

#include <future>
#include <thread>

namespace fabscope::transport {
namespace {

ConnectResult connect_one(const ConnectOrder& order, double timeout_seconds) {
  const Deadline deadline(order.delay_seconds + timeout_seconds);
  Outcome outcome;
  try {
    order.channel->connect(order.peer_offer, deadline);
  } catch (const SetupFailure& error) {
    outcome = error.outcome;
  }
  return {outcome, std::max(timeout_seconds - deadline.seconds_left(), 0.0)};
}

}  // namespace

std::vector<ConnectResult> connect_all(std::vector<ConnectOrder> orders, double timeout_seconds,
                                       DriverSignals& signals) {
  std::vector<std::future<ConnectResult>> futures;
  double longest_delay_seconds = 0;
  for (ConnectOrder& order : orders) {
    const bool may_block = order.channel->may_block();
    longest_delay_seconds = std::max(longest_delay_seconds, order.delay_seconds);
    std::packaged_task<ConnectResult()> attempt([kept = std::move(order), timeout_seconds]() mutable {
      // Lets go of the channel before the result is seen, so that the driver is the one to close it.
      const ConnectOrder own = std::move(kept);
      return connect_one(own, timeout_seconds);
    });
    futures.push_back(attempt.get_future());
    may_block ? std::thread(std::move(attempt)).detach() : attempt();
    ++signals.heartbeat;
  }
  // A little longer than the attempts allow themselves, since they know the stage.
  const Deadline deadline(longest_delay_seconds + timeout_seconds * 1.02 + 0.001);
  std::vector<ConnectResult> results;
  for (std::future<ConnectResult>& future : futures) {
    const auto ready_within = [&](double seconds) {
      return future.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready;
    };
    while (!deadline.passed() && !signals.abandon && !ready_within(std::min(deadline.seconds_left(), 0.1)))
      ++signals.heartbeat;
    results.push_back(ready_within(0)
                          ? future.get()
                          : ConnectResult{failure(Status::timeout, Stage::connect), timeout_seconds});
  }
  return results;
}

}  // namespace fabscope::transport
