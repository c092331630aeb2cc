#include "fabscope/diff/matching.hpp"

#include <map>

namespace fabscope::diff {
namespace {

// A key that two endpoints share names neither.
template <class KeyOf>
auto index_endpoints(const RunInfo& run, KeyOf&& key_of) {
  std::map<decltype(key_of(run.endpoints[0])), EndpointId> index;
  for (EndpointId id = 0; id < run.endpoints.size(); ++id) {
    if (run.endpoints[id].rail == no_rail) continue;
    const auto [entry, is_new] = index.emplace(key_of(run.endpoints[id]), id);
    if (!is_new) entry->second = no_endpoint;
  }
  return index;
}

}  // namespace

Matching match_endpoints(const RunInfo& old_run, const RunInfo& new_run) {
  Matching matching{.new_of_old = std::vector(old_run.endpoints.size(), no_endpoint)};
  std::vector<bool> taken(new_run.endpoints.size());
  const auto match_by = [&](auto&& key_of) {
    const auto in_new = index_endpoints(new_run, key_of);
    for (const auto& [key, old_id] : index_endpoints(old_run, key_of)) {
      const auto found = in_new.find(key);
      if (key == decltype(key){} || found == in_new.end()) continue;
      if (old_id == no_endpoint || found->second == no_endpoint) continue;
      if (matching.new_of_old[old_id] != no_endpoint || taken[found->second]) continue;
      matching.new_of_old[old_id] = found->second;
      taken[found->second] = true;
    }
  };
  match_by([](const Endpoint& endpoint) { return endpoint.guid; });
  match_by([](const Endpoint& endpoint) { return endpoint.name(); });

  EndpointChanges& changes = matching.changes;
  for (EndpointId id = 0; id < old_run.endpoints.size(); ++id) {
    const Endpoint& before = old_run.endpoints[id];
    if (matching.new_of_old[id] == no_endpoint) {
      if (before.rail != no_rail) changes.removed.push_back(before.name());
      continue;
    }
    const Endpoint& after = new_run.endpoints[matching.new_of_old[id]];
    ++changes.matched;
    if (before.name() != after.name()) changes.moved.push_back({before.name(), after.name()});
    if (before.guid != after.guid && before.guid != 0 && after.guid != 0)
      changes.replaced.push_back(after.name());
  }
  for (EndpointId id = 0; id < new_run.endpoints.size(); ++id) {
    if (!taken[id] && new_run.endpoints[id].rail != no_rail)
      changes.added.push_back(new_run.endpoints[id].name());
  }
  return matching;
}

}  // namespace fabscope::diff
