#include "tiers.hpp"

#include <numeric>
#include <optional>

#include "robust.hpp"

namespace fabscope::topology {
namespace {

// 100 m of fibre, the reach of a data centre's optics. Uplinks that are later by more cross another tier.
constexpr float longest_cable_us = 0.5F;
// What two more switches and their cables add. A host that alone is this much later has a leaf of its own.
constexpr float least_hop_us = 0.15F;
constexpr float most_hop_us = 0.5F;
constexpr float lone_host_in_scatter = 5;  // of the other ports' offsets
// A port that is this many times as late as the fastest is slow, whatever switches lie on its way.
constexpr float slow_port_ratio = 4;
// Two pods have a tier above them if it would lie at least this share of the way from either.
constexpr float least_share_of_trunk = 0.25F;

using SwitchId = std::uint32_t;

struct Trunk {
  SwitchId to = 0;
  float us = 0;
};

// The clusters as switches and the trunks between them, without a root.
class SwitchTree {
 public:
  explicit SwitchTree(const ClusterTree& tree) : trunks_(tree.clusters.size()), home_(tree.home) {
    for (ClusterId id = 0; id < tree.root(); ++id)
      connect(id, tree.clusters[id].parent, tree.step_us(id) / 2);
    for (Node node = 0; node < home_.size(); ++node) access_us_.push_back(tree.access_us(node));
  }

  Tiers tiers() && {
    const SwitchId top = find_top();
    const auto old_switches = static_cast<SwitchId>(trunks_.size());
    const Walk walk = walk_from(top, top);
    parent_ = walk.parent;
    rank_.assign(old_switches, 0);
    height_us_.assign(old_switches, 0);
    for (std::size_t at = walk.order.size(); at-- > 0;) stack_tiers(walk.order[at]);
    return name_groups();
  }

 private:
  struct Walk {
    std::vector<SwitchId> order;  // parents first
    std::vector<SwitchId> parent;
    std::vector<float> depth_us;
    std::vector<float> leaf_depths_us;
  };

  [[nodiscard]] bool is_leaf(SwitchId id) const { return trunks_[id].size() == 1; }

  void connect(SwitchId a, SwitchId b, float us) {
    trunks_[a].push_back({b, us});
    trunks_[b].push_back({a, us});
  }

  SwitchId insert_switch(SwitchId from, Trunk trunk, float from_us) {
    const auto middle = static_cast<SwitchId>(trunks_.size());
    trunks_.emplace_back();
    std::erase_if(trunks_[from], [&](const Trunk& other) { return other.to == trunk.to; });
    std::erase_if(trunks_[trunk.to], [&](const Trunk& other) { return other.to == from; });
    connect(from, middle, from_us);
    connect(trunk.to, middle, trunk.us - from_us);
    return middle;
  }

  // All that `start` reaches without passing `barred`.
  [[nodiscard]] Walk walk_from(SwitchId start, SwitchId barred) const {
    Walk walk{.order = {start},
              .parent = std::vector<SwitchId>(trunks_.size(), barred),
              .depth_us = std::vector<float>(trunks_.size())};
    for (std::size_t at = 0; at < walk.order.size(); ++at) {
      const SwitchId id = walk.order[at];
      if (at > 0 && is_leaf(id)) walk.leaf_depths_us.push_back(walk.depth_us[id]);
      for (const Trunk& trunk : trunks_[id]) {
        if (trunk.to == walk.parent[id]) continue;
        walk.order.push_back(trunk.to);
        walk.parent[trunk.to] = id;
        walk.depth_us[trunk.to] = walk.depth_us[id] + trunk.us;
      }
    }
    return walk;
  }

  SwitchId find_top() {
    if (trunks_.size() == 1) return split_off_lone_host();
    if (const std::optional<SwitchId> spine = spine_of_lone_hosts()) return *spine;
    if (trunks_.size() == 2) return insert_switch(0, trunks_[0][0], trunks_[0][0].us / 2);
    return most_level_top();
  }

  // Beside a single leaf, a lone host differs from a late port only by the size of its offset.
  SwitchId split_off_lone_host() {
    constexpr std::size_t least_neighbours = 3;
    const float fastest_us = std::ranges::min(access_us_);
    std::vector<Node> sound(home_.size());
    std::iota(sound.begin(), sound.end(), 0);
    std::erase_if(sound, [&](Node node) { return access_us_[node] > fastest_us + 2 * most_hop_us; });
    if (sound.size() <= least_neighbours) return 0;
    std::ranges::sort(sound, {}, [&](Node node) { return access_us_[node]; });
    const Node last = sound.back();
    sound.pop_back();
    const float usual_us = access_us_[sound[sound.size() / 2]];
    std::vector<float> scatter_us;
    for (const Node node : sound) scatter_us.push_back(access_us_[node] - usual_us);
    const float hop_us = access_us_[last] - usual_us;
    const bool stands_out = hop_us >= lone_host_in_scatter * spread_of(scatter_us) &&
                            access_us_[sound.back()] - usual_us < hop_us / 2;
    if (hop_us < least_hop_us || hop_us > most_hop_us || !stands_out) return 0;
    trunks_.emplace_back();
    connect(0, 1, hop_us / 2);
    home_[last] = 1;
    access_us_[last] -= hop_us / 2;
    return 1;
  }

