#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "harness.hpp"

namespace fabscope::accuracy {

// The rest: cables, switches, rails, pairs, the fabric, corruption, miscabling, and what only load shows.
enum class Category : std::uint8_t { ports_and_hosts, rest, gpu_paths };
constexpr auto enum_names(Category /*unused*/) {
  return std::array{"ports and hosts", "the rest", "GPU paths"};
}

struct Tally {
  std::size_t hits = 0;
  std::size_t hits_by_candidates = 0;  // among the hits
  std::size_t misses = 0;
  std::size_t false_findings = 0;

  // Each is 1 where there is nothing to count.
  [[nodiscard]] double precision() const;
  [[nodiscard]] double recall() const;
};

// How many fabrics got each verdict.
struct Verdicts {
  std::array<std::size_t, enum_names(Verdict{}).size()> counts{};

  [[nodiscard]] std::size_t of(Verdict verdict) const { return counts.at(static_cast<std::size_t>(verdict)); }
  [[nodiscard]] std::size_t total() const;
};

struct Score {
  std::array<Tally, enum_names(Category{}).size()> tallies;
  std::map<model::FaultKind, Tally> by_kind;  // without false findings
  Verdicts sound;
  Verdicts grave;  // with a fault of a port, a host, a rail or a cable
  Verdicts other;  // with other faults only
  std::size_t flawless = 0;

  Tally& operator[](Category category) { return tallies.at(static_cast<std::size_t>(category)); }
  void add(const Score& more);
};

// Whether a finding has a fault's kind, symptom, direction and subjects.
bool is_hit(const Finding& found, const model::PlantedFault& planted, const model::FabricModel& model);

// Adds one fabric to the score. Returns a line for each thing that is wrong, and for what explains it.
std::vector<std::string> score_judgement(const model::FabricModel& fabric, const Judgement& judgement,
                                         Score& score);

}  // namespace fabscope::accuracy
