#include "grouping.hpp"

#include <numeric>
#include <utility>

namespace fabscope::topology {
namespace {

// Sums of one node's or group's residuals, by the group at the other end.
class GroupSums {
 public:
  struct Sum {
    float us = 0;
    float edges = 0;
  };

  explicit GroupSums(std::size_t groups) : sums_(groups) {}

  void add(std::uint32_t group, float us) {
    Sum& sum = sums_[group];
    if (sum.edges == 0) touched_.push_back(group);
    sum.us += us;
    sum.edges += 1;
  }
  // The group with the best positive score, or no_group. Empties the sums.
  template <class Score>
  std::uint32_t take_best(Score&& score) {
    std::uint32_t best = no_group;
    float best_score = 0;
    for (const std::uint32_t group : touched_) {
      const float value = score(group, sums_[group]);
      if (value > best_score) {
        best = group;
        best_score = value;
      }
      sums_[group] = {};
    }
    touched_.clear();
    return best;
  }

 private:
  std::vector<Sum> sums_;
  std::vector<std::uint32_t> touched_;
};

class GroupingSearch {
 public:
  GroupingSearch(const LatencyGraph& graph, const FlatFit& flat, StepGuess guess)
      : graph_(graph),
        model_{.group_of = std::vector<std::uint32_t>(graph.size()),
               .offsets = flat.offsets,
               .step_us = guess.us},
        least_noise_us_(least_noise_share * flat.typical_us),
        least_step_us_(guess.is_least ? guess.us : 0),
        lowest_us_(-std::max(flat.limit_us, guess.us)),
        highest_us_(flat.limit_us),
        step_of_(graph.size(), guess.us),
        size_of_(graph.size(), 1),
        sums_(graph.size()) {
    std::iota(model_.group_of.begin(), model_.group_of.end(), 0);
  }

  Grouping run() && {
    constexpr int most_refits = 5;
    for (int refits = 0; refits < most_refits; ++refits) {
      const bool changed = regroup();
      if (!changed && refits > 0) break;
      refit();
      if (model_.step_us <= 0) break;
    }
    return std::move(model_);
  }

 private:
  [[nodiscard]] float cut_residual(Node node, const Edge& edge) const {
    return std::min(std::max(model_.residual(node, edge), lowest_us_), highest_us_);
  }

  bool regroup() {
    const bool moved = move_nodes();
    const bool merged = merge_groups();
    if (moved || merged) move_nodes();
    return moved || merged;
  }

  // Puts each node where least squares would, with its own offset free to follow.
  bool move_nodes() {
    std::vector<std::uint32_t> unused;
    for (std::uint32_t group = 0; group < size_of_.size(); ++group) {
      if (size_of_[group] == 0) unused.push_back(group);
    }
    bool moved = false;
    for (Node node = 0; node < graph_.size(); ++node) {
      const std::uint32_t from = model_.group_of[node];
      std::uint32_t to = best_group_for(node);
      if (to == from || (to == no_group && size_of_[from] == 1)) continue;
      if (to == no_group) {
        to = unused.back();
        unused.pop_back();
        step_of_[to] = std::max(model_.step_us, least_step_us_);
      }
      model_.group_of[node] = to;
      ++size_of_[to];
      if (--size_of_[from] == 0) unused.push_back(from);
      moved = true;
    }
    return moved;
  }

  // What least squares gains if the nodes behind `all` join the group behind `own`, their offset free to
  // follow.
  static float gain(const GroupSums::Sum& own, const GroupSums::Sum& all, float step_us) {
    // Strays are rarer than outliers, so many edges need to show only a third of the step.
    const float needed_us = step_us * (own.edges >= 6 ? 0.35F : 0.5F);
    const float share = own.edges / all.edges;
    return share * all.us - own.us - needed_us * own.edges * (1 - share);
  }

  std::uint32_t best_group_for(Node node) {
    GroupSums::Sum all{.edges = static_cast<float>(graph_.row(node).size())};
    for (const Edge& edge : graph_.row(node)) {
      const float residual = cut_residual(node, edge);
      sums_.add(model_.group_of[edge.to], residual);
      all.us += residual;
    }
    return sums_.take_best([&](std::uint32_t group, const GroupSums::Sum& own) {
      // With every neighbour in one group, the node's offset would explain either answer: it stays.
      if (own.edges == all.edges) return group == model_.group_of[node] ? 1.F : 0.F;
      return gain(own, all, step_of_[group]);
    });
  }

