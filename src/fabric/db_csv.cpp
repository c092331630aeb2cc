// ibdiagnet's db_csv: sections from START_NAME to END_NAME, each a table with a header.
// PORTS holds the M_Keys, and a damaged row may have one in any column. So no message here quotes the file.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "fabscope/core/text.hpp"
#include "fabscope/input/table.hpp"
#include "listing.hpp"
#include "node_names.hpp"
#include "readers.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

std::uint32_t most_lanes_of(std::uint64_t mask) {
  static constexpr std::array<std::pair<std::uint64_t, std::uint32_t>, 5> widest_first{
      {{8, 12}, {4, 8}, {2, 4}, {16, 2}, {1, 1}}};
  const auto* found =
      std::ranges::find_if(widest_first, [&](auto width) { return (mask & width.first) != 0; });
  return found == widest_first.end() ? 0 : found->second;
}

// A byte each for PortInfo's basic speeds, its extended ones, the vendor's, and the second extension.
std::string best_speed_of(std::uint64_t mask) {
  static constexpr std::array<std::pair<std::uint64_t, const char*>, 9> fastest_first{{{0x1000000, "XDR"},
                                                                                       {0x800, "NDR"},
                                                                                       {0x400, "HDR"},
                                                                                       {0x200, "EDR"},
                                                                                       {0x100, "FDR"},
                                                                                       {0x10000, "FDR10"},
                                                                                       {4, "QDR"},
                                                                                       {2, "DDR"},
                                                                                       {1, "SDR"}}};
  const auto* found =
      std::ranges::find_if(fastest_first, [&](auto speed) { return (mask & speed.first) != 0; });
  return found == fastest_first.end() ? "" : found->second;
}

Fec fec_of_number(std::optional<std::uint64_t> number) {
  static const std::map<std::uint64_t, Fec> modes{
      {0, Fec::none}, {1, Fec::fire_code},   {2, Fec::rs528},    {3, Fec::low_latency},
      {4, Fec::kp4},  {9, Fec::low_latency}, {13, Fec::kp4_plr}, {14, Fec::low_latency_plr}};
  const auto found = number ? modes.find(*number) : modes.end();
  return found == modes.end() ? Fec::unknown : found->second;
}

// A section's rows by the titles of its columns.
class SectionColumns {
 public:
  SectionColumns() = default;
  explicit SectionColumns(const Row& header) {
    for (std::size_t column = 0; column < header.fields.size(); ++column) {
      const std::string key = column_key(header.fields[column]);
      if (key.empty()) continue;
      count_ = column + 1;
      by_key_.emplace(key == "portnumber" ? "portnum" : key, column);
      if (const std::optional<SwitchCounter> counter = counter_named(key))
        counters_.emplace_back(column, *counter);
    }
  }

  [[nodiscard]] bool empty() const { return count_ == 0; }
  [[nodiscard]] const auto& counters() const { return counters_; }

  // Spreadsheets pad each row to the longest.
  void check(const Row& row) const {
    if (row.line.text.find('\n') != std::string_view::npos) row.line.fail("a quote is not closed");
    const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
    if (row.fields.size() < count_ || std::any_of(row.fields.begin() + count_, row.fields.end(), is_filled))
      row.line.fail(
          fmt::format("it has {}, and its header has {}", counted(row.fields.size(), "cell"), count_));
  }

  [[nodiscard]] std::string_view text(const Row& row, std::string_view title) const {
    const auto found = by_key_.find(lower_case(title));
    return found == by_key_.end() ? "" : row.field(found->second);
  }

  // None for "N/A", "ERR" and "-1", and without the column.
  [[nodiscard]] std::optional<std::uint64_t> number(const Row& row, std::string_view title) const {
    return whole_number(text(row, title));
  }

  [[nodiscard]] std::uint64_t required(const Row& row, std::string_view title, std::uint64_t least,
                                       std::uint64_t most) const {
    if (!by_key_.contains(lower_case(title)))
      row.line.fail(fmt::format("its section has no column {}", title));
    const std::optional<std::uint64_t> value = number(row, title);
    if (!value || *value < least || *value > most) row.line.fail(fmt::format("its {} is not valid", title));
    return *value;
  }

  static std::optional<std::uint64_t> whole_number(std::string_view cell) {
    Scanner scanner(cell);
    const std::optional<std::uint64_t> value = scanner.take("0x") ? scanner.hexadecimal() : scanner.decimal();
    return scanner.rest().empty() ? value : std::nullopt;
  }

