// The lines of a log that tell of a run without a result.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <regex>
#include <set>

#include "cells.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "logs.hpp"

namespace fabscope {

void note_lost_runs(const TextFile& file, Log& log) {
  static const std::regex of_script(
      R"(\b(error|fail(ed|ure)?|skip(ped|ping)?|timed out|timeout(?![ =]+[-\d])|killed|abort(ed)?|)"
      R"(unreachable|no route)\b)",
      std::regex::icase);
  // Harmless warnings use these too, so they count only of a host that has no reading.
  static const std::regex of_silent_host(R"(\b(refused|denied|unable|cannot|could not|is down)\b)",
                                         std::regex::icase);
  static const std::regex none_of_them(R"(\b(0|no) (fail|error|skip)\w*|\b(fail|error|skip)\w* ?[:=] ?0\b)",
                                       std::regex::icase);
  static const std::regex of_tool(
      R"(Couldn't (connect|read|get|set|create)|Completion with error|Failed to (exchange|complete|modify)|)"
      R"(Unable to (init|open|find)|state is Down|RTE was unable|mpirun was unable)");
  std::set<std::string> measured;
  std::set<std::pair<std::string, std::string>> pairs;
  for (const LoggedReading& reading : log.readings) {
    const std::string src = reading.src.substr(0, reading.src.find('/'));
    const std::string dst = reading.dst.substr(0, reading.dst.find('/'));
    measured.insert({src, dst});
    pairs.insert({{src, dst}, {dst, src}});
  }
  std::set<std::string> shapes;
  for (const std::string& host : measured) shapes.insert(name_shape(host));
  bool found = false;
  for_each_line(file, [&](const Line& line) {
    const std::string text(trim(line.text).substr(0, longest_pair_line));
    const bool is_chatter = text.find("INFO") != std::string::npos || text.find("WARN") != std::string::npos;
    if (found || is_chatter ||
        std::ranges::count_if(text, [](unsigned char letter) { return std::isalpha(letter) != 0; }) == 0)
      return;
    Names hosts = names_in(text);
    std::erase_if(hosts, [&](const std::string& word) { return !shapes.contains(name_shape(word)); });
    const bool names_a_silent_pair =
        hosts.size() == 2 && hosts[0] != hosts[1] && !pairs.contains({hosts[0], hosts[1]});
    const bool names_a_silent_host =
        std::ranges::any_of(hosts, [&](const std::string& host) { return !measured.contains(host); });
    found = names_a_silent_pair || std::regex_search(text, of_tool) ||
            (names_a_silent_host && std::regex_search(text, of_silent_host)) ||
            (!hosts.empty() && std::regex_search(std::regex_replace(text, none_of_them, ""), of_script));
    if (found)
      log.gaps.push_back(fmt::format("{}, line {}: a run may have been lost: {}", printable(file.name),
                                     line.number, excerpt(text)));
  });
}

}  // namespace fabscope
