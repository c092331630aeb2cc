#include <fmt/core.h>

#include "fabscope/core/text.hpp"
#include "sections.hpp"

namespace fabscope::report {
namespace {

template <class Value>
std::string setting_text(const Value& value) {
  if constexpr (NamedEnum<Value>) {
    return std::string(name_of(value));
  } else if constexpr (std::is_same_v<Value, bool>) {
    return value ? "yes" : "no";
  } else if constexpr (std::is_same_v<Value, std::string> || std::is_arithmetic_v<Value>) {
    return fmt::format("{}", value);
  } else {
    constexpr std::size_t most_items = 32;
    std::vector<std::string> items;
    for (const auto& item : value) {
      if (items.size() == most_items)
        return fmt::format("{} and {} more", join(items, ", "), value.size() - most_items);
      items.push_back(setting_text(item));
    }
    return join(items, ", ");
  }
}

Html setting(std::string_view name, std::string_view value) {
  return html("<div><dt>{}</dt><dd>{}</dd></div>", name, value.empty() ? "–" : value);
}

Html effective_settings(const Settings& settings) {
  Html list;
  Settings::fields(settings, [&]<class Part>(const char* /*name*/, const Part& part) {
    Part::fields(part,
                 [&](const char* name, const auto& value) { list += setting(name, setting_text(value)); });
  });
  return list;
}

Html settings_of(const ReportedRun& run) {
  const RunInfo& info = run.source->info();
  Html list = info.origin == Origin::imported ? Html() : effective_settings(info.settings);
  for (const auto& [software, version] : info.versions) list += setting(software, version);
  return html(
      "<pre>{}</pre><details class=printed><summary>Effective settings and "
      "versions</summary>{}<dl>{}</dl></details>",
      info.command_line.empty() ? "The file records no command line." : info.command_line,
      hint("Where a setting has no value of its own, 0, -1 or a dash leaves the choice to fabscope."), list);
}

}  // namespace

Html settings_section(const ReportInput& input) {
  return section(
      "settings", "To repeat the run",
      html("{}<h3>This report</h3><pre>{}</pre>", for_each_run(input, settings_of), input.command_line));
}

}  // namespace fabscope::report
