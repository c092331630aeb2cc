#include "batch.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace fabscope::plan {
namespace {

template <class GroupOf>
std::vector<Batch> grouped(const Batch& pairs, GroupOf group_of) {
  std::vector<Batch> groups;
  for (const Pair& pair : pairs) {
    const std::size_t group = group_of(pair);
    if (group >= groups.size()) groups.resize(group + 1);
    groups[group].push_back(pair);
  }
  return groups;
}

// The rails of two hosts stay in one round unless they collide with each other: a host that cannot feed all
// its ports shows only while they are busy together.
std::vector<Batch> without_shared_links(const Batch& pairs, const EndpointGrid& grid,
                                        const RouteLookup& route) {
  const auto hosts_of = [&grid](const Pair& pair) {
    return unordered_key(grid.host_of(pair.first), grid.host_of(pair.second));
  };
  FirstFit fit;
  std::vector<std::size_t> groups;  // by pair
  std::vector<std::uint32_t> together;
  std::vector<std::uint32_t> links;
  for (std::size_t at = 0; at < pairs.size(); ++at) {
    links.clear();
    route(pairs[at].first, pairs[at].second, links);
    if (pairs[at].both_ways) route(pairs[at].second, pairs[at].first, links);
    if (at > 0 &&
        (hosts_of(pairs[at]) != hosts_of(pairs[at - 1]) ||
         std::find_first_of(links.begin(), links.end(), together.begin(), together.end()) != links.end())) {
      groups.resize(at, fit.place(together));
      together.clear();
    }
    together.insert(together.end(), links.begin(), links.end());
  }
  groups.resize(pairs.size(), fit.place(together));
  return grouped(pairs, [next = groups.begin()](const Pair& /*unused*/) mutable { return *next++; });
}

}  // namespace

std::vector<Batch> into_matchings(const Batch& pairs) {
  FirstFit fit;
  return grouped(pairs, [&fit](const Pair& pair) { return fit.place(std::array{pair.first, pair.second}); });
}

void keep_wanted(Batch& batch, const PlanSettings& settings, const PlanOptions& options) {
  if (!options.wanted) return;
  const auto done = [&options](const Pair& pair) {
    return !options.wanted(pair.first, pair.second) &&
           !(pair.both_ways && options.wanted(pair.second, pair.first));
  };
  if (!is_load_pattern(settings.pattern) || std::all_of(batch.begin(), batch.end(), done))
    std::erase_if(batch, done);
  if (!options.narrows_pairs) return;
  for (Pair& pair : batch) {
    if (!options.wanted(pair.first, pair.second)) std::swap(pair.first, pair.second);
    pair.both_ways = pair.both_ways && options.wanted(pair.second, pair.first);
  }
}

std::vector<Batch> split_batch(Batch batch, const PlanSettings& settings, const EndpointGrid& grid,
                               const RouteLookup& route) {
  if (batch.empty()) return {};
  if (settings.pattern == Pattern::serial) {
    std::size_t count = 0;
    return grouped(batch, [&count](const Pair& /*unused*/) { return count++; });
  }

  std::vector<Batch> parts;
  if (settings.background == Background::none) {
    parts.push_back(std::move(batch));
  } else {
    // Half of each rail is measured while the other half makes the load.
    std::vector<std::size_t> counts(grid.rails());
    parts = grouped(batch, [&](const Pair& pair) { return counts[grid.rail_of(pair.first)]++ % 2; });
  }
  if (!route || is_load_pattern(settings.pattern)) return parts;

  std::vector<Batch> routed;
  for (const Batch& part : parts) {
    for (Batch& piece : without_shared_links(part, grid, route)) routed.push_back(std::move(piece));
  }
  return routed;
}

}  // namespace fabscope::plan
