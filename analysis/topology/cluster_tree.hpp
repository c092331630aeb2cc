#pragma once

#include <algorithm>

#include "latency_graph.hpp"

namespace fabscope::topology {

using ClusterId = std::uint32_t;

// Nodes that are nearer to each other than to the rest.
struct Cluster {
  ClusterId parent = 0;  // a later one; the root's is itself
  float height_us = 0;
  float weight = 0;  // of the pairs that first meet here: the sum of their inverse variances
  float pairs = 0;
  float noise_scale = 1;  // of those pairs, over what their nodes have elsewhere
};

// A pair's latency is its two offsets, the height of the cluster where it first meets, and noise. Any point
// of the fabric can serve as the root, since offsets make up for the choice.
struct ClusterTree {
  std::vector<Cluster> clusters;  // the root is last
  std::vector<ClusterId> home;    // by node: its smallest cluster
  std::vector<float> offset_us;   // by node
  std::vector<float> noise_us;    // by node: a pair has the larger of its two

  [[nodiscard]] ClusterId root() const { return static_cast<ClusterId>(clusters.size() - 1); }
  [[nodiscard]] float step_us(ClusterId id) const {
    return clusters[clusters[id].parent].height_us - clusters[id].height_us;
  }
  [[nodiscard]] float less_offsets_us(Node node, const Edge& edge) const {
    return edge.us - offset_us[node] - offset_us[edge.to];
  }
  [[nodiscard]] float pair_noise_us(Node a, Node b) const { return std::max(noise_us[a], noise_us[b]); }
  // The node's share of a latency within its home.
  [[nodiscard]] float access_us(Node node) const {
    return offset_us[node] + clusters[home[node]].height_us / 2;
  }

  // Hands the contents of the marked clusters to their parents. Returns each old cluster's new number.
  std::vector<ClusterId> dissolve(const std::vector<bool>& marked);
};

// What lies in each cluster.
struct Census {
  explicit Census(const ClusterTree& tree);

  std::vector<std::uint32_t> nodes;     // at any depth
  std::vector<std::uint32_t> children;  // nodes and clusters directly below
  // The root may lie on the cable between two such clusters, and leave each only part of their step.
  std::vector<bool> major;
};

}  // namespace fabscope::topology
