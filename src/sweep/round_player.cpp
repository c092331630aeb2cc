#include "round_player.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace fabscope::sweep {
namespace {

// One end of a link at one of this rank's ports.
struct LinkEnd {
  std::uint32_t link_id = 0;
  bool is_first = false;
  int peer_rank = 0;
  bool announced = false;  // its failure is known to the other end
  bool failed_before_steps = false;
};

struct PortPart {
  std::vector<LinkEnd> ends;
  std::vector<LinkRequest> requests;
  std::vector<Offer> offers;
  std::vector<std::vector<LinkWork>> work_by_step;
  std::vector<FlowFigures> figures;
  float step_seconds = 0;
};

struct EndPlace {
  std::size_t member = 0;
  std::size_t index = 0;
};

// A link's id and which of its ends.
using EndKey = std::uint64_t;
EndKey key_of(std::uint32_t link_id, bool is_first) { return EndKey{link_id} * 2 + (is_first ? 1 : 0); }

class RoundPlayer {
 public:
  RoundPlayer(const Share& share, const Roster& roster, const std::vector<EndpointId>& own, Crew& crew,
              Team& team)
      : share_(share),
        round_(share.round),
        roster_(roster),
        own_(own),
        crew_(crew),
        team_(team),
        parts_(own.size()) {
    find_ends();
    find_work();
    team_.report_interims_with([this](std::uint32_t steps) { return wire::encode(interim_report(steps)); });
  }
  ~RoundPlayer() { team_.report_interims_with({}); }
  RoundPlayer(const RoundPlayer&) = delete;
  RoundPlayer& operator=(const RoundPlayer&) = delete;

  RankReport play() {
    const Stopwatch whole;
    set_up();
    for (std::uint32_t step = 0; step < round_.steps.size(); ++step) {
      if (step > 0) team_.note_finished_steps(step);
      run_step(step);
    }
    report_links();
    report_.times.whole_seconds = whole.seconds();
    return std::move(report_);
  }

 private:
  // The crew may be measuring, so this reads only the report.
  RankReport interim_report(std::uint32_t steps) {
    RankReport interim{.interim_steps = {std::exchange(reported_steps_, steps), steps},
                       .links = report_.links,
                       .events = std::exchange(report_.events, {})};
    for (const FlowReport& flow : report_.flows) {
      if (flow.step >= interim.interim_steps.first && flow.step < steps) interim.flows.push_back(flow);
    }
    return interim;
  }

  void find_ends() {
    for (std::size_t index = 0; index < round_.links.size(); ++index) {
      const Link& link = round_.links[index];
      for (const bool is_first : {true, false}) {
        const auto member = std::ranges::find(own_, is_first ? link.first : link.second);
        if (member == own_.end()) continue;
        const Endpoint& peer = roster_.endpoints[is_first ? link.second : link.first];
        const std::uint32_t id = share_.link_ids[index];
        PortPart& part = parts_[member - own_.begin()];
        places_[key_of(id, is_first)] = {static_cast<std::size_t>(member - own_.begin()), part.ends.size()};
        part.ends.push_back({id, is_first, peer.rank});
        part.requests.push_back(
            {peer, is_first, link.flow_label, pacing_seconds(id, peer), {.queue_pairs = round_.queue_pairs}});
      }
    }
  }

  // On InfiniBand each rdma_cm connection asks the one subnet administrator for a path.
  [[nodiscard]] double pacing_seconds(std::uint32_t link_id, const Endpoint& peer) const {
    constexpr double path_queries_per_second = 10'000;
    const bool asks =
        roster_.settings.measure.transport == Transport::cm && peer.link_layer == LinkLayer::infiniband;
    return asks ? link_id * round_.queue_pairs / path_queries_per_second : 0;
  }

  void find_work() {
    for (PortPart& part : parts_) part.work_by_step.resize(round_.steps.size());
    for (std::size_t index = 0; index < round_.steps.size(); ++index) {
      const Step& step = round_.steps[index];
      for (const Flow& flow : step.flows) {
        for (const bool is_first : {true, false}) {
          const auto place = places_.find(key_of(share_.link_ids[flow.link], is_first));
          if (place != places_.end()) add_work(place->second, index, flow, is_first != flow.reversed);
        }
      }
    }
  }

  void add_work(EndPlace place, std::size_t step_index, const Flow& flow, bool outgoing) {
    const Step& step = round_.steps[step_index];
    PortPart& part = parts_[place.member];
    std::vector<LinkWork>& all = part.work_by_step[step_index];
    auto work = std::ranges::find(all, place.index, &LinkWork::link);
    if (work == all.end()) {
      work = all.insert(work, {.link = place.index,
                               .test = flow.background ? step.background_test : step.test,
                               .size_bytes = flow.background ? step.background_size_bytes : step.size_bytes,
                               .background = flow.background});
    }
    (outgoing ? work->outgoing : work->incoming) = true;
    part.requests[place.index].needs.add(work->test, work->size_bytes);
  }