 private:
  std::size_t count_ = 0;
  std::map<std::string, std::size_t> by_key_;
  std::vector<std::pair<std::size_t, SwitchCounter>> counters_;
};

class DbCsvReader {
 public:
  void read(const Row& row) {
    if (row.blank()) return;
    if (row.field(0).starts_with('#')) return take_timestamp(row.field(0), listing_.survey);
    const std::string first = lower_case(row.field(0));
    if (first.starts_with("start_")) return begin_section(row, first.substr(first.find('_') + 1));
    if (first.starts_with("end_")) {
      if (first != "end_" + section_)
        row.line.fail("a section ends here that did not start; a part is missing");
      section_.clear();
      reader_ = nullptr;
    } else if (reader_ != nullptr && columns_.empty()) {
      columns_ = SectionColumns(row);
    } else if (reader_ != nullptr) {
      columns_.check(row);
      (this->*reader_)(row);
    }
  }

  Listing finish(const TextFile& file) {
    if (!section_.empty())
      fail_at(file.name, section_line_, "this section does not end; the file looks cut short");
    for (const char* needed : {"NODES", "PORTS", "LINKS"}) {
      if (!seen_.contains(lower_case(needed)))
        fail_in(file.name, fmt::format("ibdiagnet's db_csv has a section {}, and this has none", needed));
    }
    for (const ListedLink& link : links_) {
      const LinkRate& first = rates_[{link.from.node, link.from.port}];
      const LinkRate& rate = first.lanes != 0 ? first : rates_[{link.to.node, link.to.port}];
      const Line line{.file = file.name, .number = link.line};
      discovery_.add_cable(line, link.from, link.to, rate);
      discovery_.add_cable(line, link.to, link.from, rate);
    }
    Survey& survey = listing_.survey;
    survey.fabric = discovery_.finish(file, {});
    survey.ports = ports_.take();
    for (SurveyedPort& port : survey.ports)
      port.unanswered = port.state > LinkState::down && !survey.fabric.peer(port.at).known();
    if (!listing_.has_errors)
      survey.fabric.notes.push_back(printable(file.name) + ": it holds no counters (PM_INFO)");
    return std::move(listing_);
  }

 private:
  using RowReader = void (DbCsvReader::*)(const Row&);
  struct ListedLink {
    PortRef from;
    PortRef to;
    std::size_t line = 0;
  };

  void begin_section(const Row& row, std::string name) {
    // PM_DELTA is no total: it has what the counters gained in about a second.
    static const std::map<std::string, RowReader> readers{{"nodes", &DbCsvReader::read_node},
                                                          {"ports", &DbCsvReader::read_port},
                                                          {"links", &DbCsvReader::read_link},
                                                          {"pm_info", &DbCsvReader::read_counts}};
    if (!section_.empty()) row.line.fail(fmt::format("the section of line {} has not ended", section_line_));
    const auto found = readers.find(name);
    reader_ = found == readers.end() ? nullptr : found->second;
    if (reader_ != nullptr && !seen_.insert(name).second)
      row.line.fail("this section comes twice; are two dumps mixed?");
    section_ = std::move(name);
    section_line_ = row.line.number;
    columns_ = {};
  }

  void read_node(const Row& row) {
    static constexpr std::array kinds{NodeKind::adapter, NodeKind::network_switch, NodeKind::router};
    const std::uint64_t guid = columns_.required(row, "NodeGUID", 1, UINT64_MAX);
    const NodeKind kind = kinds[columns_.required(row, "NodeType", 1, kinds.size()) - 1];
    const NodeId id = discovery_.node(row.line, std::to_string(guid), kind, guid);
    if (!ids_.emplace(guid, id).second) row.line.fail("an earlier node has the same GUID");
    set_description(discovery_[id], columns_.text(row, "NodeDesc"));
    set_device_id(discovery_[id], columns_.number(row, "DeviceID").value_or(0));
  }

  [[nodiscard]] NodeId node_in(const Row& row, std::string_view title) const {
    const auto found = ids_.find(columns_.required(row, title, 1, UINT64_MAX));
    if (found == ids_.end()) row.line.fail(fmt::format("its {} is not in the section NODES above", title));
    return found->second;
  }

  // Port 0 is a switch's own, and has no cable.
  PortRef port_in(const Row& row, std::string_view node_title, std::string_view port_title,
                  std::uint64_t least) {
    const NodeId node = node_in(row, node_title);
    const std::uint64_t number = columns_.required(row, port_title, least, no_route - 1);
    return number == 0 ? PortRef{.node = node} : discovery_.port(row.line, node, number);
  }

