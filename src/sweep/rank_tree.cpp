#include "rank_tree.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <thread>
#include <utility>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "signals.hpp"

namespace fabscope::sweep {
namespace {

constexpr int incomplete_status = static_cast<int>(ExitStatus::incomplete);

}  // namespace

RankTree::RankTree(Messenger& messenger, OrderQueue& queue, double rank_timeout_seconds)
    : messenger_(messenger),
      queue_(queue),
      timeout_seconds_(rank_timeout_seconds),
      place_(place_in_tree(rank(), messenger.ranks())) {
  if (place_.parent >= 0) neighbours_.push_back({place_.parent});
  for (const Subtree& child : place_.children) neighbours_.push_back({child.first});
}

RankTree::Neighbour* RankTree::neighbour(int rank) {
  const auto found = std::ranges::find(neighbours_, rank, &Neighbour::rank);
  return found == neighbours_.end() ? nullptr : &*found;
}

void RankTree::send(int to, Topic topic, wire::Bytes bytes) {
  if (Neighbour* known = neighbour(to)) known->since_told.lap();
  if (to != rank()) ++messages_sent_;
  messenger_.send(to, topic, std::move(bytes));
}

void RankTree::raise(AlarmKind kind, int about_rank, const std::string& detail) {
  if (kind != AlarmKind::stop && !since_alarm_) since_alarm_.emplace();
  send(0, Topic::alarm, wire::encode(Alarm{kind, about_rank, detail}));
}

void RankTree::pump() {
  // After this process was itself suspended, its neighbours' silence proves nothing.
  if (const double seconds = since_pump_.lap(); seconds <= timeout_seconds_ / 2) {
    awake_seconds_ += seconds;
  } else {
    for (Neighbour& known : neighbours_) known.since_heard.lap();
    if (since_alarm_) since_alarm_->lap();
  }
  while (std::optional<Message> message = messenger_.receive()) handle(std::move(*message));
  while (std::optional<OrderParts> parts = queue_.take_order()) accept(std::move(*parts));
  constexpr double longest_unreported_seconds = 0.5;
  if (since_unreported_step_ && since_unreported_step_->seconds() > longest_unreported_seconds)
    answer_interim(finished_steps_);
  watch_signals();
  watch_neighbours();
  check_coordinator();
}

void RankTree::handle(Message message) {
  if (Neighbour* known = neighbour(message.from)) known->since_heard.lap();
  if (message.from == 0 && since_alarm_) since_alarm_->lap();
  switch (message.topic) {
    case Topic::order:
      return accept(parts_of(wire::decode<Order>(message.bytes)));
    case Topic::alarm:
      if (message.from != 0 && neighbour(message.from) == nullptr)
        neighbours_.push_back({.rank = message.from, .only_told = true});
      return queue_.raise(wire::decode<Alarm>(message.bytes));
    case Topic::release: {
      auto release = wire::decode<Release>(message.bytes);
      if (release.interim_steps > 0) return answer_interim(release.interim_steps);
      release_ = std::move(release.failed_connections);
      return;
    }
    case Topic::heartbeat:
      return;
    case Topic::reply: {
      const auto child = std::ranges::find(place_.children, message.from, &Subtree::first);
      return gather(child - place_.children.begin() + 1, std::move(message.bytes));
    }
    case Topic::arrival: {
      const auto failed_connections = wire::decode<std::vector<std::uint32_t>>(message.bytes);
      arrived_failed_connections_.insert(arrived_failed_connections_.end(), failed_connections.begin(),
                                         failed_connections.end());
      ++arrivals_;
      return;
    }
    case Topic::exchange: {
      auto [serial, bytes] = wire::decode<std::pair<std::uint64_t, wire::Bytes>>(message.bytes);
      return exchanged_[serial].push_back(std::move(bytes));
    }
  }
}

OrderParts RankTree::parts_of(Order order) const {
  if (order.kind == OrderKind::round && !place_.children.empty()) return splitter_(order, place_.own);
  return unsplit(std::move(order));
}

void RankTree::accept(OrderParts parts) {
  Order& own = parts.front();
  const bool finishes = own.kind == OrderKind::finish;
  // Ranks that are silent or stuck would never join an orderly end.
  if (finishes && queue_.broken()) messenger_.abort(wire::decode<int>(own.details));
  for (std::size_t child = 0; child < place_.children.size(); ++child)
    send(place_.children[child].first, Topic::order,
         wire::encode(parts.size() == 1 ? own : parts[child + 1]));
  if (finishes) throw JobFinished(wire::decode<int>(own.details));
  orders_.push_back(std::move(own));
}

void RankTree::gather(std::size_t source, Bundle bundle) {
  std::optional<std::vector<Bundle>> answer = gatherer_.add(source, std::move(bundle));
  if (!answer) return;
  if (place_.parent >= 0) return send(place_.parent, Topic::reply, join_bundles(*answer));
  queue_.deliver(std::move(*answer));
}

void RankTree::watch_signals() {
  if (stop_signalled() && !std::exchange(stop_reported_, true)) raise(AlarmKind::stop, rank(), "SIGUSR1");
  if (termination_signal() != nullptr && !since_termination_) {
    since_termination_.emplace();
    raise(AlarmKind::terminate, rank(), termination_signal());
  }
  // Long enough for rank 0 to close the file; a compaction that this cuts short leaves the journal.
  constexpr double termination_grace_seconds = 10;
  if (since_termination_ && since_termination_->seconds() > termination_grace_seconds)
    messenger_.abort(incomplete_status);
  // Rank 0 may be gone too, with every rank that would notice.
  if (rank() != 0 && since_alarm_ &&
      since_alarm_->seconds() > 3 * timeout_seconds_ + termination_grace_seconds)
    lose_writer();
}

void RankTree::watch_neighbours() {
  for (Neighbour& known : neighbours_) {
    if (known.reported) continue;
    if (known.since_told.seconds() > timeout_seconds_ / 8) send(known.rank, Topic::heartbeat, {});
    if (known.only_told) continue;
    // The first child speaks for a lost rank 0; each other one only if those before it are lost too.
    const double slack_seconds = known.rank == 0 && rank() > 1 ? 2 + 8.0 * rank() / messenger_.ranks() : 0;
    if (known.since_heard.seconds() <= timeout_seconds_ + slack_seconds) continue;
    if (known.rank == 0) lose_writer();
    known.reported = true;
    raise(AlarmKind::silent, known.rank, "did not answer for " + format_seconds(timeout_seconds_));
  }
}

void RankTree::watch_coordinator(std::thread& coordinator) {
  if (clockid_t clock{}; pthread_getcpuclockid(coordinator.native_handle(), &clock) == 0)
    coordinator_clock_ = clock;
}

// However long an analysis takes, it uses the processor.
void RankTree::check_coordinator() {
  if (!coordinator_clock_ || awake_seconds_ < coordinator_checked_seconds_ + 0.5) return;
  coordinator_checked_seconds_ = awake_seconds_;
  timespec used{};
  clock_gettime(*coordinator_clock_, &used);
  if (std::exchange(coordinator_nanoseconds_, used.tv_nsec) != used.tv_nsec || queue_.awaits_replies())
    coordinator_moved_seconds_ = awake_seconds_;
  const double limit_seconds = 15 * timeout_seconds_;
  if (awake_seconds_ - coordinator_moved_seconds_ <= limit_seconds) return;
  print_error(fmt::format(
      "rank 0 has been blocked for {}, most likely by a file system that hangs. What it had written "
      "is saved; --resume measures the rest.",
      format_seconds(limit_seconds)));
  messenger_.abort(incomplete_status);
}

void RankTree::lose_writer() {
  const std::string where = writer_host_.empty() ? "" : " on " + printable(writer_host_);
  std::fputs(
      fmt::format("fabscope: rank 0{}, which writes the results, stopped answering. What it had measured is "
                  "saved; --resume measures the rest.\n",
                  where)
          .c_str(),
      stderr);
  messenger_.abort(incomplete_status);
}

void RankTree::wait_until(const std::function<bool()>& done) {
  constexpr double spin_seconds = 100e-6;
  for (const Stopwatch waited; !done();) {
    pump();
    if (done()) return;
    const double seconds = waited.seconds();
    if (seconds < spin_seconds && !never_spins_) {
      std::this_thread::yield();
      continue;
    }
    // A nap adds to a barrier at every level of the tree, so it stays short unless nothing is going on.
    const double longest_nap_seconds = never_spins_ || seconds > 0.5 ? 2e-3 : 50e-6;
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(seconds / 4, longest_nap_seconds)));
  }
}

