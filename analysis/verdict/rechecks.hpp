#pragma once

#include "blame.hpp"
#include "fabscope/verdict/suspects.hpp"

// Chooses what the retest measures.
namespace fabscope::verdict {

void recheck_failures(const Domain& domain, const Blame& blame, Suspects& suspects);
void recheck_speed(const Domain& domain, const Field& field, const Localization& found, Suspects& suspects);
// A bounded sample of these cells.
void recheck_cells(const Domain& domain, const Field& field, const Cells& cells, Suspects& suspects);
// The nearest pairs that measured well, with no endpoint in two of them.
std::vector<Recheck> near_pairs(const Domain& domain, const Field& field);

}  // namespace fabscope::verdict
