#include "ports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fabscope::plan {

Ports::Ports(const std::vector<Endpoint>& endpoints)
    : ports_(endpoints.size()),
      parked_outward_(endpoints.size()),
      parked_inward_(endpoints.size()),
      parked_with_rows_(endpoints.size()) {
  for (EndpointId id = 0; id < endpoints.size(); ++id) {
    const Endpoint& endpoint = endpoints[id];
    if (endpoint.rail == no_rail || endpoint.state == PortState::active) continue;
    ports_[id].missing = endpoint.state == PortState::missing;
    set_aside(id, Trouble::silent, failure(Status::port_down, Stage::setup, Reason::none, End::source),
              fmt::format("the port's state at the start is {}", name_of(endpoint.state)));
    // Its state is the finding, and must leave no trace once a later job has it back.
    if (endpoint.has_left()) events_.pop_back();
  }
}

void Ports::note_failure(const Pair& pair, const Outcome& outcome, Trouble trouble) {
  const auto count_against = [&](EndpointId id) {
    Streak& streak = ports_[id].streak(trouble);
    if (++streak.length >= streak.limit) any_suspect_[static_cast<std::size_t>(trouble)] = true;
    if (trouble == Trouble::silent && streak.length >= Streak::first_limit)
      ports_[id].had_silent_streak = true;
  };
  if (outcome.end != End::destination) count_against(pair.first);
  if (outcome.end != End::source) count_against(pair.second);
}

void Ports::note_success(const Pair& pair, Trouble trouble) {
  const auto clear = [&](EndpointId id, EndpointId partner) {
    Port& port = ports_[id];
    port.streak(trouble).length = 0;
    if (port.good_partners[0] != partner) port.good_partners = {partner, port.good_partners[0]};
    if (port.aside && port.trouble == trouble) reinstate(id);
  };
  clear(pair.first, pair.second);
  clear(pair.second, pair.first);
}

void Ports::note_late_answer(const Pair& pair) {
  for (const EndpointId id : {pair.first, pair.second}) {
    if (!ports_[id].had_silent_streak || ++ports_[id].late_answers != Streak::first_limit) continue;
    events_.push_back({.kind = EventKind::fell_silent,
                       .endpoint = id,
                       .detail = "it missed short probes in a row, and answered their retries"});
  }
}

std::vector<EndpointId> Ports::suspects(Trouble trouble, bool closing) {
  any_suspect_[static_cast<std::size_t>(trouble)] = false;
  std::vector<EndpointId> ids;
  for (EndpointId id = 0; id < ports_.size(); ++id) {
    const Port& port = ports_[id];
    const Streak& streak = port.streak(trouble);
    // In a fabric of three hosts no streak is longer than two, and the last retry round has room to spare.
    const std::uint32_t limit = closing && trouble == Trouble::silent ? streak.limit - 1 : streak.limit;
    const bool due = port.aside
                         ? closing && port.trouble == trouble && !port.missing && !port.had_closing_test
                         : streak.length >= limit;
    if (due) ids.push_back(id);
  }
  return ids;
}

void Ports::set_aside(EndpointId id, Trouble trouble, const Outcome& cause, std::string detail) {
  Port& port = ports_[id];
  port.aside = true;
  port.trouble = trouble;
  port.cause = cause;
  port.streaks = {};
  events_.push_back({.kind = EventKind::set_aside, .endpoint = id, .detail = std::move(detail)});
}

void Ports::clear_suspicion(EndpointId id, Trouble trouble) {
  // A port behind a dead cable goes on failing, and each test of it costs a full timeout.
  constexpr std::uint32_t patience = 16;
  constexpr std::uint32_t highest_limit = 1U << 20;
  Streak& streak = ports_[id].streak(trouble);
  streak = {0, std::min(streak.limit * patience, highest_limit)};
}

void Ports::reinstate(EndpointId id) {
  ports_[id].aside = false;
  ports_[id].streaks = {};
  events_.push_back({.kind = EventKind::reinstated, .endpoint = id, .detail = "the port answers again"});
  for (const Pair& pair : take_unmeasured(id)) released_.push_back(pair);
  for (const Pair& pair : std::exchange(parked_with_rows_[id], {})) released_.push_back(pair);
}

void Ports::park(const Pair& pair) {
  const bool first_waits = ports_[pair.first].aside && !ports_[pair.second].missing;
  const EndpointId owner = first_waits ? pair.first : pair.second;
  const EndpointId partner = first_waits ? pair.second : pair.first;
  if (pair.failures > 0) {
    parked_with_rows_[owner].push_back({pair.first, pair.second, pair.both_ways, false, pair.failures});
    return;
  }
  if (first_waits || pair.both_ways) parked_outward_.insert(owner, partner);
  if (!first_waits || pair.both_ways) parked_inward_.insert(owner, partner);
}

Batch Ports::take_unmeasured(EndpointId id) {
  Batch pairs;
  const std::vector<EndpointId> outward = parked_outward_.take(id);
  for (const EndpointId partner : outward)
    pairs.push_back({id, partner, parked_inward_.contains(id, partner)});
  for (const EndpointId partner : parked_inward_.take(id)) {
    if (!std::binary_search(outward.begin(), outward.end(), partner)) pairs.push_back({partner, id, false});
  }
  return pairs;
}

}  // namespace fabscope::plan
