// ibnetdiscover's plain and grouped output: a record for each node, with a line for each cabled port.
//   Switch  36 "S-0008f10500200b50"  # "leaf-1" enhanced port 0 lid 9 lmc 0
//   [4]  "H-003048c749cd0000"[1](3048c749cd0001)  # "cn01 mlx4_0" lid 72 4xDDR
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "discovery.hpp"
#include "fabscope/core/text.hpp"
#include "node_names.hpp"
#include "readers.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

struct RecordStart {
  NodeKind kind;
  std::string_view id;
  std::uint64_t ports = 0;
};

std::optional<RecordStart> take_record_start(Scanner& scanner) {
  NodeKind kind = NodeKind::adapter;
  if (scanner.take("switch")) {
    kind = NodeKind::network_switch;
  } else if (scanner.take("rt")) {
    kind = NodeKind::router;
  } else if (!scanner.take("ca") && !scanner.take("hca")) {
    return std::nullopt;
  }
  const std::optional<std::uint64_t> ports = scanner.decimal();
  const std::optional<std::string_view> id = ports ? scanner.quoted() : std::nullopt;
  if (!id) return std::nullopt;
  return RecordStart{.kind = kind, .id = *id, .ports = ports.value_or(0)};
}

// "[3]", then perhaps a chassis's "[ext 7]" and a port's "(guid)".
struct PortLabel {
  std::uint64_t number = 0;
  std::optional<std::uint64_t> guid;
};

std::optional<PortLabel> take_port_label(Scanner& scanner) {
  const std::optional<std::uint64_t> number = scanner.take("[") ? scanner.decimal() : std::nullopt;
  if (!number || !scanner.take("]")) return std::nullopt;
  PortLabel label{.number = *number};
  if (scanner.take("[ext")) scanner.skip_past("]");
  if (scanner.take("(")) {
    label.guid = scanner.hexadecimal();
    if (!scanner.take(")")) return std::nullopt;
  }
  return label;
}

std::optional<std::uint64_t> find_lid(Scanner scanner) {
  return scanner.skip_past("lid ") ? scanner.decimal() : std::nullopt;
}

bool is_decoration(std::string_view text) {
  static constexpr std::array starts{"#",      "vendid",  "sysimgguid", "switchguid",        "caguid",
                                     "rtguid", "hcaguid", "chassis ",   "non-chassis nodes", "hostname:"};
  return text.empty() || std::any_of(starts.begin(), starts.end(),
                                     [&](const char* start) { return Scanner(text).take(start); });
}

class RecordReader {
 public:
  // Nodes come first, so that a port's line can name one that is described further down.
  void read_node(const Line& line) {
    Scanner scanner(line.text);
    if (scanner.take("devid") && scanner.take("=")) device_id_ = scanner.hexadecimal().value_or(0);
    const std::optional<RecordStart> start = take_record_start(scanner);
    if (!start) return;
    const NodeId id = node_of(line, start->id, start->kind);
    const bool described = scanner.take("#");
    set_description(discovery_[id],
                    (described ? scanner.quoted_to_last() : std::nullopt).value_or(bare_name(start->id)));
    if (start->kind == NodeKind::network_switch) {
      discovery_.set_address(line, {.node = id}, {}, find_lid(scanner));
      // Their number shows whether it is set up for split cables.
      if (start->ports > 0 && start->ports < no_route) discovery_.port(line, id, start->ports);
    }
    set_device_id(discovery_[id], std::exchange(device_id_, 0));
  }

  void read_port(const Line& line) {
    const std::string_view text = trim(line.text);
    if (Scanner scanner(text); const std::optional<RecordStart> start = take_record_start(scanner)) {
      current_ = node_of(line, start->id, start->kind);
      return;
    }
    Scanner scanner(text);
    const std::optional<PortLabel> own = take_port_label(scanner);
    if (own && scanner.rest().starts_with('"')) return read_cable(line, *own, scanner);
    if (!is_decoration(text) && !Scanner(text).take("devid")) skipped_.add(line);
  }

  Fabric finish(const TextFile& file) { return discovery_.finish(file, skipped_); }

 private:
  // ibsim's files, which have the same form, call nodes by name.
  static std::string_view bare_name(std::string_view id) { return parse_node_guid(id) ? "" : id; }

  NodeId node_of(const Line& line, std::string_view id, NodeKind kind) {
    return discovery_.node(line, lower_case(id), kind, parse_node_guid(id).value_or(0));
  }

  void read_cable(const Line& line, const PortLabel& own, Scanner& scanner) {
    const std::optional<std::string_view> peer_id = scanner.quoted();
    const std::optional<PortLabel> peer = take_port_label(scanner);
    if (!peer_id || !peer) line.fail("the cable's other end is incomplete; the file looks cut short");
    if (current_ == no_node)
      line.fail("a port comes before any Switch or Ca line; the file's start is missing");
    // A node without a record stays without lines of its own, which finish() reports.
    const NodeId peer_node = node_of(line, *peer_id, NodeKind::router);
    const PortRef from = discovery_.port(line, current_, own.number);
    const PortRef to = discovery_.port(line, peer_node, peer->number);

    scanner.take("#");
    const std::string_view comment = scanner.rest();
    const std::size_t quote = std::min(comment.find('"'), comment.size());
    discovery_.set_address(line, from, own.guid, find_lid(Scanner(comment.substr(0, quote))));
    Scanner tail(comment.substr(quote));
    const std::optional<std::string_view> peer_name = tail.quoted_to_last();
    discovery_.set_address(line, to, peer->guid, find_lid(tail));
    // ibnetdiscover applies its own --node-name-map to adapters only here, not in their records.
    if (peer_name && !trim(*peer_name).empty() && trim(*peer_name) != discovery_[peer_node].name) {
      set_mapped_name(discovery_[peer_node], *peer_name);
    }
    discovery_.add_cable(line, from, to, find_link_rate(peer_name ? tail.rest() : comment));
  }

  Discovery discovery_;
  SkippedLines skipped_;
  NodeId current_ = no_node;
  std::uint64_t device_id_ = 0;
};

}  // namespace

bool is_ibnetdiscover_line(std::string_view text) {
  Scanner scanner(text);
  return take_record_start(scanner).has_value();
}

Fabric parse_ibnetdiscover(const TextFile& file) {
  RecordReader reader;
  for_each_line(file, [&](const Line& line) { reader.read_node(line); });
  for_each_line(file, [&](const Line& line) { reader.read_port(line); });
  return reader.finish(file);
}

}  // namespace fabscope
