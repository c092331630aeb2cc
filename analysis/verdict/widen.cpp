#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "cause.hpp"
#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/fabric/cabling.hpp"
#include "hardware.hpp"
#include "wording.hpp"

// Where every port of a rail, a leaf or a host has the same symptom, the cause is what they share.
namespace fabscope::verdict {
namespace {

constexpr std::size_t max_single_reading_findings = 3;

bool is_one_port(const Cause& cause) {
  return cause.finding.kind == FindingKind::port && cause.finding.subjects.size() == 1;
}

bool needs_load(const Cause& cause) {
  return cause.extent == Extent::under_load || cause.extent == Extent::beside_others;
}

// Moves the causes of single ports into wider ones.
class Widener {
 public:
  Widener(const Context& context, Causes& causes)
      : context_(context), wider_(causes), taken_(context.info.endpoints.size()) {
    Causes all = std::exchange(causes, {});
    for (Cause& cause : all) {
      if (is_one_port(cause)) {
        const EndpointId id = cause.scope.endpoints.front();
        if (cause.extent != Extent::beside_others) symptoms_[id] = cause.finding.symptom;
        ports_.emplace(id, std::move(cause));
        continue;
      }
      if (cause.finding.kind == FindingKind::rail && cause.finding.symptom == Symptom::dead &&
          cause.extent == Extent::always) {
        for (const EndpointId id : cause.scope.endpoints) taken_[id] = true;
      }
      wider_.push_back(std::move(cause));
    }
  }

  void widen_rail(std::int32_t rail) {
    const std::vector<EndpointId> ids = sharing_a_symptom(context_.endpoints_on(rail), 3, false);
    if (ids.empty()) return;
    Cause cause = gather(ids);
    Cause whole = whole_cause(context_, rail, cause.finding.symptom, cause.finding.evidence);
    whole.level = cause.level;
    if (cause.finding.symptom == Symptom::config) whole.finding.advice = cause.finding.advice;
    wider_.push_back(std::move(whole));
  }

  void widen_leaf(const std::vector<EndpointId>& leaf) {
    const auto is_absent = [&](EndpointId id) { return context_.endpoint(id).state == PortState::missing; };
    const std::vector<EndpointId> ids = sharing_a_symptom(leaf, 3, false);
    if (ids.empty() || std::ranges::any_of(ids, is_absent)) return;
    if (std::ranges::all_of(ids,
                            [&](EndpointId id) { return context_.host_of[id] == context_.host_of[ids[0]]; }))
      return;
    Cause cause = gather(ids);
    const NodeId node = context_.map ? context_.map->leaf(ids.front()) : no_node;
    cause.finding.kind = node == no_node ? FindingKind::group : FindingKind::network_switch;
    cause.finding.subjects =
        node == no_node ? context_.names(leaf) : std::vector{context_.map->fabric().switch_subject(node)};
    cause.finding.evidence +=
        node == no_node ? " They share a switch."
                        : fmt::format(" They share the switch {}.", context_.map->fabric().describe(node));
    if (cause.finding.symptom != Symptom::config)
      cause.finding.advice = advice_for(FindingKind::network_switch, cause.finding.symptom);
    cause.scope.hosts_at_fault.clear();
    wider_.push_back(std::move(cause));
  }

  void widen_host(const std::vector<EndpointId>& ports) {
    std::vector<EndpointId> ids = sharing_a_symptom(ports, 2, true);
    const bool starved = ids.empty();
    if (starved) {
      std::ranges::copy_if(ports, std::back_inserter(ids),
                           [&](EndpointId id) { return has(id) && needs_load(ports_.at(id)); });
      // A port that is fine alone, and slow both ways with every partner under load, is held back by its
      // host.
      const auto is_held_back = [&](EndpointId id) {
        const Cause& own = ports_.at(id);
        return own.extent == Extent::under_load &&
               (ports.size() == 1 || own.finding.direction == Direction::both);
      };
      if (ids.size() < 2 && std::ranges::none_of(ids, is_held_back)) return;
    }
    Cause cause = gather(ids);
    cause.finding.kind = FindingKind::host;
    cause.finding.subjects = {context_.endpoint(ids.front()).host};
    if (cause.finding.symptom != Symptom::config) {
      cause.finding.advice = advice_for(FindingKind::host, cause.finding.symptom, cause.extent);
    }
    if (cause.extent == Extent::beside_others) cause.extent = Extent::under_load;
    cause.scope.endpoints = ports;
    for (const EndpointId id : ports) symptoms_.try_emplace(id, cause.finding.symptom);
    wider_.push_back(std::move(cause));
  }

