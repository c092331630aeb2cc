#pragma once

#include <functional>

#include "fabscope/report/report.hpp"
#include "html.hpp"

// The parts of the page that need no script. Each is empty where the run has nothing for it.
namespace fabscope::report {

Html verdict_banner(const ReportInput& input);
Html run_facts(const ReportInput& input);
// Every finding on a line, with what it needs folded away; and on paper, all of that after the first page.
Html repair_list(const ReportInput& input);
Html printed_findings(const ReportInput& input);
// When each stage ran, the files' checksums, what was not covered, and the lines to sign on.
Html signing_block(const ReportInput& input);
Html criteria_section(const Assessment& assessment);
Html notes_section(const ReportInput& input);
Html baseline_summary(const Baseline& baseline);
Html baseline_section(const Baseline& baseline);

Html distributions_section(const ReportInput& input);
Html curves_section(const ReportInput& input);
Html load_section(const ReportInput& input);

Html tree_section(const ReportedRun& run);
Html switches_section(const Analysis& analysis);
Html counters_section(const ReportInput& input);
Html inventory_section(const RunInfo& run);
Html settings_section(const ReportInput& input);

// "mlx5_0:1, mlx5_1:1 on cn[01-16]", a line for each set of hosts.
std::vector<std::string> folded_ports(const std::vector<std::string>& endpoint_names);
// `body` of each run that has one, under the file's name where there are several.
Html for_each_run(const ReportInput& input, const std::function<Html(const ReportedRun&)>& body);
// The size that stands for a test: its smallest for latency, its largest for bandwidth.
std::uint32_t headline_size(const RunSummary& summary, Test test);

}  // namespace fabscope::report
