// Logs that give each end of a run a line of its own, as "Server: cn01" and "Client: cn02" do. Only a known
// label marks a host, so "License server: lic01" names none.
#include <algorithm>
#include <cctype>
#include <map>
#include <regex>
#include <set>

#include "fabscope/core/text.hpp"
#include "host_lines.hpp"

namespace fabscope {
namespace {

bool starts_with_a_digit(const std::string& word) {
  return !word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) != 0;
}

struct RoleLine {
  const ProseLine* prose = nullptr;
  std::string label;
  Role role;
  std::string host;  // empty if the word after the label may be prose
};

using RoleLines = std::vector<RoleLine>;

// Whether a colon or an equals sign stands right before the word.
bool is_assigned(std::string_view line, const std::string& word) {
  for (std::size_t at = line.find(word); at != std::string_view::npos; at = line.find(word, at + 1)) {
    const std::string_view before = trim(line.substr(0, at));
    if (before.ends_with(':') || before.ends_with('=')) return true;
  }
  return false;
}

std::optional<RoleLine> role_line_of(const ProseLine& prose) {
  const auto is_stamp = [](const std::string& word) {
    return starts_with_a_digit(word) || column_key(word).empty() || lower_case(word) == "info";
  };
  const auto is_other_host = [](const std::string& word) {
    return is_built_like_a_host(word) && !starts_with_a_digit(word);
  };
  constexpr std::ptrdiff_t most_label_words = 5;
  const Names& words = prose.words;
  const auto first = std::ranges::find_if_not(words, is_stamp);
  for (std::ptrdiff_t count = std::min(most_label_words, words.end() - first - 1); count > 0; --count) {
    const auto host = first + count;
    const std::string label = column_key(join({first, host}, ""));
    const std::optional<Role> role = role_labelled(label);
    if (!role) continue;
    // "node1 node2" is a pair, and "Server started" is prose.
    const bool is_plain = is_built_like_a_host(*host) && !is_built_like_a_host(*first);
    const bool is_marked = is_assigned(prose.line.text, *host) && !starts_with_a_digit(*host) &&
                           (is_built_like_a_host(*host) || host + 1 == words.end());
    if ((!is_plain && !is_marked) || is_device(*host) || std::any_of(host + 1, words.end(), is_other_host))
      return std::nullopt;
    return RoleLine{&prose, label, *role, *host};
  }
  return std::nullopt;
}

// A script may print an end's name and its address. Of each end's labels, that with the most hosts is kept.
void keep_one_label_each(RoleLines& lines) {
  for (const bool is_source : {true, false}) {
    std::map<std::string, std::set<std::string>> hosts_of;
    for (const RoleLine& one : lines) {
      if (one.role.is_source == is_source) hosts_of[one.label].insert(one.host);
    }
    const auto best = std::ranges::max_element(hosts_of, {}, [](const auto& entry) {
      const std::string& host = *entry.second.begin();
      return std::tuple(entry.second.size(), is_built_like_a_host(host), !starts_with_a_digit(host));
    });
    std::erase_if(lines, [&](const RoleLine& one) {
      return one.role.is_source == is_source && one.label != best->first;
    });
  }
}

// Words without a digit are hosts only where all are such, and one stands now at this end and now at that.
// Otherwise a line such as "Server: ready" is passed over beside a name, and elsewhere leaves its end
// unknown.
void forget_prose(RoleLines& lines, std::size_t last_stretch) {
  std::set<std::string> sources;
  std::set<std::pair<std::size_t, bool>> named;
  for (const RoleLine& one : lines) {
    if (one.role.is_source) sources.insert(one.host);
    if (is_built_like_a_host(one.host)) named.emplace(one.prose->stretch, one.role.is_source);
  }
  const auto changes_ends = [&](const RoleLine& one) {
    return !one.role.is_source && sources.contains(one.host);
  };
  if (named.empty() && std::ranges::any_of(lines, changes_ends)) return;
  for (RoleLine& one : lines) {
    if (!is_built_like_a_host(one.host)) one.host.clear();
  }
  std::erase_if(lines, [&](const RoleLine& one) {
    const std::size_t stretch = one.prose->stretch;
    return one.host.empty() && (stretch == last_stretch || named.contains({stretch, one.role.is_source}));
  });
}

PairLine pair_of(const RoleLine& one, const RoleLine& other, const Line& first) {
  PairLine pair{.line = first, .last_number = other.prose->line.number};
  if (one.host.empty() || other.host.empty()) return pair;
  const RoleLine& src = one.role.is_source ? one : other;
  const RoleLine& dst = one.role.is_source ? other : one;
  pair.src = src.host;
  pair.dst = dst.host;
  pair.src_is_client = src.role.of_perftest;
  const Names near = devices_in(src.prose->line.text);
  const Names far = devices_in(dst.prose->line.text);
  if (near.size() == 1 && far.size() == 1) pair.src_device = near.front(), pair.dst_device = far.front();
  return pair;
}

// The end that comes first holds until it is named again, as in an outer loop, and each line of the other
// makes a pair. A server may print its own table between the two.
std::vector<PairLine> pair_up(const RoleLines& lines, std::size_t last_stretch) {
  const auto is_outer = [&](const RoleLine& one) {
    return one.role.is_source == lines.front().role.is_source;
  };
  const auto are_inner = [&](const RoleLine& one, const RoleLine& next) {
    return !is_outer(one) && !is_outer(next);
  };
  const bool has_outer_loop = std::ranges::adjacent_find(lines, are_inner) != lines.end();
  std::vector<PairLine> pairs;
  auto outer = lines.begin();
  for (auto one = lines.begin(); one != lines.end(); ++one) {
    if (!is_outer(*one)) {
      pairs.push_back(pair_of(*outer, *one, (one == outer + 1 ? outer : one)->prose->line));
      continue;
    }
    outer = one;
    const auto next = one + 1;
    if (next != lines.end() &&
        (!is_outer(*next) || (next->host == one->host && next->prose->stretch == one->prose->stretch)))
      continue;
    // An outer loop's last host has no partner left.
    const bool has_table = one->prose->stretch < (next == lines.end() ? last_stretch : next->prose->stretch);
    if (has_table || !has_outer_loop) pairs.push_back({.line = one->prose->line});
  }
  return pairs;
}

}  // namespace

std::optional<Role> role_labelled(const std::string& key) {
  static const std::regex label(
      "(?:start|starting|running|launching)?"
      "(?:(client|initiator)|(server|responder)|(source|src|sender|from|local|(?:host|node)[1a])|"
      "destination|dest|dst|receiver|target|to|remote|(?:host|node)[2b])"
      "(?:node|host|name|machine|ip|address|addr)*(?:is|on|at)?");
  std::smatch match;
  if (!std::regex_match(key, match, label)) return std::nullopt;
  return Role{.is_source = match[1].matched || match[3].matched,
              .of_perftest = match[1].matched || match[2].matched};
}

RolePairs pairs_by_roles(const std::vector<ProseLine>& prose, std::size_t last_stretch) {
  RoleLines lines;
  for (const ProseLine& one : prose) {
    if (std::optional<RoleLine> line = role_line_of(one)) lines.push_back(std::move(*line));
  }
  RolePairs found;
  for (const RoleLine& one : lines) found.line_numbers.insert(one.prose->line.number);
  keep_one_label_each(lines);
  forget_prose(lines, last_stretch);
  found.pairs = pair_up(lines, last_stretch);
  return std::ranges::any_of(found.pairs, &PairLine::is_named) ? found : RolePairs{};
}

}  // namespace fabscope
