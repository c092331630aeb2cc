#include "screen.hpp"

#include <algorithm>
#include <iterator>
#include <unordered_set>

#include "fabscope/plan/pair_set.hpp"
#include "schedule.hpp"

namespace fabscope::plan {
namespace {

// Enough for a port's own fault to stand out from a partner's, and for a dead one to be set aside.
constexpr std::uint32_t screen_partners = 4;

// Each port with its two neighbours by name, which most likely share its leaf, and with two from across the
// rail. A host's rails come together, since a host that cannot feed all its ports shows only then.
Batch near_and_far_pairs(const RunInfo& run, const EndpointGrid& grid) {
  std::vector<std::vector<EndpointId>> rails(grid.rails());
  for (std::uint32_t rail = 0; rail < grid.rails(); ++rail) {
    std::ranges::copy_if(grid.members(rail), std::back_inserter(rails[rail]),
                         [&run](EndpointId id) { return run.endpoints[id].state != PortState::missing; });
  }
  Batch pairs;
  std::unordered_set<std::uint64_t> seen;
  for (const bool far : {false, true}) {
    for (std::size_t at = 0; at < grid.hosts(); ++at) {
      for (const std::vector<EndpointId>& ports : rails) {
        if (at >= ports.size() || ports.size() < 2) continue;
        // Half way round an even number of ports, both far partners would be the same.
        const std::size_t distance = far ? std::max<std::size_t>(2, (ports.size() - 1) / 2) : 1;
        const Pair pair{ports[at], ports[(at + distance) % ports.size()]};
        if (pair.first != pair.second && seen.insert(unordered_key(pair.first, pair.second)).second)
          pairs.push_back(pair);
      }
    }
  }
  return pairs;
}

// Pairs that the user did not list may not be meant to connect.
Batch some_listed_pairs(const RunInfo& run) {
  std::vector<std::uint32_t> partners(run.endpoints.size());
  Batch pairs;
  for (const Pair& pair : resolve_listed_pairs(run)) {
    if (std::min(partners[pair.first], partners[pair.second]) >= screen_partners) continue;
    ++partners[pair.first];
    ++partners[pair.second];
    pairs.push_back(pair);
  }
  return pairs;
}

}  // namespace

std::vector<Batch> take_screen(const RunInfo& run, const EndpointGrid& grid, PlanOptions& options) {
  if (!options.unscreened) return {};
  const Pattern pattern = run.settings.plan.pattern;
  // Its rounds are few, each has every port in it, and only whole ones make its load or prove all cables.
  if (is_load_pattern(pattern) || pattern == Pattern::cover) {
    options.wanted = options.unscreened;
    return {};
  }

  Batch pairs = pattern == Pattern::pairs ? some_listed_pairs(run) : near_and_far_pairs(run, grid);
  keep_wanted(pairs, run.settings.plan, {.wanted = options.unscreened});
  const auto screened = std::make_shared<PairSet>(run.endpoints.size());
  for (const Pair& pair : pairs) {
    screened->insert(pair.first, pair.second);
    if (pair.both_ways) screened->insert(pair.second, pair.first);
  }
  options.wanted = [screened, wanted = std::move(options.wanted)](EndpointId src, EndpointId dst) {
    return !screened->contains(src, dst) && (!wanted || wanted(src, dst));
  };
  return into_matchings(pairs);
}

}  // namespace fabscope::plan
