#include "fabscope/transport/port_driver.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "connector.hpp"
#include "fabscope/core/capabilities.hpp"
#include "task_loop.hpp"

namespace fabscope {

using namespace transport;

struct DrivenConnection {
  std::shared_ptr<Channel> channel;  // null once failed
  Outcome outcome;
  double delay_seconds = 0;
  double setup_seconds = 0;
  bool audited_outgoing = false;
  bool audited_incoming = false;
};

struct PortDriver::State {
  Endpoint self;
  Settings settings;
  DriverSignals& signals;
  Outcome setup_outcome;
  std::unique_ptr<Port> port;
  std::vector<DrivenConnection> connections;
  // Failed channels stay open to the end of the round: closing one would give the peer a second, false cause.
  std::vector<std::shared_ptr<Channel>> retired;
  std::vector<Event> events;
  Connector connector;

  void try_port() {
    try {
      const bool rdma = capabilities_of(settings.measure).rdma;
      port = rdma ? make_rdma_port(self, settings) : make_tcp_port(self, settings);
      setup_outcome = {};
    } catch (const SetupFailure& error) {
      setup_outcome = error.outcome;
    }
  }

  void fail(DrivenConnection& connection, Outcome outcome) {
    // A port that is down explains whatever else was seen.
    if (port && !port->is_up()) {
      outcome = failure(Status::port_down, outcome.stage, Reason::none, End::source);
    }
    retire(connection, outcome);
  }

  void retire(DrivenConnection& connection, Outcome outcome) {
    if (connection.outcome.ok()) connection.outcome = outcome;
    if (connection.channel) retired.push_back(std::exchange(connection.channel, nullptr));
  }

  [[nodiscard]] bool yields() const { return self.shares_cpu || self.runs_in_kernel(); }

  // Slow is not dead: beside the timeout, data gets the time it needs at a thousandth of the link's rate.
  [[nodiscard]] Ticks patience(const Task& task, double timeout_seconds) const {
    const double floor_bytes_per_second = std::max(1e6, self.software ? 0 : self.rate_gbps * 1e9 / 8 / 1000);
    return to_ticks(timeout_seconds +
                    static_cast<double>(task.bytes_per_progress()) / floor_bytes_per_second);
  }

  void run(std::vector<RunningTask>& tasks, const LoopStyle& style) {
    run_tasks(tasks, style, signals);
    for (const RunningTask& running : tasks) {
      if (!running.channel->failed()) continue;
      Outcome outcome = running.channel->first_failure();
      const bool silence = outcome.status == Status::timeout || outcome.status == Status::retry_exceeded;
      if (silence && running.channel->only_small_passed) outcome.status = Status::mtu_mismatch;
      if (outcome.status == Status::timeout && running.channel->holds_damaged_control())
        outcome.status = Status::corrupt;
      fail(connections[running.connection], outcome);
    }
    collect_events(true);
  }

