// Slurm's topology.conf, for the tree and the block plugin, and `scontrol show topology`.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "readers.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

constexpr std::size_t max_slurm_links = 1U << 20;

struct SlurmSetting {
  std::string key;  // as written
  std::string value;
};

// A value runs up to the next key, so that "Nodes = a, b" reads as "Nodes=a,b" does.
std::vector<SlurmSetting> split_slurm_settings(std::string_view text) {
  std::vector<SlurmSetting> settings;
  for (std::size_t equals = text.find('='); equals != std::string_view::npos; equals = text.find('=')) {
    const std::string_view before = trim(text.substr(0, equals));
    const std::size_t key = before.find_last_of(" \t") + 1;
    if (!settings.empty()) settings.back().value = trim(before.substr(0, key));
    text.remove_prefix(equals + 1);
    settings.push_back({.key = std::string(before.substr(key))});
  }
  if (!settings.empty()) settings.back().value = trim(text);
  for (SlurmSetting& setting : settings) std::erase(setting.value, '"');
  return settings;
}

class SlurmReader {
 public:
  explicit SlurmReader(const TextFile& file) : file_(file) {}

  Fabric read(const std::vector<SlurmStatement>& statements) {
    for (const auto& [line, text] : statements) read_statement(line, trim(text));
    if (fabric_.count(NodeKind::adapter) == 0) fail_in(file_.name, "no switch or block in it has Nodes=");
    if (fabric_.format == FabricFormat::slurm_block) join_blocks();
    join_switches();
    check_depth();
    skipped_.report("a switch or a block", fabric_.notes);
    return std::move(fabric_);
  }

 private:
  struct Children {
    Line line;
    NodeId parent;
    std::vector<std::string> names;
  };

  void read_statement(const Line& line, std::string_view text) {
    if (text.empty()) return;
    if (Scanner scanner(text); scanner.take("include ") && scanner.word().size() + 8 == text.size()) {
      line.fail("Include is not followed; put the included lines into one file");
    }
    const std::vector<SlurmSetting> settings = split_slurm_settings(text);
    if (!is_slurm_topology_line(text)) return read_other_statement(line, settings);
    if (lower_case(settings.front().key) == "ringname")
      line.fail(
          "this is a ring, which says nothing of switches; give a tree or blocks, or leave --topology out");
    const NodeId id = add_group(line, settings.front());
    const auto has = [&](std::string_view key) {
      return std::any_of(settings.begin(), settings.end(),
                         [&](const SlurmSetting& setting) { return lower_case(setting.key) == key; });
    };
    // scontrol lists under each switch all the nodes below it.
    const bool repeats_nodes = has("level") && has("switches");
    for (auto setting = settings.begin() + 1; setting != settings.end(); ++setting) {
      const std::string key = lower_case(setting->key);
      if (key == "nodes") {
        if (!repeats_nodes) add_hosts(line, id, expand(line, setting->value));
      } else if (key == "switches") {
        children_.push_back({.line = line, .parent = id, .names = expand(line, setting->value)});
      } else if (key != "linkspeed" && key != "level" && key != "blockindex" && key != "blocksize") {
        fail_for_key(line, setting->key);
      }
    }
    if (fabric_.format == FabricFormat::slurm_tree && !has("nodes") && !has("switches")) {
      line.fail("the switch has neither Nodes= nor Switches=");
    }
  }

  void read_other_statement(const Line& line, const std::vector<SlurmSetting>& settings) {
    if (settings.empty()) return skipped_.add(line);
    const std::string key = lower_case(settings.front().key);
    if (key == "blocksizes") return read_block_sizes(line, settings.front().value);
    if (key == "nodes" || key == "switches")
      line.fail("the line lacks SwitchName=; a continued line needs '\\' before it");
    if (!closest_word(key, known_keys()).empty()) fail_for_key(line, settings.front().key);
    skipped_.add(line);
  }

