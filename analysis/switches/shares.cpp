#include <algorithm>

#include "fabscope/observations/statistics.hpp"
#include "inspection.hpp"

// Under adaptive routing a switch's like uplinks carry alike. What does not reach a spine over one cable also
// does not leave it over the others, so those fall short too, but together by no more than that one.
namespace fabscope::switches {
namespace {

using observed::known;

struct Share {
  CableId cable = 0;
  NodeId lower = no_node;
  NodeId spine = no_node;
  double bytes = 0;  // in the direction that falls shorter
  double like_bytes = 0;
  bool judged = true;  // false: its own fault is known, and it only explains the others
  double explained_bytes = 0;
  double withheld_bytes =
      0;  // in the direction that lacks more, which need not be the one that falls shorter

  [[nodiscard]] double ratio() const { return (bytes + explained_bytes) / like_bytes; }
  [[nodiscard]] double shortfall_bytes() const { return std::max(0.0, like_bytes - bytes - explained_bytes); }
};
using Shares = std::vector<Share>;

// Makes up for the smallest shortfalls first, so that a second fault still stands out. Returns what is left.
double make_up(std::vector<Share*> shares, double bytes) {
  std::ranges::sort(shares, std::greater{}, &Share::ratio);
  double like_bytes = 0;
  for (const Share* share : shares) like_bytes += share->like_bytes;
  for (Share* share : shares) {
    const double part = std::min(share->shortfall_bytes(), bytes * share->like_bytes / like_bytes);
    share->explained_bytes += part;
    bytes -= part;
    like_bytes -= share->like_bytes;
  }
  return bytes;
}

class ShareInspector {
 public:
  explicit ShareInspector(Inspection& inspection)
      : inspection_(inspection),
        view_(inspection.view),
        fabric_(view_.fabric),
        spines_(fabric_.nodes.size()) {
    for (NodeId node = 0; node < fabric_.nodes.size(); ++node) {
      if (view_.tiers[node] > 1) describe_spine(node);
    }
    for (NodeId node = 0; node < fabric_.nodes.size(); ++node) {
      std::map<std::array<std::set<NodeId>, 2>, std::vector<LinkId>> by_reach;
      for (const LinkId link : view_.tiers[node] > 0 ? view_.uplinks(node) : std::vector<LinkId>{}) {
        const Spine& spine = spines_[fabric_.target(link).node];
        by_reach[{spine.reach, spine.pods_beyond}].push_back(link);
      }
      for (const auto& entry : by_reach) compare(entry.second);
    }
  }

  void run() {
    if (by_plane_.empty() || !is_spread()) return;
    // Among few cables, a faulty one would be all of the scatter.
    if (surpluses_.size() >= 2 * threshold::contention_sample)
      limit_ = std::min(limit_, std::exp(-threshold::noise_deviations * observed::spread_of(surpluses_, 0)));
    Figure least{Clause::cable_shares, 1, limit_};
    for (auto& [plane, shares] : by_plane_) {
      for (const Share& share : shares) {
        if (!share.judged || !inspection_.is_used(share.cable)) continue;
        ++inspection_.found.compared_cables;
        if (share.ratio() >= limit_) least.measured = std::min(least.measured, share.ratio());
      }
      blame_all(shares);
    }
    inspection_.prove(least);
  }

 private:
  struct Spine {
    std::set<NodeId> reach;  // spines are alike if they lead to the same switches; no_node for those above
    std::set<NodeId> pods_beyond;  // and over those to the same pods
    double host_bytes = 0;         // to and from hosts of its own, which no other spine can carry
    NodeId plane = no_node;        // the first of those that the tiers above join it with
    double switch_bytes = 0;

    [[nodiscard]] double host_share() const { return host_bytes / std::max(1.0, switch_bytes); }
  };

