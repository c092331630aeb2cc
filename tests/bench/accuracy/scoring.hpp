#pragma once

#include <array>
#include <string>
#include <vector>

#include "fabscope/model/model.hpp"

namespace fabscope::accuracy {

enum class Category : std::uint8_t { ports_and_hosts, cables, under_load, other };
constexpr auto enum_names(Category /*unused*/) {
  return std::array{"ports and hosts", "cables given routes", "only under load", "other kinds"};
}

struct Tally {
  std::size_t hits = 0;
  std::size_t hits_by_candidates = 0;  // among the hits
  std::size_t misses = 0;
  std::size_t false_findings = 0;
};

struct Score {
  std::array<Tally, enum_names(Category{}).size()> tallies;
  Tally& operator[](Category category) { return tallies.at(static_cast<std::size_t>(category)); }
};

// Adds one fabric to the score, and returns a line for each miss and each false finding.
std::vector<std::string> score_findings(const model::FabricModel& fabric,
                                        const std::vector<Finding>& findings, Score& score);

}  // namespace fabscope::accuracy
