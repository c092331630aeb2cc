#include "tree_fit.hpp"

#include "evidence.hpp"
#include "linkage.hpp"
#include "noise.hpp"
#include "offsets.hpp"
#include "placement.hpp"
#include "robust.hpp"

namespace fabscope::topology {
namespace {

// Offsets, heights and noise are fitted to this many partners of each node in each cluster around it.
constexpr std::size_t enough_partners = 32;
constexpr std::size_t enough_residuals = 8000;  // for a quantile
constexpr float outlier_cut_in_noise = 2;       // a residual counts as no larger
// Its height, and as much again for the choice of its members.
constexpr std::size_t parameters_of_a_cluster = 2;
constexpr int most_searches = 4;
// Passes over a small graph are cheap, and it is slower to settle.
constexpr Node small_graph_nodes = 256;

class TreeFit {
 public:
  explicit TreeFit(const LatencyGraph& graph)
      : graph_(graph), tree_{.offset_us = offsets_from_the_middle(graph)}, bands_(graph, tree_.offset_us) {}

  ClusterTree run() && {
    guess_noise();
    // A search is repeated if it found less noise than it assumed, since that may have hidden clusters, and
    // once in any case where it found nothing, or few partners gave poor offsets to start from.
    for (int searches = 1; searches <= most_searches; ++searches) {
      const float assumed_us = noise_scale_ * std::ranges::max(tree_.noise_us);
      search(Start::from_nodes);
      const bool quieter = clear_noise_ratio * noise_scale_ * std::ranges::max(tree_.noise_us) < assumed_us;
      if (!quieter && (searches > 1 || !(is_small() || tree_.root() == 0))) break;
    }
    // Whole leaves are far less noisy than nodes, so linking them again mends the mistakes.
    for (int searches = 1; searches <= most_searches && is_faint(); ++searches) {
      const std::vector<std::uint32_t> before = cluster_sizes();
      search(Start::from_leaves);
      if (cluster_sizes() == before) break;
    }
    return std::move(tree_);
  }

 private:
  struct Meeting {
    Edge edge;
    ClusterId cluster = 0;
  };

  [[nodiscard]] bool is_small() const { return graph_.size() < small_graph_nodes; }
  [[nodiscard]] std::span<const Meeting> meetings_of(Node node) const {
    return std::span(meetings_).subspan(meeting_begin_[node],
                                        meeting_begin_[node + 1] - meeting_begin_[node]);
  }
  [[nodiscard]] float residual_us(Node node, const Meeting& meeting) const {
    return tree_.less_offsets_us(node, meeting.edge) - tree_.clusters[meeting.cluster].height_us;
  }

  // Whether the usual step is so near the noise that linkage makes mistakes.
  [[nodiscard]] bool is_faint() const {
    constexpr float plain_step_in_noise = 5;
    std::vector<float> in_noise;
    for (Node node = 0; node < graph_.size(); ++node) {
      const ClusterId home = tree_.home[node];
      if (home != tree_.root()) in_noise.push_back(tree_.step_us(home) / tree_.noise_us[node]);
    }
    return !in_noise.empty() && median_of(in_noise) < plain_step_in_noise;
  }

  [[nodiscard]] std::vector<std::uint32_t> cluster_sizes() const {
    std::vector<std::uint32_t> sizes = Census(tree_).nodes;
    std::ranges::sort(sizes);
    return sizes;
  }

  void search(Start start) {
    link_clusters(graph_, tree_, noise_scale_, start);
    // Among few partners, the fit would bend a misplaced node's offset until it belonged.
    if (is_small() && start == Start::from_nodes) {
      sample_meetings();
      measure_noise();
      place_nodes(graph_, tree_);
    }
    prune();
    for (int moves = is_small() ? 3 : 1; moves > 0 && place_nodes(graph_, tree_); --moves) prune();
    noise_scale_ = std::ranges::min(tree_.clusters, {}, &Cluster::noise_scale).noise_scale;
  }

  // Clusters only lower a pair, so before they are known the high side shows the noise.
  void guess_noise() {
    for (Node node = 0; node < graph_.size(); ++node) {
      graph_.sample_row(node, enough_partners, [&](const Edge& edge) {
        const float us = tree_.less_offsets_us(node, edge);
        if (us >= 0) bands_.add(node, edge.to, us);
      });
    }
    tree_.noise_us = bands_.take_noise_us(graph_.size());
  }

