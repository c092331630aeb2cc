// ibqueryerrors: the ports that have errors or, with --counters, every port's traffic.
//   Errors for 0x200003 "leaf-1"
//      GUID 0x200003 port 1: [LinkDownedCounter == 3] [PortXmitData == 1872 (7.312KB)]
#include <fmt/core.h>

#include <set>

#include "fabscope/core/text.hpp"
#include "listing.hpp"
#include "node_names.hpp"
#include "readers.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

// Sites suppress the others as a matter of course, since a sound fabric has them too.
bool tells_of_the_cable(SwitchCounter counter) {
  return counter == SwitchCounter::symbol_error || counter == SwitchCounter::link_error_recovery ||
         counter == SwitchCounter::link_downed || counter == SwitchCounter::port_rcv_errors ||
         counter == SwitchCounter::local_link_integrity_errors ||
         counter == SwitchCounter::excessive_buffer_overrun_errors;
}

class QueryErrorsReader {
 public:
  explicit QueryErrorsReader(const TextFile& file) : name_(printable(file.name)) {}

  void read(const Line& line) {
    Scanner scanner(line.text);
    if (scanner.take("##")) return read_summary(line, scanner);
    if (scanner.rest().empty() || scanner.take("#")) return;
    if (scanner.take("errors for")) return read_heading(line, scanner, false);
    if (scanner.take("data counters for")) return read_heading(line, scanner, true);
    if (scanner.take("guid") && scanner.take("0x")) return read_port(line, scanner);
    if (!scanner.take("link info:")) return skipped_.add(line);
    if (!last_.known()) return;
    const LinkLine link = parse_link_line(line, scanner.rest());
    if (link.own.port != last_.port) line.fail("this link is not of the port above it");
    ports_[last_].state = link.state;
    ports_[last_].physical_state = link.physical_state;
  }

  Listing finish() {
    Survey& survey = listing_.survey;
    survey.fabric = discovery_.take();
    survey.ports = ports_.take();
    // A fabric without errors gives nothing but the summary.
    survey.lists_only_errors = listing_.has_errors = listing_.has_errors || !listing_.has_traffic;
    if (!listing_.nodes_checked) add_gap(survey, name_ + " lacks its closing summary");
    for (const NodeId id : untyped_) {
      FabricNode& node = survey.fabric.nodes[id];
      if (node.ports.size() > most_adapter_ports + 1) continue;
      node.kind = NodeKind::adapter;
      node.ports[0].guid = 0;
      set_description(node, std::string(node.name));
    }
    if (!unknown_.empty()) note("passed over " + join({unknown_.begin(), unknown_.end()}, ", "));
    skipped_.report("a counter", notes_);
    survey.fabric.notes = std::move(notes_);
    return std::move(listing_);
  }

 private:
  void note(const std::string& text) { notes_.push_back(name_ + ": " + text); }

  // Errors name only a switch by GUID. Traffic names every node so, and leaves its kind open.
  void read_heading(const Line& line, Scanner& scanner, bool of_traffic) {
    if (listing_.nodes_checked) line.fail("a second list starts here; give each as a file of its own");
    (of_traffic ? listing_.has_traffic : listing_.has_errors) = true;
    of_traffic_ = of_traffic;
    has_guid_ = scanner.take("0x") && scanner.hexadecimal();
    description_ = scanner.quoted_to_last();
    if (!description_) line.fail("the node's name is incomplete; the file looks cut short");
    last_ = {};
  }

