#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/folding.hpp"
#include "fabscope/core/text.hpp"
#include "sections.hpp"

namespace fabscope::report {
namespace {

Html changed_findings(const RunDiff& changes) {
  std::vector<std::vector<Html>> rows;
  const auto add = [&](const Html& change, const std::vector<Finding>& findings,
                       std::string_view remark = "") {
    for (const auto& [finding, members] : fold_findings(findings)) {
      rows.push_back(
          {html("<span class=whole>{}</span>", change), html("<p class=names>{}</p>", headline(finding)),
           html("{}{}", finding.evidence, remark.empty() ? Html() : hint(html("Unverified: {}.", remark)))});
    }
  };
  std::vector<Finding> worse;
  std::vector<Finding> still_there;
  for (const LastingFinding& finding : changes.lasting) {
    // One that a wider finding covers keeps its own name.
    const bool same_kind = finding.before.kind == finding.after.kind;
    (finding.worse ? worse : still_there).push_back(same_kind ? finding.after : finding.before);
  }
  add(html("<mark>new</mark>"), changes.introduced);
  add(html("<mark>worse</mark>"), worse);
  add("still there", still_there);
  for (const auto& [missing, findings] : by_missing_proof(changes.unverified))
    add("unverified", findings, describe(missing));
  add("repaired", changes.fixed);
  return table({"Change", "Finding", "Last seen as"}, rows);
}

Html changed_figures(const std::vector<Shift>& shifts) {
  constexpr std::size_t most_rows = 200;
  std::vector<std::vector<Html>> rows;
  for (const Shift& shift : std::span(shifts).first(std::min(most_rows, shifts.size()))) {
    std::string where = shift.endpoint.empty() ? fmt::format("rail {}", shift.rail) : shift.endpoint;
    if (shift.direction != Direction::none) where += fmt::format(" ({})", name_of(shift.direction));
    rows.push_back(
        {where, series_title(shift.test, shift.size_bytes, shift.memory), shift.pairs,
         figure_text(shift.test, shift.before), figure_text(shift.test, shift.after),
         html(shift.worse ? "<mark>{}</mark>" : "{}", fmt::format("{:+.0f}%", 100 * shift.change))});
  }
  if (rows.empty()) return html("<p>No figure moved beyond the noise.</p>");
  return html(
      "<h3>Figures that moved</h3>{}{}",
      table({"Where", "Test", ">Pairs", ">Before", ">After", ">Change"}, rows),
      shifts.size() > most_rows ? hint(html("The worst {} of {}.", most_rows, shifts.size())) : Html());
}

std::vector<std::string> changed_ports(const EndpointChanges& ports) {
  std::vector<std::string> moved;
  for (const EndpointChanges::Move& move : ports.moved)
    moved.push_back(move.old_name + " to " + move.new_name);
  std::vector<std::string> lines;
  const auto add = [&](std::string_view what, const std::vector<std::string>& names) {
    if (!names.empty())
      lines.push_back(
          fmt::format("{} {}: {}", counted(names.size(), "port"), what, join(fold_names(names), ", ")));
  };
  add("measured before, and now down, excluded or absent", ports.lost);
  add("measured before, and not compared", ports.not_compared);
  add("replaced", ports.replaced);
  add("moved", moved);
  add("added", ports.added);
  add("removed", ports.removed);
  return lines;
}

}  // namespace

Html baseline_summary(const Baseline& baseline) {
  const RunDiff& changes = baseline.changes;
  std::vector<std::string> about = changes.old_labels;
  about.emplace_back(name_of(changes.old_verdict));
  const auto ports_that_are = [](std::string_view what, const std::vector<std::string>& names) {
    return names.empty() ? Html() : html("; {} {}", counted(names.size(), "port"), what);
  };
  return html(
      "<p><b>Since {}</b> ({}): <a href=#baseline>{} repaired, {} new, {} still there{}; {} "
      "worse{}{}</a></p>",
      baseline.file_name, join(about, ", "), changes.fixed.size(), changes.introduced.size(),
      changes.lasting.size(),
      changes.unverified.empty() ? Html() : html(", {} unverified", changes.unverified.size()),
      counted(std::ranges::count_if(changes.shifts, &Shift::worse), "figure"),
      ports_that_are("lost", changes.endpoints.lost),
      ports_that_are("not compared", changes.endpoints.not_compared));
}

Html baseline_section(const Baseline& baseline) {
  const RunDiff& changes = baseline.changes;
  return section("baseline", "Against the baseline",
                 html("{}{}{}{}{}", hint(html("What changed since {}.", baseline.file_name)),
                      changed_findings(changes), changed_figures(changes.shifts),
                      bullets(changed_ports(changes.endpoints)), bullets(changes.notes)));
}

}  // namespace fabscope::report
