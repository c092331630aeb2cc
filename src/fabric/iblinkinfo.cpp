// iblinkinfo: a line for each port, under a heading for its node. With -l each line names its node, and its
// peer's GUID.
//   Switch: 0x0000000000200000 leaf-1:
//       2    5[  ] ==( 4X  53.125 Gbps Active/  LinkUp)==>   7    1[  ] "spine-1" ( )
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "fabscope/core/text.hpp"
#include "listing.hpp"
#include "node_names.hpp"
#include "readers.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

class LinkInfoReader {
 public:
  void read(const Line& line) {
    Scanner scanner(line.text);
    if (scanner.rest().empty() || scanner.take("#")) return;
    if (line.text.find("==(") != std::string_view::npos) return read_port(line);
    const std::optional<Heading> heading = parse_heading(scanner);
    if (!heading) return skipped_.add(line);
    heading_ = heading;
  }

  Listing finish(const TextFile& file) {
    if (std::ranges::none_of(rows_, [](const PortRow& row) { return row.link.peer.has_value(); }))
      fail_in(file.name, "it lists no link that is up; give all of iblinkinfo's output, without -d");
    for (PortRow& row : rows_) add_port(row);
    for (const PortRow& row : rows_) {
      if (row.link.peer) add_cable(row);
    }
    Listing listing{.survey = {.fabric = discovery_.finish(file, skipped_), .ports = ports_.take()}};
    if (!lists_adapters_ && !unlisted_.empty()) {
      listing.survey.fabric.notes.push_back(
          fmt::format("{}: it lists only switches; took the {} beyond them for adapters",
                      printable(file.name), counted(unlisted_.size(), "port")));
    }
    return listing;
  }

 private:
  using End = LinkLine::End;
  struct Heading {
    NodeKind kind = NodeKind::adapter;
    std::uint64_t guid = 0;
    std::string_view name;
  };
  struct PortRow {
    Line line;
    LinkLine link;
    std::optional<NodeKind> kind;  // -l does not say
    PortRef at;
  };
  // Without -l a peer is known only by LID, port and name. Names count only where there is no LID.
  using Address = std::tuple<std::uint64_t, std::uint64_t, std::string_view>;

  static bool has_lid(const End& end) { return end.lid != 0 && end.lid != permissive_lid; }
  static Address address_of(const End& end) { return {end.lid, end.port, has_lid(end) ? "" : end.name}; }

  static std::optional<Heading> parse_heading(Scanner scanner) {
    Heading heading;
    if (scanner.take("switch")) {
      scanner.take(":");
      if (!scanner.take("0x")) return std::nullopt;
      heading = {.kind = NodeKind::network_switch, .guid = scanner.hexadecimal().value_or(0)};
    } else if (scanner.take("router:")) {
      heading.kind = NodeKind::router;
    } else if (!scanner.take("ca:")) {
      return std::nullopt;
    }
    const std::string_view name = trim(scanner.rest());
    heading.name = trim(name.substr(0, name.size() - (name.ends_with(':') ? 1 : 0)));
    return heading;
  }

  void read_port(const Line& line) {
    const std::string_view start = line.text.substr(0, line.text.find("==("));
    const std::size_t quote = start.rfind('"');
    PortRow row{.line = line, .link = parse_link_line(line, line.text.substr(quote + 1))};
    End& own = row.link.own;
    if (quote != std::string_view::npos) {
      Scanner scanner(start);
      own.guid = scanner.hexadecimal().value_or(0);
      own.name = trim(scanner.quoted_to_last().value_or(""));
    } else if (!heading_ || (heading_->kind == NodeKind::network_switch) != (own.guid == 0)) {
      line.fail("this port lacks its node's 'Switch:' or 'CA:' line; the file looks cut or filtered");
    } else {
      row.kind = heading_->kind;
      own.name = heading_->name;
      if (own.guid == 0) own.guid = heading_->guid;
    }
    if (own.guid == 0) line.fail("this port's node has no GUID");
    const auto [earlier, is_new] = row_of_port_.emplace(std::pair(own.guid, own.port), rows_.size());
    if (!is_new) {
      const Line& first = rows_[earlier->second].line;
      if (trim(first.text) == trim(line.text)) return;
      line.fail(fmt::format("line {} lists this port otherwise. Are two GUIDs the same, or two dumps mixed?",
                            first.number));
    }
    port_numbers_[own.guid].insert(own.port);
    rows_.push_back(std::move(row));
  }