  void set_up() {
    const double timeout_seconds = round_.probe_timeout_seconds;
    Stopwatch watch;
    crew_.run([&](std::size_t member, PortDriver& driver) {
      parts_[member].offers = driver.open(parts_[member].requests);
    });
    report_.times.connecting_seconds += watch.lap();
    swap_offers();
    report_.times.exchanging_seconds += watch.lap();
    crew_.run([&](std::size_t member, PortDriver& driver) {
      driver.connect(parts_[member].offers, timeout_seconds);
    });
    report_.times.connecting_seconds += watch.lap();
    // The second swap says who is ready for the probe.
    for_each_end([](PortPart& part, std::size_t index, PortDriver& driver) {
      part.offers[index] = {driver.outcome(index)};
    });
    swap_offers();
    for_each_end([](PortPart& part, std::size_t index, PortDriver& driver) {
      if (!part.offers[index].outcome.ok()) driver.drop(index);
    });
    report_.times.exchanging_seconds += watch.lap();
    crew_.run([&](std::size_t /*member*/, PortDriver& driver) { driver.probe(timeout_seconds); });
    report_.times.connecting_seconds += watch.lap();
    meet();
    for_each_end([](PortPart& part, std::size_t index, PortDriver& driver) {
      part.ends[index].failed_before_steps = !driver.outcome(index).ok();
    });
  }

  // Replaces each end's offer by the other end's, in one message to each partner rank.
  void swap_offers() {
    using Offers = std::vector<std::pair<EndKey, Offer>>;
    std::map<int, Offers> outgoing;
    double busy_seconds = 0;
    for_each_end([&](PortPart& part, std::size_t index, PortDriver& /*driver*/) {
      const LinkEnd& end = part.ends[index];
      outgoing[end.peer_rank].emplace_back(key_of(end.link_id, !end.is_first), std::move(part.offers[index]));
      busy_seconds = std::max(busy_seconds, part.requests[index].start_delay_seconds);
    });
    std::map<int, wire::Bytes> messages;
    for (const auto& [rank, offers] : outgoing) messages[rank] = wire::encode(offers);
    for (const wire::Bytes& message :
         team_.swap(std::move(messages), busy_seconds + round_.probe_timeout_seconds)) {
      for (auto& [key, offer] : wire::decode<Offers>(message)) {
        const EndPlace place = places_.at(key);
        parts_[place.member].offers[place.index] = std::move(offer);
      }
    }
  }

  // A barrier that also spreads which links failed, so that no end waits out a timeout on one.
  void meet() {
    std::vector<std::uint32_t> failed;
    for_each_end([&](PortPart& part, std::size_t index, PortDriver& driver) {
      LinkEnd& end = part.ends[index];
      if (!driver.outcome(index).ok() && !end.announced) failed.push_back(end.link_id);
    });
    for (const std::uint32_t link_id : team_.barrier(std::move(failed))) {
      for (const bool is_first : {true, false}) {
        const auto place = places_.find(key_of(link_id, is_first));
        if (place == places_.end()) continue;
        crew_.driver(place->second.member).drop(place->second.index);
        parts_[place->second.member].ends[place->second.index].announced = true;
      }
    }
  }

  void run_step(std::uint32_t step) {
    const bool loaded = share_.has_background[step] != 0;
    const auto measure = [&](std::size_t member, PortDriver& driver) {
      const Stopwatch watch;
      parts_[member].figures = driver.run_step(step, parts_[member].work_by_step[step], loaded);
      parts_[member].step_seconds = watch.seconds();
    };
    crew_.run(measure, Crew::Timed::yes,
              loaded ? std::function<void()>([this] { team_.barrier({}); }) : nullptr);
    report_flows(step);
    float& longest_seconds = report_.step_seconds.emplace_back();
    for (const PortPart& part : parts_) longest_seconds = std::max(longest_seconds, part.step_seconds);
    report_links();
    meet();
    if (!roster_.settings.measure.verify) return;
    crew_.run([&](std::size_t member, PortDriver& driver) {
      parts_[member].figures = driver.verify(parts_[member].work_by_step[step]);
    });
    report_flows(step);
    meet();
  }

  void report_flows(std::uint32_t step) {
    for (const PortPart& part : parts_) {
      for (const FlowFigures& figures : part.figures) {
        const LinkEnd& end = part.ends[figures.link];
        const Outcome outcome = figures.outgoing ? figures.outcome : figures.outcome.reversed();
        report_.flows.push_back({end.link_id, step, end.is_first != figures.outgoing, outcome,
                                 figures.latency, figures.transfer});
      }
    }
  }

  void report_links() {
    report_.links.clear();
    for_each_end([&](PortPart& part, std::size_t index, PortDriver& driver) {
      const LinkEnd& end = part.ends[index];
      const Outcome outcome = end.is_first ? driver.outcome(index) : driver.outcome(index).reversed();
      report_.links.push_back(
          {end.link_id, outcome, end.failed_before_steps, static_cast<float>(driver.setup_seconds(index))});
    });
    for (std::size_t member = 0; member < parts_.size(); ++member) {
      for (Event& event : crew_.driver(member).take_events()) {
        event.endpoint = own_[member];
        report_.events.push_back(std::move(event));
      }
    }
  }

  template <class Visit>
  void for_each_end(const Visit& visit) {
    for (std::size_t member = 0; member < parts_.size(); ++member) {
      for (std::size_t index = 0; index < parts_[member].ends.size(); ++index)
        visit(parts_[member], index, crew_.driver(member));
    }
  }

  const Share& share_;
  const Round& round_;
  const Roster& roster_;
  const std::vector<EndpointId>& own_;
  Crew& crew_;
  Team& team_;
  std::vector<PortPart> parts_;
  std::map<EndKey, EndPlace> places_;
  RankReport report_;
  std::uint32_t reported_steps_ = 0;
};

}  // namespace

RankReport play_round(const Share& share, const Roster& roster, const std::vector<EndpointId>& own,
                      Crew& crew, Team& team) {
  return RoundPlayer(share, roster, own, crew, team).play();
}

}  // namespace fabscope::sweep
