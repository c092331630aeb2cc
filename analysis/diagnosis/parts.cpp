#include "parts.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace fabscope::diagnosis {

Parts::Parts(const Domain& domain) : domain_(domain), pairs_(domain.readings.pairs), layout_(domain.layout) {
  if (layout_.routed()) fabric_ = &domain.context.map->fabric();
  first_cable_ = domain.readings.members.size();
  first_switch_ = first_cable_ + (fabric_ != nullptr ? fabric_->cables.size() : 0);
  first_group_.push_back(first_switch_ + (fabric_ != nullptr ? fabric_->nodes.size() : 0));
  for (std::size_t level = 0; level < layout_.levels(); ++level)
    first_group_.push_back(first_group_.back() + layout_.groups(level).size());
  first_tier_ = first_group_.back();
  if (domain.readings.rail) return;
  for (const EndpointId id : domain.readings.members) rail_of_.push_back(domain.context.endpoint(id).rail);
}

void Parts::find_islands(const Field& field) {
  std::vector<Member> root(first_cable_);
  std::iota(root.begin(), root.end(), 0);
  const auto root_of = [&](Member member) {
    while (root[member] != member) member = root[member] = root[root[member]];
    return member;
  };
  std::size_t read = 0;
  for (Cell cell = 0; cell < pairs_.size(); ++cell) {
    read += known(field.level[cell]) ? 1 : 0;
    if (field.level[cell] <= field.cut) root[root_of(pairs_.src[cell])] = root_of(pairs_.dst[cell]);
  }
  // Among few pairs, chance makes islands.
  if (!domain_.readings.is_dense(read)) return;
  std::map<Member, std::vector<Member>> islands;
  for (Member member = 0; member < root.size(); ++member) islands[root_of(member)].push_back(member);
  std::erase_if(islands, [](const auto& island) { return island.second.size() < 2; });
  std::size_t ports = 0;
  std::size_t largest = 0;
  for (const auto& island : islands)
    ports += island.second.size(), largest = std::max(largest, island.second.size());
  // Many islands and no mainland are a tier of switches, and none of them stands out.
  if (islands.size() < 2 || (islands.size() > 2 && largest * 2 <= ports)) return;
  const std::vector<std::vector<Member>> leaves =
      layout_.levels() > 0 ? layout_.groups(0) : std::vector<std::vector<Member>>{};
  island_of_.assign(root.size(), ungrouped);
  for (const auto& [first, members] : islands) {
    const bool mainland = members.size() == largest && (islands.size() > 2 || largest * 3 >= ports * 2);
    const bool is_leaf = std::ranges::any_of(leaves, [&members = members](const std::vector<Member>& leaf) {
      return std::ranges::includes(leaf, members);
    });
    const bool is_rail =
        !rail_of_.empty() && std::ranges::count(rail_of_, rail_of_[first]) == std::ssize(members);
    if (mainland || is_leaf || is_rail) continue;
    for (const Member member : members) island_of_[member] = islands_;
    ++islands_;
  }
}

Parts::Kind Parts::kind(PartId part) const {
  if (part < first_cable_) return Kind::port;
  if (part < first_switch_) return Kind::cable;
  if (part < first_group_.front()) return Kind::network_switch;
  if (part < first_tier_) return Kind::group;
  if (part < rail() - 1) return Kind::tier;
  return part < rail() ? Kind::across_rails : part == rail() ? Kind::rail : Kind::island;
}

std::size_t Parts::level_of_group(PartId part) const {
  return std::ranges::upper_bound(first_group_, part) - first_group_.begin() - 1;
}

PartId Parts::whole_of(PartId part) const {
  if (kind(part) == Kind::group) return first_tier_ + level_of_group(part);
  const bool between_leaves = kind(part) == Kind::cable || kind(part) == Kind::network_switch;
  return between_leaves && layout_.levels() > 0 ? first_tier_ : rail();
}

std::vector<PartId> Parts::sides_of(PartId tier) const {
  const std::size_t level = tier - first_tier_;
  if (kind(tier) != Kind::tier || first_group_[level + 1] - first_group_[level] != 2) return {tier};
  return {first_group_[level], first_group_[level] + 1};
}

std::vector<Member> Parts::members_of(PartId part) const {
  if (kind(part) == Kind::port) return {part};
  if (kind(part) == Kind::group)
    return layout_.groups(level_of_group(part))[part - first_group_[level_of_group(part)]];
  std::vector<Member> members;
  for (Member member = 0; member < first_cable_ && kind(part) >= Kind::island; ++member) {
    if (kind(part) != Kind::island || island_of_[member] == part - rail() - 1) members.push_back(member);
  }
  return members;
}

Component Parts::component(PartId part, Direction direction) const {
  Component component{.direction = direction};
  for (const Member member : members_of(part)) component.ports.push_back(domain_.readings.members[member]);
  switch (kind(part)) {
    case Kind::port:
      return component;
    case Kind::cable:
      return {FindingKind::link, {}, part - first_cable_, direction};
    case Kind::network_switch:
      return {FindingKind::network_switch, {}, part - first_switch_};
    case Kind::group:
    case Kind::island:
      component.kind = FindingKind::group;
      return component;
    default:
      return {domain_.readings.rail ? FindingKind::rail : FindingKind::fabric, component.ports};
  }
}

std::vector<Component> whole_rail(const Context& context, std::optional<std::int32_t> rail) {
  std::vector<EndpointId> ports;
  for (const std::int32_t each : context.rails) {
    if (rail.value_or(each) == each) std::ranges::copy(context.endpoints_on(each), std::back_inserter(ports));
  }
  if (ports.size() == 2) return {{.ports = {ports[0]}}, {.ports = {ports[1]}}};
  return {{rail ? FindingKind::rail : FindingKind::fabric, ports}};
}

}  // namespace fabscope::diagnosis
