#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <regex>

#include "fabscope/core/text.hpp"
#include "fabscope/formats/formats.hpp"
#include "fabscope/store/csv_export.hpp"

namespace fabscope {
namespace {

struct Errand {
  const Finding* finding;
  const WorkSite* site;
  double pair_share;

  // A port's fault is looked into at its host first.
  [[nodiscard]] const std::string& location() const {
    return site->host.empty() ? site->switch_location : site->host_location;
  }
  [[nodiscard]] std::array<std::string_view, 5> place() const {
    return {location(), site->host, site->device, site->switch_name, site->switch_port};
  }
};

// What has no location comes last.
bool comes_first(const Errand& one, const Errand& other) {
  if (one.location().empty() != other.location().empty()) return other.location().empty();
  return std::ranges::lexicographical_compare(one.place(), other.place(), natural_less);
}

std::string csv_figure(double figure) { return std::isnan(figure) ? "" : fmt::format("{:.6g}", figure); }

// A spreadsheet would take the id 12345e6789, or the host 0042, for a number, and the port 1/9 for a date.
std::string name_field(const std::string& name) {
  static const std::regex figure(R"(0\d+|\d+[eE.:]\d+|\d+([/-]\d+){1,2})");
  constexpr std::size_t longest_figure = 32;
  return name.size() <= longest_figure && std::regex_match(name, figure) ? "'" + name : csv_text_field(name);
}

}  // namespace

std::string work_order_csv(const Analysis& analysis) {
  std::vector<Errand> errands;
  for (std::size_t index = 0; index < analysis.scopes.size(); ++index) {
    const Finding& finding = analysis.assessment.findings[index];
    for (const WorkSite& site : analysis.scopes[index].sites) {
      if (finding.waiver.empty()) errands.push_back({&finding, &site, analysis.scopes[index].pair_share});
    }
  }
  std::ranges::stable_sort(errands, comes_first);
  std::string text =
      "id,kind,symptom,direction,host,device,switch,switch_port,location,measured,expected,unit,advice,"
      "host_location,switch_location,certainty,pair_share,evidence\n";
  for (const Errand& errand : errands) {
    const Finding& finding = *errand.finding;
    const WorkSite& site = *errand.site;
    text += join({name_field(finding.id), std::string(name_of(finding.kind)),
                  std::string(name_of(finding.symptom)),
                  std::string(finding.direction == Direction::none ? "" : name_of(finding.direction)),
                  name_field(site.host), name_field(site.device), name_field(site.switch_name),
                  name_field(site.switch_port), name_field(errand.location()), csv_figure(finding.measured),
                  csv_figure(finding.expected), csv_text_field(finding.unit), csv_text_field(finding.advice),
                  name_field(site.host_location), name_field(site.switch_location),
                  finding.candidates.empty() ? "named" : "candidate", csv_figure(errand.pair_share),
                  csv_text_field(finding.evidence)},
                 ",") +
            '\n';
  }
  return text;
}

}  // namespace fabscope