  void sample_meetings() {
    meetings_.clear();
    dissolve_hollow_clusters();
    meeting_begin_.assign(1, 0);
    std::vector<Node> around(tree_.clusters.size(), no_group);
    std::vector<std::size_t> taken(tree_.clusters.size());
    for (Node node = 0; node < graph_.size(); ++node) {
      for (ClusterId id = tree_.home[node]; around[id] != node; id = tree_.clusters[id].parent) {
        around[id] = node;
        taken[id] = 0;
      }
      const auto take = [&](const Edge& edge) {
        ClusterId id = tree_.home[edge.to];
        while (around[id] != node) id = tree_.clusters[id].parent;
        if (taken[id]++ < enough_partners) meetings_.push_back({edge, id});
      };
      // Each node starts elsewhere in its row, or all would sample the same few partners.
      const std::span<const Edge> row = graph_.row(node);
      const std::size_t start = node % row.size();
      std::ranges::for_each(row.subspan(start), take);
      std::ranges::for_each(row.first(start), take);
      meeting_begin_.push_back(meetings_.size());
    }
    centre_heights();
  }

  // Polishing takes short steps, so it starts from medians.
  void centre_offsets() {
    std::vector<float> residuals;
    for (Node node = 0; node < graph_.size(); ++node) {
      residuals.clear();
      for (const Meeting& meeting : meetings_of(node)) residuals.push_back(residual_us(node, meeting));
      tree_.offset_us[node] += median_of(residuals);
    }
  }

  void centre_heights() {
    std::vector<std::vector<float>> heights_us(tree_.clusters.size());
    for (Node node = 0; node < graph_.size(); ++node) {
      for (const Meeting& meeting : meetings_of(node)) {
        heights_us[meeting.cluster].push_back(tree_.less_offsets_us(node, meeting.edge));
      }
    }
    for (ClusterId id = 0; id < heights_us.size(); ++id) {
      if (!heights_us[id].empty()) tree_.clusters[id].height_us = median_of(heights_us[id]);
    }
  }

  // One step of a robust least-squares fit, for the offsets and then the heights.
  void polish() {
    std::vector<float> pull(tree_.clusters.size());
    for (Cluster& cluster : tree_.clusters) cluster.weight = cluster.pairs = 0;
    const auto for_pulls = [&](Node node, auto&& visit) {
      for (const Meeting& meeting : meetings_of(node)) {
        const float noise_us =
            tree_.pair_noise_us(node, meeting.edge.to) * tree_.clusters[meeting.cluster].noise_scale;
        const float cut_us = outlier_cut_in_noise * noise_us;
        const float weight = 1 / (noise_us * noise_us);
        visit(meeting.cluster, weight, weight * std::clamp(residual_us(node, meeting), -cut_us, cut_us));
      }
    };
    for (Node node = 0; node < graph_.size(); ++node) {
      float weights = 0;
      float pulls = 0;
      for_pulls(node, [&](ClusterId /*id*/, float weight, float weighted_us) {
        weights += weight;
        pulls += weighted_us;
      });
      tree_.offset_us[node] += pulls / weights;
    }
    for (Node node = 0; node < graph_.size(); ++node) {
      // A pair is listed at both its ends.
      for_pulls(node, [&](ClusterId id, float weight, float weighted_us) {
        tree_.clusters[id].pairs += 0.5F;
        tree_.clusters[id].weight += weight / 2;
        pull[id] += weighted_us / 2;
      });
    }
    for (ClusterId id = 0; id < pull.size(); ++id) {
      if (tree_.clusters[id].weight > 0) tree_.clusters[id].height_us += pull[id] / tree_.clusters[id].weight;
    }
  }

  void measure_noise() {
    const auto for_residuals = [&](auto&& visit) {
      const std::size_t stride = meetings_.size() / enough_residuals + 1;
      for (Node node = 0; node < graph_.size(); ++node) {
        const std::span<const Meeting> meetings = meetings_of(node);
        for (std::size_t at = node % stride; at < meetings.size(); at += stride) {
          visit(node, meetings[at], residual_us(node, meetings[at]));
        }
      }
    };
    for_residuals(
        [&](Node node, const Meeting& meeting, float us) { bands_.add(node, meeting.edge.to, us); });
    tree_.noise_us = bands_.take_noise_us(graph_.size() + parameters_of_a_cluster * tree_.root());

    std::vector<std::vector<float>> in_noise(tree_.clusters.size());
    for_residuals([&](Node node, const Meeting& meeting, float us) {
      in_noise[meeting.cluster].push_back(us / tree_.pair_noise_us(node, meeting.edge.to));
    });
    scale_noise(tree_, in_noise, least_noise_share * graph_.lowest_us / std::ranges::min(tree_.noise_us));
  }

