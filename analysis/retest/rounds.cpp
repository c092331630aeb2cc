#include "rounds.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

namespace fabscope::retest {
namespace {

struct OpenBatch {
  Batch flows;
  std::unordered_set<std::uint64_t> taken;

  [[nodiscard]] bool admits(const Recheck& recheck, std::size_t width) const {
    return flows.size() < width && flows.front().test == recheck.test &&
           flows.front().size_bytes == recheck.size_bytes &&
           std::ranges::none_of(recheck.needs, [&](std::uint64_t need) { return taken.contains(need); });
  }
};

class RoundBuilder {
 public:
  explicit RoundBuilder(const RoundShape& shape)
      : shape_(shape),
        round_{.phase = Phase::retest,
               .queue_pairs = shape.queue_pairs,
               .probe_timeout_seconds = shape.timeout_seconds} {}

  // Two endpoints have one link in a round, and so one flow label.
  [[nodiscard]] bool admits(const Batch& batch) const {
    return round_.steps.size() < shape_.max_steps && std::ranges::all_of(batch, [&](const Recheck& recheck) {
             const auto link = links_.find(std::minmax(recheck.src, recheck.dst));
             return link == links_.end() || round_.links[link->second].flow_label == recheck.flow_label;
           });
  }

  void add(const Batch& batch) {
    Step step{.test = batch.front().test, .size_bytes = batch.front().size_bytes, .load = shape_.load};
    for (const Recheck& recheck : batch) {
      const auto [link, is_new] =
          links_.try_emplace(std::minmax(recheck.src, recheck.dst), round_.links.size());
      if (is_new) round_.links.push_back({recheck.src, recheck.dst, recheck.flow_label});
      const bool reversed = round_.links[link->second].first != recheck.src;
      step.flows.push_back({link->second, reversed});
      if (is_ping_pong(step.test) || (shape_.bidirectional && !is_latency(step.test)))
        step.flows.push_back({link->second, !reversed});
    }
    round_.steps.push_back(std::move(step));
  }

  Round take() { return std::move(round_); }

 private:
  RoundShape shape_;
  Round round_;
  std::map<std::pair<EndpointId, EndpointId>, std::uint32_t> links_;
};

}  // namespace

std::vector<Batch> pack(const std::vector<Recheck>& rechecks, std::size_t width, std::size_t max_batches) {
  std::vector<OpenBatch> open;
  for (const Recheck& recheck : rechecks) {
    auto batch = std::ranges::find_if(open, [&](const OpenBatch& one) { return one.admits(recheck, width); });
    if (batch == open.end()) {
      if (open.size() == max_batches) continue;
      batch = open.emplace(open.end());
    }
    batch->flows.push_back(recheck);
    batch->taken.insert(recheck.needs.begin(), recheck.needs.end());
  }
  std::vector<Batch> batches;
  for (OpenBatch& batch : open) batches.push_back(std::move(batch.flows));
  return batches;
}

std::vector<Round> rounds_of(const std::vector<Batch>& batches, const RoundShape& shape) {
  std::vector<Round> rounds;
  for (std::size_t next = 0; next < batches.size();) {
    RoundBuilder builder(shape);
    while (next < batches.size() && builder.admits(batches[next])) builder.add(batches[next++]);
    rounds.push_back(builder.take());
  }
  return rounds;
}

}  // namespace fabscope::retest
