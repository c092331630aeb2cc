#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabscope/survey/packets.hpp"

namespace fabscope::survey {

// Where a walk starts. Only on an XDR adapter are these two devices.
struct Start {
  LocalPort subnet;
  LocalPort performance;
};

// By --device; active ports first. Throws InputError if there is none.
std::vector<Start> choose_starts(const std::vector<LocalPort>& ports, const std::string& devices);

}  // namespace fabscope::survey