  static std::vector<std::string> known_keys() {
    return {"SwitchName", "Switches", "Nodes", "LinkSpeed", "BlockName", "BlockSizes"};
  }

  [[noreturn]] static void fail_for_key(const Line& line, const std::string& key) {
    const std::string meant = closest_word(key, known_keys());
    if (lower_case(meant) == lower_case(key) && !key.empty())
      line.fail(meant + "= must start a line of its own");
    line.fail(
        fmt::format("unknown key {}{}", excerpt(key), meant.empty() ? "" : "; did you mean " + meant + "?"));
  }

  NodeId add_group(const Line& line, const SlurmSetting& name) {
    const auto format =
        lower_case(name.key) == "blockname" ? FabricFormat::slurm_block : FabricFormat::slurm_tree;
    if (!ids_.empty() && format != fabric_.format) line.fail("the file mixes SwitchName and BlockName");
    fabric_.format = format;
    if (name.value.empty() || name.value.find_first_of(" \t") != std::string::npos) {
      line.fail(fmt::format("{} must be one word, not {}", printable(name.key), excerpt(name.value)));
    }
    if (ids_.size() == max_fabric_switches)
      line.fail(fmt::format("more switches than the limit of {}", max_fabric_switches));
    if (name.value.size() > max_host_name_bytes)
      line.fail(fmt::format("the name is longer than the limit of {} bytes", max_host_name_bytes));
    if (!ids_.emplace(name.value, fabric_.nodes.size()).second)
      line.fail(excerpt(name.value) + " is defined twice");
    groups_.push_back(fabric_.add_switch(0, name.value));
    const auto [alike, is_new] = ids_by_lower_name_.emplace(lower_case(name.value), groups_.back());
    if (!is_new) alike->second = no_node;
    return groups_.back();
  }

  std::vector<std::string> expand(const Line& line, const std::string& hostlist) {
    std::vector<std::string> names;
    try {
      names = expand_hostlist(hostlist);
    } catch (const InputError& error) {
      line.fail(error.what());
    }
    links_ += names.size();
    if (links_ > max_slurm_links)
      line.fail(fmt::format("the lists hold more names than the limit of {}", max_slurm_links));
    return names;
  }

  void add_hosts(const Line& line, NodeId leaf, const std::vector<std::string>& hosts) {
    if (fabric_.nodes.size() + hosts.size() > max_fabric_nodes) {
      line.fail(fmt::format("more nodes than the limit of {}", max_fabric_nodes));
    }
    std::unordered_set<std::string_view> seen;
    for (const std::string& host : hosts) {
      if (!seen.insert(host).second) continue;
      const NodeId adapter = fabric_.add_adapter(0, host, "");
      fabric_.connect({.node = adapter, .port = 1}, fabric_.next_port(leaf));
    }
  }

  void read_block_sizes(const Line& line, const std::string& list) {
    block_sizes_.clear();
    for (const std::string& item : split(list, ',')) {
      Scanner scanner(item);
      const std::uint64_t size = scanner.decimal().value_or(0);
      const bool fits = size != 0 && (block_sizes_.empty() ||
                                      (size > block_sizes_.back() && size % block_sizes_.back() == 0));
      if (!fits || !scanner.rest().empty())
        line.fail("BlockSizes must be numbers, each a larger multiple of the one before");
      block_sizes_.push_back(size);
    }
  }

  // Each further size joins neighbouring blocks, as Slurm does; one made-up switch then joins what is left.
  void join_blocks() {
    std::vector<NodeId> level = groups_;
    for (std::size_t size = 1; level.size() > 1; ++size) {
      const std::size_t fan =
          size < block_sizes_.size() ? block_sizes_[size] / block_sizes_[size - 1] : level.size();
      std::vector<NodeId> above;
      for (std::size_t index = 0; index < level.size(); ++index) {
        if (index % fan == 0) {
          above.push_back(fabric_.add_switch(
              0, fan >= level.size() ? "all-blocks"
                                     : fmt::format("blocks-of-{}-{}", block_sizes_[size], above.size() + 1)));
        }
        fabric_.connect(fabric_.next_port(level[index]), fabric_.next_port(above.back()));
      }
      level = std::move(above);
    }
  }

