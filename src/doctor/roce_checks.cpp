#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "checks.hpp"
#include "fabscope/core/ethernet.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/doctor/traffic_class.hpp"
#include "fabscope/inventory/tally.hpp"
#include "roce_ports.hpp"

namespace fabscope {
namespace {

struct RoceCable {
  const RocePort* port;
  const DcbSettings* dcb;
};

std::string pfc_words(std::int32_t pfc_priorities) {
  std::vector<std::string> priorities;
  for (int priority = 0; priority < ethernet_priorities; ++priority) {
    if (has_pfc(pfc_priorities, priority)) priorities.push_back(std::to_string(priority));
  }
  if (priorities.empty()) return "no priority";
  return (priorities.size() == 1 ? "priority " : "priorities ") + join(priorities, ", ");
}

std::string trust_words(const DcbSettings& dcb, int dscp) {
  if (!dcb.trusts_dscp()) return "trusts the VLAN tag (PCP)";
  const std::int8_t priority = dcb.priority_of_dscp.at(dscp);
  return priority < 0 ? fmt::format("trusts DSCP and has no entry for {}", dscp)
                      : fmt::format("trusts DSCP and maps {} to priority {:d}", dscp, priority);
}

const char* source_words(ClassSource source) {
  switch (source) {
    case ClassSource::given:
      return "as given";
    case ClassSource::driver:
      return "which the driver forces (tc/PORT/traffic_class in sysfs)";
    case ClassSource::nccl:
      return "from NCCL_IB_TC";
    case ClassSource::ucx:
      return "from UCX_IB_TRAFFIC_CLASS";
    case ClassSource::rdma_cm:
      return "from default_roce_tos";
    case ClassSource::dcb:
      return "which the adapters' DSCP map leads to a priority with PFC";
    case ClassSource::none:
      break;
  }
  return "";
}

std::string choice_words(const std::vector<RocePort>& ports, const AddressSettings& settings) {
  if (ports.empty() || settings.traffic_class_source == ClassSource::none) return "";
  return fmt::format("RoCE uses traffic class {} (DSCP {}), {}.", settings.traffic_class,
                     settings.traffic_class >> 2, source_words(settings.traffic_class_source));
}

// Returns those that agree.
std::vector<RoceCable> compare_cables(const std::vector<RoceCable>& cables, HostCheck check,
                                      const std::function<std::string(const DcbSettings&)>& words,
                                      const char* advice, ProblemList& problems) {
  Tally<std::string> tally;
  for (const RoceCable& cable : cables) tally.add(words(*cable.dcb));
  const std::string usual = tally.usual();
  std::vector<RoceCable> agreeing;
  for (const auto& [port, dcb] : cables) {
    const std::string own = words(*dcb);
    if (own == usual) {
      agreeing.push_back({port, dcb});
      continue;
    }
    const std::string who = port->facts->cables.size() > 1 ? "its member " + dcb->interface : "it";
    problems.add(*port->endpoint,
                 {check, fmt::format("{} {}, where the rest of its rail {}.", who, own, usual), advice});
  }
  return agreeing;
}

// The run's own, and then all that are lossless on some host: jobs may use any of them.
std::vector<int> dscps_that_matter(const std::vector<RoceCable>& cables, const AddressSettings& settings) {
  std::vector<int> dscps{settings.traffic_class >> 2};
  for (const RoceCable& cable : cables) {
    const std::vector<std::int8_t>& map = cable.dcb->priority_of_dscp;
    for (int dscp = 0; std::cmp_less(dscp, map.size()); ++dscp) {
      if (has_pfc(cable.dcb->pfc_priorities, map[dscp]) && std::ranges::count(dscps, dscp) == 0)
        dscps.push_back(dscp);
    }
  }
  return dscps;
}

void compare_flow_control(const std::vector<const RocePort*>& rail, const AddressSettings& settings,
                          ProblemList& problems) {
  std::vector<RoceCable> cables;
  for (const RocePort* port : rail) {
    for (const DcbSettings& dcb : port->facts->cables) cables.push_back({port, &dcb});
  }
  // Between equals, the one that was left at its defaults is the odd one.
  std::ranges::stable_sort(cables, std::greater{}, [](const RoceCable& cable) {
    return (cable.dcb->pfc_priorities != 0 ? 1 : 0) + (cable.dcb->trusts_dscp() ? 1 : 0);
  });
  compare_cables(
      cables, HostCheck::pfc,
      [](const DcbSettings& dcb) { return "has PFC on " + pfc_words(dcb.pfc_priorities); },
      "Set PFC as on the other hosts (`dcb pfc set`, or `mlnx_qos --pfc`), also at boot.", problems);
  for (const int dscp : dscps_that_matter(cables, settings)) {
    cables = compare_cables(
        cables, HostCheck::trust, [&](const DcbSettings& dcb) { return trust_words(dcb, dscp); },
        "Set trust and the DSCP map as on the other hosts (`dcb app`, or `mlnx_qos --trust`), also at boot.",
        problems);
  }
}

// Where RoCE's own MTU differs too, that is the finding.
void compare_interface_mtus(const std::vector<const RocePort*>& rail, ProblemList& problems) {
  Tally<std::pair<std::uint32_t, std::uint32_t>> tally;
  for (const RocePort* port : rail) {
    if (port->facts->interface_mtu_bytes != 0)
      tally.add({port->facts->interface_mtu_bytes, port->endpoint->mtu_bytes});
  }
  const auto [usual_bytes, usual_roce_bytes] = tally.usual();
  for (const RocePort* port : rail) {
    const std::uint32_t own_bytes = port->facts->interface_mtu_bytes;
    if (own_bytes == 0 || own_bytes == usual_bytes || port->endpoint->mtu_bytes != usual_roce_bytes) continue;
    problems.note(
        *port->endpoint, HostCheck::mtu,
        fmt::format("its interface's MTU is {}, where its peers have {}. RoCE's is the same, but other "
                    "traffic can be lost.",
                    own_bytes, usual_bytes));
  }
}

void note_class(const RocePort& port, const AddressSettings& settings, ProblemList& problems) {
  const Endpoint& endpoint = *port.endpoint;
  AddressSettings in_effect = settings;
  in_effect.traffic_class = port.class_in_effect(settings);
  const bool lossy = misses_lossless_class(endpoint, in_effect);
  const auto [configured, source] = port.configured;
  // A class that was given is meant to differ, and a DSCP map has more than one that is lossless.
  const bool differs = configured >= 0 && configured != settings.traffic_class &&
                       (source == ClassSource::driver ||
                        (settings.traffic_class_source != ClassSource::given && source != ClassSource::dcb));
  if (differs) {
    problems.note(endpoint, HostCheck::traffic_class,
                  fmt::format("its own traffic class is {}, {}, and not the {} that is asked for.",
                              configured, source_words(source), settings.traffic_class));
  }
  if (!lossy) return;
  if (endpoint.pfc_priorities > 0 && endpoint.priority >= 0) {
    problems.note(
        endpoint, HostCheck::lossy_class,
        fmt::format("the traffic takes priority {}, and PFC is on {}, so the lossless class is not measured. "
                    "Choose it with {}.",
                    endpoint.priority, pfc_words(endpoint.pfc_priorities),
                    port.facts->cables.front().trusts_dscp()
                        ? "--tclass"
                        : fmt::format("--sl {} on a VLAN",
                                      std::countr_zero(static_cast<unsigned>(endpoint.pfc_priorities)))));
  } else {
    problems.note(
        endpoint, HostCheck::lossy_class,
        fmt::format("{}RoCE is measured with DSCP 0, which seldom has PFC. Give the class that jobs "
                    "use with --tclass; 106 is common.",
                    settings.traffic_class_source == ClassSource::none && configured < 0
                        ? "no traffic class is set on the host, so "
                        : ""));
  }
}

}  // namespace

void check_roce(const Examination& exam, ProblemList& problems) {
  std::vector<const HostFacts*> hosts;
  for (const ExaminedHost& host : exam.hosts) hosts.push_back(host.facts);
  const std::vector<RocePort> ports = roce_ports_of(hosts, exam.rails);
  const AddressSettings& settings = exam.settings.address;
  const std::string choice = choice_words(ports, settings);
  std::map<std::int32_t, std::vector<const RocePort*>> by_rail;
  for (const RocePort& port : ports) {
    by_rail[port.endpoint->rail].push_back(&port);
    if (!choice.empty()) problems.note(port.endpoint->host, HostCheck::traffic_class, choice);
    note_class(port, settings, problems);
  }
  for (const auto& entry : by_rail) {
    compare_flow_control(entry.second, settings, problems);
    compare_interface_mtus(entry.second, problems);
  }
}

TrafficClassReport report_traffic_class(const std::vector<HostFacts>& hosts, const Rails& rails,
                                        const CheckSettings& settings) {
  const std::vector<RocePort> ports = roce_ports_of(hosts, rails);
  ProblemList problems;
  for (const RocePort& port : ports) note_class(port, settings.address, problems);
  Assessment said;
  problems.write_into(said);
  return {choice_words(ports, settings.address), std::move(said.notes)};
}

}  // namespace fabscope
