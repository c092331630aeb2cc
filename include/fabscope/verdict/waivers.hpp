#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/core/finding.hpp"
#include "fabscope/input/text_file.hpp"

namespace fabscope {

struct FindingScope;

// A finding has one figure, but its cause may show in several runs, tests and ways. For each symptom, the
// worst ratio of measured to expected among them all.
using Severities = std::map<Symptom, double>;

// A finding that the buyer accepts, as it was when they saw it.
struct Waiver {
  std::string id;
  std::string reason;
  double measured = no_figure;
  std::string unit;  // empty: the finding's
  Direction direction = Direction::none;
  double pair_share = no_figure;
  std::optional<Symptom> also;  // accepted beside those that it had at first
  // It was written before the runs, so its author saw another figure than theirs.
  bool predates_the_runs = false;
  Severities severities;  // where an earlier run says
};

// An id and a reason on each line, or a table with the columns `id`, `reason` and perhaps `measured`, `unit`,
// `direction`, `pair_share` and `also`. Throws InputError.
std::vector<Waiver> parse_waivers(const TextFile& file);

// Why a waiver does not cover the finding of its id; empty if it does.
std::string why_not_waived(const Waiver& waiver, const Finding& finding, const FindingScope& scope);

}  // namespace fabscope
