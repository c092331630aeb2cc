#include "shortages.hpp"

#include <algorithm>

#include "fabscope/observations/statistics.hpp"
#include "fabscope/observations/thresholds.hpp"

// Switches are alike if they share their spines, or their leaves. Fewer uplinks on most of them are a design,
// which only the spec or a plan can contradict, unless a spine is left with cables to only some.
namespace fabscope::switches {
namespace {

struct Reach {
  std::map<NodeId, std::size_t> cables_to;  // of the next tier
  std::size_t cables = 0;
  std::size_t uplinks = 0;
  std::size_t crosslinks = 0;  // within its tier
  double uplink_gbps = 0;      // at its best uplink's rate: a slow cable is a finding of its own
  double downlink_gbps = 0;
};

class ShortageFinder {
 public:
  explicit ShortageFinder(View& view) : view_(view), fabric_(view.fabric), reach_(fabric_.nodes.size()) {
    std::vector<bool> is_edge(reach_.size());
    for (NodeId node = 0; node < reach_.size(); ++node) is_edge[node] = mostly_serves_hosts(node);
    for (NodeId node = 0; node < reach_.size(); ++node) {
      Reach& own = reach_[node];
      const bool has_a_spine = std::ranges::any_of(
          view.uplinks(node), [&](LinkId link) { return !is_edge[fabric_.target(link).node]; });
      for (const FabricPort& port :
           view.tiers[node] > 0 ? fabric_.nodes[node].ports : std::vector<FabricPort>{}) {
        if (port.out == no_link) continue;
        const NodeId peer = fabric_.target(port.out).node;
        const double gbps = std::max(1.0, fabric_.cables[cable_of(port.out)].rate_gbps());
        ++own.cables;
        const bool is_above = view.tiers[peer] > view.tiers[node];
        if (is_above && !(is_edge[peer] && has_a_spine)) {
          ++own.uplinks;
          if (own.cables_to[peer]++ == 0) below_[peer].push_back(node);
          own.uplink_gbps = std::max(own.uplink_gbps, gbps);
        } else if (view.tiers[peer] < view.tiers[node] &&
                   fabric_.nodes[peer].kind != NodeKind::aggregation_node) {
          own.downlink_gbps += gbps;
        } else if (is_above || view.tiers[peer] == view.tiers[node]) {
          ++own.crosslinks;
        }
      }
      own.uplink_gbps *= own.uplinks;
      if (view.tiers[node] == 1) leaves_of_pod_[view.pods[node]].push_back(node);
    }
  }

  void run() {
    std::map<NodeId, std::set<NodeId>> joined;  // by pod
    for (NodeId node = 0; node < reach_.size(); ++node) {
      if (find_shortage(node, like_of(node), true) || view_.pods[node] == no_node) continue;
      // A spine or core that is off leaves all those below it short alike, so they are held to others as
      // well.
      const auto [pods, is_new] = joined.try_emplace(view_.pods[node]);
      if (is_new) pods->second = pods_joined_with(node);
      if (pods->second.size() < 2) continue;
      find_shortage(node,
                    view_.tiers[node] == 1 ? leaves_of_other_pods(node, pods->second) : spines_of_pod(node),
                    false);
    }
    for (const auto& [spine, leaves] : below_) {
      if (view_.tiers[spine] == 2 && leaves.size() > 1 && !has_unread_cables(spine))
        find_stripped_spine(spine, leaves);
    }
  }

