#include <fmt/core.h>

#include <algorithm>

#include "evidence.hpp"
#include "fabscope/core/text.hpp"
#include "inquiry.hpp"
#include "rechecks.hpp"
#include "wording.hpp"

// Finds the causes of pairs that did not work at all.
namespace fabscope::verdict {
namespace {

struct Course {
  const Failure* typical = nullptr;
  std::size_t failed = 0;
  std::size_t recovered = 0;
  std::size_t failed_again = 0;
  std::uint32_t first_round = UINT32_MAX;
  std::uint32_t last_round = 0;
};

Course course_of(const Readings& readings, const Cells& cells) {
  Course course;
  std::map<Status, std::size_t> counts;
  for (const Cell cell : cells) {
    const auto found = readings.failures.find(cell);
    if (found == readings.failures.end()) continue;
    const Failure& failure = found->second;
    // Corruption is never outvoted.
    const std::size_t count = counts[failure.outcome.status] +=
        failure.outcome.status == Status::corrupt ? cells.size() : 1;
    if (course.typical == nullptr || count > counts[course.typical->outcome.status])
      course.typical = &failure;
    ++course.failed;
    course.recovered += failure.recovered ? 1 : 0;
    course.failed_again += failure.retested && !failure.recovered ? 1 : 0;
    course.first_round = std::min(course.first_round, failure.first_round);
    course.last_round = std::max(course.last_round, failure.last_round);
  }
  return course;
}

// Empty if the failure shows only that nothing got through.
std::optional<Symptom> symptom_of(const Outcome& outcome) {
  if (outcome.status == Status::corrupt) return Symptom::corrupt;
  // Nothing had been sent yet, so the fault is in the host's own software.
  const bool never_began = outcome.status == Status::connect_failed && outcome.stage == Stage::setup;
  if (never_began || !advice_for(outcome.status).empty()) return Symptom::config;
  return std::nullopt;
}

// Working with other partners is no sign of a flap: a port behind a dead uplink does that too.
Symptom symptom_of(const Domain& domain, const Inquiry& inquiry, const Blame& blame, const Course& course) {
  if (const std::optional<Symptom> symptom = symptom_of(course.typical->outcome)) return *symptom;
  if (course.recovered * 2 > course.failed) return Symptom::flapping;
  if (blame.culprit().kind != FindingKind::port || blame.culprit().direction != Direction::both)
    return Symptom::dead;
  const EndpointId id = domain.readings.members[blame.culprit().members.front()];
  const Activity& activity = inquiry.activity[id];
  if (course.recovered > 0 && activity.last_ok_round >= course.last_round) return Symptom::flapping;
  const std::optional<Outage>& outage = domain.context.history.outage(id);
  const bool came_back = outage && outage->ended && outage->round >= course.first_round;
  return came_back ? Symptom::flapping : Symptom::dead;
}

// Whether it sent, or received, after a failure in that direction.
bool worked_after_failing(const Readings& readings, const Cells& side) {
  const Course course = course_of(readings, side);
  return course.failed == 0 || std::ranges::any_of(side, [&](Cell cell) {
           return readings.states[cell].last_ok_round > course.first_round &&
                  !readings.failures.contains(cell);
         });
}

// True if the port's failures are better explained by the paths to those partners.
bool only_its_paths_failed(const Domain& domain, const Inquiry& inquiry, Member member) {
  const Readings& readings = domain.readings;
  const EndpointId id = readings.members[member];
  if (domain.context.history.outage(id)) return false;
  const Cells& out = readings.pairs.from_member[member];
  const Cells& in = readings.pairs.to_member[member];
  const Cells cells = joined(out, in);
  bool within_leaf = false;
  for (const Cell cell : cells) {
    const auto found = readings.failures.find(cell);
    if (found == readings.failures.end()) continue;
    const Failure& failure = found->second;
    within_leaf = within_leaf || (domain.layout.levels() > 0 && domain.layout.class_of[cell] == 0);
    const bool died = readings.states[cell].ok && failure.first_round > inquiry.activity[id].last_ok_round;
    if (failure.recovered || died || symptom_of(failure.outcome)) return false;
  }
  if (!within_leaf && worked_after_failing(readings, out) && worked_after_failing(readings, in)) return true;
  // The scheduler probes a failing port against many others, which leaves no rows, and sets it aside if none
  // answers. So a few partners do not convict a port that it left in.
  return domain.context.info.origin != Origin::imported &&
         distinct_pairs(readings.pairs, cells) * 2 < readings.members.size() - 1;
}

void acquit_ports(const Domain& domain, const Inquiry& inquiry, Field& field) {
  std::set<Member> ends;
  for (const auto& entry : domain.readings.failures)
    ends.insert({domain.readings.pairs.src[entry.first], domain.readings.pairs.dst[entry.first]});
  for (const Member member : ends) field.acquitted[member] = only_its_paths_failed(domain, inquiry, member);
}

// Failed pairs that meet at a sound port have one cause, on the way to it.
void join_pairs_of_acquitted_ports(const Field& field, std::vector<Blame>& blames) {
  std::map<Member, std::size_t> pairs_of;
  for (const Blame& blame : blames) {
    if (blame.culprits.back().kind != FindingKind::pair) continue;
    for (const Member member : blame.culprits.back().members)
      pairs_of[member] += field.acquitted[member] ? 1 : 0;
  }
  std::erase_if(pairs_of, [](const auto& port) { return port.second < 2; });
  if (pairs_of.empty()) return;
  Blame whole{.culprits = {{.kind = FindingKind::fabric}}, .level = 1, .extent = Extent::some_pairs};
  if (pairs_of.size() == 1)
    whole.culprits = {{.kind = FindingKind::group, .members = {pairs_of.begin()->first}}};
  std::erase_if(blames, [&](const Blame& blame) {
    const Culprit& pair = blame.culprits.back();
    if (pair.kind != FindingKind::pair ||
        std::ranges::none_of(pair.members, [&](Member member) { return pairs_of.contains(member); }))
      return false;
    whole.cells = joined(whole.cells, blame.cells);
    return true;
  });
  whole.out_of = whole.cells.size();
  blames.push_back(std::move(whole));
}

std::string failure_evidence(const Blame& blame, const Course& course) {
  std::string text =
      fmt::format("{} failed: {}.", pair_count_words(blame), describe(course.typical->outcome));
  if (blame.cells.size() < blame.out_of && course.last_round > 0) {
    text += fmt::format(" The first failed in round {}.", course.first_round);
  }
  if (course.failed_again > 0) text += fmt::format(" {} failed in the retest.", course.failed_again);
  if (course.recovered > 0) text += fmt::format(" {} passed later.", course.recovered);
  if (course.typical->other_label_passed) {
    text += fmt::format(" It depends on the path: flow label {:#x} fails and another passes.",
                        course.typical->flow_label);
  }
  return text;
}

// An end that is down or has no address says so itself.
std::vector<Blame> blame_named_ends(const Readings& readings, Field& field) {
  std::map<Member, Cells> by_end;
  for (const auto& [cell, failure] : readings.failures) {
    if (failure.outcome.end == End::unknown || failure.outcome.status == Status::corrupt) continue;
    by_end[failure.outcome.end == End::source ? readings.pairs.src[cell] : readings.pairs.dst[cell]]
        .push_back(cell);
  }
  std::vector<Blame> blames;
  for (const auto& entry : by_end) {
    Cells cells = joined(readings.pairs.from_member[entry.first], readings.pairs.to_member[entry.first]);
    const std::size_t tried =
        std::ranges::count_if(cells, [&](Cell cell) { return known(field.swept[cell]); });
    // Its partners may only have seen a timeout.
    std::erase_if(cells, [&](Cell cell) {
      const bool own = std::ranges::binary_search(entry.second, cell);
      return !own && (field.swept[cell] != 1 || readings.failures.at(cell).outcome.end != End::unknown);
    });
    field.retire(cells);
    blames.push_back({{{.members = {entry.first}}}, cells, tried, 1});
  }
  return blames;
}

// With nothing that works, no port stands out.
std::optional<Blame> blame_everything(const Readings& readings, Field& field) {
  Cells cells;
  for (Cell cell = 0; cell < field.swept.size(); ++cell) {
    if (field.has_swept(cell) && field.swept[cell] == 0) return std::nullopt;
    if (field.has_swept(cell)) cells.push_back(cell);
  }
  if (distinct_pairs(readings.pairs, cells) < 3) return std::nullopt;
  for (Member member = 0; member < readings.members.size(); ++member) {
    const Cells own = joined(readings.pairs.from_member[member], readings.pairs.to_member[member]);
    const auto live = std::ranges::count_if(own, [&](Cell cell) { return field.has_swept(cell); });
    if (static_cast<std::size_t>(live) == cells.size()) return std::nullopt;
  }
  field.retire(cells);
  return Blame{{{.kind = FindingKind::fabric}}, cells, cells.size(), 1};
}

// Many fabrics keep their rails apart on purpose; then no cable is to blame.
void judge_separate_rails(const Domain& domain, Field& field, Inquiry& inquiry) {
  const Readings& readings = domain.readings;
  Cells across;
  bool works_within = false;
  for (Cell cell = 0; cell < field.swept.size() && !readings.rail; ++cell) {
    if (!field.has_swept(cell)) continue;
    const bool crosses =
        domain.context.endpoint(readings.src(cell)).rail != domain.context.endpoint(readings.dst(cell)).rail;
    if (crosses && field.swept[cell] == 0) return;
    if (crosses) across.push_back(cell);
    works_within = works_within || field.swept[cell] == 0;
  }
  if (!works_within || distinct_pairs(readings.pairs, across) < 2) return;
  field.retire(across);
  Cause cause = whole_cause(
      domain.context, std::nullopt, Symptom::dead,
      fmt::format(
          "The rails do not reach each other: all {} across rails failed, and pairs within a rail work.",
          counted(across.size(), "pair")));
  cause.finding.advice =
      "If the rails are meant to be separate, leave out --rails cross. Otherwise check the switches and "
      "routes that join them.";
  cause.extent = Extent::some_pairs;
  inquiry.causes.push_back(std::move(cause));
}

// One connection in thousands may time out on a busy host, and prove nothing.
bool was_passing_trouble(const Readings& readings, const Blame& blame, const Course& course) {
  const bool lone = blame.culprits.back().kind == FindingKind::pair;
  const bool rare =
      blame.culprit().kind == FindingKind::fabric && blame.cells.size() * 10000 < readings.pairs.size();
  return course.recovered == course.failed && (lone || rare);
}

}  // namespace

void judge_failures(const Domain& domain, Inquiry& inquiry) {
  const Readings& readings = domain.readings;
  if (readings.failures.empty()) return;
  std::vector<float> outcomes(readings.pairs.size(), no_value);
  for (Cell cell = 0; cell < outcomes.size(); ++cell) {
    if (readings.states[cell].ok) outcomes[cell] = 0;
  }
  for (const auto& entry : readings.failures) outcomes[entry.first] = 1;
  Field field = make_pass_or_fail_field(domain, std::move(outcomes));

  std::vector<Blame> blames = blame_named_ends(readings, field);
  const std::size_t self_evident = blames.size();
  judge_separate_rails(domain, field, inquiry);
  if (std::optional<Blame> blame = blame_everything(readings, field)) blames.push_back(std::move(*blame));
  acquit_ports(domain, inquiry, field);
  for (Blame& blame : localize(domain, field).blames) blames.push_back(std::move(blame));
  join_pairs_of_acquitted_ports(field, blames);

  for (std::size_t index = 0; index < blames.size(); ++index) {
    const Blame& blame = blames[index];
    const Course course = course_of(readings, blame.cells);
    if (course.typical == nullptr) continue;
    if (was_passing_trouble(readings, blame, course)) {
      for (const Cell cell : blame.cells)
        inquiry.recovered.push_back({readings.src(cell), readings.dst(cell)});
      continue;
    }
    Cause cause =
        cause_of(domain, blame, symptom_of(domain, inquiry, blame, course), failure_evidence(blame, course));
    if (const std::string advice = advice_for(course.typical->outcome.status); !advice.empty())
      cause.finding.advice = advice;
    cause.link_went_down = course.typical->outcome.status == Status::port_down;
    inquiry.causes.push_back(std::move(cause));
    const bool one_port = blame.culprits.size() == 1 && blame.culprit().kind == FindingKind::port;
    for (const Cell cell : one_port ? Cells{} : blame.cells) {
      inquiry.activity[readings.src(cell)].failures_explained = true;
      inquiry.activity[readings.dst(cell)].failures_explained = true;
    }
    if (inquiry.suspects && index >= self_evident) recheck_failures(domain, blame, *inquiry.suspects);
  }
}

}  // namespace fabscope::verdict