  // Adapters have no node GUIDs here, so each of their ports becomes a node of its own.
  PortRef add_end(const Line& line, const End& end, NodeKind kind, const std::string& key) {
    const PortRef at = discovery_.port(line, discovery_.node(line, key, kind, end.guid), end.port);
    discovery_.set_address(line, at, end.guid, end.lid);
    if (discovery_[at.node].name.empty()) set_description(discovery_[at.node], end.name);
    return at;
  }

  void add_port(PortRow& row) {
    const LinkLine& link = row.link;
    const bool many_ports = port_numbers_[link.own.guid].size() > 1 || link.own.port > most_adapter_ports;
    const NodeKind kind = row.kind.value_or(many_ports ? NodeKind::network_switch : NodeKind::adapter);
    lists_adapters_ = lists_adapters_ || kind != NodeKind::network_switch;
    row.at = add_end(row.line, link.own, kind, fmt::format("{:x}", link.own.guid));
    ports_[row.at] = {.at = row.at,
                      .state = link.state,
                      .physical_state = std::string(link.physical_state),
                      .unanswered = !link.peer && link.state != LinkState::down,
                      .supported_lanes = link.best.lanes,
                      .supported_speed = link.best.speed};
    if (link.peer) by_addresses_[{address_of(link.own), address_of(*link.peer)}].push_back(row.at);
    if (kind == NodeKind::network_switch && has_lid(link.own)) switch_lids_.insert(link.own.lid);
  }

  [[nodiscard]] PortRef listed_peer(const PortRow& row, const End& peer) const {
    if (peer.guid != 0) {
      const auto found = row_of_port_.find({peer.guid, peer.port});
      return found == row_of_port_.end() ? PortRef{} : rows_[found->second].at;
    }
    const auto found = by_addresses_.find({address_of(peer), address_of(row.link.own)});
    if (found == by_addresses_.end()) return {};
    if (found->second.size() > 1)
      row.line.fail("several ports have the LID, number and name of this one's peer; use iblinkinfo -l");
    return found->second.front();
  }

  void add_cable(const PortRow& row) {
    const End peer = row.link.peer.value_or(End{});
    PortRef to = listed_peer(row, peer);
    if (!to.known()) {
      // --switches-only leaves out the adapters' own lines. An adapter's port has one cable, and its own LID.
      const bool first = unlisted_.emplace(peer.guid, peer.lid, has_lid(peer) ? 0 : row.line.number).second;
      if (lists_adapters_ || !first || peer.port > most_adapter_ports || switch_lids_.contains(peer.lid)) {
        row.line.fail(
            fmt::format("this cable leads to {} port {}, whose own line is missing; the file looks cut short",
                        excerpt(peer.name), peer.port));
      }
      to = add_end(row.line, peer, NodeKind::adapter, fmt::format("line {}", row.line.number));
      discovery_.add_cable(row.line, to, row.at, row.link.rate);
    }
    discovery_.add_cable(row.line, row.at, to, row.link.rate);
  }

  Discovery discovery_;
  PortList ports_;
  SkippedLines skipped_;
  std::optional<Heading> heading_;
  std::vector<PortRow> rows_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t> row_of_port_;  // by GUID and number
  std::map<std::uint64_t, std::set<std::uint64_t>> port_numbers_;               // by GUID
  std::map<std::pair<Address, Address>, std::vector<PortRef>> by_addresses_;    // own, and the peer's
  std::set<std::uint64_t> switch_lids_;
  std::set<std::tuple<std::uint64_t, std::uint64_t, std::size_t>> unlisted_;
  bool lists_adapters_ = false;
};

}  // namespace

bool is_iblinkinfo_line(std::string_view text) {
  return text.find("==(") != std::string_view::npos && text.find(")==>") != std::string_view::npos &&
         !Scanner(text).take("link info:");
}

Listing parse_iblinkinfo(const TextFile& file) {
  LinkInfoReader reader;
  for_each_line(file, [&](const Line& line) { reader.read(line); });
  return reader.finish(file);
}

}  // namespace fabscope
