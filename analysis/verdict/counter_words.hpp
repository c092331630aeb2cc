#pragma once

#include "study.hpp"

// What the verdict says of bit error rates, pauses and priorities.
namespace fabscope::verdict {

// The evidence of discards, a pause storm or a stray priority.
std::string flow_control_words(const Hypothesis& one);
void note_links(const Study& study, std::vector<std::string>& notes);
void list_link_gaps(const Study& study, std::vector<std::string>& gaps);

}  // namespace fabscope::verdict
