#include "traced_links.hpp"

#include <charconv>
#include <set>

#include "fabscope/core/text.hpp"

namespace fabscope::diagnosis {
namespace {

// An address as the text before its last number, and that number.
using SplitAddress = std::pair<std::string, unsigned>;

SplitAddress split_address(const std::string& address) {
  const std::size_t last = address.find_last_of(".:") + 1;
  unsigned number = 0;
  std::from_chars(address.data() + last, address.data() + address.size(), number,
                  address.find('.') == std::string::npos ? 16 : 10);
  return {address.substr(0, last), number};
}

// Such an address shows both on the way to a port and on the way from it.
bool routers_have_one_address(const TracedFlows& flows) {
  std::set<std::tuple<Member, Member, std::string>> seen;
  for (const auto& [key, flow] : flows) {
    for (std::size_t hop = 1; hop < flow.hops.size(); ++hop) {
      if (seen.contains({key.dst, key.src, flow.hops[hop]})) return true;
      seen.emplace(key.src, key.dst, flow.hops[hop]);
    }
  }
  return false;
}

}  // namespace

TracedLinks::TracedLinks(const TracedFlows& flows) {
  const bool by_routers = routers_have_one_address(flows);
  // A leaf answers its own hosts from their gateway's address.
  std::map<Member, std::string> leaf_of;
  for (const auto& [key, flow] : flows) {
    if (by_routers && flow.is_whole() && flow.length > 1) leaf_of[key.dst] = flow.hops.back();
  }
  std::map<Ends, TracedLink> known;
  for (const auto& [key, flow] : flows) {
    std::vector<TracedLink>& links = links_[&flow];
    for (std::size_t hop = 1; flow.is_whole() && hop < flow.length; ++hop) {
      const Ends ends{hop == 1 && leaf_of.contains(key.src) ? leaf_of[key.src] : flow.hops[hop - 1],
                      flow.hops[hop]};
      const auto [entry, is_new] = known.try_emplace({by_routers ? ends[0] : "", ends[1]}, ends_.size());
      if (is_new) ends_.push_back(ends);
      links.push_back(entry->second);
    }
  }
  if (!by_routers) pair_addresses(flows);
  for (TracedLink link = 0; link < size(); ++link) numbers_[ends_[link]] = link;
}

// A cable's other address is its neighbour in a /31 or a /30, if the way back shows that at the same place.
// Otherwise the sending end keeps another address of its router.
void TracedLinks::pair_addresses(const TracedFlows& flows) {
  std::vector<SplitAddress> addresses;
  for (const Ends& ends : ends_) addresses.push_back(split_address(ends[1]));
  // A /30 has no port on its first and last address.
  const bool in_fours = std::ranges::all_of(
      addresses, [](const SplitAddress& one) { return one.second % 4 == 1 || one.second % 4 == 2; });
  std::map<std::tuple<Member, Member, std::size_t, SplitAddress>, TracedLink> seen;
  for (const auto& [key, flow] : flows) {
    const std::vector<TracedLink>& links = of(&flow);
    for (std::size_t place = 0; place < links.size(); ++place) {
      const TracedLink link = links[place];
      const SplitAddress neighbour{addresses[link].first, addresses[link].second ^ (in_fours ? 3 : 1)};
      if (const auto back = seen.find({key.dst, key.src, links.size() - 1 - place, neighbour});
          back != seen.end()) {
        ends_[link][0] = ends_[back->second][1];
        ends_[back->second][0] = ends_[link][1];
      }
      seen[{key.src, key.dst, place, addresses[link]}] = link;
    }
  }
}

std::optional<TracedLink> TracedLinks::opposite(TracedLink link) const {
  const auto found = numbers_.find({ends_[link][1], ends_[link][0]});
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

Component TracedLinks::component(TracedLink link, bool both_ways) const {
  const auto& [sender, receiver] = ends_[link];
  const bool in_order = natural_less(sender, receiver);
  return {.kind = FindingKind::link,
          .direction = both_ways  ? Direction::both
                       : in_order ? Direction::tx
                                  : Direction::rx,
          .addresses = {in_order ? sender : receiver, in_order ? receiver : sender}};
}

}  // namespace fabscope::diagnosis