Order RankTree::next_order() {
  wait_until([this] { return !orders_.empty(); });
  Order order = std::move(orders_.front());
  orders_.pop_front();
  return order;
}

void RankTree::reply(const wire::Bytes& bytes) { gather(0, bundle_of(bytes)); }

void RankTree::report_interims_with(InterimReporter reporter) {
  interim_reporter_ = std::move(reporter);
  since_unreported_step_.reset();
}

void RankTree::note_finished_steps(std::uint32_t steps) {
  finished_steps_ = steps;
  if (rank() == 0 && !since_unreported_step_) since_unreported_step_.emplace();
}

void RankTree::answer_interim(std::uint32_t steps) {
  since_unreported_step_.reset();
  tell_children({.interim_steps = steps});
  reply(interim_reporter_(steps));
}

void RankTree::tell_children(const Release& release) {
  const wire::Bytes bytes = wire::encode(release);
  for (const Subtree& child : place_.children) send(child.first, Topic::release, bytes);
}

std::vector<std::uint32_t> RankTree::barrier(std::vector<std::uint32_t> failed_connections) {
  wait_until([this] { return arrivals_ == place_.children.size(); });
  arrivals_ = 0;
  failed_connections.insert(failed_connections.end(), arrived_failed_connections_.begin(),
                            arrived_failed_connections_.end());
  arrived_failed_connections_.clear();
  if (place_.parent >= 0) {
    send(place_.parent, Topic::arrival, wire::encode(failed_connections));
    wait_until([this] { return release_.has_value(); });
    failed_connections = *std::exchange(release_, std::nullopt);
  }
  tell_children({.failed_connections = failed_connections});
  return failed_connections;
}

std::vector<wire::Bytes> RankTree::exchange(std::map<int, wire::Bytes> by_partner,
                                            double partner_busy_seconds) {
  const std::uint64_t serial = exchanges_++;
  for (auto& [partner, bytes] : by_partner)
    send(partner, Topic::exchange, wire::encode(std::pair(serial, std::move(bytes))));
  // The tree cannot see a management network that fails between just these two ranks.
  const double limit_seconds = partner_busy_seconds + 3 * timeout_seconds_;
  const double began_seconds = awake_seconds_;
  wait_until([&] {
    if (awake_seconds_ - began_seconds > limit_seconds && !since_alarm_) {
      raise(AlarmKind::stuck, rank(),
            "got no MPI message from its partner for " + format_seconds(limit_seconds));
    }
    return exchanged_[serial].size() == by_partner.size();
  });
  return std::move(exchanged_.extract(serial).mapped());
}

}  // namespace fabscope::sweep
