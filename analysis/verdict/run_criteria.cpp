#include <fmt/core.h>

#include <algorithm>

#include "criteria.hpp"
#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/host.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "wording.hpp"

// The criteria of whole runs, which no single port owes.
namespace fabscope::verdict {
namespace {

void judge_ending(const Dossier& dossier, std::size_t run, Ledger& ledger) {
  const Study& study = *dossier.studies[run];
  const Context& context = study.context;
  const auto gap = [&](const std::string& words) {
    ledger.add_gap({Clause::finished}, dossier.prefix(run) + words);
  };
  ledger.add({{Clause::finished}});
  const RunEnd& end = context.run.end();
  if (end.state == RunState::unfinished)
    gap(fmt::format("The run is unfinished: {}. --resume goes on with it.",
                    end.reason.empty() ? "it is still going, or was killed" : printable(end.reason)));
  if (end.state == RunState::stopped)
    gap(context.imported()
            ? fmt::format("The import is not whole: {}.", end.reason)
            : fmt::format("The run stopped early ({}). --resume goes on with it.", end.reason));
  const Coverage& coverage = study.figures.summary.coverage;
  if (coverage.pairs_measured + coverage.pairs_failed == 0) gap("No pair was measured.");
  Proof silent{{Clause::finished}};
  std::vector<std::string> hosts;
  for (const EndpointId id : context.history.silent()) {
    hosts.push_back(context.endpoint(id).host);
    silent.open.push_back(study.port_of[id]);
  }
  if (hosts.empty()) return;
  gap(fmt::format("A rank on {} stopped answering; check the host, then finish the run with --resume.",
                  compress_hostlist(hosts)));
  ledger.add(silent);
}

// Each run's pairs count against all the cluster's ports, so that a run of a few hosts covers only those.
void judge_coverage(const Dossier& dossier, Ledger& ledger) {
  const std::optional<double> least = dossier.spec().min_coverage;
  if (!least) return;
  Figure figure{Clause::coverage, 0, *least};
  for (const auto& study : dossier.studies) {
    const Coverage& coverage = study->figures.summary.coverage;
    const double tried = coverage.pairs_measured + coverage.pairs_failed + study->figures.pairs_left_out;
    const double possible =
        possible_pairs(dossier.cluster.ports, study->figures.crosses_rails, study->context.info.loopback);
    figure.measured = std::max(figure.measured, std::min(1.0, tried / std::max(possible, 1.0)));
  }
  if (figure.measured + 1e-9 >= figure.limit) return ledger.add({figure});
  ledger.add_gap(figure, "It takes a finished sweep of all pairs.");
}

void judge_class_of_service(const Dossier& dossier, Ledger& ledger) {
  const auto hold = [&](Clause clause, std::optional<std::uint8_t> asked,
                        std::uint8_t AddressSettings::*setting) {
    if (!asked) return;
    bool used_at_all = false;
    for (std::size_t run = 0; run < dossier.studies.size(); ++run) {
      const RunInfo& info = dossier.studies[run]->context.info;
      if (info.origin == Origin::imported || !capabilities_of(info.settings.measure).rdma ||
          !dossier.studies[run]->context.has_traffic())
        continue;
      used_at_all = true;
      const Figure figure{clause, 1.0 * (info.settings.address.*setting), 1.0 * *asked};
      if (figure.measured == figure.limit || info.origin == Origin::modelled)
        ledger.add({{clause, figure.limit, figure.limit}});
      else
        ledger.add_gap(figure,
                       dossier.prefix(run) + "The run used another; sweep --spec measures with the spec's.");
    }
    if (!used_at_all)
      ledger.add_gap({clause, no_figure, 1.0 * *asked}, "It takes a sweep over RDMA with this spec.");
  };
  hold(Clause::service_level, dossier.spec().service_level, &AddressSettings::service_level);
  hold(Clause::traffic_class, dossier.spec().traffic_class, &AddressSettings::traffic_class);
}

bool were_ports_named(const RunInfo& run) {
  return run.requested.contains("device") || run.requested.contains("rail-map");
}

// If more was left out than measured, the wrong ports may have been taken for the fabric. Each cable counts
// once.
void judge_left_out_bandwidth(const Dossier& dossier, Ledger& ledger) {
  const Cluster& cluster = dossier.cluster;
  std::set<std::pair<std::uint32_t, std::string>> cables;
  Figure figure{Clause::measured_bandwidth, 0, 0};
  std::vector<std::string> left_out;
  for (const bool on_rail : {true, false}) {
    for (EndpointId id = 0; id < cluster.ports.size(); ++id) {
      const Endpoint& port = cluster.ports[id];
      if ((port.rail != no_rail) != on_rail || port.link_layer == LinkLayer::tcp || port.rate_gbps <= 0)
        continue;
      if (!on_rail && (port.software || port.internal || were_ports_named(dossier.context_of[id]->info)))
        continue;
      if (!cables.emplace(cluster.host_of[id], cable_key(port)).second) continue;
      (on_rail ? figure.measured : figure.limit) += port.rate_gbps;
      if (!on_rail) left_out.push_back(port.name());
    }
  }
  if (figure.measured >= figure.limit) return;
  ledger.add_gap(
      figure, fmt::format("The ports that were left out ({}) have more bandwidth than those measured. Name "
                          "the fabric's ports with --device.",
                          some_of(left_out, 2)));
}

// An import has no inventory, so a port that could not be measured is simply absent.
void judge_imported_ports(const Dossier& dossier, Ledger& ledger) {
  const Cluster& cluster = dossier.cluster;
  const auto is_open = [&](const std::vector<EndpointId>& ports) {
    return !ports.empty() && dossier.context_of[ports.front()]->imported() &&
           dossier.context_of[ports.front()]->has_traffic() && !dossier.terms(ports.front()).ports_per_host;
  };
  std::vector<float> counts;
  for (const std::vector<EndpointId>& ports : cluster.ports_of_host) {
    if (is_open(ports)) counts.push_back(ports.size());
  }
  const double usual = observed::upper_median_of(counts);
  std::vector<std::string> hosts;
  Figure figure{Clause::ports_per_host, usual, usual};
  for (const std::vector<EndpointId>& ports : cluster.ports_of_host) {
    if (!is_open(ports) || ports.size() >= usual) continue;
    hosts.push_back(cluster.ports[ports.front()].host);
    figure.measured = std::min<double>(figure.measured, ports.size());
  }
  if (hosts.empty()) return;
  ledger.add_gap(figure,
                 fmt::format("Some hosts have readings on fewer ports than most ({}). Measure the others, "
                             "or put ports_per_host in the spec.",
                             some_of(hosts, 2)));
}

// An adapter of the fabric's own model with no link at all may be a spare, or a rail without power.
void judge_dark_adapters(const Dossier& dossier, Ledger& ledger) {
  const Cluster& cluster = dossier.cluster;
  std::set<std::tuple<LinkLayer, std::string, std::string>> models;
  std::vector<std::vector<const Endpoint*>> lit(cluster.ports_of_host.size());
  for (EndpointId id = 0; id < cluster.ports.size(); ++id) {
    const Endpoint& port = cluster.ports[id];
    if (port.rail != no_rail) models.emplace(port.link_layer, port.driver, port.board_id);
    if (port.state != PortState::down && port.state != PortState::missing)
      lit[cluster.host_of[id]].push_back(&port);
  }
  std::vector<std::string> dark;
  for (EndpointId id = 0; id < cluster.ports.size(); ++id) {
    const Endpoint& port = cluster.ports[id];
    const bool waived = were_ports_named(dossier.context_of[id]->info) || dossier.terms(id).ports_per_host;
    if (port.rail != no_rail || port.state != PortState::down || waived ||
        !models.contains({port.link_layer, port.driver, port.board_id}))
      continue;
    if (std::ranges::none_of(lit[cluster.host_of[id]],
                             [&](const Endpoint* other) { return port.shares_adapter_with(*other); }))
      dark.push_back(port.name());
  }
  if (dark.empty()) return;
  ledger.add_gap({Clause::dark_adapters, 1.0 * dark.size(), 0},
                 fmt::format("Adapters of the fabric's model have no link and were left out ({}). If they "
                             "are a rail, name all rails with --device; if they are spares, name the others "
                             "with --device, or put ports_per_host in the spec.",
                             some_of(dark, 2)));
}

// Only the contract can say whether the leaves are meant to be that far apart.
void judge_long_hops(const Dossier& dossier, Ledger& ledger) {
  for (const auto& study : dossier.studies) {
    const auto has_limit = [](const HostTerms& terms) { return terms.max_us.has_value(); };
    if (study->diagnosis.long_hops.empty() || std::ranges::all_of(study->context.host_terms, has_limit))
      continue;
    const auto [near_us, far_us] = study->diagnosis.long_hops.front();
    return ledger.add_gap(
        {Clause::max_us, far_us},
        fmt::format("Pairs that leave their group take {:.2f} us, and nearer ones {:.2f} us, which "
                    "no switch explains. If distance does, put latency.max_us in the spec.",
                    far_us, near_us));
  }
}

// Takes out the pairs that another run has shown good, in the same test and with messages as telling.
void clear_by(const Study& study, Doubts& doubts) {
  std::map<OrderedPair, double> limits;
  for (const Doubt& doubt : doubts.listed) limits[doubt.pair] = doubt.limit;
  const bool latency = is_latency(doubts.test);
  const std::vector<Test> tests = study.context.run.tests();
  if (std::ranges::count(tests, doubts.test) == 0) return;
  study.context.run.scan({.test = doubts.test, .every_statistic = false},
                         [&](std::span<const Measurement> rows) {
                           for (const Measurement& row : rows) {
                             if (!row.outcome.ok() || on_gpu(row.memory) != on_gpu(doubts.memory) ||
                                 (doubts.size_bytes != 0 && row.size_bytes != doubts.size_bytes))
                               continue;
                             const auto limit = limits.find({study.port_of[row.src], study.port_of[row.dst]});
                             if (limit != limits.end() &&
                                 (latency ? row.value() <= limit->second : row.value() >= limit->second))
                               limits.erase(limit);
                           }
                         });
  const std::size_t listed = doubts.listed.size();
  std::erase_if(doubts.listed, [&](const Doubt& doubt) { return !limits.contains(doubt.pair); });
  // Where not all are listed, those that are stand for the rest.
  doubts.count = doubts.count * doubts.listed.size() / listed;
}

}  // namespace

void judge_runs(const Dossier& dossier, Ledger& ledger) {
  for (std::size_t run = 0; run < dossier.studies.size(); ++run) {
    if (dossier.studies[run]->context.has_traffic()) judge_ending(dossier, run, ledger);
  }
  judge_coverage(dossier, ledger);
  if (is_part_of_the_spec(dossier)) {
    ledger.add_gap(
        {Clause::hosts, 1.0 * dossier.cluster.ports_of_host.size(), 1.0 * dossier.spec().hosts.size()},
        "This is a part of the cluster. For a verdict on these hosts alone, name them with analyze --hosts.");
  }
  judge_class_of_service(dossier, ledger);
  judge_imported_ports(dossier, ledger);
  judge_dark_adapters(dossier, ledger);
  judge_left_out_bandwidth(dossier, ledger);
  judge_long_hops(dossier, ledger);
  if (dossier.options.cabling && !dossier.options.fabric)
    ledger.add_gap({Clause::cabling}, "Give --topology, to compare the plan with.");
}

std::vector<Doubts> judge_doubts(const Dossier& dossier, Ledger& ledger) {
  std::vector<Doubts> left;
  Figure figure{Clause::suspects, 0, threshold::disturbed_share};
  std::size_t firm = 0;
  for (const auto& study : dossier.studies) {
    for (Doubts doubts : study->diagnosis.doubts) {
      for (const auto& other : dossier.studies) {
        if (other != study && !doubts.listed.empty()) clear_by(*other, doubts);
      }
      figure.measured = std::max(
          figure.measured, 1.0 * doubts.count / std::max({doubts.readings, doubts.count, std::size_t{1}}));
      firm += std::ranges::count(doubts.listed, true, &Doubt::firm);
      left.push_back(std::move(doubts));
    }
  }
  if (figure.measured <= figure.limit && firm == 0) {
    ledger.add({figure});
    return left;
  }
  const bool owes_cables = std::ranges::any_of(
      dossier.studies, [](const auto& study) { return !study->diagnosis.unproven_cables.empty(); });
  ledger.add_gap(figure, fmt::format("{} Measure the pairs that 'analyze --format suspects' prints with "
                                     "sweep --pairs, and analyse both files together.",
                                     figure.measured > figure.limit
                                         ? "More readings are poor than passing disturbances explain."
                                         : counted(firm, "suspect") + " had more than one poor reading" +
                                               (owes_cables ? ", or would prove a cable." : ".")));
  return left;
}

}  // namespace fabscope::verdict
