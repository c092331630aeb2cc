#include "fabscope/report/report.hpp"

#include <map>

#include "assets.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/version.hpp"
#include "map_data.hpp"
#include "sections.hpp"

namespace fabscope::report {
namespace {

// One pass over the template, so that nothing in a slot's content is taken for a slot.
std::string fill_page(const std::map<std::string_view, Html>& slots) {
  std::string page;
  std::string_view rest = page_template;
  for (std::size_t open = rest.find("{{"); open != std::string_view::npos; open = rest.find("{{")) {
    const std::size_t close = rest.find("}}", open);
    page.append(rest.substr(0, open)).append(slots.at(rest.substr(open + 2, close - open - 2)).markup());
    rest.remove_prefix(close + 2);
  }
  return page.append(rest);
}

std::string page_title(const ReportInput& input) {
  std::vector<std::string> parts = labels_of(input.runs.front().source->info());
  parts.insert(parts.begin(),
               {std::string(name_of(input.analysis.assessment.verdict)), input.runs.front().file_name});
  return join(parts, ", ");
}

}  // namespace

Html for_each_run(const ReportInput& input, const std::function<Html(const ReportedRun&)>& body) {
  Html all;
  for (const ReportedRun& run : input.runs) {
    const Html its = body(run);
    if (!its.empty() && input.runs.size() > 1) all += html("<h3 class=file>{}</h3>", run.file_name);
    all += its;
  }
  return all;
}

}  // namespace fabscope::report

namespace fabscope {

std::string report_html(const ReportInput& input) {
  using namespace report;
  const ReportedRun& first = input.runs.at(0);
  const Html maps = map_data(input);
  return fill_page({{"title", page_title(input)},
                    {"style", Html::trusted(std::string(page_style))},
                    {"banner", verdict_banner(input)},
                    {"facts", run_facts(input)},
                    {"repairs", repair_list(input)},
                    {"criteria", criteria_section(input.analysis.assessment)},
                    {"baseline", input.baseline ? baseline_section(*input.baseline) : Html()},
                    {"notes", notes_section(input)},
                    {"signing", signing_block(input)},
                    {"printed_findings", printed_findings(input)},
                    {"distributions", distributions_section(input)},
                    {"curves", curves_section(input)},
                    {"tree", tree_section(first)},
                    {"switches", switches_section(input.analysis)},
                    {"load", load_section(input)},
                    {"counters", counters_section(input)},
                    {"inventory", inventory_section(first.source->info())},
                    {"settings", settings_section(input)},
                    {"version", program_version()},
                    {"data", maps},
                    {"script", Html::trusted(std::string(page_script))}});
}

}  // namespace fabscope
