#include <cmath>
#include <future>

#include "../../../src/store/record_columns.hpp"
#include "sample_runs.hpp"

namespace fabscope::store_tests {
namespace {

using RoundTrip = InFolder;

template <class Record>
std::string record_bytes(const std::vector<Record>& records) {
  std::string bytes;
  for (const store::Column& column : store::to_table<Record>(records)) {
    bytes.append(column.name).append(column.bytes.begin(), column.bytes.end());
  }
  return bytes;
}

std::vector<CounterSnapshot> snapshots_of(const RunSource& run) {
  std::vector<CounterSnapshot> snapshots;
  run.scan_counters([&](const CounterSnapshot& snapshot) { snapshots.push_back(snapshot); });
  return snapshots;
}

MemoryRun detailed_run() {
  MemoryRun run = run_of(cluster(3, 2), 3);
  RunInfo& info = run.run_info;
  info.command_line = std::string(70000, 'x');  // more than an HDF5 object header holds
  info.requested = {{"size", "2:8M"}, {"a/b", ""}};
  info.settings.plan.tests = {fabscope::Test::read_bw};
  info.settings.measure.relaxed_ordering = false;
  info.endpoints[1].host = "n\xc3\xa9\xff,\"x\"";
  info.endpoints[1].guid = UINT64_MAX - 1;
  info.endpoints[1].pkeys = {0xffff, 0, 0x8001};
  info.endpoints[2].gids = {
      {.index = 3, .type = GidType::roce_v2, .value = {0xfe, 0x80, 1}, .interface = "eth0"}, {}};
  info.endpoints.push_back({.host = "cn0", .device = "storage", .excluded_because = "no rail"});
  info.checks.findings = {{.candidates = {{"a", "b"}, {}, {"c"}}}, {.subjects = {"d"}, .advice = "replace"}};
  run.rows.push_back({.src = 6,
                      .dst = 1,
                      .flow_label = 77,
                      .queue_pairs = 4,
                      .test = fabscope::Test::read_bw,
                      .phase = Phase::retest,
                      .load = Load::quiet,
                      .outcome = errno_failure(Status::connect_failed, Stage::route, 113, End::destination)});
  run.event_log = {{EventKind::resumed, no_endpoint, 2, 0.5, "resume"}, {EventKind::port_up, 3, 2, 1.5, ""}};
  run.snapshots = {{1, 0, 0, true, {{"a", 1}, {"symbol_error", UINT64_MAX, CounterState::saturated}}},
                   {2, 0, 0, true, {}},
                   {1, 3, 2.5, false, {{"a_much_longer_counter_name", 0, CounterState::unreadable}}}};
  run.run_end = {RunState::stopped, "time limit"};
  return run;
}

void expect_same_run(const RunSource& stored, const MemoryRun& run) {
  EXPECT_EQ(record_bytes<RunInfo>({stored.info()}), record_bytes<RunInfo>({run.run_info}));
  EXPECT_EQ(record_bytes(stored.events()), record_bytes(run.event_log));
  EXPECT_EQ(record_bytes(snapshots_of(stored)), record_bytes(run.snapshots));
  EXPECT_EQ(stored.end().state, run.run_end.state);
  EXPECT_EQ(stored.end().reason, run.run_end.reason);
  EXPECT_TRUE(row_bytes(stored) == row_bytes(run));
  EXPECT_EQ(row_count(stored), run.rows.size());
}

TEST_F(RoundTrip, EverythingSurvivesTheJournalAndTheFile) {
  const MemoryRun run = detailed_run();
  for (const bool compacted : {false, true}) {
    RunWriter writer(path, run.run_info, WriteMode::overwrite);
    writer.append(run.rows);
    writer.append(run.event_log);
    writer.append(run.snapshots);
    compacted ? writer.finish(run.run_end) : writer.close_quickly(run.run_end);
    EXPECT_EQ(files().size(), compacted ? 1U : 2U);
    const auto stored = open_run(path);
    expect_same_run(*stored, run);
    EXPECT_EQ(stored->info().endpoints[1].host, run.run_info.endpoints[1].host);
    EXPECT_EQ(stored->info().endpoints[2].gids.at(0).value, run.run_info.endpoints[2].gids[0].value);
    EXPECT_EQ(stored->info().checks.findings.at(0).candidates, run.run_info.checks.findings[0].candidates);
    EXPECT_EQ(stored->info().requested, run.run_info.requested);
  }
}

TEST_F(RoundTrip, TablesOfSeveralChunksKeepValuesThatDifferFromTheFirstChunks) {
  MemoryRun run = run_of(cluster(250, 3), 90);
  run.rows.back().outcome = failure(Status::timeout, Stage::measure);
  for (std::uint32_t index = 0; index < 1500; ++index)
    run.snapshots.push_back({.round = index, .counters = {{"a", index}}});
  write_run(path, run, WriteMode::create);
  expect_same_run(*open_run(path), run);
}

TEST_F(RoundTrip, SeveralThreadsScanOneRunAtOnce) {
  const MemoryRun run = run_of(cluster(500, 3), 50);
  write_run(path, run, WriteMode::create);
  const auto stored = open_run(path);
  std::array<std::future<std::string>, 3> scans;
  for (auto& scan : scans) scan = std::async(std::launch::async, [&stored] { return row_bytes(*stored); });
  const std::string expected = row_bytes(run);
  for (auto& scan : scans) EXPECT_TRUE(scan.get() == expected);
}

TEST_F(RoundTrip, AScanMayLeaveMinorStatisticsUnread) {
  const MemoryRun run = run_of(cluster(2, 1), 1);
  write_run(path, run, WriteMode::create);
  Latency read;
  open_run(path)->scan({.every_statistic = false},
                       [&read](std::span<const Measurement> rows) { read = rows.front().latency; });
  EXPECT_EQ(read.median_us, run.rows.front().latency.median_us);
  EXPECT_EQ(read.p99_us, run.rows.front().latency.p99_us);
  EXPECT_TRUE(std::isnan(read.min_us) && std::isnan(read.mean_us) && std::isnan(read.max_us));
}

TEST_F(RoundTrip, ImpossibleFiguresAreStoredAsMissing) {
  MemoryRun run = run_of(info, 0);
  run.rows.push_back({.latency = {.min_us = -1, .median_us = 2, .max_us = INFINITY}});
  write_run(path, run, WriteMode::create);
  run.rows[0].latency = {.median_us = 2};
  expect_same_run(*open_run(path), run);
}

TEST_F(RoundTrip, CheckpointShowsEverythingAndLeavesTheFileAlone) {
  RunWriter writer(path, info, WriteMode::create);
  const std::string created = contents_of(path);
  for (std::uint32_t round = 0; round < 3; ++round) {
    writer.append(round_of(info, round));
    writer.checkpoint();
    EXPECT_TRUE(row_bytes(*open_run(path)) == row_bytes(run_of(info, round + 1)));
  }
  EXPECT_TRUE(contents_of(path) == created);
  const auto earlier = open_run(path);
  writer.finish(completed);
  EXPECT_TRUE(row_bytes(*earlier) == row_bytes(*open_run(path)));
}

TEST_F(RoundTrip, ResumeKeepsRowsUnderMoreEndpointsAndMovedRails) {
  MemoryRun run = detailed_run();
  write_run(path, run, WriteMode::create);
  run.run_info.endpoints[6].rail = 3;
  run.run_info.endpoints.push_back({.host = "new", .rail = 0});
  RunWriter writer(path, run.run_info, WriteMode::resume);
  EXPECT_EQ(open_run(path)->end().state, RunState::unfinished);
  writer.append(std::vector{run.rows.emplace_back(Measurement{.src = 7, .round = 9})});
  writer.finish(run.run_end);
  expect_same_run(*open_run(path), run);
}

TEST_F(RoundTrip, HoldsSixtyFiveThousandEndpoints) {
  write_run(path, run_of(cluster(8192, 8), 0), WriteMode::create);
  EXPECT_EQ(open_run(path)->info().endpoints.at(65535).name(), "cn8191/mlx5_7:1");
}

TEST_F(RoundTrip, TheWriterRefusesWhatAReaderWould) {
  RunWriter writer(path, info, WriteMode::create);
  EXPECT_THROW(writer.append(std::vector{Measurement{.dst = 8}}), std::exception);
  EXPECT_THROW(writer.append(std::vector{Event{.endpoint = 8}}), std::exception);
  EXPECT_THROW(writer.append(std::vector{CounterSnapshot{.endpoint = 8}}), std::exception);
  writer.finish(completed);
  EXPECT_EQ(row_count(*open_run(path)), 0U);
}

TEST(CsvText, NeverBeginsAFormula) {
  EXPECT_EQ(csv_text_field("cn1/mlx5_0:1"), "cn1/mlx5_0:1");
  EXPECT_EQ(csv_text_field("=1+1"), "'=1+1");
  EXPECT_EQ(csv_text_field("'x"), "''x");
  EXPECT_EQ(csv_text_field("@a,\"b\""), "\"'@a,\"\"b\"\"\"");
  EXPECT_EQ(csv_text_field("a;=b"), "\"a;=b\"");
  EXPECT_EQ(csv_text_field(" a"), "\" a\"");
}

}  // namespace
}  // namespace fabscope::store_tests
