#include "starts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/input/text_file.hpp"

namespace fabscope::survey {
namespace {

bool is_named(const LocalPort& port, std::string_view name) {
  return name == port.device || name == port.name();
}

// The port and, on an XDR adapter, those that make one link with it: the SMI device has one for each plane.
std::vector<Start> starts_at(const LocalPort& port, const std::vector<LocalPort>& ports) {
  std::vector<Start> starts;
  if (!port.infiniband) return starts;
  if (port.sends_smps) starts.push_back({port, port});
  for (const LocalPort& other : ports) {
    if (!other.infiniband || other.guid != port.guid || other.sends_smps == port.sends_smps) continue;
    if (port.sends_smps) starts.front().performance = other;
    if (other.sends_smps) starts.push_back({other, port});
  }
  std::erase_if(starts, [](const Start& start) { return start.subnet.state < LinkState::init; });
  return starts;
}

std::string why_unusable(const LocalPort& port) {
  return port.name() + (!port.infiniband               ? " is Ethernet"
                        : port.state < LinkState::init ? " is down"
                                                       : " may send no subnet management packets");
}

// From the ports of this name, or from all.
std::vector<Start> starts_named(const std::vector<LocalPort>& ports, std::string_view name) {
  std::vector<Start> starts;
  std::vector<std::string> reasons;
  std::vector<std::string> others;
  for (const LocalPort& port : ports) {
    others.push_back(port.name());
    if (!name.empty() && !is_named(port, name)) continue;
    std::ranges::copy(starts_at(port, ports), std::back_inserter(starts));
    reasons.push_back(why_unusable(port));
  }
  if (!starts.empty()) return starts;
  if (ports.empty())
    throw InputError("this host has no InfiniBand port; run the survey on one that is cabled to the fabric");
  if (reasons.empty())
    throw InputError(fmt::format("this host has no port {}, only {}", excerpt(name), join(others, ", ")));
  throw InputError("a survey needs an InfiniBand port whose link is up, and " + join(reasons, ", "));
}

}  // namespace

std::vector<Start> choose_starts(const std::vector<LocalPort>& ports, const std::string& devices) {
  std::vector<std::string> names;
  for (const std::string& name : split(devices, ',')) {
    if (!trim(name).empty()) names.emplace_back(trim(name));
  }
  if (names.empty()) names.emplace_back();
  std::vector<Start> chosen;
  for (const std::string& name : names) {
    for (const Start& start : starts_named(ports, name)) {
      const auto is_same = [&](const Start& other) { return other.subnet.name() == start.subnet.name(); };
      if (std::ranges::none_of(chosen, is_same)) chosen.push_back(start);
    }
  }
  // Counters can be read only from an active port, and the first walk to find a node reads them.
  std::stable_partition(chosen.begin(), chosen.end(),
                        [](const Start& start) { return start.performance.state == LinkState::active; });
  return chosen;
}

}  // namespace fabscope::survey
