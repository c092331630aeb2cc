#include "fabscope/core/folding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "fabscope/core/hostlist.hpp"

namespace fabscope {
namespace {

// "/mlx5_0:1"; empty for a host.
std::string device_suffix(const std::string& name) {
  return name.substr(std::min(name.find('/'), name.size()));
}

// "cn[1,3]" and "gpu2" of "cn[1,3],gpu2".
std::vector<std::string> hostlist_items(const std::string& hostlist) {
  std::vector<std::string> items(1);
  bool in_brackets = false;
  for (const char letter : hostlist) {
    in_brackets = letter == '[' || (in_brackets && letter != ']');
    if (letter == ',' && !in_brackets) {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  return items;
}

bool can_fold(const Finding& finding) {
  const bool of_one_host = finding.kind == FindingKind::port || finding.kind == FindingKind::host ||
                           finding.kind == FindingKind::miscabled || finding.kind == FindingKind::gpu;
  return of_one_host && finding.subjects.size() == 1 && finding.candidates.empty() && finding.place.empty();
}

// A check's evidence holds what differs, such as a firmware version, where a measurement has figures.
auto fold_key(const Finding& finding) {
  return std::tuple(finding.kind, finding.symptom, finding.direction, finding.check, finding.advice,
                    device_suffix(finding.subjects.front()), finding.unit,
                    finding.check.empty() ? std::string() : finding.evidence);
}

bool figures_agree(double first, double other) {
  if (std::isnan(first) || std::isnan(other)) return std::isnan(first) && std::isnan(other);
  return first == other || std::abs(other / first - 1) <= folded_figure_tolerance;
}

}  // namespace

std::vector<std::string> fold_names(const std::vector<std::string>& names) {
  std::map<std::string, std::vector<std::string>> hosts_by_device;
  std::vector<std::string> folded;
  for (const std::string& name : names) {
    const std::string host = name.substr(0, name.find('/'));
    const bool fits_a_hostlist = host.find_first_of(",[] ") == std::string::npos;
    fits_a_hostlist ? hosts_by_device[device_suffix(name)].push_back(host) : folded.push_back(name);
  }
  for (auto& [device, hosts] : hosts_by_device) {
    for (const std::string& item : hostlist_items(compress_hostlist(std::move(hosts))))
      folded.push_back(item + device);
  }
  return folded;
}

std::vector<FoldedFinding> fold_findings(const std::vector<Finding>& findings) {
  std::vector<FoldedFinding> folds;
  std::map<decltype(fold_key(Finding{})), std::vector<std::size_t>> folds_by_key;
  for (std::size_t index = 0; index < findings.size(); ++index) {
    const Finding& finding = findings[index];
    if (can_fold(finding) && finding.waiver.empty()) {
      std::vector<std::size_t>& alike = folds_by_key[fold_key(finding)];
      const auto equal = std::ranges::find_if(alike, [&](std::size_t fold) {
        const Finding& first = folds[fold].finding;
        return figures_agree(first.measured, finding.measured) &&
               figures_agree(first.expected, finding.expected);
      });
      if (equal != alike.end()) {
        folds[*equal].finding.subjects.push_back(finding.subjects.front());
        folds[*equal].members.push_back(index);
        continue;
      }
      alike.push_back(folds.size());
    }
    folds.push_back({finding, {index}});
  }
  for (auto& [first, members] : folds) {
    const auto differs = [&, &evidence = first.evidence](std::size_t member) {
      return findings[member].evidence != evidence;
    };
    if (std::ranges::any_of(members, differs))
      first.evidence = fmt::format("{}, like the rest: {}", first.subjects.front(), first.evidence);
  }
  return folds;
}

}  // namespace fabscope
