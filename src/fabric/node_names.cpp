#include "node_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <unordered_map>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/files.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

bool has_digit(std::string_view word) { return word.find_first_of("0123456789") != std::string_view::npos; }

bool is_known_device(std::string_view word) {
  static constexpr std::array prefixes{"hca", "mlx", "mthca", "qib",  "hfi",
                                       "ib",  "opa", "roce",  "bnxt", "ipath"};
  return has_digit(word) && std::any_of(prefixes.begin(), prefixes.end(),
                                        [&](const char* prefix) { return Scanner(word).take(prefix); });
}

bool is_host_name(std::string_view word) {
  const std::string lower = lower_case(word);
  const bool plain = std::all_of(lower.begin(), lower.end(), [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.' || letter >= 0x80;
  });
  return plain && !lower.empty() && lower != "localhost" && !lower.starts_with("localhost.") &&
         !lower.starts_with("hca-");
}

// `by_site`: the text comes from the site's own map, so its first word is a host whatever follows.
void take_host_and_device(FabricNode& node, std::string text, bool by_site) {
  std::replace(text.begin(), text.end(), '/', ' ');
  Scanner scanner(text);
  const std::string_view host = scanner.word();
  std::vector<std::string_view> others;
  while (!scanner.rest().empty()) others.push_back(scanner.word());
  auto device = std::find_if(others.begin(), others.end(), is_known_device);
  if (!by_site && others.size() == 1 && has_digit(others.front())) device = others.begin();

  const std::string lower = lower_case(text);
  const bool from_factory = lower.find("mellanox technologies") != std::string::npos ||
                            lower.find(" connectx") != std::string::npos;
  const bool device_follows = device != others.end() && device == others.begin();
  if (!is_host_name(host) || (from_factory && !device_follows)) return;
  if (!by_site && !others.empty() && device == others.end()) return;
  node.host = host;
  if (device != others.end()) node.device = *device;
}

using NameMap = std::unordered_map<std::uint64_t, std::string>;

NameMap parse_name_map(const TextFile& file, SkippedLines& skipped) {
  NameMap names;
  for_each_line(file, [&](const Line& line) {
    const std::string_view text = trim(line.text);
    if (text.empty() || text.starts_with('#')) return;
    const std::size_t gap = std::min(text.find_first_of(" \t,;", 1), text.size());
    std::string_view key = text.substr(0, gap);
    if (key.size() > 2 && key.starts_with('"') && key.ends_with('"')) key = key.substr(1, key.size() - 2);
    const std::optional<std::uint64_t> guid = parse_node_guid(key);
    if (!guid) return skipped.add(line);
    Scanner scanner(text.substr(std::min(text.find_first_not_of(" \t,;", gap), text.size())));
    const std::string_view unquoted = scanner.rest().substr(0, scanner.rest().find_first_of("#,;"));
    const std::string_view name = trim(scanner.quoted().value_or(unquoted));
    if (name.empty()) line.fail(fmt::format("the GUID {} has no name after it", format_guid(*guid)));
    if (name.starts_with('"')) line.fail("the name's closing quote is missing");
    const std::string& first = names.emplace(*guid, name).first->second;
    if (first != name) {
      line.fail(fmt::format("{} is named both {} and {}", format_guid(*guid), excerpt(first), excerpt(name)));
    }
  });
  if (names.empty())
    fail_in(file.name, "it is no node name map: no line has the form 0x0002c90300080e84 \"name\"");
  return names;
}

NameMap::const_iterator find_mapped_name(const NameMap& names, const FabricNode& node) {
  auto entry = names.find(node.guid);
  for (std::uint32_t port = 1; entry == names.end() && port < node.ports.size(); ++port) {
    const std::uint64_t guid = node.ports[port].guid;
    if (guid != 0) entry = names.find(guid);
    // `ibnetdiscover -p` has only port GUIDs, and up to ConnectX-3 those count on from the node's.
    if (entry == names.end() && guid == node.guid && guid != 0 && node.host.empty())
      entry = names.find(guid - port);
  }
  return entry;
}

}  // namespace

std::optional<std::uint64_t> parse_node_guid(std::string_view text) {
  Scanner scanner(text);
  const bool marked = scanner.take("0x");
  if (!marked && !scanner.take("s-") && !scanner.take("h-")) scanner.take("r-");
  std::string digits(trim(scanner.rest()));
  std::erase(digits, ':');
  if (!marked && digits.size() != 16) return std::nullopt;
  Scanner number(digits);
  const std::optional<std::uint64_t> guid = number.hexadecimal();
  return number.rest().empty() ? guid : std::nullopt;
}

void set_description(FabricNode& node, std::string_view description) {
  node.name = trim(description);
  if (node.kind != NodeKind::adapter) return;
  if (Scanner(description).skip_past("aggregation node")) {
    node.kind = NodeKind::aggregation_node;
  } else {
    take_host_and_device(node, node.name, false);
  }
}

void set_mapped_name(FabricNode& node, std::string_view name) {
  node.name = trim(name);
  if (node.kind == NodeKind::adapter) take_host_and_device(node, node.name, true);
}

void apply_node_name_map(const TextFile& file, Fabric& fabric) {
  SkippedLines skipped;
  const NameMap names = parse_name_map(file, skipped);
  skipped.report("a GUID", fabric.notes);
  std::size_t named = 0;
  for (FabricNode& node : fabric.nodes) {
    // Slurm files that scripts made from ibnetdiscover name their switches "S-" and the GUID.
    const auto entry =
        node.guid != 0 ? find_mapped_name(names, node) : names.find(parse_node_guid(node.name).value_or(0));
    if (entry == names.end() || entry->first == 0) continue;
    set_mapped_name(node, entry->second);
    ++named;
  }
  if (named == 0)
    fabric.notes.push_back(printable(file.name) + ": none of its GUIDs is in the topology file");
}

}  // namespace fabscope
