#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "sections.hpp"

namespace fabscope::report {
namespace {

using Switch = SwitchSummary::Switch;

std::string fault_words(const Analysis& analysis, std::size_t index) {
  const Finding& finding = analysis.assessment.findings.at(index);
  return fmt::format("{}{} {}", finding.candidates.empty() ? "" : "perhaps ", name_of(finding.kind),
                     name_of(finding.symptom));
}

// Lines of text, since a table of every cable would cost the page seconds.
Html switch_box(const Analysis& analysis, const Switch& own) {
  Html lines;
  Html marks = own.finding ? html("<p><mark>{}</mark></p>", fault_words(analysis, *own.finding)) : Html();
  for (const SwitchSummary::Cable& cable : own.cables) {
    const std::string line = fmt::format("{:3}  {}  {}", cable.port, cable.peer, cable.rate);
    lines += html(cable.finding ? "<mark>{}</mark>\n" : "{}\n", line);
    if (cable.finding)
      marks += html("<p><mark>{}</mark> port {} to {}</p>", fault_words(analysis, *cable.finding), cable.port,
                    cable.peer);
  }
  return html(
      "<div class=\"leaf switch{}\"><details><summary>{}</summary><pre "
      "class=listing>{}</pre></details>{}</div>",
      marks.empty() ? "" : " faulty", own.name, lines, marks);
}

}  // namespace

Html switches_section(const Analysis& analysis) {
  std::map<std::uint32_t, std::vector<const Switch*>, std::greater<>> by_tier;
  for (const Switch& own : analysis.switches.switches) by_tier[own.tier].push_back(&own);
  Html body;
  for (auto& [tier, switches] : by_tier) {
    std::ranges::sort(switches, natural_less, &Switch::name);
    Html boxes;
    for (const Switch* own : switches) boxes += switch_box(analysis, *own);
    const std::string title = tier == 0   ? "Leading to no host"
                              : tier == 1 ? "Leaves"
                                          : fmt::format("Level {}", tier);
    body += html("<h3>{}: {}</h3><div class=\"boxes switches\">{}</div>", title,
                 counted(switches.size(), "switch"), boxes);
  }
  if (body.empty()) return body;
  return section(
      "switches", "Switches and cables",
      html("{}{}",
           hint(html("Open a switch for its cables. <mark>Marked</mark> ones are in the repair list.")),
           body));
}

}  // namespace fabscope::report
