#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/folding.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "sections.hpp"

namespace fabscope::report {
namespace {

// The headline names only the first few, and cables and switches perhaps not by GUID.
Html all_subjects(const Finding& finding) {
  std::vector<std::string> names = fold_names(finding.subjects);
  for (const std::vector<std::string>& candidate : finding.candidates)
    names.push_back(join(candidate, " - "));
  const std::string line = headline(finding);
  const auto is_shown = [&](const std::string& name) { return line.find(name) != std::string::npos; };
  if (std::ranges::all_of(names, is_shown) ||
      (finding.candidates.empty() && std::ranges::all_of(finding.subjects, is_shown)))
    return {};
  return html("<details class=printed><summary>All {}</summary><p class=names>{}</p></details>",
              finding.candidates.empty() ? counted(finding.subjects.size(), "subject")
                                         : counted(finding.candidates.size(), "candidate"),
              join(names, ", "));
}

// What a vendor needs to tell which cards are meant. Those of a whole leaf or rail are not at fault.
Html adapters_of(const Analysis& analysis, const FoldedFinding& fold) {
  constexpr std::size_t most_rows = 64;
  constexpr std::array of_adapters{FindingKind::port, FindingKind::host, FindingKind::gpu,
                                   FindingKind::miscabled};
  if (std::ranges::count(of_adapters, fold.finding.kind) == 0) return {};
  std::vector<std::vector<Html>> rows;
  for (const std::size_t member : fold.members) {
    for (const EndpointId id : analysis.scopes[member].endpoints) {
      const Endpoint& port = analysis.ports[id];
      if (rows.size() < most_rows && (port.guid != 0 || !port.pci_address.empty()))
        rows.push_back({port.name(), analysis.assessment.findings[member].id, format_guid(port.guid),
                        port.pci_address, port.board_id, port.firmware});
    }
  }
  return table({"Port", "Finding", "GUID", "PCI address", "Adapter", "Firmware"}, rows);
}

Html particulars(const Analysis& analysis, const FoldedFinding& fold) {
  return html("<p class=said><b>Seen</b>{}</p><p class=said><b>Do</b>{}</p>{}{}", fold.finding.evidence,
              fold.finding.advice, all_subjects(fold.finding), adapters_of(analysis, fold));
}

Html waiver_of(const Finding& finding) {
  if (finding.waiver.empty()) return {};
  const std::string figure =
      std::isnan(finding.measured) ? "" : fmt::format(" at {:.4g} {}", finding.measured, finding.unit);
  return html("<p class=waiver><b>Waived{}:</b> {}</p>", figure, finding.waiver);
}

std::string members_of(const FoldedFinding& fold) {
  std::vector<std::string> indices;
  for (const std::size_t member : fold.members) indices.push_back(std::to_string(member));
  return join(indices, " ");
}

}  // namespace

Html repair_list(const ReportInput& input) {
  // More would push the list's end out of a small window.
  constexpr std::size_t most_unfolded = 1;
  const std::vector<FoldedFinding> folds = fold_findings(input.analysis.assessment.findings);
  Html items;
  for (const FoldedFinding& fold : folds) {
    const Finding& finding = fold.finding;
    items += html(
        "<li class=\"finding{}\"><h3><button type=button data-findings=\"{}\" title=\"Show its cells in the "
        "heat maps\">{}</button></h3><details{}><summary>{}</summary>{}</details>{}</li>\n",
        finding.waiver.empty() ? "" : " waived", members_of(fold), headline(finding),
        folds.size() <= most_unfolded ? " open" : "",
        fold.members.size() == 1 ? finding.id : counted(fold.members.size(), "finding"),
        particulars(input.analysis, fold), waiver_of(finding));
  }
  return section("repairs", "Repair list", items.empty() ? items : html("<ol>{}</ol>", items));
}

Html printed_findings(const ReportInput& input) {
  Html items;
  std::size_t number = 0;
  for (const FoldedFinding& fold : fold_findings(input.analysis.assessment.findings)) {
    items +=
        html("<article data-findings=\"{}\"><div><h3>{}. {}</h3>{}{}</div></article>\n", members_of(fold),
             ++number, headline(fold.finding), particulars(input.analysis, fold), waiver_of(fold.finding));
  }
  return items.empty() ? items : html("<div id=printed-findings><h2>Findings</h2>{}</div>", items);
}

}  // namespace fabscope::report
