#pragma once

#include <string_view>

// The files of assets/, embedded by the build.
namespace fabscope::report {

extern const std::string_view page_template;  // with slots written {{name}}
extern const std::string_view page_style;
extern const std::string_view page_script;

}  // namespace fabscope::report