  void collect_events(bool with_queue_errors) {
    if (!port) return;
    for (Event& event : port->read_events()) {
      if (with_queue_errors || event.kind != EventKind::queue_pair_error) events.push_back(std::move(event));
    }
  }
};

PortDriver::PortDriver(const Endpoint& self, const Settings& settings, DriverSignals& signals)
    : state_(new State{self, settings, signals}) {
  ticks_per_second();
  state_->try_port();
}

PortDriver::~PortDriver() = default;

const Endpoint& PortDriver::endpoint() const { return state_->self; }
Outcome PortDriver::setup_outcome() const { return state_->setup_outcome; }
Outcome PortDriver::outcome(std::size_t connection) const { return state_->connections[connection].outcome; }
double PortDriver::setup_seconds(std::size_t connection) const {
  return state_->connections[connection].setup_seconds;
}
std::vector<Event> PortDriver::take_events() { return std::exchange(state_->events, {}); }

bool PortDriver::beat() {
  ++state_->signals.heartbeat;
  return !state_->signals.abandon;
}

void PortDriver::drop(std::size_t connection) {
  state_->retire(state_->connections[connection],
                 failure(Status::connect_failed, Stage::connect, Reason::peer_failed));
}

void PortDriver::close() {
  for (DrivenConnection& connection : state_->connections) {
    connection.channel.reset();
    ++state_->signals.heartbeat;
  }
  state_->connections.clear();
  state_->retired.clear();
  // A peer that closed first is no error.
  state_->collect_events(false);
}

std::vector<Offer> PortDriver::open(const std::vector<ConnectionRequest>& requests) {
  State& state = *state_;
  close();
  if (!state.port && !requests.empty()) state.try_port();
  Outcome prepared = state.setup_outcome;
  try {
    if (state.port) state.port->prepare(requests);
  } catch (const SetupFailure& error) {
    prepared = error.outcome;
  }
  std::vector<Offer> offers;
  for (const ConnectionRequest& request : requests) {
    DrivenConnection& connection = state.connections.emplace_back(
        DrivenConnection{.outcome = prepared, .delay_seconds = request.start_delay_seconds});
    try {
      if (prepared.ok()) connection.channel = state.port->open(request, offers.size());
    } catch (const SetupFailure& error) {
      state.fail(connection, error.outcome);
    }
    offers.push_back({connection.outcome, connection.channel ? connection.channel->offer() : wire::Bytes{}});
    ++state.signals.heartbeat;
  }
  const auto count = [&](Connecting how) {
    return std::ranges::count_if(state.connections, [how](const DrivenConnection& connection) {
      return connection.channel && connection.channel->connecting() == how;
    });
  };
  // A port that answers now will call in another round.
  const std::uint32_t turns = state.connector.reserve(
      std::max<std::size_t>(count(Connecting::blocks), count(Connecting::answers) > 0 ? 1 : 0));
  for (Offer& offer : offers) offer.turns = turns;
  return offers;
}

void PortDriver::connect(const std::vector<Offer>& peer_offers, double timeout_seconds) {
  std::vector<ConnectOrder> orders;
  std::vector<DrivenConnection*> connecting;
  for (std::size_t index = 0; index < peer_offers.size(); ++index) {
    if (!peer_offers[index].outcome.ok()) drop(index);
    DrivenConnection& connection = state_->connections[index];
    if (!connection.channel) continue;
    orders.push_back(
        {connection.channel, peer_offers[index].details, connection.delay_seconds, peer_offers[index].turns});
    connecting.push_back(&connection);
  }
  const std::vector<ConnectResult> results =
      state_->connector.connect_all(std::move(orders), timeout_seconds, state_->signals);
  for (std::size_t index = 0; index < results.size(); ++index) {
    connecting[index]->setup_seconds = results[index].seconds;
    if (!results[index].outcome.ok()) state_->fail(*connecting[index], results[index].outcome);
  }
}

void PortDriver::probe(double timeout_seconds) {
  std::vector<RunningTask> tasks;
  for (std::size_t index = 0; index < state_->connections.size(); ++index) {
    const DrivenConnection& connection = state_->connections[index];
    std::unique_ptr<Task> task = connection.channel ? connection.channel->probe() : nullptr;
    if (!task) continue;
    const double seconds_left = std::max(timeout_seconds - connection.setup_seconds, timeout_seconds / 2);
    tasks.push_back({index, connection.channel.get(), std::move(task), false, to_ticks(seconds_left)});
  }
  const Ticks start = ticks_now();
  state_->run(tasks, {.yields = true, .nap_after_seconds = 0.001, .progress_extends_patience = false});
  for (const RunningTask& running : tasks) {
    if (running.succeeded)
      state_->connections[running.connection].setup_seconds += to_seconds(running.last_progress - start);
  }
}

std::vector<FlowFigures> PortDriver::run_step(std::uint32_t step, const std::vector<ConnectionWork>& work,
                                              bool beside_background, double timeout_seconds) {
  State& state = *state_;
  const bool alone = work.size() == 1 && !state.yields();
  std::vector<FlowFigures> figures;
  std::vector<RunningTask> tasks;
  bool times_latency = false;
  for (const ConnectionWork& part : work) {
    Channel* channel = state.connections[part.connection].channel.get();
    if (channel == nullptr) continue;
    if (const Outcome support = channel->supports(part.test, part.size_bytes);
        !support.ok() && !part.background) {
      if (part.outgoing)
        figures.push_back({.connection = part.connection, .outgoing = true, .outcome = support});
      continue;
    }
    channel->current_stage = Stage::measure;
    times_latency = times_latency || is_latency(part.test);
    // A task that has the thread to itself stays in its loop, unless it also has a twin for the other
    // direction.
    const bool twins = part.outgoing && part.incoming && !is_latency(part.test);
    const TaskOrder order{.step = step,
                          .work = part,
                          .spins = alone && !twins ? 256U : 4U,
                          .emulated = state.self.software && state.self.runs_in_kernel(),
                          .competes = is_load_pattern(state.settings.plan.pattern)};
    for (std::unique_ptr<Task>& task : channel->tasks(order)) {
      const Ticks patience = state.patience(*task, timeout_seconds);
      tasks.push_back({part.connection, channel, std::move(task), part.background, patience});
    }
  }
  LoopStyle style{.yields = state.yields(), .foreground_delay_seconds = beside_background ? 0.01 : 0};
  if (style.yields) style.nap_after_seconds = times_latency ? 0.02 : 0.001;
  state.run(tasks, style);
  for (const RunningTask& running : tasks) {
    std::optional<FlowFigures> found =
        running.succeeded && !running.background ? running.task->figures() : std::nullopt;
    if (!found) continue;
    found->connection = running.connection;
    figures.push_back(*found);
  }
  return figures;
}

std::vector<FlowFigures> PortDriver::verify(const std::vector<ConnectionWork>& work, double timeout_seconds) {
  State& state = *state_;
  std::vector<FlowFigures> failed;
  std::vector<RunningTask> tasks;
  std::set<std::size_t> audited;
  const auto channel_that_ran = [&](const ConnectionWork& part) {
    Channel* channel = state.connections[part.connection].channel.get();
    const bool ran =
        channel != nullptr && !part.background && channel->supports(part.test, part.size_bytes).ok();
    if (ran) channel->current_stage = Stage::verify;
    return ran ? channel : nullptr;
  };
  for (const ConnectionWork& part : work) {
    Channel* channel = channel_that_ran(part);
    std::unique_ptr<Task> flush = channel != nullptr && part.incoming ? channel->flush() : nullptr;
    if (!flush) continue;
    tasks.push_back({part.connection, channel, std::move(flush), false, to_ticks(timeout_seconds)});
    audited.insert(part.connection);
  }
  if (!tasks.empty()) state.run(tasks, {.yields = true, .nap_after_seconds = 0.001});
  tasks.clear();
  for (const ConnectionWork& part : work) {
    DrivenConnection& connection = state.connections[part.connection];
    Channel* channel = channel_that_ran(part);
    if (channel == nullptr) continue;
    if (!channel->check_payload(part))
      failed.push_back({.connection = part.connection, .outcome = failure(Status::corrupt, Stage::verify)});
    ++state.signals.heartbeat;
    const bool outgoing = part.outgoing && !std::exchange(connection.audited_outgoing, true);
    const bool incoming = part.incoming && !std::exchange(connection.audited_incoming, true);
    if (incoming) audited.insert(part.connection);
    if (channel->failed()) {
      state.fail(connection, channel->first_failure());
      continue;
    }
    for (std::unique_ptr<Task>& task : channel->audit(outgoing, incoming)) {
      const Ticks patience = state.patience(*task, timeout_seconds);
      tasks.push_back({part.connection, channel, std::move(task), false, patience});
    }
  }
  state.run(tasks, {.yields = true, .nap_after_seconds = 0.001});
  for (const RunningTask& running : tasks) {
    if (const std::optional<FlowFigures> found = running.task->figures())
      failed.push_back({.connection = running.connection, .outcome = found->outcome});
  }
  // A flow whose audit broke off is not known to be intact.
  for (const std::size_t connection : audited) {
    if (!outcome(connection).ok())
      failed.push_back({.connection = connection, .outcome = outcome(connection)});
  }
  return failed;
}

}  // namespace fabscope
