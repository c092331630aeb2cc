#include "renaming.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/random.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope::accuracy {
namespace {

std::string sorted_and_joined(std::vector<std::string> parts, std::string_view separator) {
  std::ranges::sort(parts);
  return join(parts, separator);
}

std::string substance_of(const Finding& finding) {
  std::vector<std::string> causes;
  for (const std::vector<std::string>& cause : finding.candidates)
    causes.push_back(sorted_and_joined(cause, ","));
  // A direction is as seen from whichever candidate comes first, or from a pair's first subject.
  const Direction direction = causes.empty() ? finding.direction : Direction::none;
  const bool ordered =
      finding.kind == FindingKind::pair && (direction == Direction::tx || direction == Direction::rx);
  return fmt::format("{} {} {} {}{}", name_of(finding.kind), name_of(finding.symptom), name_of(direction),
                     ordered ? join(finding.subjects, ",") : sorted_and_joined(finding.subjects, ","),
                     sorted_and_joined(causes, " | "));
}

}  // namespace

Renaming::Renaming(const std::vector<Endpoint>& endpoints, std::uint64_t seed) : ids_(endpoints.size()) {
  std::vector<std::string> hosts;
  for (const Endpoint& endpoint : endpoints) {
    if (hosts.empty() || hosts.back() != endpoint.host) hosts.push_back(endpoint.host);
  }
  Random random(seed);
  random.shuffle(hosts);
  for (std::size_t index = 0; index < hosts.size(); ++index)
    host_names_[hosts[index]] = fmt::format("{}-{}", random.below(2) == 0 ? "gpu" : "node", index);
  random.shuffle(hosts);
  for (std::size_t rank = 0; rank < hosts.size(); ++rank) {
    for (EndpointId id = 0; id < endpoints.size(); ++id) {
      if (endpoints[id].host != hosts[rank]) continue;
      ids_[id] = endpoints_.size();
      Endpoint& endpoint = endpoints_.emplace_back(endpoints[id]);
      endpoint.host = new_name(endpoint.host);
      endpoint.rank = static_cast<std::int32_t>(rank);
    }
  }
}

std::string Renaming::new_name(const std::string& name) const {
  const std::string host = name.substr(0, name.find('/'));
  return host_names_.contains(host) ? host_names_.at(host) + name.substr(host.size()) : name;
}

MemoryRun Renaming::applied_to(MemoryRun run) const {
  run.run_info.endpoints = endpoints_;
  for (Measurement& row : run.rows) {
    row.src = ids_[row.src];
    row.dst = ids_[row.dst];
  }
  for (Event& event : run.event_log) {
    if (event.endpoint != no_endpoint) event.endpoint = ids_[event.endpoint];
  }
  for (CounterSnapshot& snapshot : run.snapshots) snapshot.endpoint = ids_[snapshot.endpoint];
  return run;
}

AnalysisOptions Renaming::applied_to(AnalysisOptions options) const {
  if (!options.fabric) return options;
  const auto fabric = std::make_shared<Fabric>(*options.fabric);
  for (FabricNode& node : fabric->nodes) {
    if (node.kind != NodeKind::adapter) continue;
    node.host = new_name(node.host);
    node.name = node.host + ' ' + node.device;
  }
  options.fabric = fabric;
  return options;
}

Judgement Renaming::applied_to(Judgement judgement) const {
  const auto rename = [this](std::vector<std::string>& names) {
    for (std::string& name : names) name = new_name(name);
  };
  rename(judgement.good_hosts);
  for (Finding& finding : judgement.assessment.findings) {
    rename(finding.subjects);
    std::ranges::for_each(finding.candidates, rename);
  }
  return judgement;
}

std::multiset<std::string> substance_of(const Judgement& judgement) {
  const Assessment& assessment = judgement.assessment;
  std::multiset<std::string> lines{fmt::format("verdict {}", name_of(assessment.verdict)),
                                   "good " + sorted_and_joined(judgement.good_hosts, ",")};
  for (const Finding& finding : assessment.findings) lines.insert(substance_of(finding));
  for (const Criterion& criterion : assessment.criteria)
    lines.insert(fmt::format("{} {}", criterion.name, name_of(criterion.result)));
  return lines;
}

}  // namespace fabscope::accuracy