  std::uint32_t best_partner_for(std::uint32_t from, const std::vector<Node>& members) {
    GroupSums::Sum all;
    for (const Node node : members) {
      for (const Edge& edge : graph_.row(node)) {
        if (model_.group_of[edge.to] == from) continue;
        const float residual = cut_residual(node, edge);
        sums_.add(model_.group_of[edge.to], residual);
        all.us += residual;
        all.edges += 1;
      }
    }
    return sums_.take_best([&](std::uint32_t group, const GroupSums::Sum& own) {
      return own.edges == all.edges ? 0.F : gain(own, all, std::min(step_of_[from], step_of_[group]));
    });
  }

  bool merge_groups() {
    Groups members(graph_.size());
    for (Node node = 0; node < graph_.size(); ++node) members[model_.group_of[node]].push_back(node);
    bool merged = false;
    for (std::uint32_t from = 0; from < members.size(); ++from) {
      if (members[from].size() < 2) continue;
      const std::uint32_t to = best_partner_for(from, members[from]);
      if (to == no_group) continue;
      // The members are not handed on, so that no edge is read twice in a pass.
      for (const Node node : members[from]) model_.group_of[node] = to;
      size_of_[to] += std::exchange(size_of_[from], 0);
      members[to].clear();
      merged = true;
    }
    return merged;
  }

  // Long uplinks deepen a group's step, so each group that has enough pairs gets its own.
  void measure_steps() {
    constexpr std::size_t enough_pairs = 6;
    constexpr std::size_t plenty_per_node = 16;
    std::vector<float> across;
    graph_.sample_edges([&](Node node, const Edge& edge) {
      if (model_.group_of[node] != model_.group_of[edge.to]) across.push_back(model_.residual(node, edge));
    });
    if (across.empty()) {
      model_.step_us = 0;
      return;
    }
    const float across_us = median_of(across);

    std::vector<std::vector<float>> within(graph_.size());
    for (Node node = 0; node < graph_.size(); ++node) {
      const std::uint32_t group = model_.group_of[node];
      const std::size_t full = size_of_[group] == 1 ? 0 : within[group].size() + plenty_per_node;
      const std::span<const Edge> row = graph_.row(node);
      // Each node starts elsewhere in its row, or all would sample the same few neighbours.
      for (std::size_t seen = 0, at = node; seen < row.size() && within[group].size() < full; ++seen, ++at) {
        if (at >= row.size()) at %= row.size();
        if (model_.group_of[row[at].to] == group) within[group].push_back(model_.residual(node, row[at]));
      }
    }
    // Large groups weigh no more than middling ones: offsets can hide a large group's step in the others'.
    double weighted_us = 0;
    double weights = 0;
    for (std::uint32_t group = 0; group < within.size(); ++group) {
      step_of_[group] = across_us - median_of(within[group]);
      const auto weight = static_cast<double>(std::min(within[group].size() / 2, enough_pairs));
      weighted_us += weight * step_of_[group];
      weights += weight;
    }
    model_.step_us = weights > 0 ? static_cast<float>(weighted_us / weights) : 0.F;
    for (std::uint32_t group = 0; group < within.size(); ++group) {
      const bool known = within[group].size() / 2 >= enough_pairs;
      step_of_[group] =
          known ? std::max(step_of_[group], model_.step_us / 3) : std::max(model_.step_us, least_step_us_);
    }
  }

  void measure_noise() {
    std::vector<float> residuals;
    graph_.sample_edges([&](Node node, const Edge& edge) {
      residuals.push_back(model_.residual(node, edge) - model_.expected(node, edge.to));
    });
    model_.noise_us = std::max(spread_of(residuals), least_noise_us_);
  }

  void refit() {
    measure_steps();
    // Small graphs are cheap, and slower to settle.
    const int passes = graph_.size() < 128 ? 6 : 2;
    for (int pass = 0; pass < passes; ++pass) {
      measure_noise();
      polish_offsets(graph_, model_.offsets, 2 * model_.noise_us,
                     [this](Node a, Node b) { return model_.expected(a, b); });
    }
    measure_steps();
    measure_noise();
    highest_us_ = std::max(1.5F * model_.noise_us, model_.step_us / 4);
    lowest_us_ = -model_.step_us - highest_us_;
  }

  const LatencyGraph& graph_;
  Grouping model_;
  float least_noise_us_;
  float least_step_us_;
  float lowest_us_;  // residuals are cut to this range, so that an outlier is only one vote
  float highest_us_;
  std::vector<float> step_of_;  // by group
  std::vector<std::uint32_t> size_of_;
  GroupSums sums_;
};

}  // namespace

Groups Grouping::groups() const {
  Groups members(group_of.size());
  for (Node node = 0; node < group_of.size(); ++node) members[group_of[node]].push_back(node);
  std::erase_if(members, [](const std::vector<Node>& group) { return group.empty(); });
  return members;
}

Grouping fit_grouping(const LatencyGraph& graph, const FlatFit& flat, StepGuess guess) {
  return GroupingSearch(graph, flat, guess).run();
}

}  // namespace fabscope::topology
