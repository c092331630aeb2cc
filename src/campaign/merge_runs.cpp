#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "earlier_run.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope {
namespace {

class EndpointMatcher {
 public:
  EndpointMatcher(const std::vector<Endpoint>& earlier, const std::vector<Endpoint>& found)
      : earlier_(earlier), found_(found), ids_(found.size(), no_endpoint), taken_(earlier.size()) {
    // Results describe an adapter with its slot and cable, so one that was moved is matched by its new place.
    // A host name that only one of the jobs knows may be a new name, and says nothing.
    const std::set<std::string> hosts = hosts_in_both();
    const auto guid = [&](const Endpoint& port) {
      return port.guid == 0 ? ""
                            : fmt::format("{} {} {}", port.guid, port.pci_address,
                                          hosts.contains(port.host) ? port.host : "");
    };
    const auto name = [](const Endpoint& port) {
      return port.state == PortState::missing ? "" : port.name();
    };
    match_by(guid, guid);
    match_by([](const Endpoint& port) { return port.name(); }, name);
    vote_on_rails();
    // Another adapter in the same slot can have another device name.
    const auto place = [](const Endpoint& port, std::int32_t rail) {
      return rail == no_rail ? "" : fmt::format("{} {}", rail, port.host);
    };
    match_by([&](const Endpoint& port) { return place(port, port.rail); },
             [&](const Endpoint& port) { return place(port, earlier_rail(port.rail)); });
  }

  // For each endpoint found, the earlier one or no_endpoint.
  [[nodiscard]] const std::vector<EndpointId>& ids() const { return ids_; }

  // Rails are numbered anew in each job.
  [[nodiscard]] std::int32_t earlier_rail(std::int32_t found_rail) const {
    const auto votes = votes_.find(found_rail);
    if (votes == votes_.end()) return no_rail;
    const auto fewer = [](const auto& left, const auto& right) { return left.second < right.second; };
    return std::max_element(votes->second.begin(), votes->second.end(), fewer)->first;
  }

 private:
  using KeyOf = std::function<std::string(const Endpoint&)>;

  [[nodiscard]] std::set<std::string> hosts_in_both() const {
    std::set<std::string> earlier;
    std::set<std::string> both;
    for (const Endpoint& port : earlier_) earlier.insert(port.host);
    for (const Endpoint& port : found_) {
      if (earlier.contains(port.host)) both.insert(port.host);
    }
    return both;
  }

  // Only a key that one unmatched endpoint has on each side makes a match.
  void match_by(const KeyOf& earlier_key, const KeyOf& found_key) {
    std::map<std::string, std::array<std::vector<EndpointId>, 2>> by_key;
    for (EndpointId id = 0; id < earlier_.size(); ++id) {
      if (!taken_[id]) by_key[earlier_key(earlier_[id])][0].push_back(id);
    }
    for (EndpointId id = 0; id < found_.size(); ++id) {
      if (ids_[id] == no_endpoint) by_key[found_key(found_[id])][1].push_back(id);
    }
    for (const auto& [key, sides] : by_key) {
      if (key.empty() || sides[0].size() != 1 || sides[1].size() != 1) continue;
      ids_[sides[1][0]] = sides[0][0];
      taken_[sides[0][0]] = true;
    }
  }

  void vote_on_rails() {
    for (EndpointId id = 0; id < found_.size(); ++id) {
      if (ids_[id] != no_endpoint && found_[id].rail != no_rail && earlier_[ids_[id]].rail != no_rail)
        ++votes_[found_[id].rail][earlier_[ids_[id]].rail];
    }
  }

