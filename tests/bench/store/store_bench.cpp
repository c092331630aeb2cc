// Drives the writer and the reader with a default sweep's rows, and prints what they cost.
// Usage: store_bench FILE [HOSTS]. Every statistic is independent noise at full precision and every row has a
// random flow label, which compresses worse than measurements do.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <ctime>

#include "fabscope/core/random.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/store/run_reader.hpp"
#include "fabscope/store/run_writer.hpp"

namespace fabscope {
namespace {

constexpr std::uint32_t rails = 8;

double clock_seconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

double cpu_seconds(const std::function<void()>& work, clockid_t clock = CLOCK_PROCESS_CPUTIME_ID) {
  const double start = clock_seconds(clock);
  work();
  return clock_seconds(clock) - start;
}

double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024e-6;
}

RunInfo cluster_of(std::uint32_t hosts) {
  RunInfo run{.origin = Origin::modelled};
  for (std::uint32_t id = 0; id < hosts * rails; ++id) {
    run.endpoints.push_back({.host = fmt::format("cn{:04}", id / rails),
                             .device = fmt::format("mlx5_{}", id % rails),
                             .guid = mix_bits(id),
                             .rail = static_cast<std::int32_t>(id % rails)});
  }
  return run;
}

std::vector<Measurement> noisy_round(std::uint32_t hosts, std::uint32_t round, Random& random) {
  const auto near = [&](double value) { return static_cast<float>(value * (1 + 0.2 * random.uniform())); };
  std::vector<Measurement> rows;
  for (EndpointId src = 0; src < hosts * rails; ++src) {
    const EndpointId dst = (src + (round + 1) * rails) % (hosts * rails);
    const auto label = static_cast<std::uint32_t>(random.below(1U << 20));
    const std::uint64_t messages = 12000 + random.below(3000);
    rows.push_back({.src = src,
                    .dst = dst,
                    .round = round,
                    .size_bytes = 2,
                    .flow_label = label,
                    .latency = {near(1.5), near(1.8), near(1.9), near(2.5), near(4), near(9), 1000}});
    rows.push_back({.src = src,
                    .dst = dst,
                    .round = round,
                    .size_bytes = 65536,
                    .flow_label = label,
                    .test = Test::write_bw,
                    .transfer = {messages * 65536, messages, 0, near(0.02)}});
  }
  return rows;
}

void append_counters(RunWriter& writer, std::uint32_t hosts, Random& random) {
  std::vector<CounterSnapshot> snapshots;
  for (EndpointId id = 0; id < hosts * rails; ++id) {
    snapshots.push_back({.endpoint = id});
    for (int index = 0; index < 50; ++index) {
      snapshots.back().counters.push_back({fmt::format("some_error_counter_{}", index), random.below(100)});
    }
  }
  writer.append(std::move(snapshots));
  writer.checkpoint();
}

void time_rounds(RunWriter& writer, std::uint32_t hosts, Random& random) {
  std::vector<double> caller_ms;
  std::vector<double> total_ms;
  for (std::uint32_t round = 0; round + 1 < hosts; ++round) {
    std::vector<Measurement> rows = noisy_round(hosts, round, random);
    total_ms.push_back(1e3 * cpu_seconds([&] {
                         caller_ms.push_back(1e3 * cpu_seconds([&] { writer.append(std::move(rows)); },
                                                               CLOCK_THREAD_CPUTIME_ID));
                         writer.checkpoint();
                       }));
  }
  const auto show = [](std::string_view what, std::vector<double> ms) {
    std::ranges::sort(ms);
    fmt::print("{}: median {:.2f} ms, p99 {:.2f} ms, most {:.2f} ms\n", what, ms[ms.size() / 2],
               ms[ms.size() * 99 / 100], ms.back());
  };
  fmt::print("a round has {} rows\n", 2 * hosts * rails);
  show("a round, on the caller's thread", caller_ms);
  show("a round, until it is in the journal", total_ms);
}

void time_scan(const std::string& path, std::string_view what) {
  std::size_t count = 0;
  const double seconds = cpu_seconds([&] {
    const auto run = open_run(path);
    for (const Test test : run->tests()) {
      for (std::int32_t rail = 0; rail < static_cast<std::int32_t>(rails); ++rail) {
        run->scan({.test = test, .rail = rail},
                  [&](std::span<const Measurement> rows) { count += rows.size(); });
      }
    }
  });
  fmt::print("open and scan {}: {} rows in {:.2f} s\n", what, count, seconds);
}

void run_benchmark(const std::string& path, std::uint32_t hosts) {
  const auto megabytes = [](const std::string& file) {
    return 1e-6 * static_cast<double>(std::filesystem::file_size(file));
  };
  fmt::print("{} hosts by {} rails; times are CPU time\n", hosts, rails);
  Random random(1);
  RunWriter writer(path, cluster_of(hosts), WriteMode::create);
  append_counters(writer, hosts, random);
  time_rounds(writer, hosts, random);
  append_counters(writer, hosts, random);
  fmt::print("journal: {:.0f} MB\n", megabytes(path + ".journal"));
  time_scan(path, "the journal");
  fmt::print("compaction: {:.2f} s\n", cpu_seconds([&] { writer.finish({.state = RunState::complete}); }));
  fmt::print("file: {:.0f} MB\n", megabytes(path));
  time_scan(path, "the file");
  fmt::print("peak memory: {:.0f} MB\n", peak_megabytes());
}

}  // namespace
}  // namespace fabscope

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw std::runtime_error("usage: store_bench FILE [HOSTS]");
    fabscope::run_benchmark(argv[1], argc > 2 ? fabscope::parse_integer(argv[2], 2, 16384) : 1024);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
