#include <fmt/core.h>

#include <memory>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "output_files.hpp"

namespace fabscope::cli {

Command report_command() {
  struct Request {
    VerdictRequest verdict{.lists_switches = true};
    std::string output;
  };
  const auto request = std::make_shared<Request>();
  std::vector<Option> options{
      result_files_option(request->verdict),
      {"-o,--output", "F.html",
       "The page to write; an earlier page is replaced. The exit status is the verdict's",
       store_in(request->output), true}};
  add_verdict_options(options, request->verdict);
  const auto run = [request](const Invocation& invocation) {
    check_page_path(request->output);
    const JudgedSet judged(request->verdict);
    judged.record_waivers();
    write_whole(request->output, report_page(judged, invocation));
    const Assessment& assessment = judged.analysis.assessment;
    fmt::print(stderr, "Wrote {}: {}, {}\n", printable(request->output), name_of(assessment.verdict),
               counted(assessment.findings.size(), "finding"));
    return exit_status_of(assessment.verdict);
  };
  return {"report", "Write one self-contained HTML page to sign, or to hand to a vendor", std::move(options),
          run};
}

}  // namespace fabscope::cli
