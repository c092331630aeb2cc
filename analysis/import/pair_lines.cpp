// Which lines of a site's own script name the two hosts of a run. No layout is known, so the lines that recur
// before the tables are taken, and in them only words that are built like hosts' names or that vary as hosts
// do.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <map>
#include <regex>
#include <set>

#include "cells.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "host_lines.hpp"

namespace fabscope {
namespace {

constexpr const char* device_pattern =
    R"((?:mlx\d|hfi1|bnxt_re|irdma|ionic|qedr|rxe|siw|efa|cxi|hsn|ib[pP]|roce[pP]|rdmap)\w*\d|ib\d)";

// Slurm and UCX are named in a launcher's command too, but not as they sign their messages.
bool is_trouble(const Line& line, const Names& words) {
  static const std::set<std::string> trouble{"warn",    "warning", "error",  "slurmstepd",
                                             "loading", "module",  "modules"};
  static const std::regex signed_message(R"(\bsrun: |\bUCX +[A-Z]{4,5}\b)");
  return std::regex_search(line.text.begin(), line.text.end(), signed_message) ||
         std::ranges::any_of(words,
                             [](const std::string& word) { return trouble.contains(lower_case(word)); });
}

struct Candidate {
  PairLine pair;
  std::string pattern;  // the line without its hosts and numbers
  bool alike = false;   // the two names are built alike
};

std::optional<Role> role_before(const Names& words, std::size_t host) {
  return host == 0 || is_built_like_a_host(words[host - 1]) ? std::nullopt
                                                            : role_labelled(column_key(words[host - 1]));
}

Candidate candidate_of(const Line& line, const Names& words, std::size_t first, std::size_t second) {
  Candidate found{
      {line, words[first], words[second]}, "", name_shape(words[first]) == name_shape(words[second])};
  for (const std::string& word : words)
    found.pattern += word == words[first] || word == words[second] ? "@ " : name_shape(word) + ' ';
  const Names devices = devices_in(line.text);
  // Two are one for each end only if the first stands between the hosts.
  const bool one_each =
      devices.size() == 2 && std::any_of(words.begin() + first, words.begin() + second, is_device);
  if (devices.size() == 1 || one_each)
    std::tie(found.pair.src_device, found.pair.dst_device) = std::pair(devices.front(), devices.back());
  const std::optional<Role> role = role_before(words, first);
  const std::optional<Role> other = role_before(words, second);
  if (!role || !other || role->is_source == other->is_source) return found;
  PairLine& pair = found.pair;
  pair.src_is_client = role->of_perftest && other->of_perftest;
  if (other->is_source) std::swap(pair.src, pair.dst), std::swap(pair.src_device, pair.dst_device);
  return found;
}

// Two names that are built alike, or any two with a word such as "to" between them.
std::optional<Candidate> by_shape(const Line& line, const Names& words) {
  static const std::set<std::string> joins{"to",     "and", "vs",     "with",    "server",
                                           "client", "dst", "target", "receiver"};
  std::vector<std::size_t> hosts;
  std::map<std::string, std::vector<std::size_t>> of_shape;
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (!is_built_like_a_host(words[at]) || std::ranges::find(words, words[at]) != words.begin() + at)
      continue;
    hosts.push_back(at);
    of_shape[name_shape(words[at])].push_back(at);
  }
  // An address beside each name.
  const auto is_address = [&](std::size_t at) {
    return std::isdigit(static_cast<unsigned char>(words[at].front())) != 0;
  };
  if (hosts.size() == 4 && std::ranges::count_if(hosts, is_address) == 2)
    std::erase_if(hosts, is_address), of_shape.erase("#.#.#.#");
  std::erase_if(of_shape, [](const auto& entry) { return entry.second.size() < 2; });
  if (of_shape.size() == 1 && of_shape.begin()->second.size() == 2)
    return candidate_of(line, words, of_shape.begin()->second[0], of_shape.begin()->second[1]);
  const auto is_join = [](const std::string& word) {
    return word.ends_with('>') || joins.contains(lower_case(word));
  };
  if (hosts.size() != 2 || std::none_of(words.begin() + hosts[0], words.begin() + hosts[1], is_join))
    return std::nullopt;
  return candidate_of(line, words, hosts[0], hosts[1]);
}

// "cn01-cn02", or a file's name such as "osu_bw_cn01_cn02.log": two like names in one word.
std::optional<Candidate> by_joined_names(const Line& line, const Names& words) {
  static const std::regex joined(R"((?:.*[-_])?(([A-Za-z]{2,})\d+)[-_](\2\d+)(?:\.(?:log|out|txt))?)");
  std::optional<Candidate> found;
  for (const std::string& word : words) {
    std::smatch match;
    if (!std::regex_match(word, match, joined) || match.str(1) == match.str(3)) continue;
    if (found) return std::nullopt;
    found = Candidate{{line, match.str(1), match.str(3)}, name_shape(word), true};
  }
  return found;
}

// Names without digits: lines that differ in just two words, of which some stand now first and now second.
std::vector<Candidate> by_variation(const std::vector<ProseLine>& lines) {
  std::map<std::size_t, std::vector<const ProseLine*>> by_length;
  for (const auto& line : lines) by_length[line.words.size()].push_back(&line);
  std::vector<Candidate> found;
  for (const auto& [length, alike] : by_length) {
    std::map<std::size_t, std::set<std::string>> varying;
    for (std::size_t at = 0; at < length; ++at) {
      for (const auto* line : alike) varying[at].insert(line->words[at]);
      if (varying[at].size() < 2 || kind_of_cell(*varying[at].begin()) == CellKind::number) varying.erase(at);
    }
    if (varying.size() != 2) continue;
    const auto& [first, second] = std::pair(*varying.begin(), *varying.rbegin());
    if (std::ranges::find_first_of(first.second, second.second) == first.second.end()) continue;
    std::map<std::string, std::set<std::string>> partners;
    for (const auto* line : alike) {
      partners[line->words[first.first]].insert(line->words[second.first]);
      partners[line->words[second.first]].insert(line->words[first.first]);
    }
    // Two words that stand only with each other are a caption of the same length.
    const bool has_many =
        std::ranges::any_of(partners, [](const auto& one) { return one.second.size() > 1; });
    for (const auto* line : alike) {
      const std::string& src = line->words[first.first];
      const std::string& dst = line->words[second.first];
      if (src != dst && (!has_many || partners[src].size() > 1 || partners[dst].size() > 1))
        found.push_back(candidate_of(line->line, line->words, first.first, second.first));
    }
  }
  return found;
}

std::vector<PairLine> pairs_on_one_line(const std::vector<ProseLine>& lines, std::size_t last_stretch) {
  std::map<std::size_t, std::size_t> stretch_of;  // by line number
  std::vector<Candidate> candidates;
  for (const auto& [line, words, stretch] : lines) {
    stretch_of[line.number] = stretch;
    std::optional<Candidate> found = by_shape(line, words);
    if (!found) found = by_joined_names(line, words);
    if (found) candidates.push_back(std::move(*found));
  }
  if (std::vector<Candidate> varied = by_variation(lines); varied.size() > candidates.size())
    candidates = std::move(varied);

  // Each table chooses among the lines above it: a pattern that names many pairs, then like names, then the
  // nearest.
  std::map<std::string, std::set<std::pair<std::string, std::string>>> pairs_of;
  for (const Candidate& one : candidates) pairs_of[one.pattern].emplace(one.pair.src, one.pair.dst);
  const auto merit = [&](const Candidate& one) { return std::pair(pairs_of[one.pattern].size(), one.alike); };
  std::size_t most_pairs = 0;
  std::map<std::size_t, const Candidate*> chosen;
  for (const Candidate& one : candidates) {
    const std::size_t stretch = stretch_of[one.pair.line.number];
    if (stretch == last_stretch) continue;
    most_pairs = std::max(most_pairs, merit(one).first);
    if (const Candidate*& best = chosen[stretch]; best == nullptr || merit(one) >= merit(*best)) best = &one;
  }
  // Where others vary, a line that always names the same two is a banner.
  std::set<std::string> patterns;
  for (const auto& [stretch, one] : chosen) {
    if (most_pairs == 1 || merit(*one).first > 1 || one->alike) patterns.insert(one->pattern);
  }
  std::vector<PairLine> found;
  for (const Candidate& one : candidates) {
    if (patterns.contains(one.pattern)) found.push_back(one.pair);
  }
  std::ranges::sort(found, {}, [](const PairLine& one) { return one.line.number; });
  return found;
}

// "Node1: node01" is no pair, and "client=cn01 server=cn02" is one.
bool names_one_end(const ProseLine& prose) {
  const std::optional<RoleLine> role = role_line_of(prose);
  if (!role) return false;
  const Names rest(std::ranges::find(prose.words, role->host), prose.words.end());
  const auto is_other_end = [&](const std::string& word) {
    const std::optional<Role> other = role_labelled(column_key(word));
    return other && word != role->host && other->is_source != role->role.is_source;
  };
  return !by_shape(prose.line, rest) && std::ranges::none_of(rest, is_other_end);
}

// Where both forms introduce the tables, they must agree. An address or a domain says nothing against a name.
void refuse_other_hosts(const RoleLines& roles, const std::vector<PairLine>& pairs) {
  const auto is_address = [](const std::string& host) { return name_shape(host) == name_shape("10.0.0.1"); };
  const auto key = [](const std::string& host) { return lower_case(host.substr(0, host.find('.'))); };
  std::set<std::string> hosts;
  for (const PairLine& pair : pairs) {
    if (is_address(pair.src) || is_address(pair.dst)) return;
    hosts.insert({key(pair.src), key(pair.dst)});
  }
  for (const RoleLine& one : roles) {
    if (!is_address(one.host) && !hosts.contains(key(one.host)))
      one.line.fail(
          fmt::format("this line and line {} name different hosts; have the script print one of them",
                      pairs.front().line.number));
  }
}

}  // namespace

