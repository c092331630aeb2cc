// Compares --pattern cover with all-pairs: on the same seeded fabrics and faults, both told the routes.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "scoring.hpp"
#include "suites.hpp"

namespace fabscope::accuracy {
namespace {

constexpr const char* usage =
    "usage: cover_bench SUITE[,SUITE...] FIRST_SEED SEEDS HOSTS|-MOST_HOSTS [--rough] [--gate]\n"
    "  SUITE    healthy, faulty, other, many or one-test. It passes over the seeds whose routing is\n"
    "           not static, and those with a faulty pair or a miscabled port\n"
    "  --rough  as simulate --rough\n"
    "  --gate   end with status 1 if cover misjudges a fabric, or names faults worse than all-pairs\n";

// The patterns meet different noise, which may cost either of them one finding in a gate's few hundred.
constexpr double most_shortfall = 0.006;

struct Record {
  Pattern pattern = Pattern::all_pairs;
  Score score;
  std::array<std::size_t, 2> rounds{};  // of the sweep and of the retest
};

// A cover is not meant to find these: one pair is bad, or the topology is wrong about one port.
bool takes_every_pair(const model::Fault& fault) {
  return fault.kind == model::FaultKind::pair_slow || fault.kind == model::FaultKind::pair_dead ||
         fault.kind == model::FaultKind::miscabled;
}

MemoryRun measure(Scenario& scenario, Pattern pattern) {
  scenario.stages[0].plan.pattern = pattern;
  return scenario.measure_stage(0);
}

void score_run(const Scenario& scenario, const MemoryRun& run, std::string_view title, Record& record) {
  std::set<std::pair<bool, std::uint32_t>> rounds;
  for (const Measurement& row : run.rows) rounds.emplace(row.phase == Phase::retest, row.round);
  for (const auto& [retest, round] : rounds) ++record.rounds.at(retest ? 1 : 0);
  const std::vector<std::string> lines =
      score_judgement(scenario.fabric(), judge(run, scenario.options()), record.score);
  if (lines.empty()) return;
  fmt::print("# {} {}\n{}  {}\n", name_of(record.pattern), title, scenario.commands(), join(lines, "\n  "));
}

void print_record(const Record& record) {
  const Score& score = record.score;
  const std::size_t faulty = score.grave.total() + score.other.total();
  fmt::print("{}: {} of {} modelled fabrics are exactly right, in {} rounds and {} of retest\n",
             name_of(record.pattern), score.flawless, score.sound.total() + faulty, record.rounds[0],
             record.rounds[1]);
  fmt::print("  {} of {} sound pass; {} of {} faulty fail, and {} pass\n", score.sound.of(Verdict::pass),
             score.sound.total(), score.grave.of(Verdict::fail) + score.other.of(Verdict::fail), faulty,
             score.grave.of(Verdict::pass) + score.other.of(Verdict::pass));
  for (std::size_t index = 0; index < score.tallies.size(); ++index) {
    const Tally& tally = score.tallies.at(index);
    fmt::print("  {}: {} of {} named, {} false; precision {:.3f}, recall {:.3f}\n",
               name_of(static_cast<Category>(index)), tally.hits, tally.hits + tally.misses,
               tally.false_findings, tally.precision(), tally.recall());
  }
  for (const auto& [kind, tally] : score.by_kind) {
    if (tally.misses > 0 || kind == model::FaultKind::cable_slow || kind == model::FaultKind::cable_dead)
      fmt::print("  {}: {} of {} named\n", name_of(kind), tally.hits, tally.hits + tally.misses);
  }
}

bool is_as_accurate(const Score& cover, const Score& all_pairs) {
  for (std::size_t index = 0; index < cover.tallies.size(); ++index) {
    const Tally& own = cover.tallies.at(index);
    const Tally& other = all_pairs.tallies.at(index);
    if (std::max(other.precision() - own.precision(), other.recall() - own.recall()) > most_shortfall)
      return false;
  }
  return cover.grave.of(Verdict::pass) == 0 && cover.sound.of(Verdict::pass) == cover.sound.total();
}

ExitStatus compare_patterns(std::vector<std::string> words) {
  FabricChoice choice;
  choice.rough = std::erase(words, "--rough") > 0;
  const bool gate = std::erase(words, "--gate") > 0;
  if (words.size() != 4) throw InputError(usage);
  const std::uint64_t first_seed = parse_integer(words[1], 0, INT64_MAX);
  const std::uint64_t seeds = parse_integer(words[2], 1, 1'000'000);
  const bool is_limit = words[3].starts_with('-');
  choice.most_hosts = parse_integer(words[3].substr(is_limit ? 1 : 0), 2, 4096);
  if (!is_limit) choice.least_hosts = choice.most_hosts;

  std::array records{Record{Pattern::all_pairs}, Record{Pattern::cover}};
  for (const std::string& name : split(words[0], ',')) {
    const std::optional<Suite> suite = from_name<Suite>(name);
    if (!suite || suite == Suite::leaves || suite == Suite::soak || suite == Suite::acceptance ||
        suite == Suite::gpu)
      throw InputError(usage);
    for (std::uint64_t seed = first_seed; seed < first_seed + seeds; ++seed) {
      Scenario scenario = draw_scenario(*suite, seed, choice);
      if (scenario.model.routing != model::Routing::fixed) continue;
      if (std::ranges::any_of(scenario.model.faults, takes_every_pair)) continue;
      scenario.routes_given = true;
      Scenario covered = scenario;
      const MemoryRun cover = measure(covered, Pattern::cover);
      const MemoryRun all_pairs = measure(scenario, Pattern::all_pairs);
      const std::string title = fmt::format("{} {}", name, seed);
      score_run(scenario, all_pairs, title, records[0]);
      score_run(covered, cover, title, records[1]);
    }
  }
  std::ranges::for_each(records, print_record);
  return gate && !is_as_accurate(records[1].score, records[0].score) ? ExitStatus::failed
                                                                     : ExitStatus::passed;
}

}  // namespace
}  // namespace fabscope::accuracy

int main(int count, char** words) {
  try {
    return static_cast<int>(fabscope::accuracy::compare_patterns({words + 1, words + count}));
  } catch (const fabscope::InputError& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
