#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/memory_run.hpp"
#include "fabscope/core/random.hpp"
#include "fabscope/verdict/analysis.hpp"

namespace fabscope::scripted {

inline constexpr double healthy_gbps = 392;

// Gb/s or microseconds for a row; 0 is a timeout.
using Script = std::function<double(const Measurement&)>;

inline double gaussian(Random& random) {
  return std::sqrt(-2 * std::log(1 - random.uniform())) * std::cos(6.283185307 * random.uniform());
}

inline double healthy(const Measurement& row) {
  Random random(mix_bits(std::uint64_t{row.src} << 40 | std::uint64_t{row.dst} << 20 | row.round));
  return (is_latency(row.test) ? 1.2 : healthy_gbps) * (1 + 0.004 * gaussian(random));
}

inline bool touches(const Measurement& row, EndpointId id) { return row.src == id || row.dst == id; }

inline Measurement filled(Measurement row, const Script& script) {
  const double value = script(row);
  if (value == 0) {
    row.outcome = failure(Status::timeout, Stage::probe);
  } else if (is_latency(row.test)) {
    row.latency = {.median_us = static_cast<float>(value), .p99_us = static_cast<float>(1.3 * value)};
  } else {
    row.transfer = {
        .bytes = 1U << 22, .messages = 64, .seconds = static_cast<float>((1U << 22) * 8e-9 / value)};
  }
  return row;
}

// Hosts h0, h1, ...; the endpoint of a host on a rail is host * rails + rail.
inline MemoryRun cluster(std::uint32_t hosts, std::uint32_t rails = 1, bool software = false) {
  MemoryRun run;
  for (std::uint32_t index = 0; index < hosts * rails; ++index) {
    run.run_info.endpoints.push_back({.host = fmt::format("h{}", index / rails),
                                      .device = fmt::format("d{}", index % rails),
                                      .rail = static_cast<std::int32_t>(index % rails),
                                      .link_layer = software ? LinkLayer::roce : LinkLayer::infiniband,
                                      .software = software,
                                      .rate_gbps = 400,
                                      .mtu_bytes = 4096,
                                      .pcie_speed_gts = 32,
                                      .pcie_width = 16});
  }
  return run;
}

// All pairs of each rail, in as many rounds as there are hosts.
inline void sweep(MemoryRun& run, const Script& script = healthy, std::uint32_t first_round = 0) {
  const std::vector<Endpoint>& ports = run.run_info.endpoints;
  const std::uint32_t rails = ports.back().rail + 1;
  const std::uint32_t hosts = ports.size() / rails;
  for (const Test test : run.run_info.settings.plan.tests) {
    for (std::uint32_t round = 0; round < hosts; ++round) {
      for (EndpointId src = 0; src < ports.size(); ++src) {
        const EndpointId dst = (round + hosts - src / rails) % hosts * rails + src % rails;
        for (const std::uint32_t size : run.run_info.settings.plan.sizes_for(test)) {
          if (dst != src)
            run.rows.push_back(filled({src, dst, first_round + round, size, 7, 1, test}, script));
        }
      }
    }
  }
}

inline Script bandwidth_times(std::function<double(const Measurement&)> share) {
  return [share = std::move(share)](const Measurement& row) {
    return healthy(row) * (is_latency(row.test) && share(row) > 0 ? 1 : share(row));
  };
}

inline Criterion criterion(const Analysis& analysis, const std::string& name) {
  const std::vector<Criterion>& all = analysis.assessment.criteria;
  return all.at(std::ranges::find(all, name, &Criterion::name) - all.begin());
}

inline std::vector<std::string> headlines(const Analysis& analysis) {
  std::vector<std::string> lines;
  for (const Finding& finding : analysis.assessment.findings) lines.push_back(headline(finding));
  return lines;
}

inline std::vector<std::string> headlines(const MemoryRun& run, const AnalysisOptions& options = {}) {
  return headlines(analyze_run(run, options));
}

}  // namespace fabscope::scripted