  void describe_spine(NodeId node) {
    Spine& own = spines_[node];
    for (const FabricPort& port : fabric_.nodes[node].ports) {
      if (port.out == no_link) continue;
      const NodeId peer = fabric_.target(port.out).node;
      (fabric_.is_switch(peer) ? own.switch_bytes : own.host_bytes) +=
          std::fmax(0, bytes_of(port.out) + bytes_of(opposite(port.out)));
      if (fabric_.is_switch(peer)) own.reach.insert(view_.tiers[peer] > view_.tiers[node] ? no_node : peer);
    }
    for (const LinkId up : view_.uplinks(node)) {
      for (const FabricPort& port : fabric_.nodes[fabric_.target(up).node].ports) {
        if (port.out != no_link) own.pods_beyond.insert(view_.pods[fabric_.target(port.out).node]);
      }
    }
    own.pods_beyond.erase(no_node);
    if (own.plane != no_node) return;
    std::vector<NodeId> reached{node};
    std::set<NodeId> seen{node};
    for (std::size_t next = 0; next < reached.size(); ++next) {
      if (view_.tiers[reached[next]] == view_.tiers[node]) spines_[reached[next]].plane = node;
      for (const FabricPort& port : fabric_.nodes[reached[next]].ports) {
        const NodeId peer = port.out == no_link ? node : fabric_.target(port.out).node;
        if (view_.tiers[peer] >= view_.tiers[node] && seen.insert(peer).second) reached.push_back(peer);
      }
    }
  }

  // As its sender counted them, else its receiver.
  [[nodiscard]] double bytes_of(LinkId link) const {
    const Count& sent = view_.record(fabric_.source(link))[SwitchCounter::port_xmit_data];
    const Count& received = view_.record(fabric_.target(link))[SwitchCounter::port_rcv_data];
    const Count& count = known(sent.rise) && !sent.saturated ? sent : received;
    return count.saturated ? no_figure : 4 * count.rise;
  }

  // Of an uplink, up or down.
  [[nodiscard]] Share share_of(LinkId own, const std::vector<LinkId>& siblings, bool up) const {
    const auto gbps_of = [&](LinkId link) {
      return std::max(1.0, fabric_.cables[cable_of(link)].rate_gbps());
    };
    const auto bytes = [&](LinkId link) { return bytes_of(up ? link : opposite(link)); };
    const auto spine_of = [&](LinkId link) { return fabric_.target(link).node; };
    // A cable beside a faulty one to the same spine takes on part of its load.
    std::set<NodeId> disturbed;
    for (const LinkId link : siblings) {
      if (inspection_.impaired[cable_of(link)]) disturbed.insert(spine_of(link));
    }
    std::vector<float> others;
    double like_gbps = 0;
    for (const LinkId other : siblings) {
      if (other == own || !known(bytes(other)) || disturbed.contains(spine_of(other))) continue;
      const double of_hosts =
          std::fmax(0, spines_[spine_of(other)].host_share() - spines_[spine_of(own)].host_share());
      others.push_back(bytes(other) * (1 - of_hosts) / gbps_of(other));
      like_gbps = std::max(like_gbps, gbps_of(other));
    }
    const bool judged = !inspection_.impaired[cable_of(own)];
    return {cable_of(own),
            fabric_.source(own).node,
            spine_of(own),
            judged ? bytes(own) : std::fmax(bytes(own), 0),
            observed::upper_median_of(others) * (judged ? gbps_of(own) : like_gbps),
            judged};
  }

  void compare(const std::vector<LinkId>& siblings) {
    std::size_t uneven = 0;
    std::size_t compared = 0;
    for (const LinkId own : siblings) {
      Shares ways{share_of(own, siblings, true), share_of(own, siblings, false)};
      std::erase_if(ways, [](const Share& way) {
        return !known(way.bytes) || !(way.like_bytes >= threshold::loaded_bytes);
      });
      if (ways.empty()) continue;
      Share share = std::ranges::min(ways, {}, &Share::ratio);
      share.withheld_bytes = std::ranges::max(ways, {}, &Share::shortfall_bytes).shortfall_bytes();
      by_plane_[spines_[share.spine].plane].push_back(share);
      ++compared;
      uneven += share.judged && std::min(share.ratio(), 1 / share.ratio()) < threshold::sibling_share ? 1 : 0;
      // Faults only lower a share, and beside one other its rise would be that one's fall.
      if (share.judged && ways.front().ratio() >= 1 && spines_[share.spine].host_bytes == 0 &&
          siblings.size() > 2)
        surpluses_.push_back(std::log(ways.front().ratio()));
    }
    if (compared > threshold::several_parts) ++(uneven <= 1 ? even_switches_ : uneven_switches_);
  }

