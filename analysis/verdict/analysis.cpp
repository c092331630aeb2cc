#include "fabscope/verdict/analysis.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/cabling.hpp"
#include "hardware.hpp"
#include "inquiry.hpp"
#include "wording.hpp"

namespace fabscope::verdict {
namespace {

void add_strays(const Domain& domain, Inquiry& inquiry) {
  for (const Stray& stray : domain.layout.strays) {
    const Fabric& fabric = domain.context.map->fabric();
    Cause cause =
        port_cause(domain.context, domain.readings.members[stray.member], Symptom::config,
                   fmt::format("It measures as a member of {} ({} to the ports there), and the topology file "
                               "puts it on {} ({}).",
                               fabric.describe(stray.measured_leaf), format_microseconds(stray.measured_us),
                               fabric.describe(stray.declared_leaf), format_microseconds(stray.declared_us)));
    cause.finding.kind = FindingKind::miscabled;
    cause.finding.advice = advice_for(FindingKind::miscabled, Symptom::config);
    cause.level = 0.5;
    inquiry.causes.push_back(std::move(cause));
  }
}

// False if a pair leaves the rail.
bool judge_domain(std::optional<std::int32_t> rail, Inquiry& inquiry) {
  const std::optional<Readings> readings = read_rows(inquiry.context, rail, inquiry.activity);
  if (!readings) return false;
  const Layout layout = find_layout(inquiry.context, *readings);
  const Domain domain{inquiry.context, *readings, layout};
  summarize_domain(domain, inquiry);
  add_strays(domain, inquiry);
  judge_failures(domain, inquiry);
  for (const Series& series : readings->series) {
    judge_speed(domain, series, inquiry);
    judge_lost_messages(domain, series, inquiry);
  }
  judge_uplinks(domain, inquiry);
  return true;
}

Inquiry judge_rows(const Context& context, bool for_retest) {
  const auto fresh = [&] {
    Inquiry inquiry(context);
    if (for_retest) inquiry.suspects = Suspects{.rails = context.rails.size(), .noisy = context.software};
    return inquiry;
  };
  if (context.info.settings.plan.rails == RailMode::same) {
    Inquiry inquiry = fresh();
    if (std::ranges::all_of(context.rails, [&](std::int32_t rail) { return judge_domain(rail, inquiry); }))
      return inquiry;
  }
  Inquiry inquiry = fresh();
  judge_domain(std::nullopt, inquiry);
  return inquiry;
}

std::string pair_names(const Context& context, const std::vector<OrderedPair>& pairs) {
  std::vector<std::string> names;
  for (std::size_t index = 0; index < std::min<std::size_t>(pairs.size(), 2); ++index) {
    names.push_back(fmt::format("{} to {}", context.endpoint(pairs[index].src).name(),
                                context.endpoint(pairs[index].dst).name()));
  }
  return join(names, ", ") + (pairs.size() > names.size() ? ", ..." : "");
}

void explain_contention(Inquiry& inquiry) {
  if (inquiry.contended_pairs == 0) return;
  std::vector<float> loaded;
  std::vector<float> quiet;
  std::uint64_t retested = 0;
  for (const LoadComparison& comparison : inquiry.analysis.loaded_against_quiet) {
    if (is_latency(comparison.test)) continue;
    loaded.push_back(comparison.loaded);
    quiet.push_back(comparison.quiet);
    retested += comparison.pairs;
  }
  const std::string slow = fmt::format("{} slower under load than the best, with no part in common",
                                       counted(inquiry.contended_pairs, "reading"));
  if (retested == 0) {
    inquiry.notes.push_back(
        fmt::format("Contention, most likely: {}. No retest shows what they reach alone.", slow));
    inquiry.analysis.coverage.not_covered.emplace_back("suspects left without a retest");
    return;
  }
  inquiry.notes.push_back(fmt::format(
      "Contention: {}. The {} retested had {} under load and {} alone, a loaded-to-quiet ratio of {:.2f}.",
      slow, retested, format_gbps(median_of(loaded)), format_gbps(median_of(quiet)),
      median_of(loaded) / median_of(quiet)));
}

void add_doubts(Inquiry& inquiry) {
  const Context& context = inquiry.context;
  explain_contention(inquiry);
  if (!inquiry.unsettled.empty()) {
    inquiry.notes.push_back(
        fmt::format("Suspects left without a retest: {} with one poor reading and no part in common ({}).",
                    counted(inquiry.unsettled.size(), "pair"), pair_names(context, inquiry.unsettled)));
  }
  if (!inquiry.recovered.empty()) {
    inquiry.notes.push_back(fmt::format("{} failed once and passed later ({}).",
                                        counted(inquiry.recovered.size(), "pair"),
                                        pair_names(context, inquiry.recovered)));
  }
  if (!inquiry.latency_offsets.empty()) {
    inquiry.notes.push_back(fmt::format("A latency offset that a longer cable could explain: {}.",
                                        some_of(inquiry.latency_offsets)));
  }
}

std::vector<std::string> source_notes(const Context& context) {
  std::vector<std::string> notes;
  const auto append = [&](const std::vector<std::string>& more) {
    notes.insert(notes.end(), more.begin(), more.end());
  };
  const std::vector<std::string> labels = labels_of(context.info);
  if (!labels.empty()) notes.push_back(fmt::format("This run is labelled: {}.", join(labels, ", ")));
  append(context.spec.notes);
  append(context.info.checks.notes);
  append(context.options.screening.notes);
  if (context.map) {
    append(context.map->fabric().notes);
    append(context.map->notes());
  }
  if (context.options.cabling) append(context.options.cabling->notes);
  append(mixed_rate_notes(context));
  return notes;
}

void add_cabling(Inquiry& inquiry) {
  const Context& context = inquiry.context;
  if (!context.options.cabling) return;
  if (!context.map) {
    inquiry.analysis.coverage.not_covered.emplace_back("the cabling plan (compare it with --topology)");
    return;
  }
  const Assessment compared =
      compare_cabling(*context.options.cabling, context.map->fabric(), context.info.endpoints);
  inquiry.notes.insert(inquiry.notes.end(), compared.notes.begin(), compared.notes.end());
  Causes misplaced;
  merge_checks(context, compared.findings, misplaced);
  for (Cause& cause : misplaced) {
    const auto is_same = [&](const Cause& other) {
      const bool unplugged =
          other.finding.kind == FindingKind::port && other.finding.symptom == Symptom::dead;
      return (other.finding.kind == FindingKind::miscabled || unplugged) &&
             other.finding.subjects == cause.finding.subjects;
    };
    const auto same = std::ranges::find_if(inquiry.causes, is_same);
    same == inquiry.causes.end() ? inquiry.causes.push_back(std::move(cause))
                                 : void(same->finding.evidence += " " + cause.finding.evidence);
  }
}

void list_suspects_and_good_hosts(Inquiry& inquiry) {
  const Context& context = inquiry.context;
  Analysis& analysis = inquiry.analysis;
  std::set<EndpointId> endpoints;
  std::set<OrderedPair> pairs(inquiry.unsettled.begin(), inquiry.unsettled.end());
  pairs.insert(inquiry.recovered.begin(), inquiry.recovered.end());
  std::set<std::string> doubted(analysis.doubted_hosts.begin(), analysis.doubted_hosts.end());
  for (const Cause& cause : inquiry.causes) {
    endpoints.insert(cause.scope.endpoints.begin(), cause.scope.endpoints.end());
    pairs.insert(cause.scope.pairs.begin(), cause.scope.pairs.end());
    doubted.insert(cause.scope.hosts_at_fault.begin(), cause.scope.hosts_at_fault.end());
    for (const EndpointId id : cause.scope.endpoints) {
      if (cause.finding.kind == FindingKind::port) doubted.insert(context.endpoint(id).host);
    }
    // A list that was cut short, or none at all, leaves only the endpoints to go by.
    const bool cut_short = cause.scope.pairs.size() * 2 >= max_listed_pairs;
    for (const OrderedPair& pair : cause.scope.pairs) {
      if (cut_short) endpoints.insert({pair.src, pair.dst});
    }
    for (const std::vector<EndpointId>& ports : context.ports_of_host) {
      if (cause.finding.kind == FindingKind::fabric) endpoints.insert(ports.begin(), ports.end());
    }
  }
  analysis.suspect_endpoints.assign(endpoints.begin(), endpoints.end());
  analysis.suspect_pairs.assign(pairs.begin(), pairs.end());
  analysis.doubted_hosts.assign(doubted.begin(), doubted.end());
  for (const std::vector<EndpointId>& ports : context.ports_of_host) {
    const bool measured =
        std::ranges::any_of(ports, [&](EndpointId id) { return inquiry.activity[id].measured(); });
    if (measured && !doubted.contains(context.endpoint(ports.front()).host))
      analysis.good_hosts.push_back(context.endpoint(ports.front()).host);
  }
}

}  // namespace
}  // namespace fabscope::verdict

