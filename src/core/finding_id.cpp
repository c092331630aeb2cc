#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/random.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

// A cable's ends and a switch are named by GUID.
bool subjects_are_on_hosts(FindingKind kind) {
  return kind != FindingKind::link && kind != FindingKind::network_switch;
}

}  // namespace

// Ids are kept in tickets and result files, so this recipe must never change.
std::string finding_id(const Finding& finding) {
  std::set<std::set<std::string>> choices;
  for (const auto& candidate : finding.candidates) choices.emplace(candidate.begin(), candidate.end());
  if (choices.empty()) choices.emplace(finding.subjects.begin(), finding.subjects.end());
  std::uint64_t hash = 0;
  const auto add_word = [&](std::string_view word) {
    hash = mix_bits(hash + word.size() + 1);
    for (const unsigned char letter : word) hash = mix_bits(hash + letter);
  };
  add_word(name_of(finding.kind));
  add_word(name_of(finding.symptom));
  add_word(finding.check);
  for (const auto& names : choices) {
    add_word("");
    for (const std::string& name : names) add_word(name);
  }
  return fmt::format("{:010x}", hash >> 24);
}

std::vector<std::string> hosts_named_by(const Finding& finding) {
  std::vector<std::string> hosts;
  const auto add_hosts = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) hosts.push_back(name.substr(0, name.find('/')));
  };
  if (!subjects_are_on_hosts(finding.kind)) return hosts;
  add_hosts(finding.subjects);
  for (const auto& candidate : finding.candidates) add_hosts(candidate);
  std::ranges::sort(hosts, natural_less);
  hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
  return hosts;
}

Finding identified(Finding finding) {
  finding.hosts = hosts_named_by(finding);
  finding.id = finding_id(finding);
  return finding;
}

}  // namespace fabscope