  void keep_the_rest() {
    for (auto& [id, cause] : ports_) {
      if (!taken_[id] && cause.extent != Extent::beside_others) wider_.push_back(std::move(cause));
    }
  }

  // Of the ports that are blamed, themselves or through their host.
  [[nodiscard]] const std::map<EndpointId, Symptom>& symptoms() const { return symptoms_; }

 private:
  [[nodiscard]] bool has(EndpointId id) const { return !taken_[id] && ports_.contains(id); }

  // The ports that share a symptom, if there are enough and the others are dead or otherwise accounted for.
  [[nodiscard]] std::vector<EndpointId> sharing_a_symptom(const std::vector<EndpointId>& all,
                                                          std::size_t least, bool with_load) const {
    std::map<Symptom, std::vector<EndpointId>> by_symptom;
    for (const EndpointId id : all) {
      if (taken_[id]) continue;
      if (!has(id) || (!with_load && needs_load(ports_.at(id)))) return {};
      by_symptom[ports_.at(id).finding.symptom].push_back(id);
    }
    for (const auto& [symptom, ids] : by_symptom) {
      if (ids.size() >= least && ids.size() * 2 > all.size()) return ids;
    }
    return {};
  }

  // The worst of them speaks for all.
  Cause gather(const std::vector<EndpointId>& ids) {
    const EndpointId worst = std::ranges::max(ids, {}, [&](EndpointId id) { return ports_.at(id).level; });
    Cause cause = ports_.at(worst);
    for (const EndpointId id : ids) {
      taken_[id] = true;
      if (ports_.at(id).finding.direction == cause.finding.direction) continue;
      cause.finding.direction = cause.finding.symptom == Symptom::slow ? Direction::both : Direction::none;
    }
    if (ids.size() > 1) {
      cause.finding.evidence =
          fmt::format("{} alike ({}). {}: {}", counted(ids.size(), "port"), some_of(context_.names(ids), 3),
                      context_.endpoint(worst).name(), cause.finding.evidence);
    }
    cause.scope.endpoints = ids;
    return cause;
  }

