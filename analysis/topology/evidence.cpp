#include "evidence.hpp"

#include <cmath>
#include <map>
#include <numbers>

namespace fabscope::topology {
namespace {

// A tier's step is at least this many standard deviations of a pair, and this share of its latency.
constexpr double least_step_in_noise = 2;
constexpr double least_step_share = 0.03;

// Stirling's series; std::lgamma writes a global.
double log_factorial(double count) {
  if (count < 2) return 0;
  return count * std::log(count) - count + std::log(2 * std::numbers::pi * count) / 2 + 1 / (12 * count);
}

double log_choose(double count, double chosen) {
  return log_factorial(count) - log_factorial(chosen) - log_factorial(count - chosen);
}

// The logarithm of the number of partitions with these group sizes: how much choice the search had.
double log_partitions(const Groups& groups, std::size_t nodes) {
  double nats = log_factorial(static_cast<double>(nodes));
  std::map<std::size_t, double> groups_of_size;
  for (const std::vector<Node>& group : groups) {
    nats -= log_factorial(static_cast<double>(group.size()));
    ++groups_of_size[group.size()];
  }
  for (const auto& [size, count] : groups_of_size) nats -= log_factorial(count);
  return nats;
}

struct PairTally {
  double within = 0;
  double across = 0;
  double low_within = 0;  // below the middle of the step
  double low_across = 0;
  double misfit = 0;    // squared residuals, outliers cut
  double contrast = 0;  // squared "shares a group", less what offsets could mimic
  double response = 0;  // the same, not squared but times the residual
};

PairTally tally_pairs(const LatencyGraph& graph, const Grouping& grouping) {
  std::vector<float> own_share(graph.size());
  double all_own = 0;
  for (Node node = 0; node < graph.size(); ++node) {
    const auto is_own = [&](const Edge& edge) {
      return grouping.group_of[edge.to] == grouping.group_of[node];
    };
    const auto own = static_cast<float>(std::ranges::count_if(graph.row(node), is_own));
    own_share[node] = own / std::max(1.F, static_cast<float>(graph.row(node).size()));
    all_own += own;
  }
  const double mean_share = all_own / (2.0 * static_cast<double>(graph.pairs()));

  PairTally tally;
  const double limit_us = 3 * grouping.noise_us;
  for (Node node = 0; node < graph.size(); ++node) {
    for (const Edge& edge : graph.row(node)) {
      if (edge.to < node) continue;
      const bool own = grouping.group_of[edge.to] == grouping.group_of[node];
      const double residual = grouping.residual(node, edge);
      (own ? tally.within : tally.across) += 1;
      if (residual < -grouping.step_us / 2) (own ? tally.low_within : tally.low_across) += 1;
      const double expected = grouping.expected(node, edge.to);
      const double error = std::clamp(residual - expected, -limit_us, limit_us);
      const double contrast = (own ? 1 : 0) - own_share[node] - own_share[edge.to] + mean_share;
      tally.misfit += error * error;
      tally.contrast += contrast * contrast;
      tally.response += contrast * (expected + error);
    }
  }
  return tally;
}

// How unlikely it is that the low pairs fall inside the groups by luck, whatever the shape of the noise.
double counting_nats(const PairTally& tally) {
  return log_choose(tally.within + tally.across, tally.low_within + tally.low_across) -
         log_choose(tally.within, tally.low_within) - log_choose(tally.across, tally.low_across);
}

// A handful of nodes has too few pairs for any test, but a step that dwarfs everything else needs none.
bool obvious(const LatencyGraph& graph, const FlatFit& flat, const Grouping& grouping,
             const PairTally& tally) {
  constexpr Node handful = 8;
  return graph.size() <= handful && tally.within >= 2 && tally.low_within == tally.within &&
         tally.low_across == 0 && grouping.step_us >= 8 * grouping.noise_us &&
         grouping.step_us >= 2 * least_step_share * flat.typical_us;
}

}  // namespace

Evidence weigh(const LatencyGraph& graph, const FlatFit& flat, const Grouping& grouping, bool nested) {
  const double freedom = static_cast<double>(graph.pairs()) - graph.size() - 1;
  if (grouping.step_us <= 0 || freedom < 1) return {};
  const PairTally tally = tally_pairs(graph, grouping);
  if (tally.within == 0 || tally.across == 0 || tally.response >= 0) return {};

  const double least_misfit = freedom * std::pow(least_noise_share * flat.typical_us, 2);
  const double explained = tally.response * tally.response / tally.contrast;
  const double fit_nats = freedom / 2 * std::log1p(explained / std::max(tally.misfit, least_misfit));
  const double choice_nats = log_partitions(grouping.groups(), graph.size());
  const double margin_nats = std::log(graph.size() * (nested ? 1e6 : 1e3));
  constexpr double counting_margin_nats = 3;
  const bool real =
      (fit_nats > choice_nats + margin_nats && counting_nats(tally) > choice_nats + counting_margin_nats) ||
      ((!nested || graph.nodes_are_groups()) && obvious(graph, flat, grouping, tally));
  if (!real) return {};

  const double pair_noise_us = std::hypot(grouping.noise_us, graph.hidden_noise_us());
  const bool large = grouping.step_us >= least_step_in_noise * pair_noise_us &&
                     grouping.step_us >= least_step_share * flat.typical_us;
  return {large ? Support::clear : Support::faint, fit_nats - choice_nats};
}

}  // namespace fabscope::topology