  // All pairs between two leaves may share a route, and so an error that no number of them averages out.
  [[nodiscard]] float route_noise_us() const {
    constexpr std::size_t least_block_pairs = 4;
    const std::size_t count = tree_.clusters.size();
    std::vector<std::vector<Node>> members(count);
    for (Node node = 0; node < graph_.size(); ++node) members[tree_.home[node]].push_back(node);
    std::vector<std::vector<float>> blocks(count);
    std::vector<float> errors_us;
    for (ClusterId id = 0; id < count && errors_us.size() < enough_residuals / enough_partners; ++id) {
      for (const Node node : members[id]) {
        for (const Meeting& meeting : meetings_of(node)) {
          const ClusterId other = tree_.home[meeting.edge.to];
          if (other != id) blocks[other].push_back(residual_us(node, meeting));
        }
      }
      for (std::vector<float>& block : blocks) {
        if (block.size() >= least_block_pairs) errors_us.push_back(median_of(block));
        block.clear();
      }
    }
    return spread_of(errors_us);
  }

  void dissolve(const std::vector<bool>& marked) {
    const std::vector<ClusterId> renumbered = tree_.dissolve(marked);
    for (Meeting& meeting : meetings_) meeting.cluster = renumbered[meeting.cluster];
  }

  // Nodes that move can leave a cluster with one child, or none.
  void dissolve_hollow_clusters() {
    const Census census(tree_);
    std::vector<bool> hollow(tree_.clusters.size());
    for (ClusterId id = 0; id < tree_.root(); ++id) {
      hollow[id] = hollow[id] || census.nodes[id] < 2;
      const ClusterId parent = tree_.clusters[id].parent;
      if (parent != tree_.root() && census.nodes[id] == census.nodes[parent]) hollow[parent] = true;
    }
    dissolve(hollow);
  }

  // A root between two children is only a point on one cable, whose length it would split into two
  // half-proven steps. It moves to the larger child.
  void move_root_to_a_fork() {
    while (tree_.root() > 0) {
      const Census census(tree_);
      const ClusterId root = tree_.root();
      if (census.children[root] > 2) return;
      const ClusterId largest =
          std::max_element(census.nodes.begin(), census.nodes.end() - 1) - census.nodes.begin();
      const float step_us = tree_.step_us(largest);
      std::vector<float> shift_us(tree_.clusters.size(), -step_us);
      for (ClusterId id = root; id-- > 0;) {
        shift_us[id] = id == largest ? step_us : shift_us[tree_.clusters[id].parent];
        tree_.clusters[id].height_us += shift_us[id];
      }
      for (Node node = 0; node < graph_.size(); ++node)
        tree_.offset_us[node] -= shift_us[tree_.home[node]] / 2;
      std::vector<bool> marked(tree_.clusters.size());
      marked[largest] = true;
      dissolve(marked);
    }
  }

  std::vector<float> refit() {
    move_root_to_a_fork();
    for (int passes = is_small() ? 4 : 1; passes > 0; --passes) {
      measure_noise();
      polish();
    }
    return support_of_clusters(tree_, route_noise_us());
  }

  // The bar rises by stages: chance clusters inside a real one take its pairs, and hide its worth.
  void prune() {
    sample_meetings();
    for (int passes = is_small() ? 3 : 0; passes > 0; --passes) {
      centre_offsets();
      centre_heights();
    }
    std::vector<float> support = refit();
    for (const float bar : {0.2F, 0.4F, 0.6F, 0.8F, 1.F}) {
      while (true) {
        const std::vector<bool> marked = weakest_clusters(tree_, support, bar);
        if (std::find(marked.begin(), marked.end(), true) == marked.end()) break;
        dissolve(marked);
        support = refit();
        if (bar < 1) break;
      }
    }
  }

  const LatencyGraph& graph_;
  ClusterTree tree_;
  NoiseBands bands_;
  float noise_scale_ = 1;  // of the quietest cluster
  std::vector<Meeting> meetings_;
  std::vector<std::size_t> meeting_begin_;  // by node
};

}  // namespace

ClusterTree fit_tree(const LatencyGraph& graph) { return TreeFit(graph).run(); }

}  // namespace fabscope::topology
