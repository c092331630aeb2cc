#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "fabscope/core/memory.hpp"

namespace fabscope {

enum class FindingKind : std::uint8_t {
  port,
  host,
  pair,
  link,
  network_switch,
  group,
  rail,
  fabric,
  miscabled,
  gpu  // the way between ports and their GPUs
};
constexpr auto enum_names(FindingKind /*unused*/) {
  return std::array{"port", "host", "pair", "link", "switch", "group", "rail", "fabric", "miscabled", "gpu"};
}

enum class Symptom : std::uint8_t { dead, slow, latency, errors, flapping, corrupt, config };
constexpr auto enum_names(Symptom /*unused*/) {
  return std::array{"dead", "slow", "latency", "errors", "flapping", "corrupt", "config"};
}

// `none` is null in JSON.
enum class Direction : std::uint8_t { none, tx, rx, both };
constexpr auto enum_names(Direction /*unused*/) { return std::array{"none", "tx", "rx", "both"}; }

enum class Verdict : std::uint8_t { pass, fail, incomplete };
constexpr auto enum_names(Verdict /*unused*/) { return std::array{"pass", "fail", "incomplete"}; }

inline constexpr double no_figure = std::numeric_limits<double>::quiet_NaN();  // null in JSON

// One cause that explains a set of bad measurements or checks.
struct Finding {
  FindingKind kind = FindingKind::port;
  Symptom symptom = Symptom::dead;
  Direction direction = Direction::none;
  std::vector<std::string> subjects;
  std::vector<std::vector<std::string>> candidates;  // instead of subjects, where the data cannot choose
  std::string evidence;
  std::string advice;
  std::string id;     // the same for the same fault in any run
  std::string check;  // the host check that made it; empty for what was measured
  std::string place;  // cables and switches by the names that the site uses; empty where subjects are names
  std::vector<std::string> hosts;  // of its ports, or of its candidates'
  double measured = no_figure;
  double expected = no_figure;
  std::string unit;
  Memory memory = Memory::host;  // that showed it
  std::string waiver;            // why the buyer accepts it; no result file keeps this

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("kind", self.kind);
    visit("symptom", self.symptom);
    visit("direction", self.direction);
    visit("subjects", self.subjects);
    visit("candidates", self.candidates);
    visit("evidence", self.evidence);
    visit("advice", self.advice);
    visit("id", self.id);
    visit("check", self.check);
    visit("place", self.place);
    visit("hosts", self.hosts);
    visit("measured", self.measured);
    visit("expected", self.expected);
    visit("unit", self.unit);
    visit("memory", self.memory);
  }
};

enum class CriterionResult : std::uint8_t { met, broken, unproven, waived };
constexpr auto enum_names(CriterionResult /*unused*/) {
  return std::array{"met", "broken", "unproven", "waived"};
}

// Something that a run owes evidence for: a clause of the spec, or one of fabscope's own.
struct Criterion {
  std::string name;  // "bandwidth.min_gbps"
  double limit = no_figure;
  double measured = no_figure;  // the worst figure that counts
  std::string unit;
  CriterionResult result = CriterionResult::unproven;
  std::string remedy;  // of an unproven one: what is lacking, and what would settle it
  Memory memory = Memory::host;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("name", self.name);
    visit("limit", self.limit);
    visit("measured", self.measured);
    visit("unit", self.unit);
    visit("result", self.result);
    visit("remedy", self.remedy);
    visit("memory", self.memory);
  }
};

// A poor reading that nothing confirms and nothing clears, or a pair that would settle a criterion.
struct Suspect {
  std::string src;
  std::string dst;
  std::string test;
  Memory memory = Memory::host;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("src", self.src);
    visit("dst", self.dst);
    visit("test", self.test);
    visit("memory", self.memory);
  }
};

struct RailFigure {
  std::int32_t rail = 0;
  std::string test;
  double median = no_figure;
  std::string unit;
  Memory memory = Memory::host;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("rail", self.rail);
    visit("test", self.test);
    visit("median", self.median);
    visit("unit", self.unit);
    visit("memory", self.memory);
  }
};

// What `analyze` and `doctor` conclude. Findings fail the run, worst first; notes are only worth knowing.
struct Assessment {
  Verdict verdict = Verdict::pass;
  std::vector<Finding> findings;
  std::vector<std::string> notes;
  std::vector<Criterion> criteria;
  std::vector<Suspect> suspects;
  std::vector<RailFigure> rails;

  // Also lowers the verdict to what the criterion allows.
  void add(Criterion criterion) {
    if (criterion.result == CriterionResult::broken) verdict = Verdict::fail;
    if (criterion.result == CriterionResult::unproven && verdict == Verdict::pass)
      verdict = Verdict::incomplete;
    criteria.push_back(std::move(criterion));
  }

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("verdict", self.verdict);
    visit("findings", self.findings);
    visit("notes", self.notes);
    visit("criteria", self.criteria);
    visit("suspects", self.suspects);
    visit("rails", self.rails);
  }
};

}  // namespace fabscope
