#include "rounds.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "fabscope/plan/first_fit.hpp"

namespace fabscope::retest {
namespace {

using diagnosis::LabelledFlow;
using diagnosis::Recheck;
using Purpose = Recheck::Purpose;

constexpr std::size_t most_steps_of_a_kind = 2400;
constexpr std::size_t most_traces = 8192;  // of a wave
constexpr std::size_t most_failed_connections = 8192;
constexpr std::uint32_t most_failed_connections_per_endpoint = max_connections_per_endpoint / 8;
// Software takes long over each, and a round that is under way cannot be stopped.
constexpr std::size_t steps_per_round = 32;
constexpr std::size_t steps_per_round_in_software = 8;

// Flows that run at once.
struct Batch {
  const Recheck* like = nullptr;
  std::vector<LabelledFlow> flows;
};

auto kind_of(const Recheck& one) {
  return std::tuple(one.purpose, one.alone, one.queue_pairs, one.test, one.size_bytes, one.load, one.memory);
}

std::vector<Batch> pack(std::span<const Recheck> rechecks) {
  std::vector<Batch> batches;
  FirstFit fit;
  std::unordered_map<std::uint64_t, std::uint32_t> numbers;
  std::vector<std::uint32_t> needs;
  for (const Recheck& recheck : rechecks) {
    needs.clear();
    for (const std::uint64_t need : recheck.needs)
      needs.push_back(numbers.try_emplace(need, numbers.size()).first->second);
    const std::size_t place = recheck.alone ? batches.size() : fit.place(needs);
    if (place >= most_steps_of_a_kind) continue;
    if (place == batches.size()) batches.push_back({&recheck});
    batches[place].flows.insert(batches[place].flows.end(), recheck.flows.begin(), recheck.flows.end());
  }
  return batches;
}

class RoundBuilder {
 public:
  RoundBuilder(const Settings& settings, const Recheck& like)
      : settings_(settings), purpose_(like.purpose), load_(like.load) {
    round_.phase = Phase::retest;
    round_.queue_pairs = like.queue_pairs != 0 ? like.queue_pairs : settings.plan.queue_pairs;
    round_.probe_timeout_seconds = settings.measure.timeout_seconds;
    round_.traces = like.purpose == Purpose::timed_trace;
    own_queue_pairs_ = like.queue_pairs;
  }

  // Two endpoints have one connection in a round, and so one flow label.
  [[nodiscard]] bool admits(const Batch& batch, std::size_t most_steps) const {
    const Purpose purpose = batch.like->purpose;
    if (purpose == Purpose::failure || purpose_ == Purpose::failure) return purpose == purpose_;
    if (purpose == Purpose::timed_trace || purpose_ == Purpose::timed_trace) return false;
    // Flows that are judged together by their round have it to themselves.
    if (purpose == Purpose::rails_at_once || purpose_ == Purpose::rails_at_once) return false;
    // A leaf's uplinks are judged by the round, too.
    if ((batch.like->load == Load::uplinks || load_ == Load::uplinks) && purpose != purpose_) return false;
    if (round_.steps.size() >= most_steps || batch.like->queue_pairs != own_queue_pairs_) return false;
    std::map<EndpointId, std::uint32_t> more;
    return std::ranges::all_of(batch.flows, [&](const LabelledFlow& flow) {
      const auto connection = connections_.find(std::minmax(flow.src, flow.dst));
      if (connection != connections_.end())
        return round_.connections[connection->second].flow_label == flow.flow_label;
      return std::max(connections_of(flow.src) + ++more[flow.src],
                      connections_of(flow.dst) + ++more[flow.dst]) <= max_connections_per_endpoint / 2;
    });
  }

