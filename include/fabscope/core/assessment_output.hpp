#pragma once

#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/finding.hpp"

namespace fabscope {

// "fabscope: MESSAGE" on standard error, made safe for a terminal.
void print_error(std::string_view message);

ExitStatus exit_status_of(Verdict verdict);
// Ten hex digits that depend only on the kind, the symptom, the check and the set of subjects or candidates.
std::string finding_id(const Finding& finding);
// The hosts of the ports and hosts among its subjects or candidates, in natural order.
std::vector<std::string> hosts_named_by(const Finding& finding);
// Sets `hosts` and `id` from the other members.
Finding identified(Finding finding);

std::size_t count_waived(const Assessment& assessment);

// "port cn[07-09]/mlx5_1:1: slow (rx)". A long list of names is cut short.
std::string headline(const Finding& finding);

// A criterion's limit and measured figure with their unit, in enough digits to tell them apart; "-" for none.
struct CriterionFigures {
  std::string limit;
  std::string measured;
};
CriterionFigures figures_of(const Criterion& criterion);
// "cn01/mlx5_0:1 to cn09/mlx5_0:1 (write_bw)"
std::string describe(const Suspect& suspect);

// The verdict, the criteria, the folded findings, the first suspects and the notes, for a terminal.
std::string assessment_text(const Assessment& assessment);
std::string assessment_json(const Assessment& assessment);
// The same, with `ports`.
std::string doctor_json(const Assessment& assessment, const std::vector<Endpoint>& ports);

}  // namespace fabscope
