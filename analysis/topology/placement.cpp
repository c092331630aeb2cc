#include "placement.hpp"

#include "robust.hpp"

namespace fabscope::topology {
namespace {

// One reading is worth no more than this, and less against a cluster than for it, as outliers are high.
constexpr float most_nats_for = 15;
constexpr float most_nats_against = 6;
// A node is likelier to share a switch with many; one without other nodes counts as having this many.
constexpr float empty_switch_nodes = 0.3F;
// Readings rule a leaf out if its step is this many times their error.
constexpr float ruled_out_in_noise = 3;

// A node's offset is in doubt if this share of its readings lie this many times their noise from the tree.
constexpr double most_misfit_share = 0.15;
constexpr float misfit_in_noise = 4;
constexpr float bent_in_noise = 0.5F;  // or if its usual reading is off by this much
constexpr std::size_t checked_partners = 48;
// A node is not searched for where its own leaf holds it by this much.
constexpr float settled_nats = 40;

class Placement {
 public:
  Placement(const LatencyGraph& graph, ClusterTree& tree) : graph_(graph), tree_(tree) {
    const Census census(tree);
    for (ClusterId id = 0; id <= tree.root(); ++id) {
      const Cluster& cluster = tree.clusters[id];
      const float step_us = std::max(0.F, tree.step_us(id));
      const float scale = tree.clusters[cluster.parent].noise_scale;
      candidates_.push_back({.nats_per_us = step_us / (scale * scale),
                             .middle_us = cluster.height_us + step_us / 2,
                             .is_leaf = census.nodes[id] == census.children[id]});
    }
    for (const ClusterId id : tree.home) ++candidates_[id].residents;
    for (const float us : tree.noise_us) weight_.push_back(1 / (us * us));
  }

  // Returns whether the node moved.
  bool place(Node node) {
    const ClusterId old_home = tree_.home[node];
    --candidates_[old_home].residents;
    recentre_offset(node);
    if (!is_settled(node)) tree_.home[node] = best_home(node);
    try_another_offset(node);
    ++candidates_[tree_.home[node]].residents;
    return tree_.home[node] != old_home;
  }

 private:
  struct Candidate {
    float nats_per_us = 0;  // at unit weight
    float middle_us = 0;
    bool is_leaf = false;
    float residents = 0;
    float nats = 0;
    bool met = false;
  };

  // What one reading says for the node's lying in a cluster that holds its partner.
  [[nodiscard]] float vote(Node node, const Edge& edge, const Candidate& candidate) const {
    const float nats = std::min(weight_[node], weight_[edge.to]) * candidate.nats_per_us *
                       (candidate.middle_us - tree_.less_offsets_us(node, edge));
    return std::min(std::max(nats, -most_nats_against), most_nats_for);
  }

  [[nodiscard]] bool is_settled(Node node) const {
    const ClusterId home = tree_.home[node];
    if (!candidates_[home].is_leaf) return false;
    float nats = 0;
    for (const Edge& edge : graph_.row(node)) {
      if (tree_.home[edge.to] == home) nats += vote(node, edge, candidates_[home]);
    }
    return nats >= settled_nats;
  }

  ClusterId best_home(Node node) {
    const ClusterId root = tree_.root();
    for (const Edge& edge : graph_.row(node)) {
      for (ClusterId id = tree_.home[edge.to]; id != root; id = tree_.clusters[id].parent) {
        candidates_[id].nats += vote(node, edge, candidates_[id]);
        candidates_[id].met = true;
      }
    }
    const auto score = [&](ClusterId id) {
      return candidates_[id].nats + std::log(candidates_[id].residents + empty_switch_nodes);
    };
    ClusterId best = root;
    for (ClusterId id = root; id-- > 0;) {
      if (!candidates_[id].met) continue;
      candidates_[id].nats += candidates_[tree_.clusters[id].parent].nats;
      if (score(id) > score(best)) best = id;
    }
    for (Candidate& candidate : candidates_) {
      candidate.nats = 0;
      candidate.met = false;
    }
    return best;
  }

  // Calls visit(edge, residual) for a sample of the node's readings.
  template <class Visit>
  void for_residuals(Node node, Visit&& visit) const {
    graph_.sample_row(node, checked_partners, [&](const Edge& edge) {
      ClusterId own = tree_.home[node];
      for (ClusterId other = tree_.home[edge.to]; own != other;) {
        ClusterId& lower = own < other ? own : other;
        lower = tree_.clusters[lower].parent;
      }
      visit(edge, tree_.less_offsets_us(node, edge) - tree_.clusters[own].height_us);
    });
  }