  void read_port(const Line& line, Scanner& scanner) {
    if (!description_) line.fail("a port comes before any 'Errors for' line; the file's start is missing");
    const std::uint64_t guid = scanner.hexadecimal().value_or(0);
    last_ = {};
    const bool has_port = scanner.take("port");
    if (has_port && scanner.take("all")) return;  // the sum of the lines below
    const std::optional<std::uint64_t> number = scanner.decimal();
    if (guid == 0 || !has_port || !number || !scanner.take(":")) line.fail("expected 'GUID 0x... port N:'");
    if (*number == 0) return;  // the switch's own port has no cable
    const NodeKind kind = has_guid_ ? NodeKind::network_switch : NodeKind::adapter;
    const NodeId node = discovery_.node(line, fmt::format("{} {:x}", has_guid_, guid), kind, guid);
    if (of_traffic_) untyped_.insert(node);
    set_description(discovery_[node], *description_);
    last_ = discovery_.port(line, node, *number);
    if (!has_guid_) discovery_.set_address(line, last_, guid, {});
    if (ports_.contains(last_)) line.fail("this port is listed twice; are two lists mixed?");
    read_counts(line, scanner, ports_[last_]);
  }

  void read_counts(const Line& line, Scanner& scanner, SurveyedPort& port) {
    constexpr std::size_t most_names_noted = 8;
    do {
      const std::string_view title = scanner.take("[") ? scanner.word() : "";
      const std::optional<std::uint64_t> count = scanner.take("==") ? scanner.decimal() : std::nullopt;
      if (!count || !(scanner.take("]") || (scanner.take("(") && scanner.skip_past("]"))))
        line.fail("expected a counter such as '[SymbolErrorCounter == 12]'; is the line cut short?");
      if (const std::optional<SwitchCounter> counter = counter_named(title)) {
        port[*counter] = static_cast<double>(*count);
      } else if (!lower_case(title).ends_with("pkts") && unknown_.size() < most_names_noted) {
        unknown_.insert(excerpt(title));
      }
    } while (!scanner.rest().empty());
  }

  void read_summary(const Line& line, Scanner& scanner) {
    if (scanner.take("summary:")) {
      if (listing_.nodes_checked) line.fail("a second list ends here; give each as a file of its own");
      listing_.nodes_checked = scanner.decimal();
    } else if (scanner.take("thresholds:")) {
      if (!scanner.rest().empty())
        note("counts up to its thresholds are not listed: " + excerpt(scanner.rest()));
    } else if (scanner.take("suppressed:")) {
      std::vector<std::string> suppressed;
      bool matters = false;
      while (!scanner.rest().empty()) {
        const std::optional<SwitchCounter> counter = counter_named(scanner.word());
        if (!counter) continue;
        suppressed.emplace_back(name_of(*counter));
        matters = matters || tells_of_the_cable(*counter);
      }
      if (matters) add_gap(listing_.survey, name_ + " suppresses " + join(suppressed, ", "));
      if (!matters && !suppressed.empty()) note("it suppresses " + join(suppressed, ", "));
    } else if (const auto count = scanner.decimal(); count && scanner.take("pma query failures")) {
      add_gap(listing_.survey, fmt::format("in {}, {} of the queries for counters failed", name_, *count));
    }
  }

  std::string name_;
  Listing listing_;
  Discovery discovery_;
  PortList ports_;
  SkippedLines skipped_;
  std::vector<std::string> notes_;
  std::set<std::string> unknown_;
  std::set<NodeId> untyped_;
  std::optional<std::string_view> description_;
  bool has_guid_ = false;
  bool of_traffic_ = false;
  PortRef last_;
};

}  // namespace

bool is_ibqueryerrors_line(std::string_view text) {
  Scanner scanner(text);
  if (scanner.take("errors for") || scanner.take("data counters for"))
    return (!scanner.take("0x") || scanner.hexadecimal()) && scanner.quoted_to_last() &&
           scanner.rest().empty();
  if (scanner.take("guid 0x"))
    return scanner.hexadecimal() && scanner.take("port") && scanner.skip_past("==");
  return scanner.take("## summary:") && scanner.decimal() && scanner.take("nodes checked");
}

Listing parse_ibqueryerrors(const TextFile& file) {
  QueryErrorsReader reader(file);
  for_each_line(file, [&](const Line& line) { reader.read(line); });
  return reader.finish();
}

}  // namespace fabscope
