#include "discovery.hpp"

#include <fmt/core.h>

#include <cctype>

#include "fabscope/core/text.hpp"
#include "scanner.hpp"

namespace fabscope {

LinkRate find_link_rate(std::string_view text) {
  for (Scanner words(text); !words.rest().empty(); words.word()) {
    Scanner scanner = words;
    const std::uint64_t lanes = scanner.decimal().value_or(0);
    if (lanes == 0 || lanes > 12 || !scanner.take("x")) continue;
    std::string speed(scanner.word().substr(0, 8));
    for (char& letter : speed) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    return {.lanes = static_cast<std::uint32_t>(lanes), .speed = speed.find("DR") == 1 ? speed : ""};
  }
  return {};
}

void set_device_id(FabricNode& node, std::uint64_t device_id) {
  constexpr std::uint64_t aggregation_node_device_id = 0xcf09;
  node.device_id = device_id;
  if (device_id != aggregation_node_device_id || node.kind != NodeKind::adapter) return;
  node.kind = NodeKind::aggregation_node;
  node.host.clear();
}

NodeId Discovery::node(const Line& line, const std::string& key, NodeKind kind, std::uint64_t guid) {
  const auto [entry, is_new] = ids_.emplace(key, fabric_.nodes.size());
  if (!is_new) return entry->second;
  if (ids_.size() > max_fabric_nodes)
    line.fail(fmt::format("more nodes than the limit of {}", max_fabric_nodes));
  if (kind == NodeKind::network_switch && ++switches_ > max_fabric_switches) {
    line.fail(fmt::format("more switches than the limit of {}", max_fabric_switches));
  }
  fabric_.nodes.push_back({.kind = kind, .guid = guid, .ports = {{}}});
  if (kind == NodeKind::network_switch) fabric_.nodes.back().ports[0].guid = guid;
  return entry->second;
}

PortRef Discovery::port(const Line& line, NodeId node, std::uint64_t number) {
  if (number == 0 || number >= no_route) line.fail(fmt::format("{} is no port number (1 to 254)", number));
  std::vector<FabricPort>& ports = fabric_.nodes[node].ports;
  if (number >= ports.size()) ports.resize(number + 1);
  return {.node = node, .port = static_cast<std::uint32_t>(number)};
}

void Discovery::set_address(const Line& line, PortRef at, std::optional<std::uint64_t> guid,
                            std::optional<std::uint64_t> lid) {
  FabricPort& port = fabric_.nodes[at.node].ports[fabric_.is_switch(at.node) ? 0 : at.port];
  if (lid > max_lid) line.fail(fmt::format("the LID {} is beyond the limit of {}", lid.value_or(0), max_lid));
  port.guid = guid.value_or(port.guid);
  port.lid = lid.value_or(port.lid);
}

void Discovery::add_cable(const Line& line, PortRef from, PortRef to, LinkRate rate) {
  if (from == to) return;  // a loopback plug
  if (fabric_.peer(from) != to) {
    for (const PortRef end : {from, to}) {
      if (!fabric_.peer(end).known()) continue;
      line.fail(fmt::format(
          "{} has a second cable; line {} gives it another. Are two GUIDs the same, or two dumps mixed?",
          printable(fabric_.describe(end)), line_of_link_[2 * cable_of(fabric_.port(end).out)]));
    }
    fabric_.connect(from, to, rate.lanes, std::move(rate.speed));
    line_of_link_.resize(fabric_.link_count());
  }
  line_of_link_[fabric_.port(from).out] = line.number;
}

Fabric Discovery::finish(const TextFile& file, const SkippedLines& skipped) {
  if (fabric_.cables.empty()) {
    fail_in(file.name, fmt::format("it holds {}, {} and no cable; it looks cut short",
                                   counted(fabric_.count(NodeKind::adapter), "adapter"),
                                   switches_ == 0 ? "no switch" : counted(switches_, "switch")));
  }
  for (LinkId link = 0; link < fabric_.link_count(); ++link) {
    if (line_of_link_[link] != 0) continue;
    fail_at(file.name, line_of_link_[opposite(link)],
            fmt::format("this cable leads to {}, whose own line is missing; the file looks cut short",
                        printable(fabric_.describe(fabric_.source(link)))));
  }
  skipped.report("a node or a cable", fabric_.notes);
  return std::move(fabric_);
}

}  // namespace fabscope
