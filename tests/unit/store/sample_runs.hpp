#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "fabscope/core/error.hpp"
#include "fabscope/core/memory_run.hpp"
#include "fabscope/core/random.hpp"
#include "fabscope/store/csv_export.hpp"
#include "fabscope/store/run_reader.hpp"
#include "fabscope/store/run_writer.hpp"

namespace fabscope::store_tests {

inline const RunEnd completed{.state = RunState::complete};

// Endpoint ids go host by host, so the rail is the id modulo `rails`.
inline RunInfo cluster(std::uint32_t hosts, std::uint32_t rails) {
  RunInfo run{.origin = Origin::modelled};
  for (std::uint32_t id = 0; id < hosts * rails; ++id) {
    run.endpoints.push_back({.host = "cn" + std::to_string(id / rails),
                             .device = "mlx5_" + std::to_string(id % rails),
                             .rail = static_cast<std::int32_t>(id % rails)});
  }
  return run;
}

// A latency and a bandwidth row for each endpoint, the same whenever the round is.
inline std::vector<Measurement> round_of(const RunInfo& run, std::uint32_t round) {
  Random random(round);
  const auto figure = [&] { return static_cast<float>(1 + random.uniform()); };
  std::vector<Measurement> rows;
  for (EndpointId src = 0; src < run.endpoints.size(); ++src) {
    Measurement row{
        .src = src, .dst = static_cast<EndpointId>(random.below(run.endpoints.size())), .round = round};
    row.size_bytes = 2;
    row.latency = {figure(), figure(), figure(), figure(), figure(), figure(), 1000};
    rows.push_back(row);
    row.test = Test::write_bw;
    row.size_bytes = 65536;
    row.latency = {};
    row.transfer = {random.below(1ULL << 40), 1 + random.below(1000), 0, figure()};
    rows.push_back(row);
  }
  return rows;
}

inline MemoryRun run_of(const RunInfo& info, std::uint32_t rounds) {
  MemoryRun run;
  run.run_info = info;
  for (std::uint32_t round = 0; round < rounds; ++round) {
    for (const Measurement& row : round_of(info, round)) run.rows.push_back(row);
  }
  return run;
}

// Every field of every row, by test and rail. NaN compares equal here.
inline std::string row_bytes(const RunSource& run) {
  std::string bytes;
  const auto add = [&](const auto& field) {
    bytes.append(reinterpret_cast<const char*>(&field), sizeof field);
  };
  for (const Test test : run.tests()) {
    for (std::int32_t rail = no_rail; rail < 4; ++rail) {
      run.scan({.test = test, .rail = rail}, [&](std::span<const Measurement> rows) {
        for (const Measurement& row : rows) {
          add(std::array<std::uint32_t, 9>{row.src, row.dst, row.round, row.size_bytes, row.flow_label,
                                           row.queue_pairs, static_cast<std::uint32_t>(row.test),
                                           static_cast<std::uint32_t>(row.phase),
                                           static_cast<std::uint32_t>(row.load)});
          add(row.outcome);
          add(row.latency);
          add(row.transfer);
        }
      });
    }
  }
  return bytes;
}

inline std::size_t row_count(const RunSource& run) {
  std::size_t count = 0;
  for (const Test test : run.tests()) {
    run.scan({.test = test}, [&](std::span<const Measurement> rows) { count += rows.size(); });
  }
  return count;
}

inline std::string contents_of(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

inline void put_file(const std::string& path, const std::string& contents) {
  std::ofstream(path, std::ios::binary) << contents;
}

inline auto refused_with(const std::string& words) {
  return testing::ThrowsMessage<InputError>(testing::HasSubstr(words));
}

class InFolder : public testing::Test {
 protected:
  ~InFolder() override { std::filesystem::remove_all(folder); }

  [[nodiscard]] std::vector<std::string> files() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder))
      names.push_back(entry.path().filename());
    return names;
  }

  const std::string folder = mkdtemp((testing::TempDir() + "fabscope-store-XXXXXX").data());
  const std::string path = folder + "/run.h5";
  const std::string journal = path + ".journal";
  const RunInfo info = cluster(4, 2);
};

}  // namespace fabscope::store_tests