namespace fabscope {

Analysis analyze_run(const RunSource& run, const AnalysisOptions& options) {
  using namespace verdict;
  const Context context(run, options);
  Inquiry inquiry = judge_rows(context, false);
  judge_rails(inquiry);
  judge_events(inquiry);
  judge_counters(inquiry);
  merge_same_subjects(inquiry.causes);
  widen_causes(context, inquiry.leaves, inquiry.causes, inquiry.notes);
  judge_expected_hosts(inquiry);
  merge_checks(context, context.info.checks.findings, inquiry.causes);
  merge_checks(context, options.screening.findings, inquiry.causes);
  add_cabling(inquiry);
  sort_worst_first(inquiry.causes);
  fit_curves(inquiry);
  add_doubts(inquiry);
  judge_coverage(inquiry);
  list_suspects_and_good_hosts(inquiry);

  Analysis analysis = std::move(inquiry.analysis);
  analysis.both_ways_at_once = context.info.settings.plan.bidirectional;
  for (EndpointId id = 0; id < inquiry.activity.size(); ++id) {
    if (inquiry.activity[id].measured() && analysis.incomplete_because.empty() &&
        !std::ranges::binary_search(analysis.suspect_endpoints, id))
      analysis.proven_endpoints.push_back(id);
  }
  for (Cause& cause : inquiry.causes) {
    for (const SeriesSummary& series : analysis.series) {
      if (cause.finding.symptom == Symptom::slow && !is_latency(series.test))
        std::tie(cause.scope.test, cause.scope.size_bytes) = std::tuple(series.test, series.size_bytes);
    }
    analysis.assessment.findings.push_back(identified(std::move(cause.finding)));
    analysis.scopes.push_back(std::move(cause.scope));
  }
  std::set<std::string> seen;
  for (const std::vector<std::string>& notes : {source_notes(context), inquiry.notes}) {
    std::ranges::copy_if(notes, std::back_inserter(analysis.assessment.notes),
                         [&](const std::string& note) { return seen.insert(note).second; });
  }
  conclude(analysis);
  return analysis;
}

Suspects find_suspects(const RunSource& run, const AnalysisOptions& options) {
  const verdict::Context context(run, options);
  verdict::Inquiry inquiry = verdict::judge_rows(context, true);
  verdict::judge_rails(inquiry);
  return std::move(inquiry.suspects).value_or(Suspects{});
}

}  // namespace fabscope