  const std::vector<Endpoint>& earlier_;
  const std::vector<Endpoint>& found_;
  std::vector<EndpointId> ids_;
  std::vector<bool> taken_;
  std::map<std::int32_t, std::map<std::int32_t, std::size_t>> votes_;
};

// Why the earlier rows no longer describe this port, or "".
std::string why_renewed(const Endpoint& before, const Endpoint& now, bool retesting) {
  if (before.state == PortState::missing && !before.has_left()) return "the port was missing and is back";
  if (before.rail != now.rail)
    return fmt::format("the port was on rail {} and is on rail {}", before.rail, now.rail);
  // A software device can get a new GUID with each boot, which is no reason for --resume to start over.
  if (before.guid == 0 || now.guid == 0 || before.guid == now.guid || (now.software && !retesting)) return "";
  return fmt::format("adapter {} replaces {}", format_guid(now.guid), format_guid(before.guid));
}

RunInfo merged_description(const RunInfo& earlier, const RunInfo& found) {
  RunInfo run = earlier;
  run.loopback = earlier.loopback || found.loopback;
  run.checks = found.checks;
  run.versions = found.versions;
  if (!found.job_id.empty() && !("," + earlier.job_id).ends_with("," + found.job_id)) {
    run.job_id += (run.job_id.empty() ? "" : ",") + found.job_id;
  }
  for (Endpoint& endpoint : run.endpoints) {
    endpoint.state = PortState::missing;
    endpoint.rank = -1;
    endpoint.cpu = -1;
  }
  return run;
}

void drop_findings_about(const std::set<std::string>& names, std::optional<Assessment>& found) {
  if (!found) return;
  std::erase_if(found->findings, [&names](const Finding& finding) {
    return !finding.subjects.empty() &&
           std::ranges::all_of(finding.subjects,
                               [&names](const std::string& name) { return names.contains(name); });
  });
}

}  // namespace

RunInputs inputs_still_true(RunInputs earlier, const RunInfo& found, bool retesting) {
  std::set<std::string> present;
  for (const Endpoint& port : found.endpoints) {
    if (port.state != PortState::missing) present.insert({port.host, port.name()});
  }
  drop_findings_about(present, earlier.excluded);
  if (retesting && found.origin == Origin::measured) drop_findings_about(present, earlier.doctor);
  // Repairs have been made since, so only the topology, or else the cabling that was seen, still says
  // something.
  if (retesting && !earlier.surveys.empty()) {
    if (!earlier.fabric || earlier.fabric->format != FabricFormat::ibnetdiscover)
      earlier.fabric = earlier.known_fabric();
    earlier.surveys.clear();
  }
  return earlier;
}

MergedRun merge_runs(const RunInfo& earlier, const RunInfo& found, bool retesting) {
  if (earlier.origin != found.origin) {
    throw InputError(
        fmt::format("the earlier results are {} and these would be {}; one file cannot hold both",
                    name_of(earlier.origin), name_of(found.origin)));
  }
  const EndpointMatcher matcher(earlier.endpoints, found.endpoints);
  MergedRun merged{merged_description(earlier, found), matcher.ids(), {}};
  if (std::ranges::all_of(merged.ids_of_found, [](EndpointId id) { return id == no_endpoint; })) {
    throw InputError("none of the earlier run's ports is in this job; run it on the same hosts");
  }

  std::vector<Endpoint>& endpoints = merged.run.endpoints;
  // A rail that was cabled since comes after the earlier ones.
  std::int32_t last_rail = std::ranges::max(earlier.endpoints, {}, &Endpoint::rail).rail;
  std::map<std::int32_t, std::int32_t> stored_rail{{no_rail, no_rail}};
  for (const Endpoint& port : found.endpoints) {
    const auto [entry, is_new] = stored_rail.try_emplace(port.rail, matcher.earlier_rail(port.rail));
    if (is_new && entry->second == no_rail) entry->second = ++last_rail;
  }
  // Every job crosses the rails, and has them take turns, as the first did.
  std::map<std::int32_t, const Endpoint*> examples;
  for (const Endpoint& port : earlier.endpoints) examples.try_emplace(port.rail, &port);
  for (std::size_t at = 0; at < found.endpoints.size(); ++at) {
    Endpoint port = found.endpoints[at];
    EndpointId& id = merged.ids_of_found[at];
    port.rail = stored_rail.at(port.rail);
    if (const auto example = examples.find(port.rail); example != examples.end())
      std::tie(port.fabric, port.turn) = std::tie(example->second->fabric, example->second->turn);
    if (id == no_endpoint) {
      id = static_cast<EndpointId>(endpoints.size());
      endpoints.push_back(std::move(port));
    } else if (earlier.endpoints[id].rail == no_rail) {
      endpoints[id] = std::move(port);
    } else if (port.state != PortState::missing && port.rail != no_rail) {
      const Endpoint& before = earlier.endpoints[id];
      if (std::string why = why_renewed(before, port, retesting); !why.empty()) {
        merged.replaced.push_back({.kind = EventKind::replaced, .endpoint = id, .detail = std::move(why)});
      }
      endpoints[id] = std::move(port);
    }
  }
  return merged;
}

}  // namespace fabscope
