// Slurm's topology.yaml, which says what topology.conf says, for several topologies.
#include <fmt/core.h>
#include <yaml.h>

#include <algorithm>

#include "fabscope/core/text.hpp"
#include "readers.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

class YamlParser {
 public:
  explicit YamlParser(const std::string& text) {
    if (yaml_parser_initialize(&parser) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  }
  ~YamlParser() { yaml_parser_delete(&parser); }
  YamlParser(const YamlParser&) = delete;
  YamlParser& operator=(const YamlParser&) = delete;

  yaml_parser_t parser{};
};

class YamlDocument {
 public:
  using Node = const yaml_node_t*;  // null: absent

  explicit YamlDocument(const TextFile& file) : file_(file) {
    // libyaml takes a time that grows with the square of the depth.
    constexpr std::ptrdiff_t most_depth = 64;
    std::ptrdiff_t depth = 0;
    for (const char letter : file.text) {
      depth = std::max<std::ptrdiff_t>(
          0, depth + (letter == '[' || letter == '{') - (letter == ']' || letter == '}'));
      if (depth > most_depth)
        fail_in(file.name, fmt::format("its brackets nest deeper than the limit of {}", most_depth));
    }
    YamlParser reading(file.text);
    if (yaml_parser_load(&reading.parser, &document_) == 0) {
      const char* problem = reading.parser.problem;
      fail_at(file.name, reading.parser.problem_mark.line + 1,
              fmt::format("it is not YAML: {}", problem != nullptr ? problem : ""));
    }
  }
  ~YamlDocument() { yaml_document_delete(&document_); }
  YamlDocument(const YamlDocument&) = delete;
  YamlDocument& operator=(const YamlDocument&) = delete;

  Node root() { return yaml_document_get_root_node(&document_); }
  [[nodiscard]] Line line_of(Node node) const { return {file_.name, node->start_mark.line + 1}; }

  std::vector<Node> items(Node node) {
    std::vector<Node> list;
    if (node == nullptr) return list;
    if (node->type != YAML_SEQUENCE_NODE) line_of(node).fail("a list belongs here");
    for (const auto* item = node->data.sequence.items.start; item != node->data.sequence.items.top; ++item)
      list.push_back(yaml_document_get_node(&document_, *item));
    return list;
  }

  std::vector<std::pair<std::string, Node>> members(Node node) {
    std::vector<std::pair<std::string, Node>> list;
    if (node->type != YAML_MAPPING_NODE) line_of(node).fail("keys with their values belong here");
    for (const auto* pair = node->data.mapping.pairs.start; pair != node->data.mapping.pairs.top; ++pair)
      list.emplace_back(lower_case(scalar(yaml_document_get_node(&document_, pair->key))),
                        yaml_document_get_node(&document_, pair->value));
    return list;
  }

  Node member(Node node, std::string_view key) {
    for (const auto& [name, value] : members(node)) {
      if (name == key) return value;
    }
    return nullptr;
  }

  // A list is joined by commas.
  std::string text(Node node) {
    if (node == nullptr) return "";
    if (node->type != YAML_SEQUENCE_NODE) return scalar(node);
    std::string all;
    for (const Node item : items(node)) {
      all.append(all.empty() ? "" : ",").append(scalar(item));
      if (all.size() > file_.text.size())
        line_of(node).fail("its aliases make this list longer than the file");
    }
    return all;
  }

 private:
  [[nodiscard]] std::string scalar(Node node) const {
    if (node->type != YAML_SCALAR_NODE) line_of(node).fail("a name, a number or a hostlist belongs here");
    return {reinterpret_cast<const char*>(node->data.scalar.value), node->data.scalar.length};
  }

  const TextFile& file_;
  yaml_document_t document_{};
};

// The default one if it has switches or blocks; else the first tree, else the first blocks.
YamlDocument::Node chosen_topology(YamlDocument& yaml, const TextFile& file) {
  std::vector<YamlDocument::Node> usable = yaml.items(yaml.root());
  const bool has_ring =
      std::ranges::any_of(usable, [&](auto one) { return yaml.member(one, "ring") != nullptr; });
  std::erase_if(usable, [&](auto one) {
    return yaml.member(one, "tree") == nullptr && yaml.member(one, "block") == nullptr;
  });
  if (usable.empty())
    fail_in(file.name, fmt::format("it has no tree and no blocks{}",
                                   has_ring ? "; a ring says nothing of switches" : ""));
  return *std::ranges::min_element(usable, {}, [&](auto one) {
    const std::string is_default = lower_case(yaml.text(yaml.member(one, "cluster_default")));
    return is_default == "true" || is_default == "yes" ? 0 : yaml.member(one, "tree") != nullptr ? 1 : 2;
  });
}

}  // namespace

bool is_slurm_yaml_line(std::string_view text) {
  text = trim(text);
  Scanner scanner(text.substr(std::min(text.find_first_not_of("-[{\"' "), text.size())));
  return scanner.take("topology:") || scanner.take("topology\":");
}

Fabric parse_slurm_yaml(const TextFile& file) {
  YamlDocument yaml(file);
  const YamlDocument::Node topology = chosen_topology(yaml, file);
  const YamlDocument::Node tree = yaml.member(topology, "tree");
  const YamlDocument::Node body = tree != nullptr ? tree : yaml.member(topology, "block");
  const std::string kind = tree != nullptr ? "switch" : "block";
  std::vector<SlurmStatement> statements;
  if (const YamlDocument::Node sizes = yaml.member(body, "block_sizes"); !yaml.text(sizes).empty())
    statements.push_back({yaml.line_of(sizes), "BlockSizes=" + yaml.text(sizes)});
  std::size_t bytes = 0;
  for (const YamlDocument::Node item :
       yaml.items(yaml.member(body, tree != nullptr ? "switches" : "blocks"))) {
    const Line line = yaml.line_of(item);
    std::string text = fmt::format("{}Name={}", kind, yaml.text(yaml.member(item, kind)));
    for (const auto& [key, value] : yaml.members(item)) {
      if (key != kind && key != "nodes" && key != "children")
        line.fail(fmt::format("unknown key {}; the keys are {}, nodes and children", excerpt(key), kind));
      if (const std::string list = yaml.text(value); key != kind && !list.empty() && list != "null")
        text += fmt::format(" {}={}", key == "nodes" ? "Nodes" : "Switches", list);
      if (text.size() + bytes > default_max_file_bytes)
        line.fail("its aliases make the file larger than the limit");
    }
    bytes += text.size();
    statements.push_back({line, std::move(text)});
  }
  Fabric fabric = fabric_of_slurm_statements(file, statements);
  if (yaml.items(yaml.root()).size() > 1) {
    fabric.notes.push_back(fmt::format("{} has several topologies; {} was taken.", printable(file.name),
                                       excerpt(yaml.text(yaml.member(topology, "topology")))));
  }
  return fabric;
}

}  // namespace fabscope
