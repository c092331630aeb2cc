#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/core/enum_names.hpp"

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
  miscabled
};
constexpr auto enum_names(FindingKind /*unused*/) {
  return std::array{"port", "host", "pair", "link", "switch", "group", "rail", "fabric", "miscabled"};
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

// One cause that explains a set of bad measurements or checks.
struct Finding {
  FindingKind kind = FindingKind::port;
  Symptom symptom = Symptom::dead;
  Direction direction = Direction::none;
  std::vector<std::string> subjects;
  std::vector<std::vector<std::string>> candidates;  // instead of subjects, where the data cannot choose
  std::string evidence;
  std::string advice;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("kind", self.kind);
    visit("symptom", self.symptom);
    visit("direction", self.direction);
    visit("subjects", self.subjects);
    visit("candidates", self.candidates);
    visit("evidence", self.evidence);
    visit("advice", self.advice);
  }
};

// What `analyze` and `doctor` conclude. Findings fail the run, worst first; notes are only worth knowing.
struct Assessment {
  Verdict verdict = Verdict::pass;
  std::vector<Finding> findings;
  std::vector<std::string> notes;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("verdict", self.verdict);
    visit("findings", self.findings);
    visit("notes", self.notes);
  }
};

}  // namespace fabscope
