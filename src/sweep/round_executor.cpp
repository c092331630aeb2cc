#include "round_executor.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "fabscope/core/capabilities.hpp"
#include "port_traces.hpp"

namespace fabscope::sweep {
namespace {

// An error ends a queue pair, so a connection has a channel for each memory: a broken GPU path must not take
// the host's flows with it.
std::uint32_t channel_id_of(std::uint32_t connection_id, bool uses_gpu) {
  return 2 * connection_id + (uses_gpu ? 1 : 0);
}
bool uses_gpu(const Step& step, const Flow& flow) { return on_gpu(step.memory) && !flow.background; }

// One end of a channel at one of this rank's ports.
struct ConnectionEnd {
  std::uint32_t channel_id = 0;
  bool is_first = false;
  int peer_rank = 0;
  bool announced = false;  // its failure is known to the other end
  bool failed_before_steps = false;

  [[nodiscard]] std::uint32_t connection_id() const { return channel_id / 2; }
};

struct PortPart {
  std::vector<ConnectionEnd> ends;
  std::vector<ConnectionRequest> requests;
  std::vector<Offer> offers;
  std::vector<std::vector<ConnectionWork>> work_by_step;
  std::vector<FlowFigures> figures;
  float step_seconds = 0;
  PortTraces traces;
};

struct EndPlace {
  std::size_t worker = 0;
  std::size_t index = 0;
};

// A channel's id and which of its ends.
using EndKey = std::uint64_t;
EndKey key_of(std::uint32_t channel_id, bool is_first) { return EndKey{channel_id} * 2 + (is_first ? 1 : 0); }

class RoundExecutor {
 public:
  RoundExecutor(const RoundSlice& slice, const RunSetup& setup, const std::vector<EndpointId>& own,
                ThreadPool& pool, RankTree& tree)
      : slice_(slice),
        round_(slice.round),
        setup_(setup),
        own_(own),
        pool_(pool),
        tree_(tree),
        parts_(own.size()) {
    find_ends();
    find_work();
    tree_.report_interims_with([this](std::uint32_t steps) { return wire::encode(interim_report(steps)); });
  }
  ~RoundExecutor() { tree_.report_interims_with({}); }
  RoundExecutor(const RoundExecutor&) = delete;
  RoundExecutor& operator=(const RoundExecutor&) = delete;

  RankReport execute() {
    const Stopwatch whole;
    if (round_.traces) trace();
    if (!round_.traces || !round_.steps.empty()) set_up();
    for (std::uint32_t step = 0; step < round_.steps.size(); ++step) {
      if (step > 0) tree_.note_finished_steps(step);
      run_step(step);
    }
    if (!round_.traces || !round_.steps.empty()) report_connections();
    for (const PortPart& part : parts_) part.traces.append_events(report_.events);
    report_.times.whole_seconds = whole.seconds();
    return std::move(report_);
  }

 private:
  // The pool may be measuring, so this reads only the report.
  RankReport interim_report(std::uint32_t steps) {
    RankReport interim{.interim_steps = {std::exchange(reported_steps_, steps), steps},
                       .connections = report_.connections,
                       .events = std::exchange(report_.events, {})};
    for (const FlowReport& flow : report_.flows) {
      if (flow.step >= interim.interim_steps.first && flow.step < steps) interim.flows.push_back(flow);
    }
    return interim;
  }

  void find_ends() {
    std::vector<std::array<bool, 2>> used(round_.connections.size());  // by host and by GPU memory
    for (const Step& step : round_.steps) {
      for (const Flow& flow : step.flows) used[flow.connection].at(uses_gpu(step, flow) ? 1 : 0) = true;
    }
    for (std::size_t index = 0; index < round_.connections.size(); ++index) {
      if (used[index][0] || !used[index][1]) add_ends(index, false);
      if (used[index][1]) add_ends(index, true);
    }
  }

  void add_ends(std::size_t index, bool for_gpu) {
    const Connection& connection = round_.connections[index];
    for (const bool is_first : {true, false}) {
      const auto worker = std::ranges::find(own_, is_first ? connection.first : connection.second);
      if (worker == own_.end()) continue;
      const Endpoint& peer = setup_.endpoints[is_first ? connection.second : connection.first];
      const std::uint32_t id = channel_id_of(slice_.connection_ids[index], for_gpu);
      PortPart& part = parts_[worker - own_.begin()];
      places_[key_of(id, is_first)] = {static_cast<std::size_t>(worker - own_.begin()), part.ends.size()};
      part.ends.push_back({id, is_first, peer.rank});
      part.requests.push_back({peer,
                               is_first,
                               connection.flow_label,
                               pacing_seconds(slice_.connection_ids[index], peer),
                               {.queue_pairs = round_.queue_pairs, .on_gpu = for_gpu}});
    }
  }

