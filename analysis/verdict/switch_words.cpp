#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/cabling.hpp"
#include "switch_study.hpp"
#include "wording.hpp"

namespace fabscope::verdict {
namespace {

// "Down, Polling"
std::string state_at(const Dossier& dossier, PortRef at) {
  const SurveyedPort* status = dossier.view->record(at).status;
  if (status == nullptr) return "no link";
  return fmt::format("{}{}{}", name_of(status->state), status->physical_state.empty() ? "" : ", ",
                     status->physical_state);
}

std::string shortage_words(const Dossier& dossier, const Hypothesis& one) {
  const Fabric& fabric = dossier.view->fabric;
  const NodeId node = one.seen_at.front().node;
  const auto& shortage = *std::ranges::find_if(dossier.view->shortages, [&](const switches::Shortage& own) {
    // A spine of the middle tier may lack both uplinks and downlinks.
    return own.node == node && own.cables == one.measured && own.like_cables == one.expected;
  });
  std::vector<std::string> peers;
  for (const NodeId peer : std::set(shortage.lacking.begin(), shortage.lacking.end()))
    peers.push_back(fabric.describe(peer));
  return fmt::format("{} has {} where comparable switches have {}{}.", fabric.describe(node),
                     counted(shortage.cables, shortage.of_downlinks ? "downlink" : "uplink"),
                     shortage.like_cables, peers.empty() ? "" : "; cables are missing to " + some_of(peers));
}

std::string rate_words(const Dossier& dossier, const Hypothesis& one) {
  const Fabric& fabric = dossier.view->fabric;
  const Cable& cable = fabric.cables[cable_of(fabric.port(one.seen_at.front()).out)];
  return fmt::format("The cable runs at {}x {} ({}) where {} {}.", cable.lanes, cable.speed,
                     format_gbps(one.measured),
                     one.breaches.front().clause == Clause::link_rate ? "the spec asks for"
                     : one.promised                                   ? "both ports are set to reach"
                                                                      : "comparable cables run at",
                     format_gbps(one.expected));
}

std::string switch_counter_words(const Dossier& dossier, const Hypothesis& one) {
  const switches::Count& count = dossier.view->record(
      one.seen_at.front())[from_name<SwitchCounter>(one.detail).value_or(SwitchCounter{})];
  return fmt::format(
      "At {}, {} {} {:.0f}{} {}, where {:.0f} is allowed.", port_words(dossier, one.seen_at.front()),
      one.detail, count.old_total_counts ? "has counted" : "rose by", one.measured,
      count.saturated ? " or more" : "",
      count.old_total_counts ? "since it was last cleared" : "between the surveys", one.expected);
}

std::string moved_words(const Dossier& dossier, const Hypothesis& one) {
  const std::string was = port_words(dossier, one.seen_at[0]);
  const std::string now = port_words(dossier, one.seen_at[1]);
  if (one.component().kind == FindingKind::miscabled)
    return fmt::format("It is cabled to {}; the topology or an earlier survey has it on {}.", now, was);
  return fmt::format("The topology or an earlier survey has this cable, but {} now leads to {}.", was, now);
}

void note_surveys(const Dossier& dossier, std::vector<std::string>& notes) {
  const Surveys& surveys = dossier.options.surveys;
  const Fabric& fabric = dossier.view->fabric;
  std::vector<std::string> times;
  for (const auto& survey : surveys) {
    times.push_back(survey->taken_utc.empty() ? std::string(name_of(survey->origin)) : survey->taken_utc);
    notes.insert(notes.end(), survey->fabric.notes.begin(), survey->fabric.notes.end());
  }
  notes.push_back(
      fmt::format("{} ({}) of {}. {}", counted(surveys.size(), "survey"), some_of(times, 3),
                  counted(fabric.count(NodeKind::network_switch), "switch"),
                  fabric.adaptive_routing == AdaptiveRouting::unknown
                      ? "Whether adaptive routing is on is unknown; fabric.routing in the spec can say."
                      : fmt::format("Adaptive routing is {}.", name_of(fabric.adaptive_routing))));
}

}  // namespace

std::string ports_words(const Dossier& dossier, const std::vector<PortRef>& ports) {
  constexpr std::size_t shown = 4;
  std::vector<std::string> names(ports.size());
  for (std::size_t at = 0; at < std::min(shown, ports.size()); ++at)
    names[at] = port_words(dossier, ports[at]);
  return join({names.begin(), names.begin() + std::min(shown, names.size())}, ", ") +
         (ports.size() > shown ? fmt::format(" and {} more", ports.size() - shown) : "");
}

std::string port_words(const Dossier& dossier, PortRef at) {
  const Fabric& fabric = *dossier.cluster.fabric;
  const std::string location =
      dossier.options.cabling ? dossier.options.cabling->location_of(fabric, at) : "";
  return fabric.describe(at) + (location.empty() ? "" : " (" + location + ")");
}

std::string switch_evidence(const Dossier& dossier, const Hypothesis& one) {
  const auto where = [&] { return ports_words(dossier, one.seen_at); };
  switch (one.basis) {
    case Basis::no_manager:
      return "The links are up, and no port is active.";
    case Basis::mute_switch:
      return fmt::format("It does not answer, though its links are up at {}.", where());
    case Basis::cable_down:
      if (one.seen_at.size() > 1) return fmt::format("None of its cables has a link: {}.", where());
      return fmt::format("The topology or an earlier survey has this cable, and {} shows: {}.", where(),
                         state_at(dossier, one.seen_at.front()));
    case Basis::cable_inferred:
      return fmt::format("Both ports are down ({}), and comparable switches have a cable between them.",
                         state_at(dossier, one.seen_at.front()));
    case Basis::cable_inactive:
      return fmt::format("The link is up and not active: {} shows: {}.", where(),
                         state_at(dossier, one.seen_at.front()));
    case Basis::cable_unanswered:
      return fmt::format("The link is up at {}, and nothing answers through it.", where());
    case Basis::cable_moved:
      return moved_words(dossier, one);
    case Basis::cable_rate:
      return rate_words(dossier, one);
    case Basis::uplinks_lacking:
      return shortage_words(dossier, one);
    case Basis::crossed_rails:
      return fmt::format(
          "It is cabled to {}, a leaf of another rail. Its own rail's leaf has {} instead, on {}.",
          port_words(dossier, one.seen_at[0]), one.detail, port_words(dossier, one.seen_at[1]));
    case Basis::no_lid:
      return "Its link is up, and it has no LID.";
    case Basis::shared_lid:
      return fmt::format("It has LID {}, and so has {}.", one.count, one.detail);
    case Basis::route_hole:
      if (one.component().kind == FindingKind::port)
        return "It has a LID, and the switches have no route to it.";
      return fmt::format("Its forwarding table leads nowhere for {}, such as {}.", counted(one.count, "port"),
                         one.detail);
    case Basis::route_loop:
      return fmt::format("Its forwarding table sends packets round in a circle for {}, such as {}.",
                         counted(one.count, "port"), one.detail);
    case Basis::switch_counter:
      return switch_counter_words(dossier, one);
    case Basis::switch_ber:
      return fmt::format("At {}, the {} bit error rate is {:.2g} where {:.2g} is allowed (FEC: {}).", where(),
                         one.detail, one.measured, one.expected,
                         name_of(dossier.view->record(one.seen_at.front()).ber->fec));
    default:
      return fmt::format(
          "Between the surveys it carried {:.3g} GB where comparable uplinks carried {:.3g} GB ({}).",
          one.measured * 1e-9, one.expected * 1e-9, percent(one.measured / one.expected));
  }
}

std::string switch_advice(const Hypothesis& lead) {
  const bool of_switch = lead.component().kind == FindingKind::network_switch;
  switch (lead.basis) {
    case Basis::no_manager:
      return "Start a subnet manager.";
    case Basis::mute_switch:
    case Basis::cable_unanswered:
      return "If the subnet uses M_Keys, give them with --m-keys. Otherwise check or restart what is at the "
             "far end.";
    case Basis::cable_down:
    case Basis::cable_inferred:
      return of_switch ? "Check the switch's power, then its cables."
                       : "Check that the cable is there and seated at both ends, and that neither port is "
                         "disabled.";
    case Basis::cable_inactive:
    case Basis::no_lid:
      return "The subnet manager has not taken the port up. Read its log, and have it sweep again.";
    case Basis::shared_lid:
      return "See that only one subnet manager is master, and have it assign the LIDs again.";
    case Basis::cable_moved:
      return "Move the cable back, or give a topology that has the change.";
    case Basis::cable_rate:
      return std::string("Reseat the cable at both ends, and replace it if the link trains low again.") +
             (lead.component().kind == FindingKind::link
                  ? ""
                  : " If the rate is by design, give these hosts a [[group]] with link_gbps in the spec.");
    case Basis::uplinks_lacking:
      return "Find the ports that are down (iblinkinfo). Check their cables, and the switch that they should "
             "lead to.";
    case Basis::crossed_rails:
      return "Swap the cables at the host.";
    case Basis::route_hole:
    case Basis::route_loop:
      return "Read the subnet manager's log, and have it route again.";
    case Basis::cable_share:
      return of_switch ? "Check the switch: power, temperature and firmware."
                       : "Check its retransmissions and signal (mlxlink); reseat or replace the cable.";
    default:
      return "Clean and reseat the cable at both ends, and replace it if a later survey shows the counters "
             "still rising.";
  }
}

std::string cable_advice(const Dossier& dossier, const Cause& cause) {
  const Hypothesis& lead = cause.lead;
  if (lead.candidates.size() > 1 || lead.component().kind != FindingKind::port) return "";
  const EndpointId id = lead.component().ports.front();
  const bool is_inside_host =
      lead.basis == Basis::firmware || lead.symptom == Symptom::corrupt ||
      (lead.basis == Basis::attachment &&
       dossier.context_of[id]->rates[dossier.id_in_run[id]].bottleneck != Bottleneck::link);
  if (is_inside_host) return "";
  const Endpoint& port = dossier.cluster.ports[id];
  const PortRef at = dossier.map ? dossier.map->switch_port(id) : PortRef{};
  const bool has_real_port = at.known() && dossier.view->has_cables();
  std::string place =
      dossier.options.cabling && !has_real_port ? dossier.options.cabling->whereabouts(port) : "";
  if (place.empty() && at.known()) {
    place = port_words(dossier, at);
    const PlannedCable* planned = dossier.options.cabling ? dossier.options.cabling->find(port) : nullptr;
    if (planned != nullptr && !planned->location.empty())
      place += fmt::format("; {} is at {}", port.host, planned->location);
  }
  if (place.empty()) return "";
  const auto faults_the_link = [](const Hypothesis& one) {
    return is_of_switches(one.basis) || one.self_evident || one.symptom == Symptom::errors;
  };
  const bool is_cleared = has_real_port && std::ranges::none_of(cause.support, faults_the_link) &&
                          switches::is_clean(*dossier.view, cable_of(dossier.view->fabric.port(at).out));
  return fmt::format(" The cable of {} goes to {}.{}", port.name(), place,
                     is_cleared ? " The link stayed up there and counted no error, so begin with the adapter "
                                  "and its host, not the cable."
                                : "");
}

void note_switches(const Dossier& dossier, std::vector<std::string>& notes) {
  const switches::SwitchDiagnosis& found = dossier.of_switches;
  if (!dossier.options.surveys.empty()) note_surveys(dossier, notes);
  if (!found.discarding.empty())
    notes.push_back(
        fmt::format("Packets were discarded at {}. The cause is further on: a port that is down or stalled.",
                    ports_words(dossier, found.discarding)));
  if (!found.elsewhere.empty())
    notes.push_back(
        fmt::format("The switches show {} on parts that this run does not use. Analyse a survey by itself to "
                    "list them.",
                    counted(found.elsewhere.size(), "fault")));
}

void revise_gaps(const Dossier& dossier, std::vector<std::string>& gaps) {
  const switches::SwitchDiagnosis& found = dossier.of_switches;
  if (std::ranges::count(found.proofs, Clause::switch_errors,
                         [](const Proof& proof) { return proof.figure.clause; }) > 0)
    std::erase(gaps, switch_errors_gap);
  if (found.compared_cables == 0) return;
  std::erase(gaps, adaptive_cables_gap);
  if (found.compared_cables < found.switch_cables)
    gaps.push_back(
        fmt::format("the rate of {} that carried little, or had no like to be compared with",
                    counted(found.switch_cables - found.compared_cables, "switch-to-switch cable")));
}

}  // namespace fabscope::verdict
