#include "judged_set.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "accepted_figures.hpp"
#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope::cli {
namespace {

AnalysisOptions options_for(const VerdictRequest& request, const ResultSet& files,
                            const std::shared_ptr<const Spec>& spec, const std::vector<std::string>& others) {
  AnalysisOptions options = load_analysis_options(files.flags, files.paths, others);
  if (spec) options.spec = spec;
  options.judged_hosts = request.hosts;
  options.lists_switches = request.lists_switches;
  return options;
}

Criterion criterion_of(const char* name, CriterionResult otherwise, const std::string& trouble) {
  return {.name = name, .result = trouble.empty() ? CriterionResult::met : otherwise, .remedy = trouble};
}

// "Not covered" stays the last.
void add_note(Assessment& assessment, std::string note) {
  assessment.notes.insert(assessment.notes.end() - 1, std::move(note));
}

bool has_id(const std::vector<UnverifiedFinding>& findings, const std::string& id) {
  return std::ranges::any_of(findings, [&](const UnverifiedFinding& one) { return one.finding.id == id; });
}

}  // namespace

Option result_files_option(VerdictRequest& request) {
  return {"run",
          "RUN.h5",
          "Result files, or a job's folder; several runs and surveys of one cluster get one verdict",
          [&request](const std::string& path) { request.paths.push_back(path); },
          true,
          true};
}

void add_verdict_options(std::vector<Option>& options, VerdictRequest& request) {
  options.push_back({"--baseline", "OLD.h5",
                     "An earlier run or job's folder: say what was repaired since, and what got worse",
                     store_file_name(request.baseline)});
  options.push_back({"--waivers", "FILE", "Findings to accept: an id and a reason on each line",
                     store_file_name(request.waivers)});
  options.push_back(
      {"--hosts", "LIST",
       "Judge only these hosts, and hold them to --baseline; the run's other hosts are their partners",
       [&request](const std::string& value) {
         request.hosts = expand_hostlist(value);
         if (request.hosts.empty()) throw InputError("the list is empty");
       }});
  add_analysis_options(options, request.flags);
}

JudgedSet::JudgedSet(const VerdictRequest& request, const std::shared_ptr<const Spec>& spec,
                     const std::vector<std::string>& others)
    : files(request.paths, request.flags),
      waivers_path(request.waivers.empty() ? files.waivers : request.waivers),
      options(options_for(request, files, spec, others)),
      runs(files.paths, options) {
  for (NamedRun& run : runs.named) {
    if (files.is_one_folder) run.name = std::filesystem::path(run.name).filename();
  }
  // Another baseline does not release a job from the repairs that it was to verify.
  for (const std::string& earlier : {files.followed, request.baseline}) {
    if (earlier.empty()) continue;
    // The hosts left out of this job, and its host checks, say nothing about the earlier one.
    VerdictRequest before{.paths = {earlier}, .flags = request.flags};
    before.flags.excluded = before.flags.doctor = "";
    (earlier == request.baseline ? baseline : followed_) =
        std::make_unique<JudgedSet>(before, options.spec, files.paths);
  }
  if (followed_) followed_->files.name = "the earlier job";
  if (!waivers_path.empty()) read_waivers();
  analysis = analyze_runs(runs.named, options);
  if (files.is_job) owe_the_stages();
  if (followed_) owe_the_repairs();
  if (baseline) changes = changes_since(*baseline);
  if (baseline && !request.hosts.empty()) hold_to_the_baseline();
  if (changes) changes->new_verdict = analysis.assessment.verdict;
}

RunDiff JudgedSet::changes_since(const JudgedSet& earlier) const {
  for (const JudgedSet* set : {&earlier, this}) {
    if (set->runs.named.size() == 1 && set->runs.sources.front()->info().is_survey())
      open_measured_run(set->files.paths.front());
  }
  return diff_runs(earlier.runs.named, earlier.analysis, runs.named, analysis);
}

// A waiver without a figure accepts the one that was known before: so a fault cannot grow a little with each
// job.
void JudgedSet::read_waivers() {
  struct stat file {};
  const bool is_dated = stat(waivers_path.c_str(), &file) == 0;
  const bool predates =
      is_dated && std::ranges::any_of(runs.named, [&](const NamedRun& run) {
        return seconds_since_1970(last_started_utc(run.source->info())) > static_cast<double>(file.st_mtime);
      });
  options.waivers = parse_waivers(read_text_file(waivers_path));
  const std::vector<Waiver> recorded = read_accepted_figures(waivers_path);
  const JudgedSet* earlier = compared_with();
  for (Waiver& waiver : options.waivers) {
    waiver.predates_the_runs = predates;
    if (const auto known = std::ranges::find(recorded, waiver.id, &Waiver::id); known != recorded.end())
      inherit(*known, waiver);
    if (earlier != nullptr)
      inherit(as_known_to(earlier->analysis, earlier->options.waivers, waiver.id), waiver);
  }
}

// Whoever may only read the waivers still gets the verdict.
void JudgedSet::record_waivers() const {
  try {
    record_accepted_figures(waivers_path, analysis, options.waivers);
  } catch (const InputError& error) {
    fmt::print(stderr, "fabscope: the waivers' figures are not kept: {}\n", error.what());
  }
}

