#include "crew.hpp"

#include <algorithm>
#include <utility>

#include "fabscope/core/units.hpp"
#include "fabscope/inventory/placement.hpp"

namespace fabscope::sweep {

Crew::Crew(Team& team, const std::vector<Endpoint>& ports, const Settings& settings)
    : team_(team), settings_(settings) {
  for (const Endpoint& port : ports) {
    Member& member = *members_.emplace_back(std::make_unique<Member>());
    member.port = port;
    member.signals.on_foreground_done = [this, &member] { note(member.in_foreground); };
  }
  for (std::size_t index = 0; index < size(); ++index) {
    members_[index]->thread = std::thread([this, index] { serve(*members_[index], index); });
  }
  await(&Member::busy, Timed::no);
}

Crew::~Crew() { dismiss(); }

void Crew::dismiss() {
  {
    const std::scoped_lock lock(mutex_);
    dismissed_ = true;
    for (const auto& member : members_) member->signals.abandon = true;
  }
  job_posted_.notify_all();
  for (const auto& member : members_) {
    if (member->thread.joinable()) member->thread.join();
  }
}

void Crew::serve(Member& member, std::size_t index) {
  // Pinned first, so that the driver's queues and buffers come from this CPU's memory.
  pin_this_thread(member.port.cpu);
  member.driver = std::make_unique<PortDriver>(member.port, settings_, member.signals);
  for (;;) {
    std::unique_lock lock(mutex_);
    member.busy = member.in_foreground = false;
    if (std::ranges::none_of(members_, [](const auto& other) { return other->in_foreground; }))
      job_done_.notify_all();
    job_posted_.wait(lock, [&] { return member.busy || dismissed_; });
    if (dismissed_) return;
    lock.unlock();
    (*job_)(index, *member.driver);
  }
}

void Crew::note(bool& flag) {
  const std::scoped_lock lock(mutex_);
  flag = false;
  job_done_.notify_all();
}

void Crew::run(const Job& job, Timed timed, const std::function<void()>& beside_background) {
  {
    const std::scoped_lock lock(mutex_);
    job_ = &job;
    for (const auto& member : members_) {
      member->busy = member->in_foreground = true;
      member->signals.stop_background = false;
    }
  }
  job_posted_.notify_all();
  if (beside_background) {
    await(&Member::in_foreground, timed);
    try {
      beside_background();
    } catch (...) {
      dismiss();
      throw;
    }
    for (const auto& member : members_) member->signals.stop_background = true;
  }
  await(&Member::busy, timed);
}

void Crew::await(bool Member::*flag, Timed timed) {
  const auto all_done = [&] {
    return std::ranges::none_of(members_, [&](const auto& member) { return (*member).*flag; });
  };
  const auto nap = [&] {
    if (timed == Timed::yes) return std::chrono::microseconds(team_.passes_replies() ? 20'000 : 100'000);
    return std::chrono::microseconds(team_.gentle() ? 10'000 : 500);
  };
  std::vector<std::pair<std::uint64_t, double>> pulses(size(), {0, team_.awake_seconds()});
  try {
    for (bool reported = false;; team_.pump()) {
      std::unique_lock lock(mutex_);
      if (job_done_.wait_for(lock, nap(), all_done)) return;
      for (std::size_t index = 0; index < size(); ++index) {
        const Member& member = *members_[index];
        auto& [pulse, changed_seconds] = pulses[index];
        if (std::exchange(pulse, member.signals.pulse) != member.signals.pulse || !member.busy)
          changed_seconds = team_.awake_seconds();
        const double stuck_seconds = team_.awake_seconds() - changed_seconds;
        if (stuck_seconds < 2 * team_.rank_timeout_seconds() || std::exchange(reported, true)) continue;
        team_.raise(
            AlarmKind::stuck, team_.rank(),
            "was stuck in the driver of " + member.port.name() + " for " + format_seconds(stuck_seconds));
      }
    }
  } catch (...) {
    // The job lives on the caller's stack.
    dismiss();
    throw;
  }
}

}  // namespace fabscope::sweep
