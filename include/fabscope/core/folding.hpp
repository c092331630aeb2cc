#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "fabscope/core/finding.hpp"

// Shortens for people what JSON lists part by part.
namespace fabscope {

// Findings whose figures are this close to the first's are equal: repeated readings differ by as much.
inline constexpr double folded_figure_tolerance = 0.05;

// Ports and hosts by hostlist: "cn[01-16]/mlx5_0:1", "gpu3/mlx5_0:1", "cn[17-18]".
std::vector<std::string> fold_names(const std::vector<std::string>& names);

struct FoldedFinding {
  Finding finding;                   // the first, with the subjects of all
  std::vector<std::size_t> members;  // indices of the findings that it stands for
};

// Joins the findings of ports or hosts that differ only in the host. Each keeps the place of its first
// member.
std::vector<FoldedFinding> fold_findings(const std::vector<Finding>& findings);

}  // namespace fabscope
