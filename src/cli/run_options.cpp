#include "run_options.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/campaign/pair_list.hpp"
#include "fabscope/cli/analysis_judge.hpp"
#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/core/version.hpp"
#include "fabscope/plan/sweep_planner.hpp"

namespace fabscope::cli {
namespace {

// In the order of the enum, so that two spellings of one list are equal settings.
std::vector<Test> parse_test_list(const std::string& text) {
  std::vector<Test> tests;
  for (const std::string& name : split(text, ','))
    tests.push_back(parse_choice<Test>(lower_case(trim(name))));
  std::sort(tests.begin(), tests.end());
  tests.erase(std::unique(tests.begin(), tests.end()), tests.end());
  return tests;
}

auto run_seconds_in(double& target) {
  return [&target](const std::string& value) { target = parse_seconds(value); };
}

template <class Integer>
auto run_integer_in(Integer& target, std::uint64_t least, std::uint64_t most) {
  return [&target, least, most](const std::string& value) {
    target = static_cast<Integer>(parse_integer(value, least, most));
  };
}

auto run_path_in(std::string& target) {
  return [&target](const std::string& value) {
    if (value.empty()) throw InputError("the file name is empty");
    target = value;
  };
}

void refuse_if(bool wrong, const char* message) {
  if (wrong) throw InputError(message);
}

void check_file_flags(const CampaignOptions& options) {
  refuse_if(options.resume && options.output_path.empty(), "--resume needs -o, with the file to go on with");
  refuse_if(options.resume && options.force,
            "--resume keeps the file and --force replaces it: give one of them");
  refuse_if(options.resume && !options.retest_path.empty(),
            "--resume and --retest do not go together; --retest also measures what is missing");
}

void check_plan_flags(const Settings& settings) {
  const PlanSettings& plan = settings.plan;
  const bool loads = is_load_pattern(plan.pattern);
  const bool background = plan.background != Background::none;
  refuse_if(plan.pattern == Pattern::pairs && plan.listed_pairs.empty(),
            "--pattern pairs needs --pairs FILE");
  refuse_if(plan.pattern != Pattern::pairs && !plan.listed_pairs.empty(),
            "--pairs is a pattern of its own: leave out --pattern");
  refuse_if(plan.rounds != 0 && !loads && plan.pattern != Pattern::sample,
            "--rounds needs --pattern sample, ring, bisection or incast; --soak repeats any pattern");
  refuse_if(background && loads,
            "--background needs idle ports, and --pattern ring, bisection and incast leave none");
  refuse_if(background && std::ranges::none_of(plan.tests, is_latency),
            "--background needs a latency test in --test");
  refuse_if(plan.bidirectional && std::ranges::all_of(plan.tests, is_latency),
            "--bidirectional needs a bandwidth test in --test");
  refuse_if(plan.bidirectional && plan.pattern == Pattern::incast,
            "--bidirectional does not go with --pattern incast");
  const Capabilities can = capabilities_of(settings.measure);
  for (const Test test : plan.tests) {
    if (!can.rdma && !can.carries(test)) {
      throw InputError(fmt::format("--test: TCP has only send_lat and send_bw, not {}", name_of(test)));
    }
  }
  refuse_if(std::ranges::none_of(plan.tests, [&](Test test) { return can.carries(test); }),
            "--test: UC has only sends and writes, and UD only sends");
  refuse_if(plan.measures_gpu() && !can.rdma, "--memory: TCP sends only from host memory");
  refuse_if(plan.measures_gpu() &&
                std::ranges::all_of(plan.tests, [&](Test test) { return can.polls_payload(test); }),
            "--test: write_lat, and send_lat on UC and UD, cannot run from GPU memory, since the CPU reads "
            "their messages");
  refuse_if(!plan.measures_gpu() && !settings.measure.gpu_map.empty(), "--gpu-map needs a GPU in --memory");
}

// A suspect is only settled by the test that raised it.
void add_runnable_tests(std::set<Test> tests, Settings& settings) {
  if (tests.empty()) return;
  std::erase_if(tests, [&](Test test) { return !capabilities_of(settings.measure).carries(test); });
  tests.insert(settings.plan.tests.begin(), settings.plan.tests.end());
  settings.plan.tests.assign(tests.begin(), tests.end());
}

// "fabscope-20260131-120000.h5", in UTC.
std::string dated_output_name() {
  std::string time = utc_now();
  std::erase_if(time, [](char letter) { return letter == '-' || letter == ':' || letter == 'Z'; });
  std::replace(time.begin(), time.end(), 'T', '-');
  return fmt::format("fabscope-{}.h5", time);
}

}  // namespace

std::vector<Memory> parse_memory_list(const std::string& text) {
  std::set<Memory> named;
  for (const std::string& name : split(text, ',')) named.insert(parse_choice<Memory>(lower_case(trim(name))));
  std::vector<Memory> memories;
  if (named.erase(Memory::host) > 0) memories.push_back(Memory::host);
  // A port has one GPU.
  if (!named.empty()) memories.push_back(named.size() == 1 ? *named.begin() : Memory::gpu);
  return memories;
}

std::vector<Option> run_option_rows(RunOptions& options) {
  CampaignOptions& campaign = options.campaign;
  PlanSettings& plan = options.settings.plan;
  MeasureSettings& measure = options.settings.measure;
  return {
      {"-o,--output", "RUN.h5", "The result file (default: fabscope-DATE-TIME.h5)",
       run_path_in(campaign.output_path)},
      {"--force", "", "Replace the result file if it exists", switch_to(campaign.force)},
      {"--resume", "",
       "Measure only what the result file lacks, with its settings; start it if it does not exist",
       switch_to(campaign.resume)},
      {"--retest", "OLD.h5",
       "Measure again what failed or was suspect there, screen every port, and merge both into the result "
       "file",
       run_path_in(campaign.retest_path)},
      {"--no-retest", "", "Do not measure suspects again before the verdict",
       switch_to(campaign.retest_suspects, false)},
      {"--dry-run", "", "Print placement, rails, rounds, and the expected time and file size",
       switch_to(campaign.dry_run)},
      {"--time-limit", "TIME", "Stop after measuring this long, with a file that --resume can go on with",
       run_seconds_in(campaign.time_limit_seconds)},
      {"--timeout", "TIME", "Give a pair up after this long without progress (default: 2s)",
       run_seconds_in(measure.timeout_seconds)},
      {"--test", "LIST",
       "Any of " + all_names<Test>() + " (default: send_lat,write_bw; send_lat,send_bw on TCP and UD)",
       [&plan](const std::string& value) { plan.tests = parse_test_list(value); }},
      {"--memory", "LIST",
       "Where the payload lives: host (the default), gpu, cuda or rocm; host,gpu measures both, and tells a "
       "GPU's path from the fabric",
       [&plan](const std::string& value) { plan.memories = parse_memory_list(value); }},
      {"-s,--size", "BYTES",
       "A message size, a list, or a range that doubles, like 2:8M (default: 2 for latency, 64K for "
       "bandwidth; 2,1K on UD)",
       [&plan](const std::string& value) { plan.sizes_bytes = parse_message_sizes(value); }},
      {"-n,--iters", "N", "Messages or latency samples in each measurement",
       run_integer_in(measure.iterations, 1, 100'000'000)},
      {"--duration", "TIME", "Length of each measurement; a bare number is seconds (default: 20ms)",
       run_seconds_in(measure.duration_seconds)},
      {"-b,--bidirectional", "", "Measure bandwidth in both directions at once",
       switch_to(plan.bidirectional)},
      {"-q,--qp", "N",
       "Queue pairs for each pair, each with its own flow label (default: as few as fill a link)",
       run_integer_in(plan.queue_pairs, 1, max_queue_pairs)},
      {"--turns", "auto|never|always",
       "Whether a host's rails measure bandwidth one after another (default: auto, where they share a link)",
       choose_in(plan.turns)},
      {"--rails", "same|cross", "Pair ports of the same rail (the default), or every rail with every rail",
       choose_in(plan.rails)},
      {"--pattern", "NAME",
       "One of " + all_names<Pattern>() +
           " (default: all-pairs); or auto: cover where static routes are known, else sample",
       [&](const std::string& value) {
         campaign.prefers_cover = lower_case(value) == "auto";
         plan.pattern = campaign.prefers_cover ? Pattern::sample : parse_choice<Pattern>(value);
       }},
      {"--rounds", "N",
       "Rounds of sample and bisection (default: 16), ring (1) or incast (each port a target once)",
       run_integer_in(plan.rounds, 1, 1'000'000)},
      {"--seed", "N", "Seeds random patterns and flow labels (default: 1)",
       run_integer_in(plan.seed, 0, UINT64_MAX)},
      {"--pairs", "FILE",
       "Measure only these pairs: a source and a destination on each line, as endpoints or hosts",
       run_path_in(options.pairs_path)},
      {"--soak", "TIME", "Repeat the pattern for this long, and record counters over time",
       run_seconds_in(plan.soak_seconds)},
      {"--background", "incast|bisection", "Measure latency also while other ports load the fabric",
       choose_in(plan.background)},
  };
}

void complete_run_options(RunOptions& options, const Invocation& invocation) {
  CampaignOptions& campaign = options.campaign;
  Settings& settings = options.settings;
  check_file_flags(campaign);
  // Only a sample has a number of rounds to choose.
  campaign.prefers_cover = campaign.prefers_cover && settings.plan.rounds == 0;
  campaign.judge = analysis_judge();
  std::set<Test> listed_tests;
  if (!options.pairs_path.empty()) {
    PairList list = parse_pair_list(read_text_file(options.pairs_path));
    for (const std::string& note : list.notes) std::fputs((printable(note) + '\n').c_str(), stderr);
    settings.plan.listed_pairs = std::move(list.names);
    settings.plan.pairs_file = options.pairs_path;
    settings.plan.pair_lines = std::move(list.lines);
    if (!invocation.given.contains("test")) listed_tests = std::move(list.tests);
    if (list.needs_gpu && !invocation.given.contains("memory"))
      settings.plan.memories = {Memory::host, Memory::gpu};
    if (!invocation.given.contains("pattern")) settings.plan.pattern = Pattern::pairs;
  }
  if (campaign.output_path.empty()) campaign.output_path = dated_output_name();
  if (!campaign.dry_run || invocation.given.contains("output")) check_output(campaign);

  if (std::optional<EarlierSettings> earlier = earlier_settings(settings, invocation.given, campaign)) {
    settings = std::move(earlier->settings);
    options.earlier_flags = std::move(earlier->flags);
    listed_tests.clear();
  }
  const Capabilities can = capabilities_of(settings.measure);
  if (!invocation.given.contains("test") && settings.plan.tests == PlanSettings{}.tests) {
    settings.plan.tests = {Test::send_lat, can.default_bandwidth_test()};
  }
  add_runnable_tests(std::move(listed_tests), settings);
  // A datagram is one packet, and every RoCE port carries 1,024 bytes.
  if (can.datagrams && settings.plan.sizes_bytes.empty()) settings.plan.sizes_bytes = {2, 1024};
  check_plan_flags(settings);
}

RunInfo begin_run_info(const RunOptions& options, const Invocation& invocation) {
  RunInfo run;
  run.started_utc = utc_now();
  run.command_line = invocation.command_line;
  run.requested = invocation.given;
  run.versions["fabscope"] = program_version();
  run.settings = options.settings;
  return run;
}

}  // namespace fabscope::cli
