#pragma once

#include <string>

#include "judged_set.hpp"

namespace fabscope::cli {

// Throws InputError, before any work is done, if -o cannot take a page or names another kind of file.
void check_page_path(const std::string& path);
// By rename, so that a full disk leaves the earlier file, and never half of one. A pipe, a device or a link
// is written through.
void write_whole(const std::string& path, const std::string& text);

std::string report_page(const JudgedSet& judged, const Invocation& invocation);

}  // namespace fabscope::cli
