#include "tidying.hpp"

#include <algorithm>
#include <set>

#include "cells.hpp"
#include "fabscope/core/text.hpp"
#include "logs.hpp"

namespace fabscope {
namespace {

// The length of "[1,0]<stdout>:" or "12: " at the start of a line.
std::size_t launcher_prefix_length(std::string_view line, bool srun_labels) {
  constexpr std::string_view tag = "<stdout>:";
  if (const std::size_t at = line.substr(0, 64).find(tag);
      line.starts_with('[') && at != std::string_view::npos)
    return at + tag.size();
  const std::size_t first = line.find_first_not_of(' ');
  const std::size_t colon = line.find_first_not_of("0123456789", first);
  return srun_labels && colon != std::string_view::npos && colon != first &&
                 line.substr(colon).starts_with(": ")
             ? colon + 2
             : 0;
}

template <class Rewrite>
TextFile with_lines(const TextFile& file, Rewrite rewrite) {
  TextFile result{.name = file.name};
  for_each_line(file, [&](const Line& line) { result.text.append(rewrite(line.text)).push_back('\n'); });
  return result;
}

// The name of "0 (cn01) ...", or nothing.
std::string name_beside_rank(const std::vector<std::string>& words) {
  const bool fits = words.size() > 2 && index_in(words[0]) >= 0 && words[1].size() > 2 &&
                    words[1].starts_with('(') && words[1].ends_with(')');
  return fits ? words[1].substr(1, words[1].size() - 2) : "";
}

}  // namespace

// "3: " may also be a matrix's row label, which is only a number.
std::optional<TextFile> without_launcher_prefixes(const TextFile& file) {
  std::size_t lines = 0;
  std::size_t labelled = 0;
  bool tagged = false;
  for_each_line(file, [&](const Line& line) {
    lines += trim(line.text).empty() ? 0 : 1;
    labelled += launcher_prefix_length(line.text, true) != 0 ? 1 : 0;
    tagged = tagged || launcher_prefix_length(line.text, false) != 0;
  });
  const bool srun_labels = 2 * labelled > lines;
  if (!tagged && !srun_labels) return std::nullopt;
  return with_lines(
      file, [&](std::string_view line) { return line.substr(launcher_prefix_length(line, srun_labels)); });
}

std::optional<TextFile> without_colours(const TextFile& file) {
  if (file.text.find("\x1b[") == std::string::npos) return std::nullopt;
  return with_lines(file, [](std::string_view line) {
    std::string plain;
    for (std::size_t at = line.find("\x1b["); at != std::string_view::npos; at = line.find("\x1b[")) {
      plain += line.substr(0, at);
      line.remove_prefix(std::min(line.find_first_not_of("0123456789;", at + 2), line.size() - 1) + 1);
    }
    return plain.append(line);
  });
}

std::optional<TextFile> with_names_for_ranks(const TextFile& file) {
  if (file.text.find(" (") == std::string::npos) return std::nullopt;
  std::vector<std::string> ranks;
  std::set<std::string> names;
  for_each_line(file, [&](const Line& line) {
    const std::vector<std::string> words = words_in(line.text);
    if (const std::string name = name_beside_rank(words); !name.empty())
      ranks.push_back(words[0]), names.insert(name);
  });
  if (ranks.size() < 2) return std::nullopt;
  return with_lines(file, [&](std::string_view line) {
    std::vector<std::string> words = words_in(line);
    if (const std::string name = name_beside_rank(words); !name.empty()) {
      words[1] = names.size() == ranks.size() ? name : name + ':' + words[0];
      return join({words.begin() + 1, words.end()}, " ");
    }
    const bool is_header =
        words.size() >= ranks.size() && std::equal(ranks.rbegin(), ranks.rend(), words.rbegin());
    return is_header ? "" : std::string(line);
  });
}

std::optional<TextFile> between_blanks(const TextFile& file) {
  bool changed = false;
  TextFile plain = with_lines(file, [&](std::string_view line) {
    if (trim(line).starts_with('#')) return std::string(line);
    std::vector<std::string> words = words_in(line.substr(0, line.find(" #")));
    const bool joins_names = words.size() > 1 && std::ranges::count(words[0], ',') == 1 &&
                             !words[0].ends_with(',') && kind_of_cell(words[0]) == CellKind::text &&
                             kind_of_cell(words[1]) == CellKind::number;
    if (joins_names) std::ranges::replace(words[0], ',', ' ');
    changed = changed || joins_names || line.find("\t\t") != std::string_view::npos;
    return join(words, " ");
  });
  return changed ? std::optional(std::move(plain)) : std::nullopt;
}

}  // namespace fabscope
