// Forwarding tables as dump_fts, ibroute and OpenSM's opensm-lfts.dump print them.
//   Unicast lids [0x0-0x132] of switch Lid 1 guid 0x00066a02e8001310 (leaf-1):
//   0x012f 008 : (Channel Adapter portguid 0x001175000077d10e: 'node054 HCA-1')
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "readers.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

constexpr std::size_t max_forwarding_entries = 1U << 29;

class RoutesReader {
 public:
  RoutesReader(std::string source, Fabric& fabric) : source_(std::move(source)), fabric_(fabric) {
    if (fabric.format != FabricFormat::ibnetdiscover) {
      fail_in(
          source_,
          "routes need the cables, so --topology must be ibnetdiscover's output, not a Slurm file or LLDP");
    }
    for (NodeId id = 0; id < fabric.nodes.size(); ++id) {
      if (fabric.is_switch(id)) switch_of_guid_.emplace(fabric.nodes[id].guid, id);
    }
  }

  void read(const Line& line) {
    Scanner scanner(line.text);
    if (scanner.take("0x")) return read_entry(line, scanner);
    if (scanner.take("unicast lids")) return begin_table(line, scanner);
    if (scanner.take("multicast mlids")) {
      section_ = Section::ignored;
    } else if (Scanner(line.text).skip_past("lids dumped")) {
      tables_have_ends_ = true;
      section_ = Section::none;
    } else if (section_ != Section::ignored && !scanner.rest().empty() && !scanner.take("#") &&
               !(scanner.take("lid") && scanner.take("out")) &&
               !(scanner.take("port") && scanner.take("info"))) {
      skipped_.add(line);
    }
  }

  // Real ibroute output may end in an error instead of its count, so only the file's other tables can tell.
  void end_file(const std::string& name) {
    if (tables_have_ends_ && section_ == Section::table) {
      fail_at(name, table_line_,
              "this table lacks its last line, 'valid lids dumped'; the file looks cut short");
    }
    tables_have_ends_ = false;
    section_ = Section::none;
  }

  void finish() {
    if (entries_ == 0) {
      fail_in(source_,
              foreign_tables_ == 0
                  ? "it holds no forwarding table as dump_fts and ibroute print them ('Unicast lids ...')"
                  : "none of its switches is in the topology file; are both from the same fabric?");
    }
    skipped_.report("a route", fabric_.notes);
    if (foreign_tables_ != 0)
      note(fmt::format("the topology file lacks {} of its switches", foreign_tables_));
    adopt_lids();
    check_tables();
  }

 private:
  enum class Section : std::uint8_t { none, table, ignored };

  void note(const std::string& text) { fabric_.notes.push_back(printable(source_) + ": " + text); }

  void begin_table(const Line& line, Scanner& scanner) {
    const std::optional<std::uint64_t> guid =
        scanner.skip_past("guid") ? scanner.hexadecimal() : std::nullopt;
    if (!guid) line.fail("the table's heading lacks the switch's GUID");
    const auto known = switch_of_guid_.find(*guid);
    section_ = known == switch_of_guid_.end() ? Section::ignored : Section::table;
    foreign_tables_ += section_ == Section::ignored ? 1 : 0;
    switch_ = section_ == Section::table ? known->second : no_node;
    table_line_ = line.number;
  }

  void read_entry(const Line& line, Scanner& scanner) {
    if (section_ == Section::ignored) return;
    const std::optional<std::uint64_t> lid = scanner.hexadecimal();
    const std::optional<std::uint64_t> port = scanner.decimal();
    if (section_ == Section::none) {
      if (lid && port)
        line.fail("a route comes before any 'Unicast lids' heading; the file's start is missing");
      return skipped_.add(line);
    }
    if (!lid || !port || *lid > max_lid || *port > no_route) {
      line.fail("expected a LID and a port such as '0x0012 017', not " + excerpt(line.text));
    }
    if (*port == no_route) return;
    set_route(line, *lid, *port);
    if (scanner.skip_past("portguid")) note_owner(*lid, scanner.hexadecimal().value_or(0));
  }