  const Context& context_;
  Causes& wider_;
  std::map<EndpointId, Cause> ports_;
  std::map<EndpointId, Symptom> symptoms_;
  std::vector<bool> taken_;
};

void add_handicap(const Context& context, Cause& cause) {
  if (cause.finding.symptom != Symptom::slow) return;
  const Handicap handicap = handicap_of(context, cause.scope.endpoints.front());
  if (handicap.evidence.empty()) return;
  cause.finding.evidence += " " + handicap.evidence;
  cause.finding.advice = handicap.advice;
}

void add_whereabouts(const Context& context, Cause& cause) {
  const EndpointId id = cause.scope.endpoints.front();
  std::string place =
      context.options.cabling ? context.options.cabling->whereabouts(context.endpoint(id)) : "";
  if (place.empty() && context.map && context.map->switch_port(id).known()) {
    const Fabric& fabric = context.map->fabric();
    place = fabric.format == FabricFormat::ibnetdiscover ? fabric.describe(context.map->switch_port(id))
                                                         : fabric.describe(context.map->leaf(id));
  }
  if (!place.empty())
    cause.finding.advice += fmt::format(" The cable of {} goes to {}.", context.endpoint(id).name(), place);
}

void widen_to_fabric(const Context& context, Causes& causes) {
  for (std::size_t first = 0; first < causes.size(); ++first) {
    const Symptom symptom = causes[first].finding.symptom;
    const auto is_alike = [&](const Cause& cause) {
      return cause.finding.kind == FindingKind::rail && cause.finding.symptom == symptom;
    };
    if (!is_alike(causes[first]) ||
        static_cast<std::size_t>(std::ranges::count_if(causes, is_alike)) < context.rails.size())
      continue;
    Cause cause = causes[first];
    cause.finding.kind = FindingKind::fabric;
    cause.finding.subjects.clear();
    cause.finding.evidence =
        fmt::format("All {} alike. {}", counted(context.rails.size(), "rail"), cause.finding.evidence);
    cause.scope.endpoints.clear();
    std::erase_if(causes, is_alike);
    causes.insert(causes.begin(), std::move(cause));
  }
}

// A port's or a host's finding covers what its single pairs show of the same symptom.
void drop_pairs_of_blamed_ports(const std::map<EndpointId, Symptom>& symptoms, Causes& causes) {
  std::erase_if(causes, [&](const Cause& cause) {
    if (cause.finding.kind != FindingKind::pair || cause.scope.pairs.empty()) return false;
    const auto explains = [&](EndpointId id) {
      const auto found = symptoms.find(id);
      return found != symptoms.end() &&
             (found->second == cause.finding.symptom || found->second == Symptom::errors ||
              found->second == Symptom::flapping);
    };
    return explains(cause.scope.pairs.front().src) || explains(cause.scope.pairs.front().dst);
  });
}

// One dead uplink cuts off the few ports whose routes come down it, and some paths of the whole leaf.
void fold_inner_groups(const Context& context, Causes& causes) {
  const auto is_group = [](const Cause& cause) {
    return cause.finding.kind == FindingKind::group && cause.finding.candidates.empty();
  };
  for (std::size_t index = causes.size(); index-- > 0;) {
    const Cause& inner = causes[index];
    if (!is_group(inner)) continue;
    const auto outer = std::ranges::find_if(causes, [&](const Cause& other) {
      const auto is_shared = [&](EndpointId id) { return std::ranges::count(other.scope.endpoints, id) > 0; };
      return is_group(other) && other.extent == Extent::some_pairs &&
             other.finding.symptom == inner.finding.symptom &&
             other.scope.endpoints.size() > inner.scope.endpoints.size() &&
             std::ranges::any_of(inner.scope.endpoints, is_shared);
    });
    if (outer == causes.end()) continue;
    outer->finding.evidence +=
        fmt::format(" Worst are {}: {}", some_of(inner.finding.subjects, 3), inner.finding.evidence);
    add_pairs(outer->scope, inner.scope.pairs);
    // With so few readings, some of them were not placed on the leaf.
    std::set ports(outer->scope.endpoints.begin(), outer->scope.endpoints.end());
    ports.insert(inner.scope.endpoints.begin(), inner.scope.endpoints.end());
    outer->scope.endpoints.assign(ports.begin(), ports.end());
    outer->finding.subjects = context.names(outer->scope.endpoints);
    causes.erase(causes.begin() + index);
  }
}

// Many single readings that stand out are how this fabric's readings scatter.
void demote_single_readings(Causes& causes, std::vector<std::string>& notes) {
  const auto is_single = [](const Cause& cause) { return cause.extent == Extent::one_reading; };
  std::vector<std::string> headlines;
  for (const Cause& cause : causes) {
    if (is_single(cause)) headlines.push_back(headline(cause.finding));
  }
  if (headlines.size() <= max_single_reading_findings) return;
  notes.push_back(fmt::format("{} stand out and were not retested: {}.",
                              counted(headlines.size(), "single reading"), some_of(headlines, 3)));
  std::erase_if(causes, is_single);
}

}  // namespace

void widen_causes(const Context& context, const std::vector<std::vector<EndpointId>>& leaves, Causes& causes,
                  std::vector<std::string>& notes) {
  for (Cause& cause : causes) {
    if (is_one_port(cause)) add_handicap(context, cause);
  }
  Widener widener(context, causes);
  for (const std::int32_t rail : context.rails) widener.widen_rail(rail);
  for (const std::vector<EndpointId>& leaf : leaves) widener.widen_leaf(leaf);
  for (const std::vector<EndpointId>& ports : context.ports_of_host) widener.widen_host(ports);
  widener.keep_the_rest();
  drop_pairs_of_blamed_ports(widener.symptoms(), causes);
  demote_single_readings(causes, notes);
  fold_inner_groups(context, causes);
  merge_same_subjects(causes);
  widen_to_fabric(context, causes);
  for (Cause& cause : causes) {
    if (!is_one_port(cause)) continue;
    if (context.endpoint(cause.scope.endpoints.front()).state == PortState::missing) {
      cause.finding.advice =
          "Its host was not in the job, or shows no such adapter: run 'fabscope doctor' there.";
    }
    add_whereabouts(context, cause);
  }
}

}  // namespace fabscope::verdict
