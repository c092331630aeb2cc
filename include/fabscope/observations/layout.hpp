#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fabscope/observations/readings.hpp"

namespace fabscope::observed {

inline constexpr std::uint32_t ungrouped = UINT32_MAX;
inline constexpr std::size_t max_levels = 4;
inline constexpr std::size_t max_classes = 8;

// A port that measures as a member of another leaf than the topology file says.
struct Stray {
  Member member = 0;
  NodeId declared_leaf = no_node;
  NodeId measured_leaf = no_node;
  double declared_us = 0;  // to the members of each
  double measured_us = 0;
};

// Which endpoints share switches and which pairs share links: from --topology, else inferred from latency.
struct Layout {
  struct Route {
    std::uint32_t first = 0;  // into route_links
    std::uint8_t links = 0;
    bool traced = false;
  };

  bool inferred = true;
  std::vector<std::vector<std::uint32_t>> group_of;  // by level and member
  std::vector<std::uint8_t> class_of;                // by cell; 0 is within a leaf
  std::vector<Stray> strays;
  std::vector<bool> off_route;   // by member: the routes do not say where its packets go
  bool may_hide_leaves = false;  // it has no levels, and too few latencies to show any
  bool sketchy = false;          // inferred from too few latencies: a leaf may be split, or a hop unseen
  std::uint64_t untraced_pairs = 0;

  std::vector<std::uint32_t> route_row;  // by member: its leaf's row in `routes`; empty without routes
  std::vector<Route> routes;             // by row and destination
  std::vector<LinkId> route_links;

  [[nodiscard]] std::size_t levels() const { return group_of.size(); }
  [[nodiscard]] std::uint32_t leaf_of(Member member) const { return levels() == 0 ? 0 : group_of[0][member]; }
  // The first level at which the two share a group, or levels().
  [[nodiscard]] std::uint8_t shared_level(Member a, Member b) const {
    std::uint8_t level = 0;
    while (level < levels() && (group_of[level][a] != group_of[level][b] || group_of[level][a] == ungrouped))
      ++level;
    return level;
  }
  [[nodiscard]] std::vector<std::vector<Member>> groups(std::size_t level) const;
  [[nodiscard]] bool routed() const { return !route_row.empty(); }
  // The links between switches that data from src to dst crosses, as far as they are known.
  [[nodiscard]] std::span<const LinkId> links(Member src, Member dst) const {
    if (!routed() || off_route[src]) return {};
    const Route& route = routes[route_row[src] * route_row.size() + dst];
    return {route_links.data() + route.first, route.links};
  }
};

// No further level of switches makes pairs so much slower than nearer ones.
inline bool is_beyond_any_hop(double near_us, double far_us) {
  return far_us > threshold::hop_ratio * near_us;
}

// The first latency test, or null.
const Series* latency_series(const Readings& readings);

Layout find_layout(const Context& context, const Readings& readings);

// Ports whose latency to another leaf is a hop shorter than to their own.
std::vector<Stray> find_strays(const Context& context, const Readings& readings, const Series& latency);

// All that is known of the endpoints that were measured among each other.
struct Domain {
  const Context& context;
  const Readings& readings;
  const Layout& layout;

  // Each flow has a path of its own, where InfiniBand's go by destination.
  [[nodiscard]] bool is_hashed(Member member) const {
    return context.endpoint(readings.members[member]).link_layer != LinkLayer::infiniband;
  }
};

}  // namespace fabscope::observed
