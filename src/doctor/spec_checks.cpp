// What a host can show of the cluster's spec by itself.
#include <fmt/core.h>

#include <algorithm>

#include "checks.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope {
namespace {

bool lists(const std::vector<std::string>& hosts, const std::string& host) {
  return std::ranges::count(hosts, short_host_name(host), short_host_name) > 0;
}

const HostGroup* group_of(const Spec& spec, const std::string& host) {
  const auto group =
      std::ranges::find_if(spec.groups, [&](const HostGroup& one) { return lists(one.hosts, host); });
  return group == spec.groups.end() ? nullptr : &*group;
}

void hold_port_to(const PortLimits& limits, const Endpoint& port, ProblemList& problems) {
  if (port.rate_gbps > 0 && port.rate_gbps < limits.link_gbps.value_or(0)) {
    problems.add(port,
                 {.check = HostCheck::spec_rate,
                  .seen = fmt::format("the link runs at {}, and the spec expects {}.",
                                      format_gbps(port.rate_gbps), format_gbps(limits.link_gbps.value_or(0))),
                  .advice = "Reseat or replace the cable, and check the switch port's settings.",
                  .symptom = Symptom::slow,
                  .measured_gbps = port.rate_gbps,
                  .expected_gbps = limits.link_gbps.value_or(0)});
  }
  if (!limits.firmware.empty() && !port.firmware.empty() &&
      std::ranges::count(limits.firmware, port.firmware) == 0) {
    problems.add(port, {HostCheck::spec_firmware,
                        fmt::format("the firmware is {}, and the spec allows {}.", port.firmware,
                                    join(limits.firmware, ", ")),
                        "Flash a version that the spec allows."});
  }
}

}  // namespace

bool spec_covers(const Spec& spec, const std::string& host) {
  return spec.hosts.empty() || lists(spec.hosts, host) || group_of(spec, host) != nullptr;
}

void check_against_spec(const Examination& exam, ProblemList& problems) {
  const Spec* spec = exam.settings.spec;
  for (const ExaminedHost& host : exam.hosts) {
    if (spec == nullptr || !spec_covers(*spec, host.facts->host)) continue;
    const HostTerms terms = terms_of(*spec, group_of(*spec, host.facts->host));
    // One that is down and on a rail has a finding of its own.
    const std::size_t ports =
        std::ranges::count_if(host.ports, [](const Endpoint* port) { return port->rail != no_rail; });
    if (ports < terms.ports_per_host.value_or(0)) {
      problems.add(host.facts->host,
                   {HostCheck::spec_ports,
                    fmt::format("it has {} on the fabric, and the spec expects {}.", counted(ports, "port"),
                                terms.ports_per_host.value_or(0)),
                    "Look for the missing adapter or link with lspci and ibstat, and in the kernel's log."});
    }
    for (const Endpoint* port : host.active_rail_ports()) hold_port_to(terms.ports, *port, problems);
  }
}

}  // namespace fabscope