  void set_route(const Line& line, std::uint32_t lid, std::uint8_t port) {
    const std::vector<std::uint8_t>& table = fabric_.nodes[switch_].forwarding;
    if (lid >= table.size()) {
      entries_ += lid + 1 - table.size();
      if (entries_ > max_forwarding_entries)
        line.fail(fmt::format("more routes than the limit of {}", max_forwarding_entries));
    } else if (table[lid] != no_route && table[lid] != port) {
      line.fail(fmt::format("{} routes LID {} to port {} here and to port {} earlier; are two dumps mixed?",
                            printable(fabric_.describe(switch_)), lid, port, table[lid]));
    }
    fabric_.set_route(switch_, lid, port);
  }

  void note_owner(std::uint32_t lid, std::uint64_t guid) {
    if (lid >= last_owner_.size()) last_owner_.resize(lid + 1);
    if (last_owner_[lid] == guid) return;
    last_owner_[lid] = guid;
    std::uint32_t& base = base_lid_.emplace(guid, lid).first->second;
    base = std::min(base, lid);
  }

  // The tables go by the LIDs of their own day, so those win over the topology file's.
  void adopt_lids() {
    std::size_t changed = 0;
    for (FabricNode& node : fabric_.nodes) {
      for (FabricPort& port : node.ports) {
        const auto routed = base_lid_.find(port.guid);
        if (port.guid == 0 || routed == base_lid_.end() || routed->second == port.lid) continue;
        changed += port.lid != 0 ? 1 : 0;
        port.lid = routed->second;
      }
    }
    if (changed != 0)
      note(fmt::format("{} had another LID in the topology file; these are used", counted(changed, "port")));
  }

  void check_tables() {
    std::vector<NodeId> without_table;
    std::size_t strays = 0;
    for (NodeId id = 0; id < fabric_.nodes.size(); ++id) {
      if (fabric_.is_switch(id) && fabric_.nodes[id].forwarding.empty()) without_table.push_back(id);
      for (const std::uint8_t port : fabric_.nodes[id].forwarding) {
        strays += port != 0 && port != no_route && !fabric_.peer({.node = id, .port = port}).known() ? 1 : 0;
      }
    }
    if (!without_table.empty()) {
      note(fmt::format("no table for {}, such as {}; paths through there are unknown",
                       counted(without_table.size(), "switch"),
                       printable(fabric_.describe(without_table.front()))));
    }
    if (strays != 0)
      note(fmt::format("{} by a port that has no cable in the topology file", counted(strays, "route")));
  }

  std::string source_;
  Fabric& fabric_;
  std::unordered_map<std::uint64_t, NodeId> switch_of_guid_;
  std::unordered_map<std::uint64_t, std::uint32_t> base_lid_;  // by port GUID
  std::vector<std::uint64_t> last_owner_;                      // by LID; spares most look-ups in base_lid_
  SkippedLines skipped_;
  Section section_ = Section::none;
  NodeId switch_ = no_node;
  std::size_t table_line_ = 0;
  bool tables_have_ends_ = false;
  std::size_t entries_ = 0;
  std::size_t foreign_tables_ = 0;
};

}  // namespace

bool is_routes_line(std::string_view text) { return Scanner(text).take("unicast lids"); }

void read_routes(const std::string& source, std::span<const SiteFile> files, Fabric& fabric) {
  RoutesReader reader(source, fabric);
  for (const SiteFile& file : files) {
    file.stream(max_routes_file_bytes, [&](const Line& line) { reader.read(line); });
    reader.end_file(file.path());
  }
  reader.finish();
}

void apply_routes(const TextFile& file, Fabric& fabric) {
  RoutesReader reader(file.name, fabric);
  for_each_line(file, [&](const Line& line) { reader.read(line); });
  reader.end_file(file.name);
  reader.finish();
}

void read_routes(const std::string& path, Fabric& fabric) {
  RoutesReader reader(path, fabric);
  for (const std::string& file : files_at(path)) {
    stream_lines(file, max_routes_file_bytes, [&](const Line& line) { reader.read(line); });
    reader.end_file(file);
  }
  reader.finish();
}

}  // namespace fabscope
