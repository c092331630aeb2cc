// What follows from how a host is built: bonds, shared links and split cards; and its counters since boot.
#include <fmt/core.h>

#include <algorithm>

#include "checks.hpp"
#include "fabscope/core/host.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope {
namespace {

void check_bond(const Endpoint& port, ProblemList& problems) {
  const double member_gbps = queue_pair_link_gbps(port);
  for (const BondMember& member : port.bond_members) {
    if (member.up && (member.rate_gbps == 0 || member.rate_gbps >= member_gbps)) continue;
    const std::string state = member.up ? fmt::format("runs at {}, below the others' {}",
                                                      format_gbps(member.rate_gbps), format_gbps(member_gbps))
                                        : "is down";
    problems.add(port,
                 {HostCheck::bond_member, fmt::format("the bond's member {} {}.", member.interface, state),
                  fmt::format("Check its cable and switch port, with `ethtool {}` and /proc/net/bonding.",
                              shell_quoted(member.interface)),
                  Symptom::slow});
  }
}

void note_shared_links(const ExaminedHost& host, ProblemList& problems) {
  for (const SharedLink& link : shared_links(host.active_rail_ports())) {
    const bool is_cable = link.pcie_address.empty();
    if (!is_cable && !link.is_oversubscribed()) continue;
    const std::string text =
        is_cable
            ? fmt::format("functions of one card that share one cable of {}. Each is measured as a rail.",
                          format_gbps(link.ports.front()->rate_gbps))
            : fmt::format("{} share a PCIe link that carries {}, too little for all at once.",
                          counted(link.ports.size(), "port"), format_gbps(link.design_gbps));
    for (const Endpoint* port : link.ports) problems.note(*port, HostCheck::shared_link, text);
  }
}

void note_old_errors(const Endpoint& port, const PastErrors& errors, ProblemList& problems) {
  constexpr std::uint64_t link_downs_of_a_boot = 3;  // resets of the driver, the firmware and the switch
  std::vector<std::string> sentences;
  if (errors.link_downs > link_downs_of_a_boot)
    sentences.push_back(fmt::format("the link went down {} times since boot.", errors.link_downs));
  if (!errors.saturated.empty()) {
    sentences.push_back(
        fmt::format("{}: at the maximum, and so no proof of a quiet link.", join(errors.saturated, ", ")));
  }
  if (sentences.empty()) return;
  problems.add(port, {.check = HostCheck::old_errors,
                      .seen = join(sentences, " "),
                      .advice = "Clear the counters with `perfquery -R`, and see whether a soak raises them.",
                      .harmful = false});
}

}  // namespace

void check_structure(const Examination& exam, ProblemList& problems) {
  for (const ExaminedHost& host : exam.hosts) {
    note_shared_links(host, problems);
    for (const Endpoint* port : host.active_rail_ports()) {
      check_bond(*port, problems);
      for (const PastErrors& errors : host.facts->past_errors) {
        if (errors.device == port->device && errors.port == port->port)
          note_old_errors(*port, errors, problems);
      }
    }
  }
}

}  // namespace fabscope