 private:
  bool find_shortage(NodeId node, const std::vector<NodeId>& like, bool shares_spines) {
    const auto usual = [&](auto figure) { return usual_of(like, figure); };
    const Reach& own = reach_[node];
    const double uplinks = usual(&Reach::uplinks);
    if (!(own.uplinks < uplinks && own.uplink_gbps < usual(&Reach::uplink_gbps))) return false;
    // In a mesh, a switch without hosts only looks like a spine.
    if (has_unread_cables(node) || (own.crosslinks > 0 && own.crosslinks >= own.uplinks)) return false;
    // Its ports may serve hosts, or a core that passes for a leaf as it has some.
    if (!shares_spines && own.cables >= usual(&Reach::cables)) return false;
    Shortage shortage{node, own.uplinks, static_cast<std::size_t>(uplinks)};
    if (shares_spines) shortage.lacking = lacking_spines(own, like);
    // Nobody saves a single cable, where its two ports stand waiting.
    const bool may_be_design = is_built_smaller(own, like) || is_of_another_generation(node, like);
    shortage.explained =
        (!may_be_design || own.uplinks + 1 == shortage.like_cables) && infer_cables(shortage, like);
    if (may_be_design && !shortage.explained) return false;
    view_.shortages.push_back(std::move(shortage));
    return true;
  }

  // A switch with more for its hosts than for other switches is no spine, though it hangs between leaves.
  [[nodiscard]] bool mostly_serves_hosts(NodeId node) const {
    double surplus_gbps = 0;
    for (const FabricPort& port : fabric_.nodes[node].ports) {
      if (port.out == no_link) continue;
      const NodeKind kind = fabric_.nodes[fabric_.target(port.out).node].kind;
      const double gbps = std::max(1.0, fabric_.cables[cable_of(port.out)].rate_gbps());
      surplus_gbps += kind == NodeKind::adapter ? gbps : kind == NodeKind::network_switch ? -gbps : 0;
    }
    return surplus_gbps > 0;
  }

  // The best of the leaves that still reach it shows what the others of its size were meant to have.
  void find_stripped_spine(NodeId spine, const std::vector<NodeId>& leaves) {
    const NodeId model = std::ranges::max(leaves, {}, [&](NodeId leaf) { return reach_[leaf].uplink_gbps; });
    const Reach& whole = reach_[model];
    const auto is_like_spine = [&](const auto& above) {
      return fabric_.nodes[above.first].device_id == fabric_.nodes[spine].device_id &&
             above.second <= whole.cables_to.at(spine);
    };
    if (whole.crosslinks > 0 || !std::ranges::all_of(whole.cables_to, is_like_spine)) return;
    std::vector<NodeId> lacking = like_of(model);
    std::erase_if(lacking, [&](NodeId leaf) {
      return reach_[leaf].cables_to.contains(spine) || !is_cut_down_from(reach_[leaf], whole) ||
             has_unread_cables(leaf) || std::ranges::count(view_.shortages, leaf, &Shortage::node) > 0;
    });
    if (lacking.empty()) return;
    const std::size_t each = whole.cables_to.at(spine);
    view_.shortages.push_back({.node = spine,
                               .cables = each * leaves.size(),
                               .like_cables = each * (leaves.size() + lacking.size()),
                               .lacking = lacking,
                               .of_downlinks = true});
  }

  // It has as many hosts and too few uplinks for them, and no cable that the other has not.
  [[nodiscard]] static bool is_cut_down_from(const Reach& own, const Reach& whole) {
    const auto [less_gbps, more_gbps] = std::minmax(own.downlink_gbps, whole.downlink_gbps);
    return less_gbps >= threshold::like_size * more_gbps &&
           own.uplink_gbps < std::min(whole.uplink_gbps, own.downlink_gbps) &&
           std::ranges::all_of(own.cables_to, [&](const auto& above) {
             return whole.cables_to.contains(above.first) && above.second <= whole.cables_to.at(above.first);
           });
  }

  [[nodiscard]] bool has_unread_cables(NodeId node) const {
    for (PortRef at{node, 1}; at.port < fabric_.nodes[node].ports.size(); ++at.port) {
      const SurveyedPort* status = view_.record(at).status;
      if (status != nullptr && status->state != LinkState::down && !fabric_.peer(at).known()) return true;
    }
    return view_.mute_switches.contains(node);
  }

