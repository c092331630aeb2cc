#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "criteria.hpp"
#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/check_words.hpp"
#include "fabscope/core/host_check.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/fabric/cabling.hpp"
#include "wording.hpp"

// Findings that come ready-made: of the host checks, the cabling plan, and the spec's list of hosts.
namespace fabscope::verdict {
namespace {

bool is_connection_trouble(Symptom symptom) {
  return symptom == Symptom::dead || symptom == Symptom::config || symptom == Symptom::flapping;
}

class Checks {
 public:
  Checks(const Dossier& dossier, Entries& entries) : cluster_(dossier.cluster), entries_(entries) {
    for (EndpointId id = 0; id < cluster_.ports.size(); ++id) {
      ports_[cluster_.ports[id].name()] = {id};
      if (!cluster_.ports[id].device.empty())
        ports_[cluster_.ports[id].host] = cluster_.ports_of_host[cluster_.host_of[id]];
    }
  }

  // Pairs that ARP or routing sends to the wrong adapter fail at random, and no cable is to blame.
  void drop_misdirected_failures(const std::vector<Finding>& checks) {
    std::set<EndpointId> misdirected;
    for (const Finding& check : checks) {
      if (check.check == misdirected_traffic_check)
        std::ranges::copy(ports_of(check.subjects), std::inserter(misdirected, misdirected.end()));
    }
    const auto may_be_misdirection = [&](const Entry& entry) {
      const Symptom symptom = entry.finding.symptom;
      if ((symptom != Symptom::dead && symptom != Symptom::flapping) || entry.self_evident ||
          misdirected.empty())
        return false;
      const auto is_misdirected = [&](EndpointId id) { return misdirected.contains(id); };
      if (!entry.scope.endpoints.empty()) return std::ranges::all_of(entry.scope.endpoints, is_misdirected);
      return std::ranges::all_of(entry.scope.pairs, [&](OrderedPair pair) {
        return is_misdirected(pair.src) || is_misdirected(pair.dst);
      });
    };
    std::set<std::uint32_t> hosts;
    std::set<std::uint32_t> struck;
    bool scattered = false;
    for (const EndpointId id : misdirected) hosts.insert(cluster_.host_of[id]);
    for (const Entry& entry : entries_) {
      if (!may_be_misdirection(entry)) continue;
      scattered = scattered || entry.scope.hosts_at_fault.empty();
      for (const EndpointId id : entry.some_pairs ? std::vector<EndpointId>{} : entry.scope.endpoints)
        struck.insert(cluster_.host_of[id]);
    }
    // So many hosts with the same set-up work that it does not explain the few dead ports.
    const bool stand_out =
        hosts.size() - struck.size() >=
            (scattered ? threshold::spared_hosts_amid_failures : threshold::spared_hosts) &&
        (struck.size() == 1 || struck.size() <= threshold::struck_host_share * hosts.size());
    std::erase_if(entries_, [&](const Entry& entry) {
      const bool dead_port = !entry.scope.hosts_at_fault.empty() && entry.finding.symptom == Symptom::dead;
      if (!may_be_misdirection(entry) || (dead_port && stand_out)) return false;
      misdirected_breaches_ = entry.breaches;
      if (dead_port) doubtful_.insert(entry.finding.subjects.begin(), entry.finding.subjects.end());
      return true;
    });
  }

  void add(Finding check, const Figure& breach) {
    const auto is_known = [&](const std::vector<std::string>& subjects) {
      const std::vector<EndpointId> ids = ports_of(subjects);
      const auto found = std::ranges::find_if(
          entries_, [&](const Entry& entry) { return accounts_for(entry, check, subjects, ids); });
      if (found != entries_.end()) support(*found, check, breach);
      return found != entries_.end();
    };
    if (check.subjects.empty() || check.kind == FindingKind::pair || check.kind == FindingKind::link) {
      if (is_known(check.subjects)) return;
    } else {
      std::vector<std::string> subjects = check.subjects;
      std::erase_if(subjects, [&](const std::string& subject) { return is_known({subject}); });
      if (subjects.empty()) return;
      check.subjects = std::move(subjects);
    }
    Entry entry{identified(std::move(check)), {}, {breach}};
    const Finding& finding = entry.finding;
    entry.scope.endpoints = ports_of(finding.subjects);
    if (finding.kind == FindingKind::pair && entry.scope.endpoints.size() == 2) {
      const std::vector<EndpointId> ends = std::exchange(entry.scope.endpoints, {});
      entry.scope.pairs = {{ends[0], ends[1]}, {ends[1], ends[0]}};
    }
    if (finding.kind == FindingKind::port || finding.kind == FindingKind::host ||
        finding.kind == FindingKind::miscabled || finding.kind == FindingKind::gpu) {
      entry.scope.hosts_at_fault = finding.hosts;
      entry.spoilt = finding.candidates.empty() ? entry.scope.endpoints : ports_of(finding.hosts);
      if (!finding.candidates.empty()) entry.scope.hosts_at_fault.clear();
    }
    mention_doubtful_ports(entry);
    entries_.push_back(std::move(entry));
  }

