// Logs that give each end of a run a line of its own, as "Server: cn01" and "Client: cn02" do. One line too
// many or too few would give tables to the wrong hosts, so the lines must pair off, or the log is refused.
#include <algorithm>
#include <cctype>
#include <map>
#include <regex>
#include <set>

#include "cells.hpp"
#include "fabscope/core/text.hpp"
#include "host_lines.hpp"

namespace fabscope {
namespace {

bool starts_with_a_digit(const std::string& word) {
  return !word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) != 0;
}

// Whether a colon or an equals sign stands right before the word.
bool is_assigned(std::string_view line, const std::string& word) {
  for (std::size_t at = line.find(word); at != std::string_view::npos; at = line.find(word, at + 1)) {
    const std::string_view before = trim(line.substr(0, at));
    if (before.ends_with(':') || before.ends_with('=')) return true;
  }
  return false;
}

// "Server: ready" is a remark if it stands above every table. An address is one beside a name.
void drop_remarks(RoleLines& lines, std::size_t last_stretch) {
  std::set<std::size_t> above_tables;
  std::map<std::pair<bool, std::string>, std::set<std::size_t>> stretches_of;
  std::set<bool> named_ends;
  for (const RoleLine& one : lines) {
    if (is_built_like_a_host(one.host) && !starts_with_a_digit(one.host))
      named_ends.insert(one.role.is_source);
    if (one.stretch == last_stretch) continue;
    above_tables.insert(one.stretch);
    stretches_of[{one.role.is_source, one.host}].insert(one.stretch);
  }
  std::erase_if(lines, [&](const RoleLine& one) {
    if (!named_ends.contains(one.role.is_source)) return false;
    return starts_with_a_digit(one.host) ||
           (!is_built_like_a_host(one.host) && stretches_of[{one.role.is_source, one.host}] == above_tables);
  });
}

Names hosts_at_both_ends(const RoleLines& lines) {
  std::set<std::string> sources;
  std::set<std::string> destinations;
  for (const RoleLine& one : lines) (one.role.is_source ? sources : destinations).insert(one.host);
  Names both;
  std::ranges::set_intersection(sources, destinations, std::back_inserter(both));
  return both;
}

// "Source: perftest-24" with "Target: NDR200" does not, nor does Open MPI's "Local host:" by itself.
bool names_hosts(const RoleLines& lines) {
  const auto are_hosts = [](const RoleLine& one, const RoleLine& next) {
    return one.role.is_source != next.role.is_source && is_built_like_a_host(one.host) &&
           is_built_like_a_host(next.host) &&
           (one.role.of_perftest || name_shape(one.host) == name_shape(next.host));
  };
  return std::ranges::adjacent_find(lines, are_hosts) != lines.end() || !hosts_at_both_ends(lines).empty();
}

PairLine pair_of(const RoleLine& first, const RoleLine& second) {
  const RoleLine& src = first.role.is_source ? first : second;
  const RoleLine& dst = first.role.is_source ? second : first;
  PairLine pair{.line = first.line,
                .src = src.host,
                .dst = dst.host,
                .last_number = second.line.number,
                .src_is_client = src.role.of_perftest};
  const Names near = devices_in(src.line.text);
  const Names far = devices_in(dst.line.text);
  if (near.size() == 1 && far.size() == 1) pair.src_device = near.front(), pair.dst_device = far.front();
  return pair;
}

}  // namespace

std::optional<Role> role_labelled(const std::string& key) {
  static const std::regex label(
      "(?:start|starting|running|launching)?"
      "(?:(client)|(server)|(source|src|sender|initiator)|(destination|dest|dst|receiver|target|responder)|"
      "(from)|(to)|(local)|(remote)|((?:host|node)[1a])|((?:host|node)[2b]))"
      "(?:node|host|name|machine|ip|address|addr)*(?:is|on|at)?");
  std::smatch match;
  if (!std::regex_match(key, match, label)) return std::nullopt;
  // The groups come in twos, the source first.
  std::size_t group = 0;
  while (!match[group + 1].matched) ++group;
  const std::string word = match[group + 1];
  return Role{
      .family = group / 2,
      .is_source = group % 2 == 0,
      .of_perftest = word == "client" || word == "server" || word == "initiator" || word == "responder"};
}