  [[nodiscard]] std::vector<NodeId> like_of(NodeId node) const {
    std::map<NodeId, std::size_t> shared;
    for (const auto& above : reach_[node].cables_to) {
      for (const NodeId other : below_.at(above.first)) ++shared[other];
    }
    std::vector<NodeId> like;
    for (const auto& [other, spines] : shared) {
      if (other != node &&
          2 * spines >= std::min(reach_[node].cables_to.size(), reach_[other].cables_to.size()))
        like.push_back(other);
    }
    return like;
  }

  // The others above most of its leaves.
  [[nodiscard]] std::vector<NodeId> spines_of_pod(NodeId spine) const {
    if (!below_.contains(spine)) return {};
    std::map<NodeId, std::size_t> shared;
    for (const NodeId leaf : below_.at(spine)) {
      for (const auto& above : reach_[leaf].cables_to) ++shared[above.first];
    }
    std::vector<NodeId> spines;
    for (const auto& [other, leaves] : shared) {
      if (other != spine && 2 * leaves > std::max(below_.at(spine).size(), below_.at(other).size()))
        spines.push_back(other);
    }
    return spines;
  }

  // Those that the cores above its pod join, with its own.
  [[nodiscard]] std::set<NodeId> pods_joined_with(NodeId node) const {
    std::set<NodeId> pods;
    for (const auto& [above, below] : below_) {
      const auto is_own = [&](NodeId spine) { return view_.pods[spine] == view_.pods[node]; };
      if (view_.tiers[above] != 3 || std::ranges::none_of(below, is_own)) continue;
      for (const NodeId spine : below) pods.insert(view_.pods[spine]);
    }
    return pods;
  }

  // With just as many hosts, since another design would use the ports otherwise. None if its own pod has a
  // better leaf, nor those of a pod of which its own is a smaller copy.
  [[nodiscard]] std::vector<NodeId> leaves_of_other_pods(NodeId leaf, const std::set<NodeId>& pods) const {
    const Reach& own = reach_[leaf];
    const std::vector<NodeId>& mates = leaves_of_pod_.at(view_.pods[leaf]);
    if (std::ranges::any_of(mates, [&](NodeId mate) { return reach_[mate].uplinks > own.uplinks; }))
      return {};
    std::vector<NodeId> like;
    for (const auto& [pod, leaves] : leaves_of_pod_) {
      if (pod == view_.pods[leaf] || !pods.contains(pod)) continue;
      for (const NodeId other : leaves) {
        const bool is_copy = mates.size() < leaves.size() &&
                             own.uplinks * leaves.size() <= reach_[other].uplinks * mates.size();
        if (reach_[other].downlink_gbps == own.downlink_gbps && !is_copy) like.push_back(other);
      }
    }
    return like;
  }

  template <class Figure>
  [[nodiscard]] double usual_of(const std::vector<NodeId>& like, Figure figure) const {
    std::vector<float> figures;
    for (const NodeId other : like) figures.push_back(std::invoke(figure, reach_[other]));
    return observed::upper_median_of(std::move(figures));
  }

  [[nodiscard]] static bool is_even(const Reach& own) {
    return std::ranges::all_of(
        own.cables_to, [&](const auto& above) { return above.second == own.cables_to.begin()->second; });
  }

  // Most of the others have another chip. It reaches every spine evenly, and as those of its own do.
  [[nodiscard]] bool is_of_another_generation(NodeId node, const std::vector<NodeId>& like) const {
    const Reach& own = reach_[node];
    const auto is_same_chip = [&](NodeId other) {
      // Where chips are unknown, their uplinks' rate tells them apart.
      return fabric_.nodes[other].device_id == fabric_.nodes[node].device_id &&
             (fabric_.nodes[node].device_id != 0 ||
              reach_[other].uplink_gbps * own.uplinks == own.uplink_gbps * reach_[other].uplinks);
    };
    std::vector<NodeId> kin;
    std::ranges::copy_if(like, std::back_inserter(kin), is_same_chip);
    const auto has_more = [&](NodeId other) { return reach_[other].uplinks > own.uplinks; };
    return is_even(own) && 2 * kin.size() < like.size() && std::ranges::none_of(kin, has_more) &&
           own.cables_to.size() >= usual_of(like, [](const Reach& one) { return one.cables_to.size(); });
  }