 private:
  [[nodiscard]] std::vector<EndpointId> ports_of(const std::vector<std::string>& subjects) const {
    std::vector<EndpointId> ids;
    for (const std::string& subject : subjects) {
      if (const auto found = ports_.find(subject); found != ports_.end())
        ids.insert(ids.end(), found->second.begin(), found->second.end());
    }
    return ids;
  }

  // Whether a finding already names what a check saw on these subjects.
  static bool accounts_for(const Entry& entry, const Finding& check, const std::vector<std::string>& subjects,
                           const std::vector<EndpointId>& ids) {
    const Finding& finding = entry.finding;
    const auto names = [&](const std::string& subject) {
      return std::ranges::count(finding.subjects, subject) > 0;
    };
    // Each run repeats the checks. Files of format 1 have no ids for them.
    if (!entry.measured) {
      return finding.kind == check.kind && finding.symptom == check.symptom && finding.check == check.check &&
             (!check.check.empty() || finding.evidence == check.evidence) &&
             std::ranges::all_of(subjects, names);
    }
    if ((check.kind == FindingKind::gpu) != (finding.kind == FindingKind::gpu)) return false;
    if (check.kind == FindingKind::link)
      return finding.kind == FindingKind::link && std::ranges::all_of(subjects, names);
    if (check.kind == FindingKind::miscabled) {
      const bool unplugged = finding.kind == FindingKind::port && finding.symptom == Symptom::dead;
      return (finding.kind == FindingKind::miscabled || unplugged) && finding.subjects == subjects;
    }
    const bool related = finding.symptom == check.symptom ||
                         (is_connection_trouble(finding.symptom) && is_connection_trouble(check.symptom));
    if (finding.kind == FindingKind::fabric) return related && !entry.some_pairs;
    if (finding.kind == FindingKind::miscabled || ids.empty()) return false;
    const bool of_path = check.kind == FindingKind::pair || check.kind == FindingKind::group;
    const auto covers = [&](EndpointId id) {
      const auto touches = [&](OrderedPair pair) { return pair.src == id || pair.dst == id; };
      return std::ranges::count(entry.scope.endpoints, id) > 0 ||
             (of_path && std::ranges::any_of(entry.scope.pairs, touches));
    };
    const bool own_fault = !entry.scope.hosts_at_fault.empty();
    if (check.kind == FindingKind::pair && own_fault) return related && std::ranges::any_of(ids, covers);
    return (related || own_fault) && std::ranges::all_of(ids, covers);
  }

  // The check knows why, and so what to do; the measurement knows what it costs.
  void support(Entry& entry, const Finding& check, const Figure& breach) {
    entry.breaches.push_back(breach);
    // A GPU path's finding gives its cause itself.
    if (!entry.measured || check.check == name_of(HostCheck::gpu_memory) ||
        !told_.emplace(entry.finding.id, check.check.empty() ? check.evidence : check.check).second)
      return;
    Finding& finding = entry.finding;
    finding.evidence += " The checks before the run saw: " + check.evidence;
    finding.advice = check.symptom == finding.symptom
                         ? check.advice
                         : fmt::format("{} Also: {}", finding.advice, check.advice);
  }

  void mention_doubtful_ports(Entry& entry) const {
    if (entry.finding.check != misdirected_traffic_check) return;
    entry.breaches.insert(entry.breaches.end(), misdirected_breaches_.begin(), misdirected_breaches_.end());
    std::vector<std::string> own;
    std::ranges::copy_if(entry.finding.subjects, std::back_inserter(own),
                         [&](const std::string& name) { return doubtful_.contains(name); });
    if (!own.empty())
      entry.finding.advice +=
          fmt::format(" If {} still cannot reach others after that, check the cable.", some_of(own, 3));
  }

