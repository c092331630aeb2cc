#pragma once

#include <string_view>
#include <vector>

#include "fabscope/campaign/campaign.hpp"
#include "fabscope/cli/command.hpp"
#include "fabscope/core/settings.hpp"

namespace fabscope::cli {

// What `sweep` and `simulate` both take.
struct RunOptions {
  Settings settings;
  CampaignOptions campaign;
  std::string pairs_path;
  std::map<std::string, std::string> earlier_flags;  // of the run that --resume or --retest goes on with
};

// The host's, then one kind of GPU's.
std::vector<Memory> parse_memory_list(const std::string& text);

// `options` must outlive the rows.
std::vector<Option> run_option_rows(RunOptions& options);

// Call it once, in one process, before anything else. It reads --pairs, takes the settings of a resumed run
// from its file, refuses flags that do not go together, names the output and checks its path. Throws
// InputError.
void complete_run_options(RunOptions& options, const Invocation& invocation);

// A run with its start time, command line, flags, settings and the program's version. The caller adds the
// rest.
RunInfo begin_run_info(const RunOptions& options, const Invocation& invocation);

}  // namespace fabscope::cli