bool is_device(const std::string& word) {
  static const std::regex device(device_pattern);
  return std::regex_match(word, device);
}

bool is_built_like_a_host(const std::string& word) {
  static const std::regex host(R"([A-Za-z][A-Za-z0-9._-]*|\d{1,3}(\.\d{1,3}){3})");
  static const std::regex other(R"(v\d[\d.]*|x86_64|aarch64|rank\d+|.*\.(log|out|txt|sh|so|c|cpp))",
                                std::regex::icase);
  return word.find_first_of("0123456789") != std::string::npos && std::regex_match(word, host) &&
         !is_device(word) && !std::regex_match(word, other);
}

Names names_in(std::string_view line) {
  static const std::regex name(R"([\w.-]*\w\[[\d,-]+\][\w.-]*|\w([\w.-]*\w)?|<?[-=]+>)");
  Names words;
  for (const std::string& word : words_in(line)) {
    if (word.starts_with('/') || word.starts_with("./") || word.find("=/") != std::string::npos) continue;
    for (auto match = std::sregex_iterator(word.begin(), word.end(), name); match != std::sregex_iterator();
         ++match) {
      try {
        const bool is_list = match->str().find('[') != std::string::npos;
        std::ranges::copy(is_list ? expand_hostlist(match->str(), 2) : Names{match->str()},
                          std::back_inserter(words));
      } catch (const InputError&) {
        return {};  // more hosts than a pair
      }
    }
  }
  // A host's name on the fabric.
  static const std::regex suffix(R"(-(ib|ipoib|hsn|roce)\d*$)");
  for (std::string& word : words) word = std::regex_replace(word, suffix, "");
  return words;
}