  const Cluster& cluster_;
  Entries& entries_;
  std::map<std::string, std::vector<EndpointId>> ports_;  // by the name of a port or a host
  std::set<std::pair<std::string, std::string>> told_;
  std::set<std::string> doubtful_;
  std::vector<Figure> misdirected_breaches_;
};

Entry host_entry(const std::string& host, Symptom symptom, std::string evidence, std::string advice,
                 const Figure& breach) {
  return {
      identified(
          {FindingKind::host, symptom, Direction::none, {host}, {}, std::move(evidence), std::move(advice)}),
      {.hosts_at_fault = {host}},
      {breach}};
}

void hold_to_port_counts(const Dossier& dossier, Entries& entries, std::vector<Proof>& proofs) {
  Proof proof{{Clause::ports_per_host}};
  for (const std::vector<EndpointId>& ports : dossier.cluster.ports_of_host) {
    if (ports.empty() || !dossier.terms(ports.front()).ports_per_host) continue;
    const Figure figure{Clause::ports_per_host, 1.0 * ports.size(),
                        1.0 * dossier.terms(ports.front()).ports_per_host.value_or(0)};
    if (figure.measured >= figure.limit) {
      proof.figure = figure;
      proof.met.insert(proof.met.end(), ports.begin(), ports.end());
      continue;
    }
    entries.push_back(host_entry(dossier.cluster.ports[ports.front()].host, Symptom::config,
                                 fmt::format("The run has {} of this host, and the spec expects {}.",
                                             counted(ports.size(), "port"), figure.limit),
                                 "Look for the missing adapter with lspci and 'fabscope doctor', and check "
                                 "that --device did not leave it out.",
                                 figure));
    entries.back().spoilt = ports;
  }
  if (!proof.met.empty()) proofs.push_back(std::move(proof));
}

void hold_to_host_list(const Dossier& dossier, Entries& entries, std::vector<Proof>& proofs,
                       std::vector<std::string>& notes) {
  const bool chosen = !dossier.options.judged_hosts.empty();
  std::vector<std::string> expected = chosen ? dossier.options.judged_hosts : dossier.spec().hosts;
  if (expected.empty() || is_part_of_the_spec(dossier)) return;
  std::map<std::string, std::string> unlisted;
  for (const Endpoint& port : dossier.cluster.ports) {
    if (port.rail != no_rail) unlisted[short_host_name(port.host)] = port.host;
  }
  const double listed = expected.size();
  std::erase_if(expected, [&](const std::string& host) { return unlisted.erase(short_host_name(host)) > 0; });
  const Figure figure{Clause::hosts, listed - expected.size(), listed};
  if (expected.empty()) proofs.push_back({figure});
  std::map<std::string, std::size_t> left_out;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    for (const std::string& host : entries[index].scope.hosts_at_fault)
      left_out[short_host_name(host)] = index;
  }
  for (const std::string& host : expected) {
    if (const auto known_fault = left_out.find(short_host_name(host)); known_fault != left_out.end()) {
      entries[known_fault->second].breaches.push_back(figure);
      continue;
    }
    entries.push_back(host_entry(host, Symptom::dead,
                                 fmt::format("{} this host, and the run has no port of it.",
                                             chosen ? "--hosts names" : "The spec expects"),
                                 "Bring the host up, or find out why the job did not get it, and run again.",
                                 figure));
  }
  std::vector<std::string> others;
  for (const auto& entry : unlisted) others.push_back(entry.second);
  if (!others.empty() && !chosen)
    notes.push_back(fmt::format("The spec does not list {}.", compress_hostlist(others)));
}

}  // namespace

void add_checks(const Dossier& dossier, Entries& entries, std::vector<Proof>& proofs,
                std::vector<std::string>& notes) {
  const AnalysisOptions& options = dossier.options;
  std::vector<Finding> of_hosts;
  for (const auto& study : dossier.studies) {
    const RunInfo& info = study->context.info;
    of_hosts.insert(of_hosts.end(), info.checks.findings.begin(), info.checks.findings.end());
    if (info.origin == Origin::measured && study->context.has_traffic())
      proofs.push_back({{Clause::host_checks}});
  }
  of_hosts.insert(of_hosts.end(), options.screening.findings.begin(), options.screening.findings.end());
  Checks checks(dossier, entries);
  checks.drop_misdirected_failures(of_hosts);
  for (Finding& check : of_hosts) checks.add(std::move(check), {Clause::host_checks});
  if (options.cabling && options.fabric) {
    const Assessment compared = compare_cabling(*options.cabling, *options.fabric, dossier.cluster.ports);
    notes.insert(notes.end(), compared.notes.begin(), compared.notes.end());
    for (const Finding& finding : compared.findings) checks.add(finding, {Clause::cabling});
    proofs.push_back({{Clause::cabling}});
  }
  hold_to_port_counts(dossier, entries, proofs);
  hold_to_host_list(dossier, entries, proofs, notes);
}

}  // namespace fabscope::verdict