  void add(const Batch& batch) {
    const Recheck& like = *batch.like;
    Step step{.test = like.test, .size_bytes = like.size_bytes, .load = like.load, .memory = like.memory};
    // A queue on the way back would hold up the routers' replies.
    const bool one_way = like.load == Load::uplinks || round_.traces;
    const bool both_ways =
        is_ping_pong(like.test) || (settings_.plan.bidirectional && !is_latency(like.test) && !one_way);
    const bool failed = like.purpose == Purpose::failure;
    std::set<std::pair<std::uint32_t, bool>> seen;
    for (const LabelledFlow& flow : batch.flows) {
      const bool is_new = !connections_.contains(std::minmax(flow.src, flow.dst));
      const std::uint32_t most = failed ? most_failed_connections_per_endpoint : max_connections_per_endpoint;
      if (is_new && (std::max(connections_of(flow.src), connections_of(flow.dst)) >= most ||
                     (failed && connections_.size() >= most_failed_connections)))
        continue;
      const std::uint32_t connection =
          connections_.try_emplace(std::minmax(flow.src, flow.dst), round_.connections.size()).first->second;
      if (is_new) {
        round_.connections.push_back({flow.src, flow.dst, flow.flow_label});
        ++connection_counts_[flow.src];
        ++connection_counts_[flow.dst];
      }
      const bool reversed = round_.connections[connection].first != flow.src;
      if (seen.emplace(connection, reversed).second) step.flows.push_back({connection, reversed});
      if (both_ways && seen.emplace(connection, !reversed).second)
        step.flows.push_back({connection, !reversed});
    }
    if (!step.flows.empty()) round_.steps.push_back(std::move(step));
  }

  Round take() { return std::move(round_); }

 private:
  [[nodiscard]] std::uint32_t connections_of(EndpointId id) const {
    const auto found = connection_counts_.find(id);
    return found == connection_counts_.end() ? 0 : found->second;
  }

  const Settings& settings_;
  Purpose purpose_;
  Load load_;
  std::uint16_t own_queue_pairs_ = 0;
  Round round_;
  std::map<std::pair<EndpointId, EndpointId>, std::uint32_t> connections_;
  std::unordered_map<EndpointId, std::uint32_t> connection_counts_;
};

// Nothing connects in it, so a pair may have many labels. Each is traced both ways.
Round round_of_traces(const std::vector<Recheck>& rechecks) {
  std::set<std::tuple<EndpointId, EndpointId, std::uint32_t>> seen;
  Round round{.phase = Phase::retest, .traces = true};
  for (const Recheck& recheck : rechecks) {
    if (recheck.purpose != Purpose::trace) continue;
    for (const auto& [src, dst, flow_label] : recheck.flows) {
      if (seen.size() < most_traces &&
          seen.emplace(std::min(src, dst), std::max(src, dst), flow_label).second)
        round.connections.push_back({src, dst, flow_label});
    }
  }
  return round;
}

}  // namespace

std::deque<Round> rounds_of(std::vector<Recheck> rechecks, const Settings& settings, bool software) {
  std::ranges::stable_sort(rechecks, {}, kind_of);
  std::deque<Round> rounds;
  if (Round traces = round_of_traces(rechecks); !traces.connections.empty())
    rounds.push_back(std::move(traces));
  std::erase_if(rechecks, [](const Recheck& one) { return one.purpose == Purpose::trace; });
  std::vector<Batch> batches;
  for (auto first = rechecks.begin(); first != rechecks.end();) {
    const auto last = std::find_if(first, rechecks.end(),
                                   [&](const Recheck& one) { return kind_of(one) != kind_of(*first); });
    std::ranges::move(pack({first, last}), std::back_inserter(batches));
    first = last;
  }
  for (std::size_t next = 0; next < batches.size();) {
    RoundBuilder builder(settings, *batches[next].like);
    do {
      builder.add(batches[next++]);
    } while (next < batches.size() &&
             builder.admits(batches[next], software ? steps_per_round_in_software : steps_per_round));
    rounds.push_back(builder.take());
  }
  return rounds;
}

}  // namespace fabscope::retest
