#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "evidence.hpp"
#include "fabscope/core/text.hpp"
#include "inquiry.hpp"
#include "wording.hpp"

// A sweep that is given the routes keeps its flows apart, so load no longer shows a leaf that lacks uplinks.
// The routes themselves do.
namespace fabscope::verdict {
namespace {

constexpr double least_uplink_share = 0.88;

struct LeafUplinks {
  const Part* leaf = nullptr;
  std::size_t in_use = 0;
  double host_links = 0;  // what they carry, in links of the leaf's hosts

  [[nodiscard]] double share_for_a_host() const { return std::min(1.0, host_links / leaf->members.size()); }
};

LeafUplinks uplinks_of(const Domain& domain, const Part& leaf) {
  const FabricMap& map = *domain.context.map;
  const Fabric& fabric = map.fabric();
  const auto settled =
      std::ranges::find_if(leaf.members, [&](Member one) { return !domain.layout.off_route[one]; });
  const PortRef host_port = map.switch_port(domain.readings.members[*settled]);
  const FabricNode& node = fabric.nodes[host_port.node];
  double host_gbps = 0;
  for (const FabricPort& port : node.ports) {
    if (port.out == no_link || fabric.joins_switches(cable_of(port.out))) continue;
    host_gbps = std::max(host_gbps, fabric.cables[cable_of(port.out)].rate_gbps());
  }
  LeafUplinks uplinks{.leaf = &leaf};
  for (const std::uint8_t number : std::set(node.forwarding.begin(), node.forwarding.end())) {
    const LinkId link = number < node.ports.size() ? node.ports[number].out : no_link;
    if (link == no_link || !fabric.joins_switches(cable_of(link))) continue;
    const double gbps = fabric.cables[cable_of(link)].rate_gbps();
    ++uplinks.in_use;
    uplinks.host_links += gbps > 0 && host_gbps > 0 ? gbps / host_gbps : 1;
  }
  return uplinks;
}

void blame_leaf(const Domain& domain, const LeafUplinks& own, double share, const std::string& standard,
                Inquiry& inquiry) {
  const Blame blame{.culprits = {{.kind = FindingKind::group, .members = own.leaf->members}},
                    .cells = joined(own.leaf->sides[0], own.leaf->sides[1]),
                    .level = std::log(share / own.share_for_a_host()),
                    .extent = Extent::under_load};
  inquiry.causes.push_back(cause_of(
      domain, blame, Symptom::slow,
      fmt::format(
          "The routes use {} for these {}, so under full load each gets at most {} of its link, {} {}.",
          counted(own.in_use, "uplink"), counted(own.leaf->members.size(), "port"),
          percent(own.share_for_a_host()), standard, percent(share))));
}

}  // namespace

void judge_uplinks(const Domain& domain, Inquiry& inquiry) {
  if (!domain.layout.routed || domain.context.info.origin == Origin::imported) return;
  std::vector<LeafUplinks> leaves;
  for (const Part& part : domain.layout.parts) {
    if (part.kind != FindingKind::group || part.cables.empty()) continue;
    if (const LeafUplinks uplinks = uplinks_of(domain, part); uplinks.in_use > 0) leaves.push_back(uplinks);
  }
  const double declared = 1 / std::max(1.0, domain.context.spec.oversubscription.value_or(INFINITY));
  for (const LeafUplinks& own : leaves) {
    std::vector<float> like;
    for (const LeafUplinks& other : leaves) {
      if (is_as_large(*other.leaf, *own.leaf))
        like.push_back(std::min(1.0, other.host_links / own.leaf->members.size()));
    }
    const double usual = quantile_of(like, 0.5 + 0.5 / std::max<std::size_t>(like.size(), 1));
    if (own.share_for_a_host() <= least_uplink_share * usual) {
      blame_leaf(domain, own, usual, "where like leaves give", inquiry);
    } else if (own.share_for_a_host() < 0.97 * declared) {
      blame_leaf(domain, own, declared, "where the spec's oversubscription promises", inquiry);
    }
  }
}

}  // namespace fabscope::verdict
