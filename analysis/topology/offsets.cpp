#include "offsets.hpp"

#include <numeric>

#include "robust.hpp"

namespace fabscope::topology {
namespace {

constexpr std::size_t offset_partners = 48;

// Seen from the middle of a tree, at least half of a node's partners lie beyond it, and those read highest.
// So this quantile of its row gives its distance from the middle, and leaves room for outliers above.
float far_partner_us(std::vector<float>& values) { return quantile_of(values, 0.7); }

// The mean, without the highest eighth.
float mean_partner_us(std::vector<float>& values) {
  const auto kept = static_cast<std::ptrdiff_t>(values.size() - values.size() / 8);
  std::nth_element(values.begin(), values.begin() + kept, values.end());
  return std::accumulate(values.begin(), values.begin() + kept, 0.F) / static_cast<float>(kept);
}

// How far each offset is from the estimate that its partners' offsets give.
template <class Estimate>
std::vector<float> shortfalls_us(const LatencyGraph& graph, const std::vector<float>& offset_us,
                                 Estimate&& estimate) {
  std::vector<float> shortfalls;
  std::vector<float> values;
  for (Node node = 0; node < graph.size(); ++node) {
    values.clear();
    graph.sample_row(node, offset_partners,
                     [&](const Edge& edge) { values.push_back(edge.us - offset_us[edge.to]); });
    shortfalls.push_back(estimate(values) - offset_us[node]);
  }
  return shortfalls;
}

}  // namespace

std::vector<float> offsets_from_the_middle(const LatencyGraph& graph) {
  std::vector<float> offset_us(graph.size());
  const auto leap = [&](auto&& estimate) {
    const std::vector<float> moves_us = shortfalls_us(graph, offset_us, estimate);
    // What all nodes lack, the two ends of a pair make up together.
    const float common_us =
        std::accumulate(moves_us.begin(), moves_us.end(), 0.F) / static_cast<float>(graph.size());
    for (Node node = 0; node < graph.size(); ++node) offset_us[node] += moves_us[node] - common_us / 2;
  };
  // Means come first: from afar, a quantile can settle with the pairs of slow ports as its outliers.
  constexpr int mean_passes = 3;
  for (int pass = 0; pass < mean_passes; ++pass) leap(mean_partner_us);
  leap(far_partner_us);
  // Half steps, or a small or sparse graph could swing for ever.
  const bool few_partners = graph.edges.size() < 2 * offset_partners * graph.size();
  for (int passes = few_partners ? 10 : 2; passes > 0; --passes) {
    const std::vector<float> moves_us = shortfalls_us(graph, offset_us, far_partner_us);
    for (Node node = 0; node < graph.size(); ++node) offset_us[node] += moves_us[node] / 2;
  }
  return offset_us;
}

}  // namespace fabscope::topology