void JudgedSet::owe_the_stages() {
  analysis.assessment.add(criterion_of(
      "job.stages", CriterionResult::unproven,
      files.lacking.empty()
          ? ""
          : fmt::format("The job has not written {}. Its log says why; start it again with the same --out.",
                        join(files.lacking, ", "))));
}

// What an earlier job left unverified stays owed, until a job would have shown it.
void JudgedSet::owe_the_repairs() {
  changes = changes_since(*followed_);
  for (const JudgedSet* earlier = followed_->followed_.get();
       earlier != nullptr && !followed_->unverified_.empty(); earlier = earlier->followed_.get()) {
    const RunDiff older = changes_since(*earlier);
    std::ranges::copy_if(older.unverified, std::back_inserter(changes->unverified),
                         [&](const UnverifiedFinding& one) {
                           return has_id(followed_->unverified_, one.finding.id) &&
                                  !has_id(changes->unverified, one.finding.id);
                         });
    std::ranges::copy_if(older.fixed, std::back_inserter(changes->fixed), [&](const Finding& one) {
      return has_id(followed_->unverified_, one.id) &&
             std::ranges::count(changes->fixed, one.id, &Finding::id) == 0;
    });
  }
  unverified_ = changes->unverified;
  std::vector<std::string> reasons;
  for (const auto& [finding, missing] : unverified_) {
    if (std::ranges::count(options.waivers, finding.id, &Waiver::id) == 0)
      reasons.push_back(fmt::format("Not known to be fixed: {}; {}.", headline(finding), describe(missing)));
  }
  constexpr std::size_t most_reasons = 5;
  reasons.resize(std::min(reasons.size(), most_reasons));
  analysis.assessment.add(
      criterion_of("job.repairs_verified", CriterionResult::unproven, join(reasons, " ")));
}

void JudgedSet::hold_to_the_baseline() {
  std::set<std::string> judged;
  for (const std::string& host : options.judged_hosts) judged.insert(short_host_name(host));
  const auto decline = [&](const std::string& port, const std::string& words) {
    const std::string host = short_host_name(port.substr(0, port.rfind('/')));
    if (!judged.contains(host)) return;
    held_back_.push_back(host);
    add_note(analysis.assessment, fmt::format("Worse than in {}: {}.", baseline->files.name, words));
  };
  for (const Shift& shift : changes->shifts) {
    if (!shift.worse) continue;
    // Where a whole rail has moved, no partner is left to show the node sound.
    for (const std::string& port :
         shift.endpoint.empty() ? options.judged_hosts : std::vector{shift.endpoint})
      decline(port, describe(shift));
  }
  for (const std::string& port : changes->endpoints.lost) decline(port, port + " is down or absent");
  std::vector<std::string> unseen;
  for (const Test test : baseline->runs.named.front().source->tests()) {
    if (std::ranges::none_of(runs.named, [&](const NamedRun& run) {
          return std::ranges::count(run.source->tests(), test) > 0;
        }))
      unseen.push_back(fmt::format("The baseline has {}, and this run has not.", name_of(test)));
  }
  for (const auto& [finding, missing] : changes->unverified) {
    if (finding.hosts.size() == 1 && judged.contains(short_host_name(finding.hosts.front())))
      unseen.push_back(fmt::format("Not known to be fixed: {}; {}.", headline(finding), describe(missing)));
  }
  Criterion criterion = criterion_of("baseline.as_good", CriterionResult::unproven, join(unseen, " "));
  if (!held_back_.empty()) criterion = {.name = criterion.name, .result = CriterionResult::broken};
  if (!unseen.empty()) held_back_.assign(judged.begin(), judged.end());
  analysis.assessment.add(std::move(criterion));
}

std::vector<std::string> JudgedSet::hosts_to_resume() const {
  std::vector<std::string> hosts = options.judged_hosts;
  if (const JudgedSet* earlier = compared_with(); earlier != nullptr && hosts.empty()) {
    const Analysis& before = earlier->analysis;
    for (std::size_t index = 0; index < before.scopes.size(); ++index) {
      if (before.assessment.findings[index].waiver.empty())
        std::ranges::copy(before.scopes[index].hosts_at_fault, std::back_inserter(hosts));
    }
    for (const UnverifiedFinding& one : earlier->unverified_) {
      if (one.finding.hosts.size() == 1) hosts.push_back(one.finding.hosts.front());
    }
  }
  std::set<std::string> sound;
  for (const std::string& host : analysis.good_hosts) sound.insert(short_host_name(host));
  // Under a pass, every finding is waived.
  for (const Endpoint& port : analysis.ports) {
    if (analysis.assessment.verdict == Verdict::pass && port.state == PortState::active)
      sound.insert(short_host_name(port.host));
  }
  for (const std::string& host : held_back_) sound.erase(host);
  for (const Finding& finding : analysis.assessment.findings) {
    for (const std::string& host : finding.waiver.empty() ? finding.hosts : std::vector<std::string>{})
      sound.erase(short_host_name(host));
  }
  for (const UnverifiedFinding& one :
       changes&& options.judged_hosts.empty() ? changes->unverified : unverified_) {
    if (one.finding.hosts.size() == 1) sound.erase(short_host_name(one.finding.hosts.front()));
  }
  std::erase_if(hosts, [&](const std::string& host) {
    return sound.erase(short_host_name(host)) == 0 || !files.lacking.empty();
  });
  std::ranges::sort(hosts, natural_less);
  return hosts;
}

}  // namespace fabscope::cli
