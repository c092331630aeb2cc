#include "fabscope/doctor/assess.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "checks.hpp"
#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/folding.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/inventory/discovery.hpp"

namespace fabscope {
namespace {

void note_port(const Endpoint& port, ProblemList& problems) {
  if (port.rail == no_rail) {
    const bool chosen = port.excluded_because == unnamed_port_reason ||
                        port.excluded_because == switchdev_reason || port.link_layer == LinkLayer::unknown;
    const bool state_matters = port.state == PortState::init || port.state == PortState::armed;
    problems.note(port, HostCheck::not_measured,
                  fmt::format("not measured: {}{}.{}", port.excluded_because,
                              state_matters ? fmt::format(" (its state is {})", name_of(port.state)) : "",
                              chosen ? "" : " If it is part of the fabric, name it with --device."));
  } else if (port.software) {
    problems.note(port, HostCheck::software_device,
                  "a software device; its figures say nothing about hardware.");
  } else if (port.sends_through_kernel()) {
    problems.note(port, HostCheck::omni_path,
                  "Omni-Path's verbs enter the kernel for every send, so figures understate the fabric, and "
                  "ports are held only to their peers.");
  }
}

void note_mpi_on_fabric(const ExaminedHost& host, ProblemList& problems) {
  const auto& used = host.facts->used_by_mpi;
  const auto is_used = [&](const std::string& name) {
    return std::count(used.begin(), used.end(), name) > 0;
  };
  for (const Endpoint* port : host.active_rail_ports()) {
    const bool carries_mpi =
        is_used(port->device) ||
        std::any_of(port->addresses.begin(), port->addresses.end(),
                    [&](const IpAddress& address) { return is_used(address.interface); });
    if (!carries_mpi) continue;
    problems.add(*port,
                 {.check = HostCheck::mpi_on_fabric,
                  .seen = "MPI itself rides the fabric under test, and can hang with it.",
                  .advice = "Keep it on the management network; for Open MPI, `--mca pml ob1 --mca btl "
                            "self,vader,tcp --mca btl_tcp_if_include INTERFACE`.",
                  .harmful = false});
  }
}

void note_circumstances(const Examination& exam, ProblemList& problems) {
  for (const ExaminedHost& host : exam.hosts) {
    for (const Endpoint* port : host.ports) note_port(*port, problems);
    note_mpi_on_fabric(host, problems);
    if (!host.facts->placement_warning.empty())
      problems.note(host.facts->host, HostCheck::cpu_placement, host.facts->placement_warning);
    if (host.facts->captured) {
      problems.note(host.facts->host, HostCheck::captured_tree,
                    "read from a captured tree, which cannot show locked memory, permissions, "
                    "providers, IP addresses or routes.");
    }
  }
}

}  // namespace

std::vector<const Endpoint*> ExaminedHost::active_rail_ports() const {
  std::vector<const Endpoint*> active = ports;
  std::erase_if(
      active, [](const Endpoint* port) { return port->rail == no_rail || port->state != PortState::active; });
  return active;
}

const DeviceFacts* ExaminedHost::device_of(const Endpoint& port) const {
  const auto found = std::find_if(facts->devices.begin(), facts->devices.end(),
                                  [&](const DeviceFacts& device) { return device.name == port.device; });
  return found == facts->devices.end() ? nullptr : &*found;
}

Examination::Examination(const std::vector<HostFacts>& all_facts, const Rails& all_rails,
                         CheckSettings check_settings)
    : rails(all_rails), settings(std::move(check_settings)), by_rail(all_rails.count) {
  std::map<std::string, std::size_t> places;
  for (const HostFacts& facts : all_facts) {
    if (places.try_emplace(facts.host, hosts.size()).second) hosts.push_back({.facts = &facts});
  }
  for (const Endpoint& port : rails.endpoints) {
    if (port.rail != no_rail) by_rail.at(port.rail).push_back(&port);
    const auto place = places.find(port.host);
    if (place != places.end() && port.state != PortState::missing)
      hosts[place->second].ports.push_back(&port);
  }
}

Assessment assess_hosts(const std::vector<HostFacts>& hosts, const Rails& rails,
                        const CheckSettings& settings) {
  const Examination exam(hosts, rails, settings);
  ProblemList problems;
  check_devices(exam, problems);
  check_ports(exam, problems);
  check_structure(exam, problems);
  check_addresses(exam, problems);
  check_roce(exam, problems);
  check_gpus(exam, problems);
  check_against_spec(exam, problems);
  note_circumstances(exam, problems);
  Assessment assessment{.notes = rails.notes};
  problems.write_into(assessment, !capabilities_of(settings.transport).rdma);
  if (rails.count == 0 && assessment.findings.empty()) {
    assessment.verdict = Verdict::fail;
    const Problem no_port{HostCheck::no_usable_port,
                          "no port is on a rail, so there is nothing to measure with.",
                          "The notes say why each port was left out."};
    assessment.findings.push_back(no_port.finding_for(FindingKind::fabric, {}));
  }
  return assessment;
}

std::string explain_no_device(const std::vector<HostFacts>& hosts, const Rails& rails, Transport transport) {
  const bool tcp = !capabilities_of(transport).rdma;
  const Examination exam(hosts, rails, {.transport = transport});
  ProblemList problems;
  check_devices(exam, problems);
  for (const Endpoint& port : rails.endpoints) {
    if (port.link_layer != LinkLayer::unknown) note_port(port, problems);
  }
  Assessment assessment;
  problems.write_into(assessment);
  std::string text =
      tcp ? "there is no network interface to measure with." : "there is no RDMA device to measure with.";
  for (const auto& [finding, members] : fold_findings(assessment.findings)) {
    text += fmt::format("\n  {}: {} [{}]\n    {}", printable(join(fold_names(finding.subjects), ", ")),
                        printable(finding.evidence), finding.check, printable(finding.advice));
  }
  for (const std::string& note : assessment.notes) text += "\n  " + printable(note);
  return text +
         (tcp ? "\nBring one up with an address; `ip link set lo up` is enough for a trial on one host."
              : "\nTo measure over ordinary sockets instead, add --transport tcp.");
}

}  // namespace fabscope