std::optional<RoleLine> role_line_of(const ProseLine& prose) {
  const auto is_stamp = [](const std::string& word) {
    return starts_with_a_digit(word) || column_key(word).empty() || lower_case(word) == "info";
  };
  constexpr std::ptrdiff_t most_label_words = 5;
  const Names& words = prose.words;
  const auto first = std::ranges::find_if_not(words, is_stamp);
  for (std::ptrdiff_t count = std::min(most_label_words, words.end() - first - 1); count > 0; --count) {
    const auto host = first + count;
    const std::optional<Role> role = role_labelled(column_key(join({first, host}, "")));
    if (!role) continue;
    // "node1 node2" is a pair, and "Server started" is prose.
    const bool is_plain = is_built_like_a_host(*host) && !is_built_like_a_host(*first);
    const bool is_marked = is_assigned(prose.line.text, *host) && !starts_with_a_digit(*host) &&
                           (is_built_like_a_host(*host) || host + 1 == words.end());
    if ((!is_plain && !is_marked) || is_device(*host)) return std::nullopt;
    return RoleLine{prose.line, prose.stretch, *role, *host};
  }
  return std::nullopt;
}

RoleLines find_role_lines(const std::vector<ProseLine>& prose, std::size_t last_stretch) {
  std::map<std::size_t, RoleLines> families;
  for (const ProseLine& one : prose) {
    if (std::optional<RoleLine> line = role_line_of(one)) families[line->role.family].push_back(*line);
  }
  RoleLines found;
  for (auto& [family, lines] : families) {
    drop_remarks(lines, last_stretch);
    if (names_hosts(lines)) found.insert(found.end(), lines.begin(), lines.end());
  }
  return found;
}

std::vector<PairLine> pair_off(const RoleLines& lines, std::size_t last_stretch) {
  const bool takes_any_word = !std::ranges::all_of(hosts_at_both_ends(lines), is_built_like_a_host);
  for (const RoleLine& one : lines) {
    if (one.role.family != lines.front().role.family)
      one.line.fail("labels of two kinds name the hosts in this log; have the script print one kind");
    if (!takes_any_word && !is_built_like_a_host(one.host))
      one.line.fail(excerpt(one.host) + " may be a host or prose; name both hosts on one line, as 'a to b'");
  }
  std::vector<PairLine> pairs;
  std::optional<Line> parted;  // by a table from its partner: where a stray line first shows
  for (std::size_t at = 0; at < lines.size(); at += 2) {
    const RoleLine& first = lines[at];
    const bool is_last = at + 1 == lines.size();
    if (is_last && first.stretch == last_stretch) {
      pairs.push_back({.line = first.line});  // the log was cut here
    } else if (is_last || lines[at + 1].role.is_source == first.role.is_source) {
      refuse_lone_host(parted.value_or(first.line));
    } else {
      if (!parted && first.stretch != lines[at + 1].stretch) parted = first.line;
      pairs.push_back(pair_of(first, lines[at + 1]));
    }
  }
  return pairs;
}

void refuse_unread_labels(const std::vector<Line>& stretch, std::size_t family) {
  std::map<bool, Line> labelled;  // by end
  for (const Line& line : stretch) {
    for (const std::string& word : names_in(line.text.substr(0, longest_pair_line))) {
      const std::optional<Role> role = role_labelled(column_key(word));
      if (!role || role->family != family) continue;
      labelled.emplace(role->is_source, line);
      break;
    }
  }
  if (labelled.size() == 2)
    labelled.at(true).fail(
        "this line may name a host, but is not understood; name both hosts on one line, as 'a to b'");
}

void refuse_lone_host(const Line& line) {
  line.fail(
      "this line names one host, and no line next to it the other; have the script print both before each "
      "run");
}

}  // namespace fabscope
