#pragma once

#include "fabscope/observations/thresholds.hpp"
#include "fabscope/switches/judge.hpp"

// The detectors of the switches' own view. Like the others, they only append.
namespace fabscope::switches {

using namespace diagnosis;

class Inspection {
 public:
  Inspection(const Scope& given, SwitchDiagnosis& diagnosis);

  // The cluster's port on this cable, if any.
  [[nodiscard]] std::optional<EndpointId> port_on(CableId cable) const;
  [[nodiscard]] std::vector<EndpointId> ports_on(NodeId network_switch) const;
  [[nodiscard]] bool is_used(CableId cable) const { return used_[cable]; }
  [[nodiscard]] bool uses_uplinks_of(NodeId network_switch) const;

  // Each fills in the component. A fault of a host's cable is its port's.
  void blame_cable(CableId cable, Hypothesis hypothesis);
  void blame_switch(NodeId node, Hypothesis hypothesis);
  // Of ports whose other ends are unknown.
  void blame_ends(FindingKind kind, const std::vector<PortRef>& ends, Hypothesis hypothesis);
  void add(Hypothesis hypothesis, bool is_in_scope);
  void prove(const Figure& figure) { found.proofs.push_back({figure}); }

  const Scope& scope;
  const View& view;
  const Fabric& fabric;
  SwitchDiagnosis& found;
  std::vector<bool> impaired;  // by cable: it is not linked, or trained low

 private:
  void mark_shortest_paths();

  std::map<std::pair<NodeId, std::uint32_t>, EndpointId> port_at_;  // by adapter port
  std::vector<bool> used_;                                          // by cable
};

inline Hypothesis seen(Symptom symptom, Basis basis, Figure breach, std::vector<PortRef> at = {}) {
  return {.symptom = symptom,
          .direction = symptom == Symptom::slow ? Direction::both : Direction::none,
          .basis = basis,
          .breaches = {std::move(breach)},
          .seen_at = std::move(at),
          .self_evident = true};
}

// So many cables are better told as their switch's want.
inline bool lacks_many(const Shortage& shortage) {
  return shortage.like_cables - shortage.cables >= threshold::several_parts;
}

// False if no subnet manager has run, which explains every port's state and address.
bool inspect_manager(Inspection& inspection);
void inspect_links(Inspection& inspection, bool managed);
void inspect_rates(Inspection& inspection);
void inspect_uplinks(Inspection& inspection);
void inspect_rails(Inspection& inspection);
void inspect_addresses(Inspection& inspection);
void inspect_routes(Inspection& inspection);
void inspect_counters(Inspection& inspection);
void inspect_shares(Inspection& inspection);

}  // namespace fabscope::switches
