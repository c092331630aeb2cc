#pragma once

#include <string>

#include "fabscope/verdict/analysis.hpp"

// The verdict for other programs: Slurm, CI systems, and the next sweep.
namespace fabscope {

// One `scontrol update` line for each host at fault, quoted for a shell, and comments for what names no host.
std::string drain_commands(const Analysis& analysis);
// The same to put these hosts back in service.
std::string resume_commands(const std::vector<std::string>& hosts);
// CSV: a row for each thing to walk to, by location. Waived findings have none.
std::string work_order_csv(const Analysis& analysis);
// Prometheus's text format. `first_run` gives the time and the labels.
std::string prometheus_text(const Analysis& analysis, const RunInfo& first_run);
// The hostlist of the other hosts that were measured.
std::string good_hosts_text(const Analysis& analysis);
// "src,dst,test" and a line for each suspect, as `sweep --pairs` reads them.
std::string suspects_csv(const Assessment& assessment);
// A test case for each criterion and each finding: what is broken or found is a failure, and what is unproven
// an error. Where those do not show the verdict, a case of its own does.
std::string junit_xml(const Assessment& assessment);

}  // namespace fabscope
