#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "readings.hpp"

namespace fabscope::verdict {

inline constexpr std::uint32_t ungrouped = UINT32_MAX;
inline constexpr std::size_t max_levels = 4;
// One for each level, one for pairs that share no group, and one for pairs with an end that has no place.
inline constexpr std::size_t max_classes = max_levels + 2;

// Something between the ports that many pairs share.
struct Part {
  FindingKind kind = FindingKind::group;  // or link, or network_switch
  std::uint32_t id = 0;                   // the cable or the switch
  std::size_t level = 0;                  // of a group; the tier of a switch or of a cable's lower end
  std::vector<Member> members;            // of a group
  std::vector<CableId> cables;            // a leaf's uplinks, or a switch's cables to other switches
  // Pairs that leave and that enter a group; the two directions of a cable; a switch has only the first.
  std::array<Cells, 2> sides;
};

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
  bool inferred = true;
  std::vector<std::vector<std::uint32_t>> group_of;  // by level and member
  std::vector<std::uint8_t> class_of;                // by cell: the first level that holds both ends
  std::vector<Part> parts;
  std::vector<Stray> strays;
  std::vector<bool> off_route;   // by member: the routes do not say where its packets go
  bool may_hide_leaves = false;  // it has no levels, and our own run has too few latencies to show any
  bool routed = false;
  std::uint64_t untraced_pairs = 0;

  [[nodiscard]] std::size_t levels() const { return group_of.size(); }
  [[nodiscard]] std::size_t unplaced_class() const { return levels() + 1; }
  [[nodiscard]] std::uint8_t hop_class(Member a, Member b) const;
  [[nodiscard]] std::vector<std::vector<Member>> groups(std::size_t level) const;
};

Layout find_layout(const Context& context, const Readings& readings);

// Ports whose latency to another leaf is a hop shorter than to their own.
std::vector<Stray> find_strays(const Context& context, const Readings& readings, const Series& latency);

// The uplinks of some endpoints as a part.
Part group_part(const Readings& readings, std::vector<Member> members, std::size_t level);

}  // namespace fabscope::verdict