  // On InfiniBand each rdma_cm connection asks the one subnet administrator for a path.
  [[nodiscard]] double pacing_seconds(std::uint32_t connection_id, const Endpoint& peer) const {
    constexpr double path_queries_per_second = 10'000;
    const bool asks =
        capabilities_of(setup_.settings.measure).uses_rdma_cm && peer.link_layer == LinkLayer::infiniband;
    return asks ? connection_id * round_.queue_pairs * setup_.settings.plan.memories.size() /
                      path_queries_per_second
                : 0;
  }

  void find_work() {
    for (PortPart& part : parts_) part.work_by_step.resize(round_.steps.size());
    for (std::size_t index = 0; index < round_.steps.size(); ++index) {
      const Step& step = round_.steps[index];
      for (const Flow& flow : step.flows) {
        for (const bool is_first : {true, false}) {
          const auto place = places_.find(
              key_of(channel_id_of(slice_.connection_ids[flow.connection], uses_gpu(step, flow)), is_first));
          if (place != places_.end()) add_work(place->second, index, flow, is_first != flow.reversed);
        }
      }
    }
  }

  void add_work(EndPlace place, std::size_t step_index, const Flow& flow, bool outgoing) {
    const Step& step = round_.steps[step_index];
    PortPart& part = parts_[place.worker];
    std::vector<ConnectionWork>& all = part.work_by_step[step_index];
    auto work = std::ranges::find(all, place.index, &ConnectionWork::connection);
    if (work == all.end()) {
      work = all.insert(work, {.connection = place.index,
                               .test = flow.background ? step.background_test : step.test,
                               .size_bytes = flow.background ? step.background_size_bytes : step.size_bytes,
                               .background = flow.background});
    }
    (outgoing ? work->outgoing : work->incoming) = true;
    part.requests[place.index].needs.add(work->test, work->size_bytes);
  }

  void trace() {
    pool_.run([&](std::size_t worker, PortDriver& driver) {
      parts_[worker].traces = PortTraces(round_, setup_, own_[worker], driver);
    });
    tree_.barrier({});
  }

  void set_up() {
    const double timeout_seconds = round_.probe_timeout_seconds;
    Stopwatch watch;
    pool_.run([&](std::size_t worker, PortDriver& driver) {
      parts_[worker].offers = driver.open(parts_[worker].requests);
    });
    report_.times.connecting_seconds += watch.lap();
    exchange_offers(1);
    std::uint32_t turns = 1;
    for_each_end([&](PortPart& part, std::size_t index, PortDriver& /*driver*/) {
      turns = std::max(turns, part.offers[index].turns);
    });
    report_.times.exchanging_seconds += watch.lap();
    pool_.run([&](std::size_t worker, PortDriver& driver) {
      driver.connect(parts_[worker].offers, timeout_seconds);
    });
    report_.times.connecting_seconds += watch.lap();
    // The second exchange says who is ready for the probe.
    for_each_end([](PortPart& part, std::size_t index, PortDriver& driver) {
      part.offers[index] = {driver.outcome(index)};
    });
    exchange_offers(turns);
    for_each_end([](PortPart& part, std::size_t index, PortDriver& driver) {
      if (!part.offers[index].outcome.ok()) driver.drop(index);
    });
    report_.times.exchanging_seconds += watch.lap();
    pool_.run([&](std::size_t /*worker*/, PortDriver& driver) { driver.probe(timeout_seconds); });
    report_.times.connecting_seconds += watch.lap();
    meet();
    for_each_end([](PortPart& part, std::size_t index, PortDriver& driver) {
      part.ends[index].failed_before_steps = !driver.outcome(index).ok();
    });
  }

  // Replaces each end's offer by the other end's, in one message to each partner rank. They may first be
  // busy for `turns` timeouts.
  void exchange_offers(std::uint32_t turns) {
    using Offers = std::vector<std::pair<EndKey, Offer>>;
    std::map<int, Offers> outgoing;
    double busy_seconds = 0;
    for_each_end([&](PortPart& part, std::size_t index, PortDriver& /*driver*/) {
      const ConnectionEnd& end = part.ends[index];
      outgoing[end.peer_rank].emplace_back(key_of(end.channel_id, !end.is_first),
                                           std::move(part.offers[index]));
      busy_seconds = std::max(busy_seconds, part.requests[index].start_delay_seconds);
    });
    std::map<int, wire::Bytes> messages;
    for (const auto& [rank, offers] : outgoing) messages[rank] = wire::encode(offers);
    for (const wire::Bytes& message :
         tree_.exchange(std::move(messages), turns * (busy_seconds + round_.probe_timeout_seconds))) {
      for (auto& [key, offer] : wire::decode<Offers>(message)) {
        const EndPlace place = places_.at(key);
        parts_[place.worker].offers[place.index] = std::move(offer);
      }
    }
  }