  // It has clearly fewer hosts and uplinks, no less for each host than one of its like, and as many cables to
  // one spine as to another.
  [[nodiscard]] bool is_built_smaller(const Reach& own, const std::vector<NodeId>& like) const {
    const double size = std::max(own.downlink_gbps / usual_of(like, &Reach::downlink_gbps),
                                 own.uplinks / usual_of(like, &Reach::uplinks));
    const auto has_no_more_for_each = [&](NodeId other) {
      return reach_[other].uplink_gbps * own.downlink_gbps <= own.uplink_gbps * reach_[other].downlink_gbps;
    };
    return is_even(own) && size < threshold::like_size &&
           (size <= threshold::service_leaf_size || own.uplink_gbps >= own.downlink_gbps ||
            std::ranges::any_of(like, has_no_more_for_each));
  }

  [[nodiscard]] std::vector<NodeId> lacking_spines(const Reach& own, const std::vector<NodeId>& like) const {
    std::set<NodeId> spines;
    for (const NodeId other : like) {
      for (const auto& above : reach_[other].cables_to) spines.insert(above.first);
    }
    std::vector<NodeId> lacking;
    for (const NodeId spine : spines) {
      const auto cables = [&](const Reach& one) {
        return one.cables_to.contains(spine) ? one.cables_to.at(spine) : 0;
      };
      for (std::size_t count = cables(own); count < usual_of(like, cables); ++count) lacking.push_back(spine);
    }
    return lacking;
  }

  // The port of `node` that is down, and that the most of its like have cabled to `peer`; else its only one.
  [[nodiscard]] PortRef vacant_port(NodeId node, const std::vector<NodeId>& like, NodeId peer) const {
    std::vector<std::pair<std::ptrdiff_t, std::uint32_t>> votes;
    for (PortRef at{node, 1}; at.port < fabric_.nodes[node].ports.size(); ++at.port) {
      const SurveyedPort* status = view_.record(at).status;
      if (status == nullptr || status->state != LinkState::down || fabric_.peer(at).known()) continue;
      votes.emplace_back(std::ranges::count(like, peer,
                                            [&](NodeId other) {
                                              return fabric_.peer({other, at.port}).node;
                                            }),
                         at.port);
    }
    if (votes.empty()) return {};
    const auto [count, port] = std::ranges::max(votes, {}, [](const auto& vote) { return vote.first; });
    return count > 0 || votes.size() == 1 ? PortRef{node, port} : PortRef{};
  }

  bool infer_cables(const Shortage& shortage, const std::vector<NodeId>& like) {
    std::vector<NodeId> own_spines;
    for (const auto& above : reach_[shortage.node].cables_to) own_spines.push_back(above.first);
    std::size_t found = 0;
    for (const NodeId spine : shortage.lacking) {
      const PortRef lower = vacant_port(shortage.node, like, spine);
      const PortRef upper = vacant_port(spine, own_spines, shortage.node);
      if (!lower.known() || !upper.known()) continue;
      const Cable sibling = fabric_.cables[cable_of(view_.uplinks(shortage.node).front())];
      fabric_.connect(lower, upper, sibling.lanes, sibling.speed);
      view_.cables.push_back({.standing = Standing::inferred, .seen_at = lower, .surveyed = true});
      ++found;
    }
    return shortage.cables + found >= shortage.like_cables;
  }

  View& view_;
  Fabric& fabric_;
  std::vector<Reach> reach_;  // by node
  std::map<NodeId, std::vector<NodeId>> below_;
  std::map<NodeId, std::vector<NodeId>> leaves_of_pod_;
};

}  // namespace

void find_shortages(View& view) { ShortageFinder(view).run(); }

}  // namespace fabscope::switches
