#include <fmt/core.h>

#include <algorithm>

#include "counter_words.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/cabling.hpp"
#include "gpu_findings.hpp"
#include "switch_study.hpp"
#include "trace_words.hpp"
#include "wording.hpp"

namespace fabscope::verdict {
namespace {

using Notes = std::vector<std::string>;

void append(Notes& notes, const Notes& more) { notes.insert(notes.end(), more.begin(), more.end()); }

void note_age(const Study& study, Notes& notes) {
  const RunInfo& info = study.context.info;
  const Coverage& coverage = study.figures.summary.coverage;
  if (coverage.pairs_old == 0) return;
  const auto job = std::ranges::find_if(info.later_jobs, [&](const LaterJob& one) {
    return study.context.history.epoch(one.first_round) == study.context.history.last_epoch();
  });
  const bool dated = job != info.later_jobs.end() && !job->started_utc.empty();
  notes.push_back(fmt::format(
      "The --retest{} measured {} afresh. The other {} are older readings, of a run that began at {}.",
      dated ? " of " + job->started_utc : "",
      counted(coverage.pairs_measured - std::min(coverage.pairs_measured, coverage.pairs_old), "pair"),
      coverage.pairs_old, info.started_utc));
}

void note_rates(const Context& context, Notes& notes) {
  std::map<long, std::size_t> ports_at_rate;
  for (const PortRate& rate : context.rates) {
    if (rate.expected_gbps > 0) ++ports_at_rate[std::lround(rate.expected_gbps)];
  }
  if (ports_at_rate.size() > 1) {
    Notes kinds;
    for (const auto& [gbps, ports] : ports_at_rate)
      kinds.push_back(fmt::format("{} of {} Gb/s", counted(ports, "port"), gbps));
    notes.push_back(
        fmt::format("Adapters differ in the payload rate they allow, and each is judged by its own: {}. "
                    "Check that this is by design.",
                    some_of(kinds)));
  }
}

void note_events(const Context& context, Notes& notes) {
  std::map<EventKind, Notes> hosts;
  for (const Event& event : context.run.events()) {
    if (event.endpoint == no_endpoint) continue;
    const bool counts =
        event.kind == EventKind::replaced || !context.history.is_past(event.endpoint, event.round);
    const bool still_silent =
        event.kind == EventKind::rank_silent && context.history.silent().contains(event.endpoint);
    if (counts && !still_silent) hosts[event.kind].push_back(context.endpoint(event.endpoint).host);
  }
  const auto note = [&](EventKind kind, std::string_view words) {
    if (!hosts[kind].empty()) notes.push_back(fmt::format("{}: {}", compress_hostlist(hosts[kind]), words));
  };
  note(EventKind::rank_silent, "a rank stopped answering in an earlier job of this run.");
  note(EventKind::fell_silent,
       "a port missed several probes and answered their retries: a short outage, or a host too busy "
       "to answer. A --soak shows whether it recurs.");
  note(EventKind::address_changed, "a LID, GID, P_Key or the subnet manager changed during the run.");
  note(EventKind::replaced,
       "an adapter is new since an earlier job of this run, whose results for it no longer count.");
}

void note_counters(const Study& study, Notes& notes) {
  const Counters& counters = study.counters;
  Notes stuck;
  std::set<std::string> unreadable;
  std::map<EndpointId, std::uint32_t> unread_from = counters.unread_from;
  for (EndpointId id = 0; id < counters.of_port.size(); ++id) {
    for (const auto& [name, track] : counters.of_port[id]) {
      if (!is_error(track.meaning)) continue;
      if (track.saturated) stuck.push_back(fmt::format("{} of {}", name, study.context.endpoint(id).name()));
      if (track.unreadable) unreadable.insert(name);
    }
    const std::optional<std::uint32_t> last = counters.last_read_before[id];
    if (last && study.figures.last_ok_round >= *last) unread_from.emplace(id, *last);
  }
  if (!stuck.empty())
    notes.push_back(
        fmt::format("Counters at their maximum hide new errors; clear them (perfquery -R) and run again: {}.",
                    some_of(stuck, 4)));
  if (!unreadable.empty())
    notes.push_back(fmt::format("Counters that could not be read: {}.",
                                some_of({unreadable.begin(), unreadable.end()}, 4)));
  if (unread_from.empty()) return;
  Notes ports;
  std::uint32_t first_round = UINT32_MAX;
  for (const auto& [id, round] : unread_from) {
    ports.push_back(study.context.endpoint(id).name());
    first_round = std::min(first_round, round);
  }
  notes.push_back(
      fmt::format("The counters of {} ({}) have no closing reading, so errors from round {} to the end of "
                  "that job went unseen.",
                  counted(ports.size(), "port"), some_of(ports, 3), first_round));
}

void note_diagnosis(const Dossier& dossier, const Diagnosis& diagnosis, Notes& notes) {
  if (!diagnosis.contention.empty()) {
    Contention all;
    std::vector<float> loaded;
    std::vector<float> quiet;
    for (const Contention& one : diagnosis.contention) {
      if (is_latency(one.test)) continue;
      all.readings += one.readings;
      all.retested += one.retested;
      loaded.push_back(one.loaded);
      quiet.push_back(one.quiet);
    }
    if (all.readings > 0) {
      notes.push_back(
          fmt::format("Contention: {} slower under load. The {} retested had {} under load and {} alone.",
                      counted(all.readings, "reading"), all.retested, format_gbps(median_of(loaded)),
                      format_gbps(median_of(quiet))));
    }
  }
  for (const Remedy& remedy : diagnosis.remedies) {
    notes.push_back(
        fmt::format("Rail {} needs other settings to fill its links: it reached {} with -q {} --size {}.",
                    remedy.rail, format_gbps(remedy.gbps), remedy.queue_pairs, remedy.size_bytes));
  }
  Notes pairs;
  for (const OrderedPair& pair : diagnosis.recovered)
    pairs.push_back(fmt::format("{} and {}", dossier.cluster.ports[pair.src].name(),
                                dossier.cluster.ports[pair.dst].name()));
  if (!pairs.empty())
    notes.push_back(fmt::format("{} fell silent once and passed later ({}).", counted(pairs.size(), "pair"),
                                some_of(pairs, 2)));
}

Notes notes_of_run(const Dossier& dossier, const Study& study) {
  const Context& context = study.context;
  Notes notes;
  if (const Notes labels = labels_of(context.info); !labels.empty())
    notes.push_back(fmt::format("This run is labelled: {}.", join(labels, ", ")));
  if (!context.has_traffic()) return notes;
  note_age(study, notes);
  append(notes, context.info.checks.notes);
  append(notes, context.info.calibration);
  if (context.map) append(notes, context.map->notes());
  note_rates(context, notes);
  append(notes, study.figures.notes);
  note_events(context, notes);
  note_counters(study, notes);
  note_links(study, notes);
  note_tracing(study.diagnosis, notes);
  note_diagnosis(dossier, study.diagnosis, notes);
  if (const Coverage& coverage = study.figures.summary.coverage; context.has_routes())
    notes.push_back(fmt::format("The run covered {} of {}.", coverage.switch_links_covered,
                                counted(coverage.switch_links, "switch-to-switch link")));
  return notes;
}

}  // namespace

std::vector<std::string> notes_of(const Dossier& dossier, const Reduction& reduction,
                                  std::vector<std::string> of_checks) {
  // A note that every run has needs no name.
  Notes notes;
  std::map<std::string, Notes> runs_with;
  for (const auto& study : dossier.studies) {
    for (const std::string& note : notes_of_run(dossier, *study)) {
      Notes& names = runs_with[note];
      if (names.empty()) notes.push_back(note);
      if (names.empty() || names.back() != study->name) names.push_back(study->name);
    }
  }
  for (std::string& note : notes) {
    if (runs_with[note].size() < dossier.studies.size())
      note = fmt::format("[{}] {}", join(runs_with[note], ", "), note);
  }
  const AnalysisOptions& options = dossier.options;
  append(of_checks, dossier.spec().notes);
  append(of_checks, options.screening.notes);
  if (options.fabric) append(of_checks, options.fabric->notes);
  if (options.cabling) append(of_checks, options.cabling->notes);
  note_switches(dossier, of_checks);
  std::ranges::copy_if(of_checks, std::back_inserter(notes),
                       [&](const std::string& note) { return runs_with.try_emplace(note).second; });

  std::set<std::string> hops;
  for (const Hypothesis& hop : reduction.hops)
    hops.insert(dossier.cluster.ports[hop.component().ports.front()].host);
  if (!hops.empty()) {
    notes.push_back(fmt::format(
        "{}: more latency than the others, as a host alone on its leaf has. --topology shows whether it is.",
        compress_hostlist({hops.begin(), hops.end()})));
  }
  Notes gaps = dossier.studies.front()->figures.summary.coverage.not_covered;
  std::erase_if(gaps, [&](const std::string& gap) {
    return std::ranges::any_of(dossier.studies, [&](const auto& study) {
      return std::ranges::count(study->figures.summary.coverage.not_covered, gap) == 0;
    });
  });
  revise_gaps(dossier, gaps);
  add_gpu_gaps(dossier, gaps);
  notes.push_back(fmt::format("Not covered: {}.", join(gaps, "; ")));
  return notes;
}

}  // namespace fabscope::verdict