  // A barrier that also spreads which connections failed, so that no end waits out a timeout on one.
  void meet() {
    std::vector<std::uint32_t> failed;
    for_each_end([&](PortPart& part, std::size_t index, PortDriver& driver) {
      ConnectionEnd& end = part.ends[index];
      if (!driver.outcome(index).ok() && !end.announced) failed.push_back(end.channel_id);
    });
    for (const std::uint32_t channel_id : tree_.barrier(std::move(failed))) {
      for (const bool is_first : {true, false}) {
        const auto place = places_.find(key_of(channel_id, is_first));
        if (place == places_.end()) continue;
        pool_.driver(place->second.worker).drop(place->second.index);
        parts_[place->second.worker].ends[place->second.index].announced = true;
      }
    }
  }

  void run_step(std::uint32_t step) {
    const bool loaded = slice_.has_background[step] != 0;
    const double timeout_seconds = round_.stall_timeout_seconds > 0 && !on_gpu(round_.steps[step].memory)
                                       ? round_.stall_timeout_seconds
                                       : setup_.settings.measure.timeout_seconds;
    const auto measure = [&](std::size_t worker, PortDriver& driver) {
      const Stopwatch watch;
      const std::vector<ConnectionWork>& work = parts_[worker].work_by_step[step];
      const std::jthread timing = parts_[worker].traces.time_beside(work);
      parts_[worker].figures = driver.run_step(step, work, loaded, timeout_seconds);
      parts_[worker].step_seconds = watch.seconds();
    };
    pool_.run(measure, ThreadPool::Timed::yes,
              loaded ? std::function<void()>([this] { tree_.barrier({}); }) : nullptr);
    report_flows(step);
    float& longest_seconds = report_.step_seconds.emplace_back();
    for (const PortPart& part : parts_) longest_seconds = std::max(longest_seconds, part.step_seconds);
    report_connections();
    meet();
    if (!setup_.settings.measure.verify) return;
    pool_.run([&](std::size_t worker, PortDriver& driver) {
      parts_[worker].figures = driver.verify(parts_[worker].work_by_step[step], timeout_seconds);
    });
    report_flows(step);
    report_connections();
    meet();
  }

  void report_flows(std::uint32_t step) {
    for (const PortPart& part : parts_) {
      for (const FlowFigures& figures : part.figures) {
        const ConnectionEnd& end = part.ends[figures.connection];
        const Outcome outcome = figures.outgoing ? figures.outcome : figures.outcome.reversed();
        report_.flows.push_back({end.connection_id(), step, end.is_first != figures.outgoing, outcome,
                                 figures.latency, figures.transfer});
      }
    }
  }

  void report_connections() {
    report_.connections.clear();
    for_each_end([&](PortPart& part, std::size_t index, PortDriver& driver) {
      const ConnectionEnd& end = part.ends[index];
      const Outcome outcome = end.is_first ? driver.outcome(index) : driver.outcome(index).reversed();
      report_.connections.push_back({end.connection_id(), outcome, end.failed_before_steps,
                                     static_cast<float>(driver.setup_seconds(index)),
                                     part.requests[index].needs.on_gpu});
    });
    for (std::size_t worker = 0; worker < parts_.size(); ++worker) {
      for (Event& event : pool_.driver(worker).take_events()) {
        event.endpoint = own_[worker];
        report_.events.push_back(std::move(event));
      }
    }
  }

  template <class Visit>
  void for_each_end(const Visit& visit) {
    for (std::size_t worker = 0; worker < parts_.size(); ++worker) {
      for (std::size_t index = 0; index < parts_[worker].ends.size(); ++index)
        visit(parts_[worker], index, pool_.driver(worker));
    }
  }

  const RoundSlice& slice_;
  const Round& round_;
  const RunSetup& setup_;
  const std::vector<EndpointId>& own_;
  ThreadPool& pool_;
  RankTree& tree_;
  std::vector<PortPart> parts_;
  std::map<EndKey, EndPlace> places_;
  RankReport report_;
  std::uint32_t reported_steps_ = 0;
};

}  // namespace

RankReport execute_round(const RoundSlice& slice, const RunSetup& setup, const std::vector<EndpointId>& own,
                         ThreadPool& pool, RankTree& tree) {
  return RoundExecutor(slice, setup, own, pool, tree).execute();
}

}  // namespace fabscope::sweep