  // Where nobody says how the fabric routes, its evenness may. A sweep's flows are even under static routes
  // too, and there a dead port would starve its cable.
  [[nodiscard]] bool is_spread() const {
    if (fabric_.adaptive_routing == AdaptiveRouting::on ||
        inspection_.scope.spec.routing == Routing::adaptive)
      return true;
    return fabric_.adaptive_routing == AdaptiveRouting::unknown && !inspection_.scope.spec.routing &&
           !inspection_.scope.has_traffic && even_switches_ > uneven_switches_;
  }

  // No one cable's shortfall explains the others', and all of the spine's are short alike.
  [[nodiscard]] bool is_spines_fault(const Share& worst, const Shares& others) const {
    double others_bytes = 0;
    for (const Share& share : others) {
      if (share.spine != worst.spine) continue;
      if (share.ratio() >= limit_ ||
          std::min(share.ratio() / worst.ratio(), worst.ratio() / share.ratio()) < threshold::alike_figures)
        return false;
      others_bytes += share.shortfall_bytes();
    }
    return threshold::alike_figures * others_bytes > worst.shortfall_bytes();
  }

  void blame(const Share& cause, Shares& others) {
    const double ratio = cause.bytes / cause.like_bytes;
    Hypothesis hypothesis = seen(Symptom::slow, Basis::cable_share, {Clause::cable_shares, ratio, limit_});
    hypothesis.measured = cause.bytes;
    hypothesis.expected = cause.like_bytes;
    if (is_spines_fault(cause, others)) {
      std::erase_if(others, [&](const Share& share) { return share.spine == cause.spine; });
      hypothesis.candidates = {{FindingKind::network_switch, {}, cause.spine}};
      return inspection_.add(std::move(hypothesis), inspection_.is_used(cause.cable));
    }
    hypothesis.candidates = {{FindingKind::link, {}, cause.cable}};
    const auto is_beyond = [&](const Share& share) {
      return share.spine == cause.spine && share.lower != cause.lower;
    };
    const auto beyond = std::ranges::find_if(others, is_beyond);
    if (std::ranges::count_if(others, is_beyond) == 1 && spines_[cause.spine].reach.size() == 2 &&
        beyond->shortfall_bytes() >= threshold::alike_figures * cause.shortfall_bytes())
      hypothesis.candidates.push_back({FindingKind::link, {}, beyond->cable});
    inspection_.add(std::move(hypothesis), inspection_.is_used(cause.cable));
  }

  // A known fault goes first, then the greatest shortfall. Each makes up for as much of the others'.
  void blame_all(Shares& shares) {
    const auto is_short = [&](const Share& share) { return !share.judged || share.ratio() < limit_; };
    while (std::ranges::any_of(shares, is_short)) {
      const auto next = std::ranges::max_element(shares, {}, [&](const Share& share) {
        return std::tuple(!share.judged, is_short(share), share.shortfall_bytes());
      });
      const Share cause = *next;
      shares.erase(next);
      if (cause.judged) blame(cause, shares);
      std::array<std::vector<Share*>, 2> others;  // at its spine, and further on
      for (Share& share : shares) {
        if (share.judged && share.lower != cause.lower)
          others[share.spine == cause.spine ? 0 : 1].push_back(&share);
      }
      make_up(others[1], make_up(others[0], std::max(0.0, cause.withheld_bytes - cause.explained_bytes)));
    }
  }

  Inspection& inspection_;
  const View& view_;
  const Fabric& fabric_;
  std::vector<Spine> spines_;  // by node
  std::map<NodeId, Shares> by_plane_;
  std::vector<float> surpluses_;  // as logarithms
  std::size_t even_switches_ = 0;
  std::size_t uneven_switches_ = 0;
  double limit_ = threshold::sibling_share;
};

}  // namespace

void inspect_shares(Inspection& inspection) {
  for (CableId cable = 0; cable < inspection.fabric.cables.size(); ++cable)
    inspection.found.switch_cables +=
        inspection.fabric.joins_switches(cable) && inspection.is_used(cable) ? 1 : 0;
  if (inspection.view.surveys.size() > 1) ShareInspector(inspection).run();
}

}  // namespace fabscope::switches
