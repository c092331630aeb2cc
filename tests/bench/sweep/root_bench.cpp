// What rank 0 alone does for each round of 1,024 hosts by 8 rails: the median milliseconds of each part. Its
// argument is a result file to write.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabscope/core/wire.hpp"
#include "fabscope/model/model.hpp"
#include "fabscope/plan/sweep_planner.hpp"
#include "fabscope/store/run_writer.hpp"
#include "sweep/orders.hpp"
#include "sweep/reports.hpp"
#include "sweep/share.hpp"
#include "sweep/stopwatch.hpp"

namespace fabscope::sweep {
namespace {

constexpr int hosts = 1024;
constexpr int rails = 8;
using RankReplies = std::vector<std::pair<int, wire::Bytes>>;

// What each child of rank 0 sends it after the round.
std::vector<wire::Bytes> replies_to(const Round& round, const std::vector<Subtree>& subtrees) {
  std::vector<RankReport> reports(hosts);
  for (std::uint32_t link = 0; link < round.links.size(); ++link) {
    for (const EndpointId end : {round.links[link].first, round.links[link].second})
      reports[end / rails].links.push_back({link});
  }
  for (std::uint32_t step = 0; step < round.steps.size(); ++step) {
    for (const Flow& flow : round.steps[step].flows) {
      reports[blank_row(round, round.steps[step], flow).src / rails].flows.push_back(
          {.link = flow.link, .step = step, .reversed = flow.reversed});
    }
  }
  std::vector<wire::Bytes> messages;
  for (const Subtree& subtree : subtrees) {
    RankReplies replies;
    for (int rank = subtree.first; rank < subtree.end; ++rank)
      replies.emplace_back(rank, wire::encode(reports[rank]));
    messages.push_back(wire::encode(replies));
  }
  return messages;
}

void time_rounds(const std::string& path) {
  model::FabricModel fabric({.shape = {.hosts = hosts, .rails = rails, .hosts_per_leaf = 32}}, {});
  RunInfo run = fabric.info();
  for (EndpointId id = 0; id < run.endpoints.size(); ++id) run.endpoints[id].rank = id / rails;
  std::vector<Subtree> subtrees = Subtree{0, hosts}.children();
  subtrees.insert(subtrees.begin(), {0, 1});
  const std::unique_ptr<Planner> planner = make_sweep_planner(run, fabric);
  RunWriter writer(path, run, WriteMode::create);

  std::map<std::string, std::vector<double>> seconds;
  for (int index = 0; index < 101; ++index) {
    Stopwatch watch;
    const Round round = planner->next().value();
    const wire::Bytes order = wire::encode(whole_share(round));
    seconds["plan"].push_back(watch.lap());
    for (const Share& part : split_share(wire::decode<Share>(order), subtrees, run.endpoints))
      wire::encode(Order{OrderKind::round, wire::encode(part)});
    seconds["split"].push_back(watch.lap());

    const std::vector<wire::Bytes> messages = replies_to(round, subtrees);
    fabric.submit(round);
    RoundResult modelled = fabric.collect();
    watch.lap();
    RankReplies replies;
    for (const wire::Bytes& message : messages)
      std::ranges::move(wire::decode<RankReplies>(message), std::back_inserter(replies));
    seconds["gather"].push_back(watch.lap());
    std::vector<RankReport> reports;
    for (const auto& reply : replies) reports.push_back(wire::decode<RankReport>(reply.second));
    if (merge_reports(round, reports).measurements.size() != modelled.measurements.size())
      throw std::logic_error("the reports do not cover the round");
    planner->absorb(round, modelled);
    seconds["merge"].push_back(watch.lap());
    writer.append(std::move(modelled.measurements));
    writer.checkpoint();
    seconds["write"].push_back(watch.lap());
  }
  for (auto& [part, times] : seconds) {
    std::ranges::sort(times);
    fmt::print("{}={:.2f} {}_worst={:.2f}\n", part, 1e3 * times[times.size() / 2], part, 1e3 * times.back());
  }
}

}  // namespace
}  // namespace fabscope::sweep

int main(int count, char** arguments) {
  if (count != 2) return 2;
  fabscope::sweep::time_rounds(arguments[1]);
}
