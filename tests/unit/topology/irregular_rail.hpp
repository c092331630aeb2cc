#pragma once

#include "synthetic_rail.hpp"

namespace fabscope {

// Draws a tree of unequal leaves, lone hosts and pods, and its latency matrix.
struct IrregularRail {
  double noise_us = 0.01;   // of each reading; one in 32 is three times as wide
  double offset_us = 0.02;  // standard deviation
  double slow_share = 0;    // of the ports, which have ten times the latency
  double slow_noise = 1;    // how many times noisier those are
  double missing_share = 0;
  double outlier_share = 0;

  struct Drawn {
    std::size_t endpoints = 0;
    std::vector<LatencySample> samples;
    std::vector<EndpointGroups> levels;
  };

  [[nodiscard]] Drawn draw(std::uint64_t seed) const {
    Random random(seed);
    const Shape shape = draw_shape(random);
    const std::size_t count = shape.leaf_of.size();
    Drawn drawn{.endpoints = count, .levels = {EndpointGroups(shape.pod_of.size())}};
    if (shape.pods > 1) drawn.levels.emplace_back(shape.pods);
    std::vector<double> port_us;
    std::vector<double> port_noise_us;
    for (std::uint32_t a = 0; a < count; ++a) {
      const bool slow = a >= 2 && random.uniform() < slow_share;
      port_us.push_back(0.55 + offset_us * draw_normal(random) + (slow ? 10 : 0));
      port_noise_us.push_back(noise_us * (slow ? slow_noise : 1));
      const std::uint32_t leaf = shape.leaf_of[a];
      drawn.levels[0][leaf].push_back(a);
      if (shape.pods > 1) drawn.levels[1][shape.pod_of[leaf]].push_back(a);
      for (std::uint32_t b = 0; b < a; ++b) {
        const std::uint32_t other = shape.leaf_of[b];
        // Without its one pair, a leaf of two is two lone hosts.
        const bool needed = leaf == other && shape.leaf_sizes[leaf] <= 4;
        if (!needed && random.uniform() < missing_share) continue;
        double us = port_us[a] + port_us[b];
        if (leaf != other) us += shape.uplink_us[leaf] + shape.uplink_us[other];
        if (shape.pod_of[leaf] != shape.pod_of[other]) us += shape.pod_step_us;
        if (!needed && random.uniform() < outlier_share) us *= 1 + 3 * random.uniform();
        for (const auto& [src, dst] : {std::pair(a, b), std::pair(b, a)}) {
          const double width_us =
              std::max(port_noise_us[a], port_noise_us[b]) * (random.below(32) == 0 ? 3 : 1);
          drawn.samples.push_back({src, dst, static_cast<float>(us + width_us * draw_normal(random))});
        }
      }
    }
    for (EndpointGroups& level : drawn.levels) std::ranges::sort(level);
    return drawn;
  }

 private:
  struct Shape {
    std::vector<std::uint32_t> leaf_of;     // by endpoint
    std::vector<std::uint32_t> leaf_sizes;  // by leaf, as the next two
    std::vector<std::uint32_t> pod_of;
    std::vector<double> uplink_us;
    std::uint32_t pods = 0;
    double pod_step_us = 0;
  };

  // 4 to 200 hosts. The first pod has two leaves of several hosts; the others may be a single leaf.
  static Shape draw_shape(Random& random) {
    const std::uint32_t largest = 2U << random.below(4);
    const double step_us = 0.2 + 0.2 * random.uniform();
    Shape shape{.pods = random.below(2) == 0 ? 1 : 2 + static_cast<std::uint32_t>(random.below(3))};
    // One pod and one far leaf need a step that no cable explains.
    shape.pod_step_us = shape.pods == 2 || random.below(3) == 0 ? 1 + 10 * random.uniform() : step_us;
    for (std::uint32_t pod = 0; pod < shape.pods; ++pod) {
      const std::uint64_t shared = (pod == 0 ? 2 : 1) + random.below(shape.pods == 1 ? 10 : 2);
      const std::uint64_t lone = shared > 1 && random.below(2) == 0 ? 1 + random.below(3) : 0;
      for (std::uint64_t leaf = 0; leaf < shared + lone; ++leaf) {
        shape.leaf_sizes.push_back(leaf < shared ? 2 + random.below(largest - 1) : 1);
        shape.leaf_of.insert(shape.leaf_of.end(), shape.leaf_sizes.back(), shape.pod_of.size());
        shape.pod_of.push_back(pod);
        shape.uplink_us.push_back(step_us / 2 + 0.03 * random.uniform());
      }
    }
    random.shuffle(shape.leaf_of);
    return shape;
  }
};

}  // namespace fabscope