  void join_switches() {
    std::unordered_set<std::uint64_t> joined;
    for (const Children& children : children_) {
      for (const std::string& name : children.names) {
        const NodeId child = find_switch(children.line, name);
        if (child == children.parent) children.line.fail(excerpt(name) + " lists itself in Switches=");
        const auto [low, high] = std::minmax(child, children.parent);
        if (!joined.insert(std::uint64_t{low} << 32 | high).second) continue;
        fabric_.connect(fabric_.next_port(child), fabric_.next_port(children.parent));
      }
    }
  }

  [[nodiscard]] NodeId find_switch(const Line& line, const std::string& name) const {
    if (const auto exact = ids_.find(name); exact != ids_.end()) return exact->second;
    if (const auto alike = ids_by_lower_name_.find(lower_case(name));
        alike != ids_by_lower_name_.end() && alike->second != no_node)
      return alike->second;
    std::vector<std::string> known;
    for (const NodeId id : groups_) known.push_back(fabric_.nodes[id].name);
    const std::string meant = closest_word(name, known);
    line.fail(fmt::format("Switches= names {}, which no SwitchName= defines{}", excerpt(name),
                          meant.empty() ? "" : "; the closest is " + excerpt(meant)));
  }

  void check_depth() const {
    std::vector<bool> reached(fabric_.nodes.size());
    std::vector<NodeId> level;
    for (NodeId id = 0; id < fabric_.nodes.size(); ++id) {
      reached[id] = !fabric_.is_switch(id);
      if (reached[id]) level.push_back(id);
    }
    for (std::size_t depth = 0; !level.empty(); ++depth) {
      if (depth > max_switch_levels) {
        fail_in(file_.name,
                fmt::format("its switches nest deeper than the limit of {} levels", max_switch_levels));
      }
      std::vector<NodeId> above;
      for (const NodeId id : level) {
        for (const FabricPort& port : fabric_.nodes[id].ports) {
          if (port.out == no_link || reached[fabric_.target(port.out).node]) continue;
          above.push_back(fabric_.target(port.out).node);
          reached[above.back()] = true;
        }
      }
      level = std::move(above);
    }
  }

  const TextFile& file_;
  Fabric fabric_;
  SkippedLines skipped_;
  std::unordered_map<std::string, NodeId> ids_;
  std::unordered_map<std::string, NodeId> ids_by_lower_name_;  // no_node where several share one
  std::vector<NodeId> groups_;                                 // switches or blocks, in the file's order
  std::vector<Children> children_;
  std::vector<std::uint64_t> block_sizes_;
  std::size_t links_ = 0;
};

}  // namespace

bool is_slurm_topology_line(std::string_view text) {
  Scanner scanner(text);
  return (scanner.take("switchname") || scanner.take("blockname") || scanner.take("ringname")) &&
         scanner.take("=");
}

Fabric fabric_of_slurm_statements(const TextFile& file, const std::vector<SlurmStatement>& statements) {
  return SlurmReader(file).read(statements);
}

Fabric parse_slurm_topology(const TextFile& file) {
  std::vector<SlurmStatement> statements;
  bool continues = false;
  for_each_line(file, [&](const Line& line) {
    const std::string_view text = line.text.substr(0, line.text.find('#'));
    if (!continues && trim(text).empty()) return;
    if (!continues) statements.push_back({line});
    continues = trim(text).ends_with('\\');
    statements.back().text += continues ? text.substr(0, text.rfind('\\')) : text;
  });
  if (continues) statements.back().line.fail("the last line ends in '\\'; the file looks cut short");
  return fabric_of_slurm_statements(file, statements);
}

}  // namespace fabscope
