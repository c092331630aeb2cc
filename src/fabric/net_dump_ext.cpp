// ibdiagnet's net_dump_ext: a row for each port, in named columns between colons. The last may hold colons.
//   Ty : # : #IB : GUID : LID : Sta : PhysSta : ... : FEC mode : RTR : Raw BER : Effective BER : ... : Node
//   Desc
#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/text.hpp"
#include "fabscope/input/table.hpp"
#include "listing.hpp"
#include "node_names.hpp"
#include "readers.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

// "MLNX_RS_271_257_PLR", "STD-LL-RS". The vendor's older codes have no like among the standard ones.
Fec fec_of_name(std::string_view name) {
  const std::string key = column_key(name);
  const auto holds = [&](std::string_view part) { return key.find(part) != std::string::npos; };
  Fec fec = Fec::unknown;
  if (key == "nofec") fec = Fec::none;
  if (key == "firecode") fec = Fec::fire_code;
  if (key == "stdrs" || holds("528")) fec = Fec::rs528;
  if (holds("544")) fec = Fec::kp4;
  if (holds("llrs") || holds("271") || holds("272")) fec = Fec::low_latency;
  return holds("plr") ? with_retransmission(fec) : fec;
}

std::string physical_state_of(std::string_view text) {
  static constexpr std::array starts{"sleep", "poll", "disable", "portconf", "linkup", "linkerr", "phytest"};
  const std::string key = column_key(text);
  const auto* found = std::ranges::find_if(starts, [&](const char* start) { return key.starts_with(start); });
  return physical_state_name(found - starts.begin() + 1);
}

class NetDumpReader {
 public:
  void read(const Line& line) {
    if (is_net_dump_ext_line(line.text)) {
      titles_ = split(line.text, ':');
      for (std::string& title : titles_) title = column_key(title);
      return;
    }
    Scanner scanner(line.text);
    if (scanner.rest().empty() || scanner.take("#")) return take_timestamp(line.text, listing_.survey);
    const bool is_switch = scanner.take("sw");
    const bool is_adapter = !is_switch && scanner.take("ca");
    if (!(is_switch || is_adapter || scanner.take("rtr") || scanner.take("rt")) || !scanner.take(":"))
      return skipped_.add(line);
    if (titles_.empty()) line.fail("a port comes before the header; the file's start is missing");
    cells_ = split(line.text, ':');
    if (cells_.size() < titles_.size()) {
      line.fail(fmt::format("it has {}, and the header has {}; the file looks cut short",
                            counted(cells_.size(), "cell"), titles_.size()));
    }
    cells_[titles_.size() - 1] = join({cells_.begin() + (titles_.size() - 1), cells_.end()}, ":");
    read_port(line, is_switch ? NodeKind::network_switch : is_adapter ? NodeKind::adapter : NodeKind::router);
  }

  Listing finish(const TextFile& file) {
    Survey& survey = listing_.survey;
    survey.fabric = discovery_.take();
    survey.ports = ports_.take();
    if (survey.ports.empty())
      fail_in(file.name, "it has net_dump_ext's header and no port; it looks cut short");
    skipped_.report("a port", survey.fabric.notes);
    if (!listing_.has_ber)
      survey.fabric.notes.push_back(printable(file.name) +
                                    ": it holds no bit error rate; run ibdiagnet with --get_phy_info");
    return std::move(listing_);
  }

 private:
  [[nodiscard]] std::string_view cell(std::string_view title) const {
    const auto found = std::ranges::find(titles_, title);
    return found == titles_.end() ? "" : trim(cells_[found - titles_.begin()]);
  }

  double ber(const Line& line, std::string_view title) {
    constexpr double no_error_below = 1e-250;  // the hardware says 15E-255
    const std::string_view text = cell(title);
    if (text.find_first_of("0123456789") == std::string_view::npos || text == "-1") return unread;
    const std::optional<double> value = parse_decimal(text, DecimalMark::point);
    if (!value || *value < 0 || *value > 1) line.fail(excerpt(text) + " is no bit error rate");
    listing_.has_ber = true;
    return *value < no_error_below ? 0 : *value;
  }

  void read_port(const Line& line, NodeKind kind) {
    const std::uint64_t guid = Scanner(cell("guid")).hexadecimal().value_or(0);
    const std::optional<std::uint64_t> number = Scanner(cell("ib")).decimal();
    if (guid == 0 || !number) line.fail("the port's GUID or its number (#IB) is missing");
    if (*number == 0) return;
    const NodeId node = discovery_.node(line, fmt::format("{} {:x}", name_of(kind), guid), kind, guid);
    Scanner description(cell("nodedesc"));
    set_description(discovery_[node], description.quoted_to_last().value_or(cell("nodedesc")));
    const PortRef at = discovery_.port(line, node, *number);
    discovery_.set_address(line, at, {}, Scanner(cell("lid")).decimal());
    if (ports_.contains(at)) line.fail("this port is listed twice; are two dumps mixed?");
    SurveyedPort& port = ports_[at];
    port.state = parse_link_state(cell("sta"));
    port.physical_state = physical_state_of(cell("physsta"));
    if (port.state == LinkState::down) return;
    port.fec = fec_of_name(cell("fecmode"));
    if (column_key(cell("rtr")) == "plr") port.fec = with_retransmission(port.fec);
    port.raw_ber = ber(line, "rawber");
    port.effective_ber = ber(line, "effectiveber");
    port.symbol_ber = ber(line, "symbolber");
  }

  Listing listing_;
  Discovery discovery_;
  PortList ports_;
  SkippedLines skipped_;
  std::vector<std::string> titles_;
  std::vector<std::string> cells_;
};

}  // namespace

bool is_net_dump_ext_line(std::string_view text) {
  Scanner scanner(text);
  return scanner.take("ty") && scanner.take(":") && scanner.skip_past("guid") && scanner.skip_past("raw ber");
}

Listing parse_net_dump_ext(const TextFile& file) {
  NetDumpReader reader;
  for_each_line(file, [&](const Line& line) { reader.read(line); });
  return reader.finish(file);
}

}  // namespace fabscope
