// `ibnetdiscover -p`: a line for each port, with its type, LID, number and GUID, and those of its peer.
//   SW 19 4 0x00066a00ec002dea 4x QDR - CA 195 1 0x001175000077d110 ( 'leaf-1' - 'node186 HCA-1' )
#include <fmt/core.h>

#include "discovery.hpp"
#include "fabscope/core/text.hpp"
#include "node_names.hpp"
#include "readers.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

struct ReportedPort {
  NodeKind kind;
  std::uint64_t lid;
  std::uint64_t number;
  std::uint64_t guid;
};

std::optional<ReportedPort> take_reported_port(Scanner& scanner) {
  const bool is_switch = scanner.take("sw");
  const bool is_router = !is_switch && scanner.take("rt");
  if (!is_switch && !is_router && !scanner.take("ca")) return std::nullopt;
  const std::optional<std::uint64_t> lid = scanner.decimal();
  const std::optional<std::uint64_t> number = scanner.decimal();
  const std::optional<std::uint64_t> guid = scanner.take("0x") ? scanner.hexadecimal() : std::nullopt;
  if (!lid || !number || !guid) return std::nullopt;
  const NodeKind kind = is_switch   ? NodeKind::network_switch
                        : is_router ? NodeKind::router
                                    : NodeKind::adapter;
  return ReportedPort{.kind = kind, .lid = *lid, .number = *number, .guid = *guid};
}

// The report has no node GUIDs, so each port of an adapter becomes a node of its own.
PortRef add_reported_port(Discovery& discovery, const Line& line, const ReportedPort& port) {
  const std::string key = fmt::format("{} {:x}", port.kind == NodeKind::network_switch, port.guid);
  const PortRef at = discovery.port(line, discovery.node(line, key, port.kind, port.guid), port.number);
  discovery.set_address(line, at, port.guid, port.lid);
  return at;
}

void read_reported_cable(Discovery& discovery, const Line& line, const ReportedPort& own,
                         std::string_view rest) {
  const std::size_t names = std::min(rest.find_first_of("('"), rest.size());
  const std::size_t dash = rest.substr(0, names).find('-');
  if (dash == std::string_view::npos) return;  // a port without a cable
  Scanner scanner(rest.substr(dash + 1));
  const std::optional<ReportedPort> peer = take_reported_port(scanner);
  if (!peer) line.fail("the cable's other end is incomplete; the file looks cut short");
  const PortRef from = add_reported_port(discovery, line, own);
  const PortRef to = add_reported_port(discovery, line, *peer);
  if (scanner.take("(") && scanner.take("'")) {
    const std::string_view both = scanner.rest().substr(0, scanner.rest().rfind('\''));
    constexpr std::string_view between = "' - '";
    if (const std::size_t gap = both.find(between); gap != std::string_view::npos) {
      set_description(discovery[from.node], both.substr(0, gap));
      set_description(discovery[to.node], both.substr(gap + between.size()));
    }
  }
  discovery.add_cable(line, from, to, find_link_rate(rest.substr(0, dash)));
}

}  // namespace

bool is_ports_report_line(std::string_view text) {
  Scanner scanner(text);
  return take_reported_port(scanner).has_value();
}

Fabric parse_ports_report(const TextFile& file) {
  Discovery discovery;
  SkippedLines skipped;
  for_each_line(file, [&](const Line& line) {
    Scanner scanner(line.text);
    if (scanner.rest().empty() || scanner.take("#")) return;
    const std::optional<ReportedPort> own = take_reported_port(scanner);
    if (!own) return skipped.add(line);
    read_reported_cable(discovery, line, *own, scanner.rest());
  });
  return discovery.finish(file, skipped);
}

}  // namespace fabscope