std::vector<std::string> devices_in(std::string_view line) {
  // "cn01-ib0" is a host.
  static const std::regex named(fmt::format(
      R"((?:^|[^\w-])(?:({})(?:(?::| +-i *| +--ib-port[ =])(\d))?|[Rr]ail[ =_:#]*(\d+))(?![\w-]))",
      device_pattern));
  const std::string text(line.substr(0, longest_pair_line));
  Names adapters;
  Names rails;
  for (auto match = std::sregex_iterator(text.begin(), text.end(), named); match != std::sregex_iterator();
       ++match) {
    const bool is_rail = (*match)[3].matched;
    const std::string name = is_rail ? fmt::format("rail{}:1", match->str(3))
                                     : match->str(1) + ':' + ((*match)[2].matched ? match->str(2) : "1");
    Names& own = is_rail ? rails : adapters;
    if (std::ranges::count(own, name) == 0) own.push_back(name);
  }
  // Beside an adapter, an IPoIB interface is the launcher's own.
  const auto is_interface = [](const std::string& name) {
    return name.starts_with("ib") && std::isdigit(static_cast<unsigned char>(name[2])) != 0;
  };
  if (!std::ranges::all_of(adapters, is_interface)) std::erase_if(adapters, is_interface);
  return adapters.empty() ? rails : adapters;
}

std::vector<PairLine> find_pair_lines(const std::vector<std::vector<Line>>& stretches) {
  std::vector<ProseLine> lines;
  for (std::size_t stretch = 0; stretch < stretches.size(); ++stretch) {
    for (const Line& line : stretches[stretch]) {
      Names words = line.text.size() > longest_pair_line ? Names{} : names_in(line.text);
      if (!words.empty() && !is_trouble(line, words)) lines.push_back({line, std::move(words), stretch});
    }
  }
  const std::size_t last_stretch = stretches.size() - 1;
  const auto of_one_end = std::stable_partition(lines.begin(), lines.end(), std::not_fn(names_one_end));
  const RoleLines roles = find_role_lines({of_one_end, lines.end()}, last_stretch);
  lines.erase(of_one_end, lines.end());
  std::vector<PairLine> pairs = pairs_on_one_line(lines, last_stretch);

  // The form that stands above fewer tables is a banner or a message.
  std::set<std::size_t> under_roles;
  std::set<std::size_t> under_pairs;
  for (const RoleLine& one : roles) under_roles.insert(one.stretch);
  for (const PairLine& pair : pairs)
    under_pairs.insert(std::ranges::lower_bound(lines, pair.line.number, {}, [](const ProseLine& one) {
                         return one.line.number;
                       })->stretch);
  under_roles.erase(last_stretch);
  under_pairs.erase(last_stretch);
  if (under_roles.size() > under_pairs.size()) {
    for (std::size_t stretch = 0; stretch < last_stretch; ++stretch) {
      if (!under_roles.contains(stretch)) refuse_unread_labels(stretches[stretch], roles.front().role.family);
    }
    return pair_off(roles, last_stretch);
  }
  if (!pairs.empty() && under_roles.size() == under_pairs.size()) refuse_other_hosts(roles, pairs);
  return pairs;
}

}  // namespace fabscope
