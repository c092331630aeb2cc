#include "fabscope/verdict/screening.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/host_check.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/input/text_file.hpp"

namespace fabscope {
namespace {

template <class Enum>
Enum choice_in(const std::string& path, const nlohmann::json& item, const char* key) {
  const auto text = item.at(key).get<std::string>();
  if (const std::optional<Enum> choice = from_name<Enum>(text)) return *choice;
  fail_in(path, fmt::format("the {} {} is not one of {}", key, excerpt(text), all_names<Enum>()));
}

double figure_in(const nlohmann::json& item, const char* key) {
  return item.contains(key) && !item.at(key).is_null() ? item.at(key).get<double>() : no_figure;
}

Finding finding_in(const std::string& path, const nlohmann::json& item) {
  const bool directed = item.contains("direction") && !item.at("direction").is_null();
  return identified(
      {.kind = choice_in<FindingKind>(path, item, "kind"),
       .symptom = choice_in<Symptom>(path, item, "symptom"),
       .direction = directed ? choice_in<Direction>(path, item, "direction") : Direction::none,
       .subjects = item.at("subjects").get<std::vector<std::string>>(),
       .candidates = item.value("candidates", std::vector<std::vector<std::string>>{}),
       .evidence = item.at("evidence").get<std::string>(),
       .advice = item.at("advice").get<std::string>(),
       .check = item.value("check", ""),
       .measured = figure_in(item, "measured"),
       .expected = figure_in(item, "expected"),
       .unit = item.value("unit", ""),
       .memory = item.contains("memory") ? choice_in<Memory>(path, item, "memory") : Memory::host});
}

}  // namespace

void add_excluded_hosts(const std::string& path, Assessment& screening) {
  for_each_line(read_text_file(path), [&](const Line& line) {
    const std::string_view text = trim(line.text);
    if (text.empty() || text.starts_with('#')) return;
    const std::string_view host = text.substr(0, text.find_first_of(" \t"));
    if (host.find_first_of(",;\"[/") != std::string_view::npos) {
      line.fail(fmt::format("{} is not one host's name; a tab parts it from the reason", excerpt(host)));
    }
    const std::string_view reason = trim(text.substr(host.size()));
    const bool unreachable = lower_case(reason).starts_with("unreachable");
    screening.findings.push_back(identified(
        {.kind = FindingKind::host,
         .symptom = unreachable ? Symptom::dead : Symptom::config,
         .subjects = {std::string(host)},
         .evidence = fmt::format("Left out of the run: {}", reason.empty() ? "no reason was given" : reason),
         .advice = unreachable ? "Bring the host up, and run again with it."
                               : "Run 'fabscope doctor' on the host, repair it, and run again with it.",
         .check = std::string(name_of(HostCheck::excluded_host))}));
  });
}

void add_doctor_output(const std::string& path, Assessment& screening) {
  try {
    const nlohmann::json root = nlohmann::json::parse(read_text_file(path).text);
    for (const nlohmann::json& item : root.at("findings"))
      screening.findings.push_back(finding_in(path, item));
    for (const nlohmann::json& note : root.at("notes")) screening.notes.push_back(note.get<std::string>());
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    fail_in(path, fmt::format("not the output of 'fabscope doctor --json':{}",
                              cause.substr(cause.find(']') + 1, 200)));
  }
}

}  // namespace fabscope
