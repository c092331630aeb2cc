// Scores the analysis on seeded, modelled fabrics, with the real planner and retest. docs/accuracy.md has the
// method.
#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/topology/run_topology.hpp"
#include "scoring.hpp"
#include "suites.hpp"

namespace fabscope::accuracy {
namespace {

constexpr const char* usage =
    "usage: accuracy_bench SUITE[,SUITE...]|all FIRST_SEED FABRICS [HOSTS|-MOST_HOSTS] [--rough] [--gate] "
    "[--quiet]\n"
    "  all      every suite of the verdict; the dearer ones run a share of FABRICS\n"
    "  --rough  as simulate --rough\n"
    "  --gate   end with status 1 below the floors\n"
    "  --quiet  leave out the fabrics that are wrong\n"
    "suites: ";

constexpr double least_sound_passing = 0.995;
constexpr std::array least_precision_and_recall{0.99, 0.97, 0.99};  // by Category

struct Request {
  std::vector<std::pair<Suite, std::uint64_t>> fabrics_of_suite;
  std::uint64_t first_seed = 0;
  FabricChoice choice;
  bool gate = false;
  bool quiet = false;
};

Request read_request(std::vector<std::string> words) {
  Request request;
  request.choice.rough = std::erase(words, "--rough") > 0;
  request.gate = std::erase(words, "--gate") > 0;
  request.quiet = std::erase(words, "--quiet") > 0;
  if (words.size() < 3 || words.size() > 4) throw InputError(usage + all_names<Suite>());
  request.first_seed = parse_integer(words[1], 0, INT64_MAX);
  const std::uint64_t fabrics = parse_integer(words[2], 1, 1'000'000);
  if (words.size() == 4) {
    const bool is_limit = words[3].starts_with('-');
    request.choice.most_hosts = parse_integer(words[3].substr(is_limit ? 1 : 0), 2, 4096);
    if (!is_limit) request.choice.least_hosts = request.choice.most_hosts;
  }
  if (words[0] == "all") {
    const auto one_in = [fabrics](std::uint64_t times) { return (fabrics + times - 1) / times; };
    request.fabrics_of_suite = {{Suite::healthy, fabrics},      {Suite::faulty, fabrics},
                                {Suite::other, one_in(4)},      {Suite::many, one_in(50)},
                                {Suite::acceptance, one_in(5)}, {Suite::soak, one_in(5)},
                                {Suite::one_test, one_in(10)},  {Suite::cables, one_in(5)},
                                {Suite::surveyed, one_in(5)},   {Suite::gpu, one_in(5)}};
    return request;
  }
  for (const std::string& name : split(words[0], ',')) {
    const std::optional<Suite> suite = from_name<Suite>(name);
    if (!suite) throw InputError(usage + all_names<Suite>());
    request.fabrics_of_suite.emplace_back(*suite, fabrics);
  }
  return request;
}

std::vector<std::string> score_leaves(const Scenario& scenario, Score& score) {
  const MemoryRun run = scenario.measure_stage(0, {.retest = false});
  std::vector<std::vector<std::string>> truth;
  for (const std::vector<EndpointId>& leaf : scenario.fabric().leaves()) {
    truth.emplace_back();
    for (const EndpointId id : leaf) truth.back().push_back(run.info().endpoints[id].name());
  }
  std::vector<std::vector<std::string>> found;
  for (const RailTopology& rail : infer_topology(run).rails) {
    for (const std::vector<std::uint32_t>& group : rail.groups(0)) {
      found.emplace_back();
      for (const std::uint32_t member : group) found.back().push_back(rail.names[member]);
    }
  }
  if (found != truth)
    return {fmt::format("{} groups do not match the {} leaves", found.size(), truth.size())};
  ++score.flawless;
  return {};
}

Score run_suite(Suite suite, std::uint64_t fabrics, const Request& request) {
  constexpr std::size_t most_lines = 16;
  Score score;
  for (std::uint64_t seed = request.first_seed; seed < request.first_seed + fabrics; ++seed) {
    const Scenario scenario = draw_scenario(suite, seed, request.choice);
    const std::vector<std::string> lines =
        suite == Suite::leaves ? score_leaves(scenario, score)
                               : score_judgement(scenario.fabric(), scenario.judge_all(), score);
    if (lines.empty() || request.quiet) continue;
    fmt::print("# {} {}\n{}", name_of(suite), seed, scenario.commands());
    for (std::size_t at = 0; at < std::min(lines.size(), most_lines); ++at) fmt::print("  {}\n", lines[at]);
    if (lines.size() > most_lines) fmt::print("  and {} more\n", lines.size() - most_lines);
    std::fflush(stdout);
  }
  return score;
}

void print_verdicts(std::string_view fabrics, const Verdicts& verdicts) {
  if (verdicts.total() == 0) return;
  fmt::print("  {} {}: {} pass, {} incomplete, {} fail\n", verdicts.total(), fabrics,
             verdicts.of(Verdict::pass), verdicts.of(Verdict::incomplete), verdicts.of(Verdict::fail));
}

void print_score(std::string_view title, std::uint64_t fabrics, const Score& score) {
  fmt::print("{}: {} of {} modelled fabrics are exactly right\n", title, score.flawless, fabrics);
  print_verdicts("sound", score.sound);
  print_verdicts("with a faulty port, host, rail or cable", score.grave);
  print_verdicts("with other faults", score.other);
  for (std::size_t index = 0; index < score.tallies.size(); ++index) {
    const Tally& tally = score.tallies.at(index);
    if (tally.hits + tally.misses + tally.false_findings == 0) continue;
    fmt::print("  {}: {} faults, {} found ({} as candidates), {} false; precision {:.3f}, recall {:.3f}\n",
               name_of(static_cast<Category>(index)), tally.hits + tally.misses, tally.hits,
               tally.hits_by_candidates, tally.false_findings, tally.precision(), tally.recall());
  }
  std::vector<std::string> missed;
  for (const auto& [kind, tally] : score.by_kind) {
    if (tally.misses > 0)
      missed.push_back(fmt::format("{} {} of {}", name_of(kind), tally.misses, tally.hits + tally.misses));
  }
  if (!missed.empty()) fmt::print("  missed: {}\n", join(missed, ", "));
}

std::vector<std::string> floors_broken(const Score& score) {
  std::vector<std::string> broken;
  if (score.grave.of(Verdict::pass) > 0) broken.emplace_back("a faulty port, host, rail or cable passed");
  if (score.sound.of(Verdict::fail) > 0) broken.emplace_back("a sound fabric failed");
  if (static_cast<double>(score.sound.of(Verdict::pass)) <
      least_sound_passing * static_cast<double>(score.sound.total()))
    broken.push_back(fmt::format("fewer than {} of the sound fabrics passed", least_sound_passing));
  for (std::size_t index = 0; index < score.tallies.size(); ++index) {
    const double least = least_precision_and_recall.at(index);
    if (std::min(score.tallies.at(index).precision(), score.tallies.at(index).recall()) >= least) continue;
    broken.push_back(
        fmt::format("precision or recall for {} is below {}", name_of(static_cast<Category>(index)), least));
  }
  return broken;
}

ExitStatus run_request(const Request& request) {
  std::vector<Score> scores;
  for (const auto& [suite, fabrics] : request.fabrics_of_suite)
    scores.push_back(run_suite(suite, fabrics, request));
  Score total;
  std::uint64_t all_fabrics = 0;
  fmt::print("\n");
  for (std::size_t index = 0; index < scores.size(); ++index) {
    const auto [suite, fabrics] = request.fabrics_of_suite[index];
    print_score(name_of(suite), fabrics, scores[index]);
    total.add(scores[index]);
    all_fabrics += fabrics;
  }
  if (scores.size() > 1) print_score("together", all_fabrics, total);
  const std::vector<std::string> broken = floors_broken(total);
  for (const std::string& floor : broken) fmt::print("Below the floor: {}\n", floor);
  return request.gate && !broken.empty() ? ExitStatus::failed : ExitStatus::passed;
}

}  // namespace
}  // namespace fabscope::accuracy

int main(int count, char** words) {
  using namespace fabscope::accuracy;
  try {
    return static_cast<int>(run_request(read_request({words + 1, words + count})));
  } catch (const fabscope::InputError& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
