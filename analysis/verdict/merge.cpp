#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "cause.hpp"
#include "fabscope/core/check_words.hpp"
#include "wording.hpp"

// Names each cause once, however many tests, counters and checks saw it.
namespace fabscope::verdict {
namespace {

using Identity = std::vector<std::string>;

Identity sorted_names(Identity names) {
  std::ranges::sort(names);
  return names;
}

// Of two symptoms of one subject, the lower names it.
int precedence(const Cause& cause) {
  constexpr std::array order{Symptom::corrupt, Symptom::dead, Symptom::config, Symptom::flapping,
                             Symptom::errors,  Symptom::slow, Symptom::latency};
  const bool weak = cause.extent == Extent::beside_others || cause.extent == Extent::one_reading;
  return (std::ranges::find(order, cause.finding.symptom) - order.begin()) +
         (cause.is_side_effect || weak ? 10 : 0);
}

void add_evidence(Finding& finding, const std::string& evidence) {
  if (finding.evidence.find(evidence) != std::string::npos || finding.evidence.size() > 900) return;
  finding.evidence += (finding.evidence.ends_with('.') ? " " : ". ") + evidence;
}

void absorb(Cause& kept, Cause other) {
  if (precedence(other) < precedence(kept)) std::swap(kept, other);
  if (other.finding.symptom == kept.finding.symptom && other.is_side_effect == kept.is_side_effect) {
    const bool reversed =
        kept.finding.subjects != other.finding.subjects && kept.finding.direction == Direction::tx;
    if (kept.finding.direction == Direction::none) {
      kept.finding.direction = other.finding.direction;
    } else if (other.finding.direction != Direction::none &&
               (reversed || kept.finding.direction != other.finding.direction)) {
      kept.finding.direction = Direction::both;
    }
    kept.level = std::max(kept.level, other.level);
  }
  kept.link_went_down = kept.link_went_down || other.link_went_down;
  add_evidence(kept.finding, other.finding.evidence);
  add_pairs(kept.scope, other.scope.pairs);
}

std::set<Identity> choices_of(const Finding& finding) {
  std::set<Identity> choices;
  for (const Identity& candidate : finding.candidates) choices.insert(sorted_names(candidate));
  if (choices.empty()) choices.insert(sorted_names(finding.subjects));
  return choices;
}

// True if `narrow` takes over `wide`, whose candidates include all of its own.
bool narrows(const Cause& narrow, const Cause& wide) {
  if (wide.finding.candidates.empty() || narrow.finding.kind != wide.finding.kind) return false;
  return std::ranges::includes(choices_of(wide.finding), choices_of(narrow.finding));
}

bool is_connection_trouble(Symptom symptom) {
  return symptom == Symptom::dead || symptom == Symptom::config || symptom == Symptom::flapping;
}

// Whether a measured cause is what a check saw on these endpoints.
bool accounts_for(const Cause& cause, const Finding& check, const std::vector<EndpointId>& ids) {
  const Finding& finding = cause.finding;
  const bool related = finding.symptom == check.symptom ||
                       (is_connection_trouble(finding.symptom) && is_connection_trouble(check.symptom));
  if (finding.kind == FindingKind::fabric) return related && cause.extent == Extent::always;
  if (finding.kind == FindingKind::miscabled || ids.empty()) return false;
  const bool path_check = check.kind == FindingKind::pair || check.kind == FindingKind::group;
  const auto covers = [&](EndpointId id) {
    if (std::ranges::find(cause.scope.endpoints, id) != cause.scope.endpoints.end()) return true;
    const auto touches = [&](const OrderedPair& pair) { return pair.src == id || pair.dst == id; };
    return path_check && std::ranges::any_of(cause.scope.pairs, touches);
  };
  const bool own_fault = !cause.scope.hosts_at_fault.empty();
  if (check.kind == FindingKind::pair && own_fault) return related && std::ranges::any_of(ids, covers);
  return (related || own_fault) && std::ranges::all_of(ids, covers);
}

class SubjectIndex {
 public:
  explicit SubjectIndex(const Context& context) : context_(context) {
    for (EndpointId id = 0; id < context.info.endpoints.size(); ++id) {
      ports_[context.endpoint(id).name()] = id;
      hosts_[context.endpoint(id).host] = context.host_of[id];
    }
  }

  [[nodiscard]] std::vector<EndpointId> endpoints(const std::vector<std::string>& subjects) const {
    std::vector<EndpointId> ids;
    for (const std::string& subject : subjects) {
      if (const auto host = hosts_.find(subject); host != hosts_.end()) {
        const std::vector<EndpointId>& ports = context_.ports_of_host[host->second];
        ids.insert(ids.end(), ports.begin(), ports.end());
      } else if (const auto port = ports_.find(subject); port != ports_.end()) {
        ids.push_back(port->second);
      }
    }
    return ids;
  }