  void read_port(const Row& row) {
    constexpr std::uint64_t plr_retransmission = 3;
    const PortRef at = port_in(row, "NodeGuid", "PortNum", 0);
    const auto number = [&](std::string_view title) { return columns_.number(row, title); };
    if ((at.port == 0) == (discovery_[at.node].kind == NodeKind::network_switch)) {
      if (number("LID") > permissive_lid) row.line.fail("its LID is not valid");
      discovery_.set_address(row.line, at, number("PortGuid"), number("LID"));
    }
    if (at.port == 0) return;
    SurveyedPort& port = ports_[at];
    const std::uint64_t state = number("PortState").value_or(0);
    port.state = state < enum_names(LinkState{}).size() ? static_cast<LinkState>(state) : LinkState::unknown;
    port.physical_state = physical_state_name(number("PortPhyState").value_or(0));
    if (port.state == LinkState::down) return;  // the rest of PortInfo is then not valid
    rates_[{at.node, at.port}] = {.lanes = most_lanes_of(number("LinkWidthActv").value_or(0)),
                                  .speed = best_speed_of(number("LinkSpeedActv").value_or(0))};
    port.enabled_lanes = most_lanes_of(number("LinkWidthEn").value_or(0));
    port.enabled_speed = best_speed_of(number("LinkSpeedEn").value_or(0));
    port.supported_lanes = most_lanes_of(number("LinkWidthSup").value_or(0));
    port.supported_speed = best_speed_of(number("LinkSpeedSup").value_or(0));
    port.fec = fec_of_number(number("FECActv"));
    if (number("RetransActv") == plr_retransmission) port.fec = with_retransmission(port.fec);
  }

  void read_link(const Row& row) {
    links_.push_back({port_in(row, "NodeGuid1", "PortNum1", 1), port_in(row, "NodeGuid2", "PortNum2", 1),
                      row.line.number});
  }

  // A counter may have a basic column, which saturates, and an extended one.
  void read_counts(const Row& row) {
    constexpr std::uint64_t least_error_code = UINT64_MAX - 1;  // -1 and -2, printed without their sign
    const PortRef at = port_in(row, "NodeGUID", "PortNum", 0);
    if (at.port == 0) return;
    for (const auto& [column, counter] : columns_.counters()) {
      const std::string_view cell = row.field(column);
      const std::optional<std::uint64_t> whole = SectionColumns::whole_number(cell);
      // Spreadsheets save a large count as 1.2E+12.
      const double count = whole ? static_cast<double>(*whole)
                                 : parse_decimal(cell, DecimalMark::point)
                                       .value_or(parse_decimal(cell, DecimalMark::comma).value_or(unread));
      if (!(count >= 0) || whole >= least_error_code) continue;
      ports_[at][counter] = std::fmax(ports_[at][counter], count);
      (counter >= SwitchCounter::port_xmit_data ? listing_.has_traffic : listing_.has_errors) = true;
    }
  }

  Listing listing_;
  Discovery discovery_;
  PortList ports_;
  std::string section_;
  std::size_t section_line_ = 0;
  RowReader reader_ = nullptr;
  SectionColumns columns_;
  std::set<std::string> seen_;
  std::map<std::uint64_t, NodeId> ids_;
  std::map<std::pair<NodeId, std::uint32_t>, LinkRate> rates_;
  std::vector<ListedLink> links_;
};

// By the first header, since the comments and markers above it mislead.
char db_csv_separator(const TextFile& file) {
  Scanner scanner(file.text);
  if (!scanner.skip_past("nodeguid")) return ',';
  const std::string_view header = scanner.rest().substr(0, scanner.rest().find('\n'));
  const std::size_t mark = header.find_first_of(",;|\t");
  return mark == std::string_view::npos ? ',' : header[mark];
}

}  // namespace

// Also its pieces, which no other reader must quote from.
bool is_db_csv_line(std::string_view text) {
  Scanner scanner(text);
  scanner.take("\"");
  if (scanner.take("nodeguid")) return scanner.skip_past("mkey");
  if (!scanner.take("start_") && !scanner.take("end_")) return false;
  return (scanner.take("nodes") || scanner.take("ports") || scanner.take("links")) &&
         scanner.rest().find_first_not_of("\",;|\t ") == std::string_view::npos;
}

Listing parse_db_csv(const TextFile& file) {
  DbCsvReader reader;
  for_each_row(file, db_csv_separator(file), [&](const Row& row) { reader.read(row); });
  return reader.finish(file);
}

}  // namespace fabscope
