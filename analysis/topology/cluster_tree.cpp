#include "cluster_tree.hpp"

namespace fabscope::topology {

std::vector<ClusterId> ClusterTree::dissolve(const std::vector<bool>& marked) {
  std::vector<ClusterId> renumbered(clusters.size());
  std::vector<Cluster> kept;
  for (ClusterId id = 0; id < clusters.size(); ++id) {
    renumbered[id] = kept.size();
    if (!marked[id]) kept.push_back(clusters[id]);
  }
  for (ClusterId id = root(); id-- > 0;) {
    if (marked[id]) renumbered[id] = renumbered[clusters[id].parent];
  }
  for (Cluster& cluster : kept) cluster.parent = renumbered[cluster.parent];
  for (ClusterId& id : home) id = renumbered[id];
  clusters = std::move(kept);
  return renumbered;
}

Census::Census(const ClusterTree& tree) : nodes(tree.clusters.size()), major(tree.clusters.size()) {
  constexpr std::size_t most_major_clusters = 4;
  for (const ClusterId id : tree.home) ++nodes[id];
  children = nodes;
  for (ClusterId id = 0; id < tree.root(); ++id) {
    nodes[tree.clusters[id].parent] += nodes[id];
    ++children[tree.clusters[id].parent];
    major[id] =
        tree.clusters[id].parent == tree.root() && nodes[id] >= tree.home.size() / most_major_clusters;
  }
}

}  // namespace fabscope::topology
