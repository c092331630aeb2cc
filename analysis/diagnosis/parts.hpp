#pragma once

#include <vector>

#include "fabscope/fabric/routes_among.hpp"
#include "field.hpp"

namespace fabscope::diagnosis {

using PartId = std::uint32_t;

// Everything that a domain's pairs can have in common, the most specific kind first.
class Parts {
 public:
  enum class Kind : std::uint8_t { port, cable, network_switch, group, island, tier, across_rails, rail };

  explicit Parts(const Domain& domain);

  // Sets of ports that reach each other well and the rest badly. They stand in for groups that latency did
  // not show, as that of a leaf without uplinks cannot.
  void find_islands(const Field& field);

  [[nodiscard]] std::size_t size() const { return rail() + 1 + islands_; }
  [[nodiscard]] Kind kind(PartId part) const;
  [[nodiscard]] PartId rail() const { return first_tier_ + layout_.levels() + 1; }
  // Of parts that explain the same, the most specific kind is named; but a switch is as likely as its cables.
  [[nodiscard]] bool are_peers(PartId part, PartId most_specific) const {
    return kind(part) == kind(most_specific) ||
           (kind(most_specific) == Kind::cable && kind(part) == Kind::network_switch);
  }
  // The part whose pairs are the like of this one's: all that cross the same tier of switches.
  [[nodiscard]] PartId whole_of(PartId part) const;
  [[nodiscard]] std::vector<Member> members_of(PartId part) const;
  [[nodiscard]] Component component(PartId part, Direction direction) const;
  // The two groups of a tier that has no more; else the tier itself.
  [[nodiscard]] std::vector<PartId> sides_of(PartId tier) const;

  // Calls visit(part, side) for the parts between the two ports. Side 0 of a group is the way out, and of a
  // cable the way from its first end.
  template <class Visit>
  void for_network_parts(Cell cell, Visit&& visit) const {
    const Member src = pairs_.src[cell];
    const Member dst = pairs_.dst[cell];
    for_parts_of_links(layout_.links(src, dst), visit);
    for (std::size_t level = 0; level < layout_.levels(); ++level) {
      const std::uint32_t from = layout_.group_of[level][src];
      const std::uint32_t to = layout_.group_of[level][dst];
      // A port without a place may be on the other's leaf.
      if (from == to || from == ungrouped || to == ungrouped) break;
      visit(first_group_[level] + from, 0);
      visit(first_group_[level] + to, 1);
      visit(first_tier_ + level, 0);
    }
    if (islands_ > 0 && island_of_[src] != island_of_[dst]) {
      if (island_of_[src] != ungrouped) visit(rail() + 1 + island_of_[src], 0);
      if (island_of_[dst] != ungrouped) visit(rail() + 1 + island_of_[dst], 1);
    }
    if (!rail_of_.empty() && rail_of_[src] != rail_of_[dst]) visit(rail() - 1, 0);
    visit(rail(), 0);
  }

  // The same for the cables and switches of the route back, which may have no cell.
  template <class Visit>
  void for_parts_of_way_back(Cell cell, Visit&& visit) const {
    if (fabric_ == nullptr || layout_.off_route[pairs_.src[cell]] || layout_.off_route[pairs_.dst[cell]])
      return;
    Path path;
    for_parts_of_links(
        switch_links(*domain_.context.map, domain_.readings.dst(cell), domain_.readings.src(cell), path),
        visit);
  }

  template <class Visit>
  void for_parts(Cell cell, Visit&& visit) const {
    visit(pairs_.src[cell], 0);
    visit(pairs_.dst[cell], 1);
    for_network_parts(cell, visit);
  }

 private:
  template <class Visit>
  void for_parts_of_links(std::span<const LinkId> links, Visit&& visit) const {
    for (std::size_t hop = 0; hop < links.size(); ++hop) {
      visit(first_cable_ + cable_of(links[hop]), links[hop] % 2);
      if (hop > 0) visit(first_switch_ + fabric_->source(links[hop]).node, 0);
    }
  }

  [[nodiscard]] std::size_t level_of_group(PartId part) const;

  const Domain& domain_;
  const PairTable& pairs_;
  const Layout& layout_;
  const Fabric* fabric_ = nullptr;
  PartId first_cable_ = 0;
  PartId first_switch_ = 0;
  std::vector<PartId> first_group_;  // by level, and one more
  PartId first_tier_ = 0;
  std::vector<std::int32_t> rail_of_;  // by member, where pairs cross rails
  std::vector<std::uint32_t> island_of_;
  std::uint32_t islands_ = 0;
};

// All of a rail's ports; with two, either of them; and the fabric where pairs cross rails.
std::vector<Component> whole_rail(const Context& context, std::optional<std::int32_t> rail);

}  // namespace fabscope::diagnosis
