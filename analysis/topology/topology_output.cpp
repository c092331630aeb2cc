#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/topology/run_topology.hpp"

namespace fabscope {
namespace {

using Json = nlohmann::ordered_json;
using Members = std::vector<std::uint32_t>;

std::vector<std::string> pick(const std::vector<std::string>& names, const Members& members) {
  std::vector<std::string> picked;
  for (const std::uint32_t member : members) picked.push_back(names[member]);
  return picked;
}

std::string provenance(const RunTopology& topology) {
  const std::string labels = topology.labels.empty() ? "" : " (" + join(topology.labels, ", ") + ")";
  return fmt::format("Inferred by fabscope from {}{}", name_of(topology.test), labels);
}

bool is_plain_host_name(const std::string& host) {
  const auto plain = [](unsigned char letter) {
    return letter < 128 && (std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.');
  };
  return !host.empty() && std::ranges::all_of(host, plain);
}

// "cn[01-16]/mlx5_0:1", where the names allow it.
std::string endpoint_list(const RailTopology& rail, const Members& members) {
  std::map<std::string, std::vector<std::string>> hosts_by_device;
  std::vector<std::string> parts;
  for (const std::uint32_t member : members) {
    const std::string& host = rail.hosts[member];
    if (is_plain_host_name(host)) {
      hosts_by_device[rail.names[member].substr(host.size())].push_back(host);
    } else {
      parts.push_back(rail.names[member]);
    }
  }
  for (const auto& [device, hosts] : hosts_by_device) {
    const std::string list = compress_hostlist(hosts);
    const bool one_term =
        list.find(',') == std::string::npos || (list.back() == ']' && list.find(',') > list.rfind('['));
    parts.push_back(device.empty() || one_term ? list + device : fmt::format("({}){}", list, device));
  }
  return printable(join(parts, " "));
}

// An inferred switch, or the set of switches that latency cannot tell apart.
struct TreeNode {
  std::string name;
  std::vector<std::string> children;
  Members endpoints;  // directly below
};

// Leaves first and the root last. Endpoints without a leaf hang under "unplaced".
std::vector<TreeNode> switch_tree(const RailTopology& rail) {
  const std::size_t levels = rail.hierarchy.levels.size();
  const Members unplaced = rail.unplaced();
  const bool flat = levels == 0 && unplaced.empty();
  std::vector<TreeNode> tree;
  std::vector<std::size_t> top_of(rail.names.size(), SIZE_MAX);  // each endpoint's highest node so far
  const auto add = [&](std::string name, const Members& members, bool is_leaf) {
    TreeNode node{.name = std::move(name)};
    std::set<std::size_t> below;
    for (const std::uint32_t member : members) {
      if (is_leaf) node.endpoints.push_back(member);
      if (top_of[member] != SIZE_MAX) below.insert(top_of[member]);
      if (is_leaf || top_of[member] != SIZE_MAX) top_of[member] = tree.size();
    }
    for (const std::size_t child : below) node.children.push_back(tree[child].name);
    if (is_leaf || !below.empty()) tree.push_back(std::move(node));
  };
  for (std::size_t level = 0; level < std::max<std::size_t>(levels, 1); ++level) {
    const std::string prefix = level == 0 ? "leaf" : fmt::format("level{}-", level + 1);
    std::size_t number = 0;
    for (const Members& group : rail.groups(level)) {
      add(flat ? "root" : prefix + std::to_string(++number), group, level == 0);
    }
  }
  if (flat) return tree;
  if (!unplaced.empty()) add("unplaced", unplaced, true);
  Members everyone(rail.names.size());
  for (std::uint32_t member = 0; member < everyone.size(); ++member) everyone[member] = member;
  add("root", everyone, false);
  return tree;
}

std::string level_text(const RailTopology& rail, std::size_t index) {
  const Level& level = rail.hierarchy.levels[index];
  const HopClass& inside = rail.hierarchy.classes[index];
  const HopClass& outside = rail.hierarchy.classes[index + 1];
  std::string text = fmt::format(
      "  Level {}: {}. Leaving one costs {}: {} inside ({}, noise {}), {} one step out ({}, noise {}); "
      "{:.1f}% of these pairs agree.\n",
      index + 1, counted(level.group_count, "group"), format_microseconds(level.step_us),
      format_microseconds(inside.latency_us), counted(inside.pairs, "pair"),
      format_microseconds(inside.noise_us), format_microseconds(outside.latency_us),
      counted(outside.pairs, "pair"), format_microseconds(outside.noise_us), 100 * level.agreement);
  std::size_t number = 0;
  for (const Members& group : level.groups()) {
    text += fmt::format("    {:3}. {} ({})\n", ++number, endpoint_list(rail, group), group.size());
  }
  return text;
}

std::string rail_text(const RailTopology& rail) {
  const Hierarchy& hierarchy = rail.hierarchy;
  std::size_t pairs = 0;
  for (const HopClass& hops : hierarchy.classes) pairs += hops.pairs;
  const std::size_t possible = rail.names.size() * (rail.names.size() - 1) / 2;
  std::string text = fmt::format("\nRail {}: {}, {} of {} measured\n", rail.rail,
                                 counted(rail.names.size(), "endpoint"), pairs, counted(possible, "pair"));
  if (pairs == 0) return text;
  for (std::size_t level = 0; level < hierarchy.levels.size(); ++level) text += level_text(rail, level);
  if (hierarchy.levels.empty()) {
    text += fmt::format("  No levels: latency is {} with noise {}, and no grouping stands out from it.{}\n",
                        format_microseconds(hierarchy.classes[0].latency_us),
                        format_microseconds(hierarchy.classes[0].noise_us),
                        2 * pairs < possible ? " More pairs may show one." : "");
  }
  const auto [lowest, highest] = std::ranges::minmax_element(hierarchy.offset_us);
  text += fmt::format("  Offsets taken out: {:+.3f} us ({}) to {:+.3f} us ({})\n", *lowest,
                      printable(rail.names[lowest - hierarchy.offset_us.begin()]), *highest,
                      printable(rail.names[highest - hierarchy.offset_us.begin()]));
  if (const Members unplaced = rail.unplaced(); !unplaced.empty()) {
    text += fmt::format("  Too few readings to place: {}\n", endpoint_list(rail, unplaced));
  }
  return text;
}

void append_groups(const RailTopology& rail, std::size_t level, Json& groups) {
  for (const Members& group : rail.groups(level)) groups.push_back(pick(rail.names, group));
}

double rounded(double value) { return std::round(value * 1e5) / 1e5; }

Json rail_json(const RailTopology& rail) {
  const Hierarchy& hierarchy = rail.hierarchy;
  Json item{{"rail", rail.rail}, {"levels", Json::array()}, {"evidence", Json::array()}};
  const auto class_json = [&](std::size_t hops) {
    const HopClass& pairs = hierarchy.classes[hops];
    return Json{{"latency_us", rounded(pairs.latency_us)},
                {"noise_us", rounded(pairs.noise_us)},
                {"pairs", pairs.pairs}};
  };
  for (std::size_t level = 0; level < hierarchy.levels.size(); ++level) {
    append_groups(rail, level, item["levels"].emplace_back(Json::array()));
    item["evidence"].push_back({{"step_us", rounded(hierarchy.levels[level].step_us)},
                                {"agreement", rounded(hierarchy.levels[level].agreement)},
                                {"inside", class_json(level)},
                                {"outside", class_json(level + 1)}});
  }
  item["unplaced"] = pick(rail.names, rail.unplaced());
  // An ordered object looks each new key up in a list, so the offsets go through a map.
  std::map<std::string, double> offsets;
  for (std::size_t member = 0; member < rail.names.size(); ++member) {
    if (rail.measured[member]) offsets[rail.names[member]] = rounded(hierarchy.offset_us[member]);
  }
  item["offsets_us"] = offsets;
  return item;
}

// In a label Graphviz reads backslash escapes and HTML entities.
std::string dot_string(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
    if (letter == '&') quoted += "amp;";
  }
  return quoted + '"';
}

}  // namespace

std::string topology_text(const RunTopology& topology) {
  std::string text = provenance(topology) + ". Levels are finest first.\n";
  for (const RailTopology& rail : topology.rails) text += rail_text(rail);
  return text;
}

std::string topology_json(const RunTopology& topology) {
  Json root{{"levels", Json::array()}, {"labels", topology.labels}, {"test", name_of(topology.test)}};
  std::size_t levels = 0;
  for (const RailTopology& rail : topology.rails) {
    levels = std::max(levels, rail.hierarchy.levels.size());
    root["rails"].push_back(rail_json(rail));
  }
  for (std::size_t level = 0; level < levels; ++level) {
    Json& groups = root["levels"].emplace_back(Json::array());
    for (const RailTopology& rail : topology.rails) append_groups(rail, level, groups);
  }
  return root.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

std::string topology_dot(const RunTopology& topology) {
  std::string text = fmt::format("graph fabric {{\n  label={};\n  rankdir=LR;\n  node [shape=box];\n",
                                 dot_string(provenance(topology)));
  for (const RailTopology& rail : topology.rails) {
    text += fmt::format("  subgraph cluster_rail{0} {{\n    label=\"rail {0}\";\n", rail.rail);
    for (const TreeNode& node : switch_tree(rail)) {
      const std::string id = fmt::format("\"rail{} {}\"", rail.rail, node.name);
      text += fmt::format("    {} [label=\"{}\", style=filled];\n", id, node.name);
      for (const std::string& child : node.children)
        text += fmt::format("    {} -- \"rail{} {}\";\n", id, rail.rail, child);
      for (const std::uint32_t member : node.endpoints) {
        text += fmt::format("    r{0}e{1} [label={2}];\n    {3} -- r{0}e{1};\n", rail.rail, member,
                            dot_string(rail.names[member]), id);
      }
    }
    text += "  }\n";
  }
  return text + "}\n";
}

std::string topology_slurm(const RunTopology& topology) {
  // Of rails that are equally complete, the first.
  const RailTopology& rail = *std::ranges::min_element(
      topology.rails, {}, [](const RailTopology& each) { return each.unplaced().size(); });
  for (const std::string& host : rail.hosts) {
    if (!is_plain_host_name(host)) {
      throw InputError(
          fmt::format("'{}' cannot be a Slurm node name; use another --format", printable(host)));
    }
  }
  std::string text =
      fmt::format("# {}, rail {}. For TopologyPlugin=topology/tree.\n", provenance(topology), rail.rail);
  for (const TreeNode& node : switch_tree(rail)) {
    if (node.name == "unplaced") text += "# Too few readings to place these nodes:\n";
    text += node.children.empty()
                ? fmt::format("SwitchName={} Nodes={}\n", node.name,
                              compress_hostlist(pick(rail.hosts, node.endpoints)))
                : fmt::format("SwitchName={} Switches={}\n", node.name, compress_hostlist(node.children));
  }
  return text;
}

}  // namespace fabscope
