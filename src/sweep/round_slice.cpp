#include "round_slice.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace fabscope::sweep {
namespace {

constexpr std::uint32_t nowhere = UINT32_MAX;

// Where a connection went: into the slices of its two ends.
struct ConnectionCopy {
  std::uint32_t slice = nowhere;
  std::uint32_t index = 0;
};

std::uint32_t subtree_of(int rank, const std::vector<Subtree>& subtrees) {
  const auto found = std::ranges::upper_bound(subtrees, rank, {}, &Subtree::end);
  return found != subtrees.end() && found->contains(rank) ? found - subtrees.begin() : nowhere;
}

}  // namespace

RoundSlice whole_slice(Round round) {
  RoundSlice slice{.connection_ids = std::vector<std::uint32_t>(round.connections.size())};
  std::iota(slice.connection_ids.begin(), slice.connection_ids.end(), 0);
  for (const Step& step : round.steps)
    slice.has_background.push_back(std::ranges::any_of(step.flows, &Flow::background));
  slice.round = std::move(round);
  return slice;
}

std::vector<RoundSlice> split_slice(const RoundSlice& slice, const std::vector<Subtree>& subtrees,
                                    const std::vector<Endpoint>& endpoints) {
  const Round& round = slice.round;
  RoundSlice empty{.round = {round.index, round.phase, round.queue_pairs, round.probe_timeout_seconds,
                             round.stall_timeout_seconds},
                   .has_background = slice.has_background};
  empty.round.traces = round.traces;
  for (const Step& step : round.steps) {
    empty.round.steps.push_back({step.test,
                                 step.size_bytes,
                                 step.load,
                                 {},
                                 step.background_test,
                                 step.background_size_bytes,
                                 step.memory});
  }
  std::vector<RoundSlice> parts(subtrees.size(), empty);

  std::vector<std::array<ConnectionCopy, 2>> copies(round.connections.size());
  for (std::size_t index = 0; index < round.connections.size(); ++index) {
    const Connection& connection = round.connections[index];
    const std::uint32_t first = subtree_of(endpoints[connection.first].rank, subtrees);
    const std::uint32_t second = subtree_of(endpoints[connection.second].rank, subtrees);
    copies[index] = {ConnectionCopy{first}, ConnectionCopy{second == first ? nowhere : second}};
    for (ConnectionCopy& copy : copies[index]) {
      if (copy.slice == nowhere) continue;
      RoundSlice& part = parts[copy.slice];
      copy.index = part.connection_ids.size();
      part.round.connections.push_back(connection);
      part.connection_ids.push_back(slice.connection_ids[index]);
    }
  }
  for (std::size_t step = 0; step < round.steps.size(); ++step) {
    for (const Flow& flow : round.steps[step].flows) {
      for (const ConnectionCopy& copy : copies[flow.connection]) {
        if (copy.slice != nowhere)
          parts[copy.slice].round.steps[step].flows.push_back({copy.index, flow.reversed, flow.background});
      }
    }
  }
  return parts;
}

OrderParts round_orders(const RoundSlice& slice, Subtree ranks, const std::vector<Endpoint>& endpoints) {
  std::vector<Subtree> subtrees = ranks.children();
  subtrees.insert(subtrees.begin(), {ranks.first, ranks.first + 1});
  OrderParts orders;
  for (const RoundSlice& part : split_slice(slice, subtrees, endpoints))
    orders.push_back({OrderKind::round, wire::encode(part)});
  return orders;
}

}  // namespace fabscope::sweep
