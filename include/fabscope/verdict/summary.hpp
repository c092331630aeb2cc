#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/core/finding.hpp"
#include "fabscope/core/measurement.hpp"
#include "fabscope/observations/distribution.hpp"

// The figures of an analysis. Latency is in microseconds and bandwidth in Gb/s; NaN is no value.
namespace fabscope {

// Pairs are ordered, and each counts once however many tests and sizes it ran.
struct Coverage {
  std::uint64_t hosts = 0;
  std::uint64_t rails = 0;
  std::uint64_t endpoints = 0;  // without excluded ports
  std::uint64_t endpoints_measured = 0;
  std::uint64_t pairs_possible = 0;  // all pairs of the run's rail mode
  std::uint64_t pairs_measured = 0;
  std::uint64_t pairs_failed = 0;
  std::uint64_t pairs_skipped = 0;  // for a named fault, or unsupported
  std::uint64_t pairs_retested = 0;
  std::uint64_t pairs_old = 0;     // measured only before the last --retest
  std::uint64_t switch_links = 0;  // switch-to-switch cables; 0 without routes
  std::uint64_t switch_links_covered = 0;
  std::vector<std::string> not_covered;  // "cross-rail paths", "GPU memory", ...
};

struct HopClassSummary {
  std::uint32_t level = 0;  // the first of RailGroups::levels that holds both ends; levels.size() if none
  std::string name;         // "same leaf", "across leaves"
  Distribution values;
};

struct PairReading {
  EndpointId src = 0;
  EndpointId dst = 0;
  double value = no_value;
};

// What a port reaches with its best partners, which neither collisions nor a bad partner lower.
struct PortFigure {
  EndpointId endpoint = 0;
  Direction direction = Direction::none;  // of a bandwidth
  float value = no_value;
};

// One test at one size on one rail (the source's).
struct SeriesSummary {
  std::int32_t rail = 0;
  Test test = Test::send_lat;
  std::uint32_t size_bytes = 0;
  Distribution values;
  std::uint64_t failed = 0;
  double allowed_gbps = no_value;  // the payload rate that link, MTU and PCIe allow the typical port
  double messages_per_second = no_value;
  double p99_us = no_value;  // the median pair's
  double p999_us = no_value;
  // These two only at the size that is judged: the largest, or for latency the smallest.
  std::vector<HopClassSummary> hop_classes;
  std::vector<PairReading> worst;
  Memory memory = Memory::host;
  std::vector<PortFigure> ports;  // likewise
};

struct RailGroups {
  std::int32_t rail = 0;
  bool inferred = true;  // from latency; false: from --topology
  // Finest first; a level is a list of groups. No levels: no visible structure.
  std::vector<std::vector<std::vector<EndpointId>>> levels;
  // From a topology: the names of each group's switches, by level and group. One more level holds those above
  // all.
  std::vector<std::vector<std::vector<std::string>>> switches;
};

// The same pairs, measured under load and alone.
struct LoadComparison {
  std::int32_t rail = 0;
  Test test = Test::write_bw;
  Load load = Load::concurrent;
  std::uint64_t pairs = 0;
  double loaded = no_value;  // medians
  double quiet = no_value;
};

// A rail's median at each size, and the fit of time = latency + size / peak.
struct SizeCurve {
  std::int32_t rail = 0;
  Test test = Test::write_bw;
  std::vector<std::uint32_t> sizes_bytes;
  std::vector<double> medians;
  double latency_us = no_value;  // for a bandwidth test, the cost of one message
  double peak_gbps = no_value;
  double half_bandwidth_bytes = no_value;
  Memory memory = Memory::host;
};

struct RisenCounter {
  EndpointId endpoint = 0;
  std::string name;
  std::uint64_t rise = 0;
  bool saturated = false;  // the true rise may be larger
  bool is_error = false;   // false: congestion, which a healthy loaded fabric shows too
};

// The switches by name. A finding is an index into the verdict's.
struct SwitchSummary {
  struct Cable {
    std::uint32_t port = 0;
    std::string peer;  // "spine-02 port 4"
    std::string rate;  // "4x NDR"
    std::optional<std::size_t> finding;
  };
  struct Switch {
    std::string name;
    std::uint32_t tier = 0;  // 1 for a leaf
    std::optional<std::size_t> finding;
    std::vector<Cable> cables;
  };

  std::vector<Switch> switches;
};

struct RunSummary {
  Coverage coverage;
  std::vector<SeriesSummary> series;  // by memory, rail, test and size
  std::vector<RailGroups> groups;     // by rail
  std::vector<LoadComparison> loaded_against_quiet;
  std::vector<SizeCurve> curves;
  std::vector<RisenCounter> risen_counters;  // worst first
  // What the pattern, the soak and the background load showed, a sentence each.
  std::vector<std::string> pattern_summary;
  std::vector<EndpointId> port_of;  // by the run's endpoint: its id in the analysis
};

}  // namespace fabscope