  // The fit hears as many partners in the node's home as outside, so a wrong home can bend its offset.
  // A quiet home knows the offset better than the rest of the fabric does.
  void recentre_offset(Node node) {
    if (tree_.clusters[tree_.home[node]].noise_scale < tree_.clusters.back().noise_scale) return;
    std::vector<float> residuals;
    for_residuals(node, [&](const Edge& /*edge*/, float us) { residuals.push_back(us); });
    const float usual_us = median_of(residuals);
    if (std::abs(usual_us) > bent_in_noise * tree_.noise_us[node]) tree_.offset_us[node] += usual_us;
  }

  [[nodiscard]] std::vector<float> misfits_us(Node node) const {
    std::vector<float> residuals;
    for_residuals(node, [&](const Edge& edge, float us) {
      if (std::abs(us) > misfit_in_noise * tree_.pair_noise_us(node, edge.to)) residuals.push_back(us);
    });
    return residuals;
  }

  // A wrong offset can hold a node in the wrong place, with its true partners passing for outliers.
  void try_another_offset(Node node) {
    std::vector<float> misfits = misfits_us(node);
    const auto checked = static_cast<double>(std::min(graph_.row(node).size(), checked_partners));
    if (misfits.size() < 2 || static_cast<double>(misfits.size()) < most_misfit_share * checked) return;
    const ClusterId home = tree_.home[node];
    const float offset_us = tree_.offset_us[node];
    tree_.offset_us[node] += quantile_of(misfits, 0.5);
    tree_.home[node] = best_home(node);
    if (misfits_us(node).size() < misfits.size()) return;
    tree_.home[node] = home;
    tree_.offset_us[node] = offset_us;
  }

  const LatencyGraph& graph_;
  ClusterTree& tree_;
  std::vector<Candidate> candidates_;  // by cluster
  std::vector<float> weight_;          // by node
};

}  // namespace

bool place_nodes(const LatencyGraph& graph, ClusterTree& tree) {
  if (tree.root() == 0) return false;
  Placement placement(graph, tree);
  bool moved = false;
  for (Node node = 0; node < graph.size(); ++node) moved = placement.place(node) || moved;
  return moved;
}

std::vector<bool> unplaced_nodes(const LatencyGraph& graph, const ClusterTree& tree) {
  const Census census(tree);
  const auto is_leaf = [&](ClusterId id) { return census.nodes[id] == census.children[id]; };
  std::vector<float> sizes;
  for (const ClusterId id : tree.home) {
    if (is_leaf(id)) sizes.push_back(static_cast<float>(census.nodes[id]));
  }
  const float least_full_size = median_of(sizes) / 2;
  const auto is_full = [&](ClusterId id) {
    return is_leaf(id) && static_cast<float>(census.nodes[id]) >= least_full_size;
  };
  std::vector<std::vector<ClusterId>> full_leaves(tree.clusters.size());  // directly below
  for (ClusterId id = 0; id < tree.root(); ++id) {
    if (is_full(id)) full_leaves[tree.clusters[id].parent].push_back(id);
  }

  std::vector<bool> unplaced(graph.size());
  std::vector<float> weight_to(tree.clusters.size());
  const auto judge = [&](std::span<const Node> scrap, ClusterId above) {
    for (const ClusterId leaf : full_leaves[above]) weight_to[leaf] = 0;
    for (const Node node : scrap) {
      for (const Edge& edge : graph.row(node)) {
        const float noise_us = tree.pair_noise_us(node, edge.to);
        weight_to[tree.home[edge.to]] += 1 / (noise_us * noise_us);
      }
    }
    const bool doubtful = std::ranges::any_of(full_leaves[above], [&](ClusterId leaf) {
      return tree.step_us(leaf) * std::sqrt(weight_to[leaf]) <
             ruled_out_in_noise * tree.clusters[above].noise_scale;
    });
    for (const Node node : scrap) unplaced[node] = doubtful;
  };
  std::vector<std::vector<Node>> scraps(tree.clusters.size());
  for (Node node = 0; node < graph.size(); ++node) {
    const ClusterId home = tree.home[node];
    if (!is_leaf(home)) {
      judge({&node, 1}, home);
    } else if (!is_full(home)) {
      scraps[home].push_back(node);
    }
  }
  for (ClusterId id = 0; id < tree.root(); ++id) {
    if (!scraps[id].empty()) judge(scraps[id], tree.clusters[id].parent);
  }
  return unplaced;
}

}  // namespace fabscope::topology
