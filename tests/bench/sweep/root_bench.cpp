// What rank 0 and one of its children do for each round of 1,024 hosts by 8 rails: the median milliseconds of
// each part. Its argument is a result file to write.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabscope/core/wire.hpp"
#include "fabscope/model/model.hpp"
#include "fabscope/plan/sweep_planner.hpp"
#include "fabscope/store/run_writer.hpp"
#include "sweep/orders.hpp"
#include "sweep/replies.hpp"
#include "sweep/reports.hpp"
#include "sweep/round_slice.hpp"
#include "sweep/stopwatch.hpp"

namespace fabscope::sweep {
namespace {

constexpr int hosts = 1024;
constexpr int rails = 8;
constexpr Subtree all_ranks{0, hosts};

// What each rank answers after the round.
std::vector<Bundle> replies_to(const Round& round) {
  std::vector<RankReport> reports(hosts);
  for (std::uint32_t connection = 0; connection < round.connections.size(); ++connection) {
    for (const EndpointId end : {round.connections[connection].first, round.connections[connection].second})
      reports[end / rails].connections.push_back({connection});
  }
  for (std::uint32_t step = 0; step < round.steps.size(); ++step) {
    for (const Flow& flow : round.steps[step].flows) {
      reports[blank_row(round, round.steps[step], flow).src / rails].flows.push_back(
          {.connection = flow.connection, .step = step, .reversed = flow.reversed});
    }
  }
  std::vector<Bundle> bundles;
  for (const RankReport& report : reports) bundles.push_back(bundle_of(wire::encode(report)));
  return bundles;
}

// What the head of `ranks` gets from itself and from each child.
std::vector<Bundle> messages_to(Subtree ranks, const std::vector<Bundle>& by_rank) {
  std::vector<Bundle> messages{by_rank[ranks.first]};
  for (const Subtree& child : ranks.children())
    messages.push_back(join_bundles({by_rank.begin() + child.first, by_rank.begin() + child.end}));
  return messages;
}

void pass_down(const OrderParts& parts) {
  std::vector<wire::Bytes> messages;
  for (const Order& part : parts) messages.push_back(wire::encode(part));
}

// Each message is copied, as MPI does on receiving it.
std::vector<Bundle> gather(const std::vector<Bundle>& messages) {
  Gatherer gatherer(messages.size());
  std::optional<std::vector<Bundle>> answer;
  for (std::size_t source = 0; source < messages.size(); ++source)
    answer = gatherer.add(source, messages[source]);
  return std::move(answer).value();
}

void time_rounds(const std::string& path) {
  model::FabricModel fabric({.shape = {.hosts = hosts, .rails = rails, .hosts_per_leaf = 32}}, {});
  RunInfo run = fabric.info();
  for (EndpointId id = 0; id < run.endpoints.size(); ++id) run.endpoints[id].rank = id / rails;
  const Subtree last_child = all_ranks.children().back();
  const std::unique_ptr<Planner> planner = make_sweep_planner(run, fabric);
  RunWriter writer(path, run, WriteMode::create);

  std::map<std::string, std::vector<double>> seconds;
  for (int index = 0; index < 101; ++index) {
    Stopwatch watch;
    const Round round = planner->next().value();
    seconds["plan"].push_back(watch.lap());
    const OrderParts orders = round_orders(whole_slice(round), all_ranks, run.endpoints);
    seconds["split"].push_back(watch.lap());

    const std::vector<Bundle> by_rank = replies_to(round);
    const std::vector<Bundle> to_child = messages_to(last_child, by_rank);
    const std::vector<Bundle> to_root = messages_to(all_ranks, by_rank);
    fabric.submit(round);
    RoundResult modelled = fabric.collect();
    watch.lap();
    pass_down(round_orders(wire::decode<RoundSlice>(orders.back().details), last_child, run.endpoints));
    join_bundles(gather(to_child));
    seconds["child"].push_back(watch.lap());
    pass_down(orders);
    const std::vector<Bundle> answer = gather(to_root);
    seconds["relay"].push_back(watch.lap());

    std::vector<RankReport> reports;
    for (const wire::Bytes& reply : open_bundles(answer)) reports.push_back(wire::decode<RankReport>(reply));
    if (merge_reports(round, reports).measurements.size() != modelled.measurements.size())
      throw std::logic_error("the reports do not cover the round");
    planner->absorb(round, modelled);
    seconds["merge"].push_back(watch.lap());
    const double written_before_seconds = writer.writing_seconds();
    writer.append(std::move(modelled.measurements));
    writer.checkpoint();
    seconds["journal"].push_back(watch.lap());
    seconds["write"].push_back(writer.writing_seconds() - written_before_seconds);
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
