#include "criteria.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "clauses.hpp"
#include "fabscope/core/text.hpp"
#include "wording.hpp"

namespace fabscope::verdict {
namespace {

constexpr const char* gpu_remedy =
    "It takes a sweep with --memory host,gpu. Hosts that have no GPU need a [[group]] with gpu_required = "
    "false.";

// What a leaf's uplinks carry is no port's doing.
bool is_of_the_fabric(Clause clause) {
  constexpr std::array clauses{Clause::uplinks, Clause::oversubscription, Clause::bisection,
                               Clause::routing, Clause::incast,           Clause::min_loaded_gbps};
  return std::ranges::count(clauses, clause) > 0;
}

// Nearer to its limit, or further beyond it.
bool is_worse(const Figure& one, const Figure& other) {
  if (!known(one.measured) || !known(other.measured))
    return known(one.measured) || (!known(other.measured) && !known(other.limit));
  const auto scaled = [](const Figure& figure) {
    return figure.limit > 0 ? figure.measured / figure.limit : figure.measured;
  };
  return text_of(one.clause).bound == Bound::least ? scaled(one) < scaled(other)
                                                   : scaled(one) > scaled(other);
}

}  // namespace

Ledger::Ledger(const Dossier& dossier) : dossier_(dossier) {
  owe_the_spec();
  owe_gpu_memory();
}

Ledger::Account& Ledger::account(const Figure& figure) {
  return accounts_.try_emplace({figure.on_gpu, figure.clause, figure.counter}, Account{figure}).first->second;
}

void Ledger::owe(const Figure& figure, const std::vector<Direction>& directions,
                 const std::function<bool(EndpointId)>& owes) {
  Proof proof{figure};
  for (const auto& [rail, ports] : dossier_.cluster.ports_of_rail)
    std::ranges::copy_if(ports, std::back_inserter(proof.open), owes);
  for (const Direction direction : proof.open.empty() ? std::vector<Direction>{} : directions) {
    proof.direction = direction;
    add(proof);
  }
}

// Every port owes every clause of the spec, whether or not any run could check it.
void Ledger::owe_the_spec() {
  const Spec& spec = dossier_.spec();
  const std::vector each_way{Direction::tx, Direction::rx};
  const std::vector once{Direction::none};
  const auto of_all = [&](Clause clause, std::optional<double> limit,
                          const std::vector<Direction>& directions) {
    owe({clause, no_figure, limit.value_or(no_figure)}, directions,
        [&](EndpointId) { return limit.has_value(); });
  };
  const auto of_hosts = [&](Clause clause, std::optional<double> limit,
                            const std::vector<Direction>& directions, auto has) {
    owe({clause, no_figure, limit.value_or(no_figure)}, directions,
        [&](EndpointId id) { return has(dossier_.terms(id)); });
  };
  of_hosts(Clause::link_rate, spec.ports.link_gbps, once,
           [](const HostTerms& terms) { return terms.ports.link_gbps.has_value(); });
  of_hosts(Clause::firmware, {}, once, [](const HostTerms& terms) { return !terms.ports.firmware.empty(); });
  of_hosts(Clause::min_gbps, spec.bandwidth.min_gbps, each_way,
           [](const HostTerms& terms) { return terms.min_gbps.has_value(); });
  of_hosts(Clause::min_loaded_gbps, spec.bandwidth.min_loaded_gbps, once,
           [](const HostTerms& terms) { return terms.min_loaded_gbps.has_value(); });
  of_hosts(Clause::max_us, spec.latency.max_us, once,
           [](const HostTerms& terms) { return terms.max_us.has_value(); });
  of_all(Clause::fraction_of_link, spec.bandwidth.min_fraction_of_link, each_way);
  of_all(Clause::fraction_of_peers, spec.bandwidth.min_fraction_of_peers, each_way);
  of_all(Clause::latency_ratio, spec.latency.max_ratio_to_peers, each_way);
  of_all(Clause::max_p99_us, spec.tail.max_p99_us, once);
  of_all(Clause::tail_ratio, spec.tail.max_ratio_to_median, once);
  of_all(Clause::bit_error_rate, spec.max_bit_error_rate, once);
  of_all(Clause::oversubscription, spec.oversubscription, once);
  of_all(Clause::bisection, spec.min_bisection_gbps, once);
  if (spec.routing == Routing::adaptive) of_all(Clause::routing, threshold::adaptive_share, once);
  for (const auto& [name, most] : spec.counters)
    owe({Clause::counter, no_figure, static_cast<double>(most), name}, once, [](EndpointId) { return true; });
}

void Ledger::owe_gpu_memory() {
  const GpuLimits& gpu = dossier_.spec().gpu;
  const auto owes = [&](EndpointId id) {
    return dossier_.terms(id).gpu_required.value_or(gpu.is_demanded());
  };
  const std::vector each_way{Direction::tx, Direction::rx};
  owe({.clause = Clause::connectivity, .on_gpu = true}, {Direction::none}, owes);
  owe({Clause::fraction_of_peers, no_figure, no_figure, "", true}, each_way, owes);
  if (gpu.min_gbps) owe({Clause::min_gbps, no_figure, *gpu.min_gbps, "", true}, each_way, owes);
  if (gpu.min_fraction_of_link)
    owe({Clause::fraction_of_link, no_figure, *gpu.min_fraction_of_link, "", true}, each_way, owes);
  if (gpu.max_us) owe({Clause::max_us, no_figure, *gpu.max_us, "", true}, {Direction::none}, owes);
}

void Ledger::add(const Proof& proof) {
  Account& own = account(proof.figure);
  if (is_worse(proof.figure, own.worst)) own.worst = proof.figure;
  const auto enter = [&](const Aspect& aspect, const std::vector<EndpointId>& ports, Standing standing) {
    std::vector<Standing>& standings = own.aspects[aspect];
    standings.resize(dossier_.cluster.ports.size());
    for (const EndpointId id : ports) standings[id] = std::max(standings[id], standing);
  };
  enter({proof.test, proof.direction}, proof.open, Standing::open);
  enter({proof.test, proof.direction}, proof.met, Standing::met);
  // The spec asks for any test.
  enter({std::nullopt, proof.direction}, proof.met, Standing::met);
}

void Ledger::add_breach(const Figure& figure) {
  std::optional<Figure>& breach = account(figure).breach;
  if (!breach || is_worse(figure, *breach)) breach = figure;
}

void Ledger::waive(const Entry& entry) {
  for (const Figure& breach : entry.breaches) {
    Account& own = account(breach);
    if (!std::exchange(own.waived, true) || is_worse(breach, own.worst)) own.worst = breach;
  }
  const Cluster& cluster = dossier_.cluster;
  for (auto& [key, own] : accounts_) {
    for (const EndpointId port : entry.scope.endpoints) {
      // A host cannot fill all its links while one is slow.
      const bool of_host = key.clause == Clause::rails_at_once;
      for (const EndpointId id : of_host ? cluster.ports_of_host[cluster.host_of[port]] : std::vector{port}) {
        for (auto& [aspect, standings] : own.aspects) {
          if (standings[id] != Standing::open) continue;
          standings[id] = Standing::waived;
          own.waived = true;
        }
      }
    }
  }
}

void Ledger::narrow_to(const std::vector<bool>& is_judged) {
  std::erase_if(accounts_, [](const auto& entry) {
    const Clause clause = entry.first.clause;
    return !entry.second.breach &&
           (is_of_the_fabric(clause) || clause == Clause::coverage || clause == Clause::bit_error_rate);
  });
  for (auto& [key, own] : accounts_) {
    for (auto& [aspect, standings] : own.aspects) {
      for (EndpointId id = 0; id < standings.size(); ++id) {
        if (!is_judged[id]) standings[id] = Standing::not_owed;
      }
    }
  }
}

void Ledger::add_gap(const Figure& figure, std::string remedy) {
  Account& own = account(figure);
  if (is_worse(figure, own.worst)) own.worst = figure;
  own.gaps.push_back(std::move(remedy));
}

std::vector<EndpointId> Ledger::open_ports(const Account& account) const {
  std::vector<EndpointId> ports;
  for (EndpointId id = 0; id < dossier_.cluster.ports.size(); ++id) {
    if (std::ranges::any_of(account.aspects,
                            [&](const auto& aspect) { return aspect.second[id] == Standing::open; }))
      ports.push_back(id);
  }
  return ports;
}

std::vector<Criterion> Ledger::criteria(const Entries& entries) const {
  std::set<EndpointId> dead;
  for (const Entry& entry : entries) {
    if (entry.finding.symptom == Symptom::dead)
      dead.insert(entry.scope.endpoints.begin(), entry.scope.endpoints.end());
  }
  std::vector<Criterion> criteria;
  for (const auto& [key, own] : accounts_) {
    const ClauseText& text = text_of(key.clause);
    const Figure& figure = own.breach ? *own.breach : own.worst;
    Criterion criterion{text.name + key.counter, figure.limit, figure.measured};
    if (key.on_gpu) {
      criterion.name.replace(0, criterion.name.find('.'), "gpu");
      criterion.memory = Memory::gpu;
    }
    if (known(figure.limit) || known(figure.measured)) criterion.unit = text.unit;
    std::vector<std::string> remedies = own.gaps;
    if (const std::vector<EndpointId> ports = open_ports(own); !ports.empty()) {
      std::vector<std::string> names;
      for (const EndpointId id : ports) names.push_back(dossier_.cluster.ports[id].name());
      const bool undeclared = key.clause == Clause::oversubscription && !dossier_.spec().oversubscription;
      const char* remedy = key.on_gpu && key.clause == Clause::connectivity ? gpu_remedy : text.remedy;
      if (std::ranges::includes(dead, ports)) remedy = "Repair what is dead, and measure again.";
      remedies.push_back(
          undeclared
              ? "The fabric is slower under load than alone, and nothing says that it was built so. Put "
                "fabric.oversubscription in the spec, or give --topology."
              : fmt::format("Not shown for {} ({}). {}", counted(ports.size(), "port"), some_of(names, 2),
                            remedy));
    }
    criterion.result = own.breach          ? CriterionResult::broken
                       : !remedies.empty() ? CriterionResult::unproven
                       : own.waived        ? CriterionResult::waived
                                           : CriterionResult::met;
    if (!own.breach) criterion.remedy = join(remedies, " ");
    criteria.push_back(std::move(criterion));
  }
  return criteria;
}

std::vector<bool> Ledger::proven_ports() const {
  std::vector<bool> proven(dossier_.cluster.ports.size());
  auto connected = accounts_.find({false, Clause::connectivity});
  if (connected == accounts_.end()) connected = accounts_.find({true, Clause::connectivity});
  if (connected != accounts_.end()) {
    for (const auto& [aspect, standings] : connected->second.aspects) {
      for (EndpointId id = 0; id < proven.size(); ++id) proven[id] = standings[id] == Standing::met;
    }
  }
  for (const auto& [key, own] : accounts_) {
    if (is_of_the_fabric(key.clause)) continue;
    for (const EndpointId id : open_ports(own)) proven[id] = false;
  }
  return proven;
}

std::vector<Suspect> Ledger::pairs_that_would_prove() const {
  std::vector<Suspect> pairs;
  const Cluster& cluster = dossier_.cluster;
  for (const auto& [key, own] : accounts_) {
    for (const auto& [aspect, standings] : own.aspects) {
      if (!aspect.first || own.breach) continue;
      for (const auto& [rail, ports] : cluster.ports_of_rail) {
        for (std::size_t index = 0; index < ports.size() && ports.size() > 1; ++index) {
          if (standings[ports[index]] != Standing::open) continue;
          const EndpointId partner = ports[(index ^ 1) < ports.size() ? index ^ 1 : index - 1];
          const auto [src, dst] = aspect.second == Direction::rx ? std::pair(partner, ports[index])
                                                                 : std::pair(ports[index], partner);
          pairs.push_back({cluster.ports[src].name(), cluster.ports[dst].name(),
                           std::string(name_of(*aspect.first)), key.on_gpu ? Memory::gpu : Memory::host});
        }
      }
    }
  }
  return pairs;
}

}  // namespace fabscope::verdict
