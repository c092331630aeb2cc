#pragma once

#include <vector>

#include "evidence.hpp"

namespace fabscope::diagnosis {

struct Blame {
  std::vector<Component> candidates;
  Parts::Kind kind = Parts::Kind::port;  // of a lone pair too
  Extent extent = Extent::always;
  Cells cells;  // the bad ones
  std::size_t out_of = 0;
  float level = 0;
};

struct Localization {
  std::vector<Blame> blames;
  std::vector<float> explained;  // by cell: the level that a blame accounts for; NaN for none
  Cells open;                    // bad, with no cause

  [[nodiscard]] bool is_explained(Cell cell) const { return known(explained[cell]); }
};

// Finds the fewest causes for the bad cells of a field. The one implementation for failures, speed and
// limits.
Localization localize(const Domain& domain, const Field& field, const Evidence& evidence);

// With the blame's components, direction, extent and pairs.
Hypothesis hypothesis_of(const Domain& domain, const Blame& blame, Symptom symptom, Basis basis);

}  // namespace fabscope::diagnosis
