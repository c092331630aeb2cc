#pragma once

#include "fabscope/diagnosis/hypothesis.hpp"

namespace fabscope::verdict {

enum class Bound : std::uint8_t { least, most };

struct ClauseText {
  diagnosis::Clause clause;
  const char* name;
  const char* unit = "";
  Bound bound = Bound::least;
  const char* remedy = "";  // where it is unproven
};

const ClauseText& text_of(diagnosis::Clause clause);

}  // namespace fabscope::verdict
