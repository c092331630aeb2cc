// Findings that do not count: those of hosts outside a check, and those that the buyer accepts.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "criteria.hpp"
#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/fabric/cabling.hpp"

namespace fabscope::verdict {
namespace {

using Hosts = std::set<std::string>;

Hosts short_names(const std::vector<std::string>& hosts) {
  Hosts names;
  for (const std::string& host : hosts) names.insert(short_host_name(host));
  return names;
}

// Those that it left out for being sick too. An earlier job of the same run may have had more.
Hosts hosts_of_the_job(const Dossier& dossier, bool with_earlier_jobs) {
  Hosts hosts;
  for (const auto& study : dossier.studies) {
    for (const Endpoint& port : study->context.info.endpoints) {
      if (with_earlier_jobs || port.state != PortState::missing) hosts.insert(short_host_name(port.host));
    }
    for (const Finding& finding : study->context.info.checks.findings)
      hosts.merge(short_names(finding.hosts));
  }
  for (const Finding& finding : dossier.options.screening.findings) hosts.merge(short_names(finding.hosts));
  return hosts;
}

// Empty where every host is judged.
Hosts judged_hosts(const Dossier& dossier) {
  if (!dossier.options.judged_hosts.empty()) return short_names(dossier.options.judged_hosts);
  Hosts planned;
  if (const CablingPlan* plan = dossier.options.cabling.get()) {
    for (const PlannedCable& cable : plan->cables) planned.insert(short_host_name(cable.host));
    for (const PlannedCable& cable : plan->cables) planned.erase(short_host_name(cable.switch_name));
  }
  Hosts hosts = hosts_of_the_job(dossier, true);
  const bool has_traffic = dossier.studies.front()->context.has_traffic();
  return has_traffic && is_chosen_part(hosts.size(), std::max(planned.size(), dossier.spec().hosts.size()))
             ? hosts
             : Hosts{};
}

}  // namespace

bool is_part_of_the_spec(const Dossier& dossier) {
  return dossier.options.judged_hosts.empty() &&
         is_chosen_part(hosts_of_the_job(dossier, true).size(), dossier.spec().hosts.size());
}

std::vector<bool> judged_ports(const Dossier& dossier) {
  const Hosts judged = short_names(dossier.options.judged_hosts);
  std::vector<bool> ports;
  for (const Endpoint& port : dossier.cluster.ports)
    ports.push_back(judged.contains(short_host_name(port.host)));
  return ports;
}

void keep_to_the_part(const Dossier& dossier, Entries& entries, std::vector<std::string>& notes) {
  if (!dossier.options.judged_hosts.empty()) {
    notes.push_back(fmt::format("Only {} were judged, and nothing that takes the whole cluster to show.",
                                compress_hostlist(dossier.options.judged_hosts)));
  }
  const Hosts judged = judged_hosts(dossier);
  const Hosts partners = hosts_of_the_job(dossier, false);
  std::vector<std::string> elsewhere;
  std::erase_if(entries, [&](const Entry& entry) {
    const std::vector<std::string>& hosts = entry.finding.hosts;
    if (judged.empty() || hosts.empty() || std::ranges::any_of(hosts, [&](const std::string& host) {
          return judged.contains(short_host_name(host));
        }))
      return false;
    if (partners.contains(short_host_name(hosts.front())))
      notes.push_back(fmt::format("A partner is at fault, and was not to be judged: {}. {}",
                                  headline(entry.finding), entry.finding.evidence));
    else
      elsewhere.push_back(hosts.front());
    return true;
  });
  if (!elsewhere.empty())
    notes.push_back(fmt::format("Left out: {} about hosts that this run did not have.",
                                counted(elsewhere.size(), "finding")));
  for (Entry& entry : entries) {
    std::erase_if(entry.scope.hosts_at_fault,
                  [&](const std::string& host) { return !partners.contains(short_host_name(host)); });
  }
}

void apply_waivers(const Dossier& dossier, Entries& entries, std::vector<std::string>& notes) {
  for (const Waiver& waiver : dossier.options.waivers) {
    const auto entry = std::ranges::find(entries, waiver.id, [](const Entry& one) { return one.finding.id; });
    if (entry == entries.end()) {
      notes.push_back(fmt::format("The waiver of {} matches no finding.", waiver.id));
    } else if (const std::string why = why_not_waived(waiver, entry->finding, entry->scope); why.empty()) {
      entry->finding.waiver = waiver.reason;
    } else {
      entry->finding.evidence += fmt::format(" Its waiver does not cover it: {}.", why);
    }
  }
}

}  // namespace fabscope::verdict