  // Hosts that each have a leaf of their own look like one more leaf, but for their latency to each other,
  // which is that of the longest paths.
  [[nodiscard]] std::optional<SwitchId> spine_of_lone_hosts() const {
    const float fastest_us = std::ranges::min(access_us_);
    std::vector<std::vector<float>> sound_us(trunks_.size());
    for (Node node = 0; node < home_.size(); ++node) {
      const bool slow_port = access_us_[node] > slow_port_ratio * fastest_us;
      if (is_leaf(home_[node]) && !slow_port) sound_us[home_[node]].push_back(access_us_[node]);
    }
    std::vector<float> usual_us(trunks_.size(), -HUGE_VALF);
    std::vector<float> scatter_us;
    for (SwitchId id = 0; id < trunks_.size(); ++id) {
      if (sound_us[id].empty()) continue;
      usual_us[id] = median_of(sound_us[id]);
      for (const float us : sound_us[id]) scatter_us.push_back(us - usual_us[id]);
    }
    const SwitchId latest = std::ranges::max_element(usual_us) - usual_us.begin();
    std::vector<float> others_us;
    for (SwitchId id = 0; id < trunks_.size(); ++id) {
      if (id != latest) others_us.insert(others_us.end(), sound_us[id].begin(), sound_us[id].end());
    }
    if (others_us.empty()) return std::nullopt;
    constexpr float errors = 2;
    const float doubt_us = errors * spread_of(scatter_us) *
                           std::sqrt(1.F / static_cast<float>(sound_us[latest].size()) +
                                     1.F / static_cast<float>(others_us.size()));
    Walk walk = walk_from(latest, latest);
    const float height_us = median_of(walk.leaf_depths_us);
    const float excess_us = usual_us[latest] - median_of(others_us);
    if (excess_us < height_us / 2 + doubt_us || excess_us > 2 * height_us) return std::nullopt;
    return latest;
  }

  static float unevenness_us(std::vector<float> depths_us) {
    const float usual_us = median_of(depths_us);
    float sum_us = 0;
    for (const float us : depths_us) sum_us += std::abs(us - usual_us);
    return sum_us;
  }

  // The switch, or the point on a trunk between two pods, from which the leaves lie most equally deep.
  SwitchId most_level_top() {
    struct Place {
      float unevenness_us = HUGE_VALF;
      SwitchId from = 0;
      std::optional<Trunk> trunk;
      float from_us = 0;
    } best;
    for (SwitchId id = 0; id < trunks_.size(); ++id) {
      if (is_leaf(id)) continue;
      const float own_us = unevenness_us(walk_from(id, id).leaf_depths_us);
      if (own_us < best.unevenness_us) best = {own_us, id};
      for (const Trunk& trunk : trunks_[id]) {
        if (trunk.to < id || is_leaf(trunk.to)) continue;
        std::vector<float> near_us = walk_from(id, trunk.to).leaf_depths_us;
        std::vector<float> far_us = walk_from(trunk.to, id).leaf_depths_us;
        const float from_us = (trunk.us + median_of(far_us) - median_of(near_us)) / 2;
        if (std::min(from_us, trunk.us - from_us) < least_share_of_trunk * trunk.us) continue;
        for (float& us : near_us) us += from_us;
        for (const float us : far_us) near_us.push_back(us + trunk.us - from_us);
        const float between_us = unevenness_us(near_us);
        if (between_us < best.unevenness_us) best = {between_us, id, trunk, from_us};
      }
    }
    return best.trunk ? insert_switch(best.from, *best.trunk, best.from_us) : best.from;
  }

  // Ranks a switch above its children. Those that lie farther than a cable explains get a tier above it.
  void stack_tiers(SwitchId id) {
    std::vector<std::pair<float, SwitchId>> children;
    const SwitchId above = parent_[id];
    for (const Trunk& trunk : trunks_[id]) {
      if (trunk.to == above) continue;
      SwitchId child = trunk.to;
      while (parent_[child] != id) child = parent_[child];
      children.emplace_back(trunk.us + height_us_[trunk.to], child);
    }
    if (children.empty()) return;
    std::ranges::sort(children);
    height_us_[id] = children[(children.size() - 1) / 2].first;
    SwitchId tier = id;
    for (std::size_t at = 0; at < children.size(); ++at) {
      const auto [us, child] = children[at];
      const float nearer_us = at < 2 ? us : children[at - 1].first;
      if (us - nearer_us > std::max(longest_cable_us, nearer_us)) {
        const auto added = static_cast<SwitchId>(parent_.size());
        parent_.push_back(above == id ? added : above);
        rank_.push_back(rank_[tier] + 1);
        parent_[tier] = added;
        tier = added;
      }
      parent_[child] = tier;
      rank_[tier] = std::max(rank_[tier], rank_[child] + 1);
    }
  }

  [[nodiscard]] Tiers name_groups() const {
    Tiers tiers{.group_of = std::vector<std::vector<std::uint32_t>>(std::ranges::max(rank_))};
    for (Node node = 0; node < home_.size(); ++node) {
      tiers.port_us.push_back(access_us_[node] - height_us_[home_[node]]);
      auto group = static_cast<std::uint32_t>(parent_.size() + node);
      SwitchId next = home_[node];
      for (std::uint32_t level = 0; level < tiers.group_of.size(); ++level) {
        for (; rank_[next] <= level; next = parent_[next]) group = next;
        tiers.group_of[level].push_back(group);
      }
    }
    return tiers;
  }

  std::vector<std::vector<Trunk>> trunks_;  // by switch
  std::vector<SwitchId> home_;              // by node
  std::vector<float> access_us_;            // by node
  // By switch, once the top is known. Leaves have rank and height 0.
  std::vector<SwitchId> parent_;
  std::vector<std::uint32_t> rank_;
  std::vector<float> height_us_;
};

}  // namespace

Tiers tiers_of(const ClusterTree& tree) { return SwitchTree(tree).tiers(); }

}  // namespace fabscope::topology
