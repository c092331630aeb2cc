// Rails that share a link which is too small for all of them measure bandwidth one after another.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "fabscope/core/host.hpp"
#include "fabscope/plan/calibration.hpp"

namespace fabscope {
namespace {

// A shared link's rate, and what each rail asks of it.
using Constraint = std::pair<double, std::map<std::int32_t, double>>;

// By design, so that one host's fault does not change how all are measured.
std::set<Constraint> constraints_of(std::vector<Endpoint> endpoints, Memory memory) {
  std::map<std::string_view, std::vector<const Endpoint*>> hosts;
  for (Endpoint& port : endpoints) {
    port = as_seen_from(memory, std::move(port));
    if (port.rail != no_rail) hosts[port.host].push_back(&port);
  }
  std::set<Constraint> constraints;
  for (const auto& [host, ports] : hosts) {
    for (const SharedLink& link : shared_links(ports)) {
      if (!link.is_oversubscribed()) continue;
      Constraint constraint{link.design_gbps, {}};
      for (const Endpoint* port : link.ports) constraint.second[port->rail] = demand_gbps(*port);
      constraints.insert(std::move(constraint));
    }
  }
  return constraints;
}

bool fits_beside(std::int32_t rail, const std::set<std::int32_t>& turn,
                 const std::set<Constraint>& constraints) {
  return std::ranges::all_of(constraints, [&](const Constraint& constraint) {
    const auto& [capacity_gbps, demands] = constraint;
    double gbps = 0;
    for (const auto& [other, demand] : demands) gbps += turn.contains(other) ? demand : 0;
    return !demands.contains(rail) || gbps == 0 || gbps + demands.at(rail) <= capacity_gbps;
  });
}

}  // namespace

void plan_turns(RunInfo& run) {
  const Turns asked = run.settings.plan.turns;
  if (asked == Turns::never) return;
  std::set<Constraint> constraints;
  for (const Memory memory : run.settings.plan.memories)
    constraints.merge(constraints_of(run.endpoints, memory));
  std::map<std::int32_t, std::uint16_t> turn_of_rail;
  for (const Endpoint& port : run.endpoints) {
    if (port.rail != no_rail) turn_of_rail[port.rail] = 0;
  }
  std::vector<std::set<std::int32_t>> turns;
  for (auto& [rail, turn] : turn_of_rail) {
    while (turn < turns.size() && (asked == Turns::always || !fits_beside(rail, turns[turn], constraints)))
      ++turn;
    if (turn == turns.size()) turns.emplace_back();
    turns[turn].insert(rail);
  }
  if (turns.size() < 2) return;
  for (Endpoint& port : run.endpoints) {
    if (port.rail != no_rail) port.turn = turn_of_rail[port.rail];
  }
  run.calibration.push_back(
      fmt::format("The rails measure bandwidth in {} turns, {}.", turns.size(),
                  asked == Turns::always ? "as --turns asks"
                                         : "since ports share a PCIe link or a cable; --turns overrides it"));
}

void take_turns(Round& round, const std::vector<Endpoint>& endpoints) {
  const auto has_turn = [&](const Connection& connection) {
    return endpoints[connection.first].turn + endpoints[connection.second].turn > 0;
  };
  if (std::ranges::none_of(round.connections, has_turn)) return;
  std::vector<Step> steps;
  for (Step& step : round.steps) {
    if (is_latency(step.test)) {
      steps.push_back(std::move(step));
      continue;
    }
    std::vector<bool> runs_forward(round.connections.size());
    for (const Flow& flow : step.flows)
      runs_forward[flow.connection] = runs_forward[flow.connection] || !flow.reversed;
    // By the turns of sender and receiver. Two directions that run at once stay together.
    std::map<std::pair<std::uint16_t, std::uint16_t>, std::vector<Flow>> turns;
    for (const Flow& flow : std::exchange(step.flows, {})) {
      const std::uint16_t first = endpoints[round.connections[flow.connection].first].turn;
      const std::uint16_t second = endpoints[round.connections[flow.connection].second].turn;
      turns[runs_forward[flow.connection] ? std::pair(first, second) : std::pair(second, first)].push_back(
          flow);
    }
    for (auto& [turn, flows] : turns) steps.emplace_back(step).flows = std::move(flows);
  }
  round.steps = std::move(steps);
}

}  // namespace fabscope
