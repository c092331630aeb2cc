#include "switch_study.hpp"
#include "trace_words.hpp"
#include "wording.hpp"

namespace fabscope::verdict {
namespace {

using diagnosis::Basis;
using diagnosis::Extent;
using diagnosis::Hypothesis;
using observed::Bottleneck;

const char* port_advice(Symptom symptom) {
  switch (symptom) {
    case Symptom::dead:
      return "Check the cable and the switch port, then the port's state with ibstat or 'rdma link'.";
    case Symptom::slow:
      return "Check the link's width and speed, its PCIe slot (lspci -vv) and its error counters. Swap the "
             "cable first, then the adapter.";
    case Symptom::latency:
      return "Check the cable's length and FEC mode, the port's NUMA placement, and PCIe and CPU power "
             "saving. If its host may be alone on a leaf, give --topology.";
    case Symptom::errors:
      return "Clean and reseat the cable at both ends, and replace it if the counters go on rising.";
    case Symptom::flapping:
      return "Reseat or replace the cable and its transceivers, and read the kernel's and the switch's logs.";
    case Symptom::corrupt:
      return "Take the host out of service. Links check every packet, so suspect the adapter, its PCIe slot "
             "or the host's memory.";
    case Symptom::config:
      break;
  }
  return "Run 'fabscope doctor' on the host and compare the port's settings with the others'.";
}

const char* host_advice(Symptom symptom) {
  switch (symptom) {
    case Symptom::dead:
    case Symptom::flapping:
      return "All its ports are affected, so look at the host: power, driver, firmware and the kernel log.";
    case Symptom::slow:
    case Symptom::latency:
      return "All its ports are affected, so look at the host: BIOS power profile, IOMMU and ACS, memory "
             "population, and other processes.";
    default:
      return port_advice(symptom);
  }
}

const char* group_advice(Symptom symptom, Extent extent) {
  if (extent == Extent::some_pairs) {
    return "Only some paths are affected, so suspect one of this group's uplinks. Give --topology and "
           "--routes to have the cable named.";
  }
  if (symptom == Symptom::latency) return "Check the length and FEC mode of this group's uplinks.";
  return "Check the state, width, speed and error counters of this group's uplinks with iblinkinfo or on the "
         "switch.";
}

const char* whole_advice(Symptom symptom, Extent extent) {
  if (extent == Extent::some_pairs) {
    return "No port or leaf accounts for these pairs, so suspect a spine or its cables. Give --topology and "
           "--routes to have it named.";
  }
  switch (symptom) {
    case Symptom::dead:
    case Symptom::flapping:
      return "Check the switches, the subnet manager or the routing, and run 'fabscope doctor' under MPI.";
    case Symptom::slow:
    case Symptom::latency:
      return "Look for what these ports share: firmware, PCIe slot, IOMMU and ACS, NUMA binding, power "
             "profile, MTU, and the switches' rates and flow control.";
    case Symptom::errors:
      return "Check the switches' error counters, and that flow control (PFC) and ECN are set for this "
             "traffic class on every switch and adapter.";
    default:
      return "Run 'fabscope doctor' under MPI.";
  }
}

const char* load_advice(FindingKind kind) {
  if (kind == FindingKind::port || kind == FindingKind::host) {
    return "It falls short only under load. Check the width and speed of the PCIe switches above the "
           "adapters (lspci -tv), and the host's memory bandwidth.";
  }
  return "Count the uplinks that are up and at full rate (iblinkinfo), and check that the routing uses them "
         "all.";
}

std::string advice_by_component(FindingKind kind, Symptom symptom, Extent extent) {
  if (extent == Extent::under_load) return load_advice(kind);
  if (extent == Extent::some_pairs && kind == FindingKind::port) {
    return "It works with other partners, so check the paths to it (ibtracert) as well as its own cable. "
           "Give --topology and --routes to have a cable between switches named.";
  }
  switch (kind) {
    case FindingKind::port:
      return port_advice(symptom);
    case FindingKind::host:
      return host_advice(symptom);
    case FindingKind::pair:
      return "Both ends work with other partners, so follow the path between them (ibtracert, or the flow "
             "label's ECMP path) and check each hop.";
    case FindingKind::link:
      return "Check the state, width, speed and error counters of both switch ports; reseat or replace the "
             "cable.";
    case FindingKind::network_switch:
      return "Check the switch: power, temperature, firmware, and the state and error counters of its ports.";
    case FindingKind::group:
      return group_advice(symptom, extent);
    case FindingKind::miscabled:
      return "Trace the cable and move it to its planned switch, or correct the topology file.";
    case FindingKind::gpu:
    case FindingKind::rail:
    case FindingKind::fabric:
      break;
  }
  return whole_advice(symptom, extent);
}

// For failures that are a matter of set-up; empty for others.
std::string advice_by_status(Status status) {
  switch (status) {
    case Status::mtu_mismatch:
      return "Raise the MTU of the switch ports on this path to the hosts' own, or lower the hosts'.";
    case Status::no_address:
      return "Give the port an address, GID or P_Key that its partners share; 'fabscope doctor' shows its "
             "tables.";
    case Status::wrong_adapter:
      return "With several adapters on one subnet, set arp_ignore and arp_announce to 2 and route by source "
             "address, or give each rail a subnet.";
    case Status::no_resources:
      return "Raise the locked-memory limit (ulimit -l unlimited, and LimitMEMLOCK=infinity for slurmd).";
    default:
      return "";
  }
}

std::string advice_by_basis(const Hypothesis& lead, Bottleneck bottleneck) {
  switch (lead.basis) {
    case Basis::separate_rails:
      return "If the rails are meant to be separate, leave out --rails cross. Otherwise check the switches "
             "and routes that join them.";
    case Basis::attachment:
      if (bottleneck == Bottleneck::mtu) return "Set the same MTU as on the other hosts.";
      return bottleneck == Bottleneck::pcie
                 ? "Reseat the adapter and its riser, and check the slot's width and speed in the BIOS and "
                   "lspci -vv."
                 : "Reseat the cable at both ends; replace it if the link trains low again. If the rate is "
                   "by design, give these hosts a [[group]] with link_gbps in the spec.";
    case Basis::firmware:
      return "Install a firmware that the spec allows.";
    case Basis::discards:
      return "The adapter ran out of buffer. Check that the switch port obeys PFC on this priority, the "
             "adapter's buffer and cable length (mlnx_qos), and its PCIe link.";
    case Basis::pause_storm:
      return "The host does not drain its adapter, which holds up the fabric. Check its PCIe link, memory "
             "and kernel log, and turn on the switches' PFC watchdog.";
    case Basis::priority:
      return "Make trust and the DSCP map the same on the adapters and switches, and see that no switch "
             "rewrites DSCP.";
    case Basis::routing:
      return "Check that adaptive routing is on in the subnet manager, for this service level.";
    case Basis::incast_fairness:
      return "Check congestion control, flow control and arbitration on the switches and adapters.";
    case Basis::uneven_repeats:
      return "If the repeats were on different adapters, check each of this host's. Otherwise it comes and "
             "goes: soak it.";
    case Basis::collapse:
      return "Read the kernel's and the switch's logs for that time, and check the temperature of the "
             "adapter and its transceiver.";
    default:
      return advice_by_status(lead.outcome.status);
  }
}

}  // namespace

std::string advice_for(const Hypothesis& lead, Bottleneck bottleneck) {
  std::string advice = is_of_switches(lead.basis)           ? switch_advice(lead)
                       : lead.component().addresses.empty() ? advice_by_basis(lead, bottleneck)
                                                            : traced_cable_advice(lead.symptom);
  if (advice.empty()) advice = advice_by_component(lead.component().kind, lead.symptom, lead.extent);
  if (lead.candidates.size() == 1) return advice;
  return "The measurements cannot tell these causes apart; their error counters or a run with more hosts "
         "may. " +
         advice;
}

}  // namespace fabscope::verdict