 private:
  const Context& context_;
  std::map<std::string, EndpointId> ports_;
  std::map<std::string, std::uint32_t> hosts_;
};

bool names_own_faults(const Finding& finding) {
  return finding.kind == FindingKind::port || finding.kind == FindingKind::host ||
         finding.kind == FindingKind::miscabled;
}

Cause cause_of_check(const SubjectIndex& index, const Finding& check) {
  Cause cause{.finding = check, .scope = {.endpoints = index.endpoints(check.subjects)}, .level = 0};
  if (check.kind == FindingKind::pair && cause.scope.endpoints.size() == 2) {
    const std::vector<EndpointId> ends = std::exchange(cause.scope.endpoints, {});
    cause.scope.pairs = {{ends[0], ends[1]}, {ends[1], ends[0]}};
  }
  std::set<std::string> hosts;
  for (const std::string& subject : check.subjects) hosts.insert(subject.substr(0, subject.find('/')));
  if (names_own_faults(check)) cause.scope.hosts_at_fault.assign(hosts.begin(), hosts.end());
  return cause;
}

// The check knows why, and so what to do; the measurement knows what it costs.
void add_check(Cause& cause, const Finding& check) {
  if (cause.finding.evidence.find(check.evidence) != std::string::npos) return;
  add_evidence(cause.finding, "The checks before the run saw: " + check.evidence);
  if (cause.finding.advice.find(check.advice) != std::string::npos) return;
  const bool explains = check.symptom == cause.finding.symptom;
  cause.finding.advice = explains && cause.level > 0
                             ? check.advice
                             : fmt::format("{} Also: {}", cause.finding.advice, check.advice);
}

bool is_of_misdirection(const Finding& check) {
  return check.evidence.find(misdirected_traffic_words) != std::string::npos;
}

bool may_be_misdirection(const Cause& cause, const std::set<EndpointId>& misdirected) {
  const Symptom symptom = cause.finding.symptom;
  if ((symptom != Symptom::dead && symptom != Symptom::flapping) || cause.link_went_down) return false;
  const auto is_misdirected = [&](EndpointId id) { return misdirected.contains(id); };
  const FindingScope& scope = cause.scope;
  if (!scope.endpoints.empty()) return std::ranges::all_of(scope.endpoints, is_misdirected);
  return !scope.pairs.empty() && std::ranges::all_of(scope.pairs, [&](const OrderedPair& pair) {
    return is_misdirected(pair.src) || is_misdirected(pair.dst);
  });
}

// Whether so many hosts with the same set-up have no dead port that it does not explain the few that do.
bool dead_ports_stand_out(const Context& context, const std::set<EndpointId>& misdirected,
                          const Causes& causes) {
  std::set<std::uint32_t> hosts;
  for (const EndpointId id : misdirected) hosts.insert(context.host_of[id]);
  std::set<std::uint32_t> struck;
  bool scattered = false;
  for (const Cause& cause : causes) {
    if (!may_be_misdirection(cause, misdirected)) continue;
    scattered = scattered || cause.scope.hosts_at_fault.empty();
    if (cause.scope.hosts_at_fault.empty() && cause.extent != Extent::always) continue;
    for (const EndpointId id : cause.scope.endpoints) struck.insert(context.host_of[id]);
  }
  // Where pairs fail at random, all of a port's few may.
  const std::size_t least_spared = scattered ? 16 : 3;
  return hosts.size() - struck.size() >= least_spared &&
         (struck.size() == 1 || struck.size() * 10 <= hosts.size());
}

// Pairs that ARP or routing sends to the wrong adapter fail at random, and no cable is to blame. Returns the
// ports that looked dead and may really be.
std::vector<EndpointId> drop_misdirected_failures(const Context& context, const SubjectIndex& index,
                                                  const std::vector<Finding>& checks, Causes& causes) {
  std::set<EndpointId> misdirected;
  for (const Finding& check : checks) {
    if (!is_of_misdirection(check)) continue;
    for (const EndpointId id : index.endpoints(check.subjects)) misdirected.insert(id);
  }
  const bool stand_out = dead_ports_stand_out(context, misdirected, causes);
  std::vector<EndpointId> doubtful;
  std::erase_if(causes, [&](const Cause& cause) {
    if (!may_be_misdirection(cause, misdirected)) return false;
    if (cause.scope.hosts_at_fault.empty() || cause.finding.symptom != Symptom::dead) return true;
    if (!stand_out)
      doubtful.insert(doubtful.end(), cause.scope.endpoints.begin(), cause.scope.endpoints.end());
    return !stand_out;
  });
  return doubtful;
}

void mention_doubtful_ports(const Context& context, const std::vector<EndpointId>& doubtful, Causes& causes) {
  for (Cause& cause : causes) {
    std::vector<EndpointId> own = doubtful;
    std::erase_if(own, [&](EndpointId id) { return std::ranges::count(cause.scope.endpoints, id) == 0; });
    if (own.empty() || !is_of_misdirection(cause.finding)) continue;
    cause.finding.advice += fmt::format(" If {} still cannot reach others after that, check the cable.",
                                        some_of(context.names(own), 3));
  }
}

}  // namespace

void merge_same_subjects(Causes& causes) {
  std::map<std::pair<FindingKind, std::set<Identity>>, std::size_t> places;
  Causes merged;
  for (Cause& cause : causes) {
    const auto [place, is_new] =
        places.try_emplace({cause.finding.kind, choices_of(cause.finding)}, merged.size());
    // A rail or the fabric can be dead in places and slow in others, for different reasons.
    const bool wide = cause.finding.kind == FindingKind::rail || cause.finding.kind == FindingKind::fabric;
    const auto same = std::find_if(merged.begin() + place->second, merged.end(), [&](const Cause& other) {
      return !wide ||
             (other.finding.kind == cause.finding.kind && other.finding.subjects == cause.finding.subjects &&
              other.finding.symptom == cause.finding.symptom);
    });
    is_new || same == merged.end() ? merged.push_back(std::move(cause)) : absorb(*same, std::move(cause));
  }
  for (std::size_t index = merged.size(); index-- > 0;) {
    const Cause& wide = merged[index];
    const auto narrow = std::ranges::find_if(
        merged, [&](const Cause& other) { return &other != &wide && narrows(other, wide); });
    if (narrow == merged.end()) continue;
    add_evidence(narrow->finding, wide.finding.evidence);
    merged.erase(merged.begin() + index);
  }
  causes = std::move(merged);
}

void merge_checks(const Context& context, const std::vector<Finding>& checks, Causes& causes) {
  const SubjectIndex index(context);
  const std::vector<EndpointId> doubtful = drop_misdirected_failures(context, index, checks, causes);
  for (Finding check : checks) {
    const auto is_known = [&](const std::vector<std::string>& subjects) {
      const std::vector<EndpointId> ids = index.endpoints(subjects);
      const auto found = std::ranges::find_if(causes, [&](const Cause& cause) {
        if (cause.level > 0) return accounts_for(cause, check, ids);
        const auto named = [&](const std::string& subject) {
          return std::ranges::count(cause.finding.subjects, subject) > 0;
        };
        return cause.finding.evidence == check.evidence && std::ranges::all_of(subjects, named);
      });
      if (found != causes.end()) add_check(*found, check);
      return found != causes.end();
    };
    if (check.subjects.empty() || check.kind == FindingKind::pair) {
      if (!is_known(check.subjects)) causes.push_back(cause_of_check(index, check));
      continue;
    }
    std::vector<std::string> subjects = check.subjects;
    std::erase_if(subjects, [&](const std::string& subject) { return is_known({subject}); });
    check.subjects = std::move(subjects);
    if (!check.subjects.empty()) causes.push_back(cause_of_check(index, check));
  }
  mention_doubtful_ports(context, doubtful, causes);
}

void sort_worst_first(Causes& causes) {
  const auto reach = [](const Cause& cause) {
    constexpr std::array widest_first{
        FindingKind::fabric, FindingKind::rail,      FindingKind::network_switch,
        FindingKind::group,  FindingKind::host,      FindingKind::link,
        FindingKind::port,   FindingKind::miscabled, FindingKind::pair};
    return std::ranges::find(widest_first, cause.finding.kind) - widest_first.begin();
  };
  const auto gravity = [](const Cause& cause) {
    constexpr std::array order{Symptom::corrupt, Symptom::dead,    Symptom::flapping, Symptom::slow,
                               Symptom::errors,  Symptom::latency, Symptom::config};
    const bool stops_traffic = cause.finding.symptom == Symptom::config && cause.level >= 1;
    return stops_traffic ? 1 : std::ranges::find(order, cause.finding.symptom) - order.begin();
  };
  std::ranges::stable_sort(
      causes, {}, [&](const Cause& cause) { return std::tuple(gravity(cause), reach(cause), -cause.level); });
}

}  // namespace fabscope::verdict
