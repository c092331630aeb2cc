#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "fabscope/core/text.hpp"
#include "fabscope/fabric/cabling.hpp"
#include "fabscope/input/table.hpp"
#include "plan_names.hpp"
#include "port_finder.hpp"
#include "readers.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

constexpr std::size_t no_plan_column = SIZE_MAX;

struct PlanColumns {
  std::size_t host = 0;
  std::size_t device = 1;
  std::size_t adapter_port = no_plan_column;
  std::size_t switch_name = 2;
  std::size_t switch_port = 3;
  std::size_t location = 4;
  std::size_t switch_location = no_plan_column;
  std::size_t count = 5;
};

std::size_t find_plan_column(const Row& row, std::initializer_list<std::string_view> titles) {
  for (const std::string_view title : titles) {
    for (std::size_t column = 0; column < row.fields.size(); ++column) {
      if (column_key(row.fields[column]) == title) return column;
    }
  }
  return no_plan_column;
}

std::optional<PlanColumns> parse_plan_header(const Row& row) {
  PlanColumns columns{
      .host = find_plan_column(row, {"host", "hostname", "node", "nodename", "server"}),
      .device = find_plan_column(row, {"device", "devicename", "dev", "hca", "adapter", "nic", "interface"}),
      .adapter_port = find_plan_column(row, {"deviceport", "hcaport", "adapterport", "hostport", "nicport"}),
      .switch_name =
          find_plan_column(row, {"switch", "switchname", "switchguid", "leaf", "leafswitch", "sw"}),
      .switch_port = find_plan_column(row, {"switchport", "swport", "leafport"}),
      .location = find_plan_column(
          row, {"hostlocation", "hostrack", "nodelocation", "noderack", "location", "freetextlocation",
                "where", "position", "rack", "label", "notes", "note", "comment"}),
      .switch_location = find_plan_column(row, {"switchlocation", "switchrack", "leaflocation", "leafrack"}),
      .count = row.fields.size()};
  if (columns.host == no_plan_column || columns.switch_name == no_plan_column) return std::nullopt;
  // A bare "port" is the switch's if it follows the switch, and else the adapter's.
  for (std::size_t column = 0; column < row.fields.size(); ++column) {
    if (column_key(row.fields[column]) != "port") continue;
    const bool of_switch =
        columns.switch_port == no_plan_column && (column > columns.switch_name || column < columns.host);
    (of_switch ? columns.switch_port : columns.adapter_port) = column;
  }
  if (columns.switch_port == no_plan_column) {
    const std::size_t lone_port = find_plan_column(row, {"port"});
    if (lone_port == no_plan_column) row.line.fail("the header has no column 'switch port'");
    columns.switch_port = lone_port;
    if (columns.adapter_port == lone_port) columns.adapter_port = no_plan_column;
  }
  return columns;
}

PlannedCable parse_planned_cable(const Row& row, const PlanColumns& columns) {
  const auto text = [&](std::size_t column) {
    return std::string(trim(without_formula_guard(row.field(column))));
  };
  PlannedCable cable{.host = text(columns.host),
                     .device = text(columns.device),
                     .switch_name = text(columns.switch_name),
                     .switch_port = text(columns.switch_port),
                     .location = text(columns.location),
                     .line = row.line.number,
                     .switch_location = text(columns.switch_location)};
  if (cable.host.empty()) row.line.fail("the host is empty; every row needs its own");
  if (cable.switch_name.empty()) row.line.fail("the switch is empty; every row needs its own");
  if (cable.switch_port.empty()) row.line.fail("the switch port is empty");
  // Free text in the last column may hold the separator without quotes.
  for (std::size_t column = columns.count;
       columns.location + 1 == columns.count && column < row.fields.size(); ++column) {
    cable.location += ", " + row.fields[column];
  }
  std::string port = text(columns.adapter_port);
  cable.own_port = port.empty() ? cable.device.substr(cable.device.rfind(':') + 1) : port;
  // Only a switch has a port such as "swp3" or "1/9/1".
  if (is_switch_port_label(cable.own_port) && (cable.device.empty() || cable.device == cable.own_port) &&
      cable.own_port.find_first_not_of("0123456789") != std::string::npos) {
    const std::optional<std::uint64_t> number = cable.device.empty() ? port_of_label(port) : std::nullopt;
    cable.port = number.value_or(cable.port);
    if (!number) cable.device = cable.own_port;
    return cable;
  }
  if (const std::size_t mark = cable.device.find_last_of(":/"); mark != std::string::npos) {
    port = cable.device.substr(mark + 1);
    cable.device.resize(mark);
  }
  if (!port.empty()) {
    Scanner scanner(port);
    const std::uint64_t number = scanner.decimal().value_or(0);
    if (number == 0 || number >= no_route || !scanner.rest().empty())
      row.line.fail(excerpt(port) + " is no adapter port number");
    cable.port = number;
  }
  return cable;
}

// `of_switch`: other rows lead to its host, so that may have many cables whose own ports are not given.
void add_planned_cable(CablingPlan& plan, const Row& row, PlannedCable cable, bool of_switch) {
  constexpr std::size_t max_cables_per_host = 256;
  const std::string host = host_key(cable.host);
  const auto [first, end] = plan.rows_by_host.equal_range(host);
  std::size_t of_host = 0;
  for (auto entry = first; entry != end; ++entry) {
    const PlannedCable& other = plan.cables[entry->second];
    if (++of_host == max_cables_per_host)
      row.line.fail(fmt::format("a host has over {} cables", max_cables_per_host));
    if (lower_case(other.host) != lower_case(cable.host) ||
        lower_case(other.device) != lower_case(cable.device) || other.port != cable.port) {
      continue;
    }
    if (other.switch_name == cable.switch_name && other.switch_port == cable.switch_port) return;
    if (of_switch && cable.own_port.empty()) continue;
    row.line.fail(fmt::format("{} has another place on line {}",
                              excerpt(trim(cable.host + ' ' + cable.device)), other.line));
  }
  plan.rows_by_host.emplace(host, plan.cables.size());
  plan.rows_by_switch.emplace(switch_key(cable.switch_name), plan.cables.size());
  plan.rows_by_switch.emplace(switch_key(cable.host), plan.cables.size());
  plan.cables.push_back(std::move(cable));
}

}  // namespace

const PlannedCable* CablingPlan::find(const Endpoint& endpoint) const {
  const auto [first, end] = rows_by_host.equal_range(host_key(endpoint.host));
  const PlannedCable* found = nullptr;
  for (auto entry = first; entry != end; ++entry) {
    const PlannedCable& cable = cables[entry->second];
    const bool only = std::next(first) == end && (cable.device.empty() || endpoint.device.empty());
    if ((only || names_endpoint(cable, endpoint)) && (found == nullptr || cable.host == endpoint.host))
      found = &cable;
  }
  return found;
}

std::string CablingPlan::whereabouts(const Endpoint& endpoint) const {
  const PlannedCable* cable = find(endpoint);
  return cable == nullptr ? "" : cable->whereabouts();
}

std::string CablingPlan::location_of(const Fabric& fabric, PortRef at) const {
  if (!at.known() || !fabric.is_switch(at.node)) return "";
  std::set<std::string> locations;
  for (const std::string& key : switch_keys(fabric.nodes[at.node])) {
    const auto [first, end] = rows_by_switch.equal_range(key);
    if (first == end || is_shared_switch_key(fabric, at.node, key)) continue;
    for (auto entry = first; entry != end; ++entry) {
      const PlannedCable& cable = cables[entry->second];
      const bool starts = switch_key(cable.switch_name) != key;
      const std::string& location = starts ? cable.location : cable.switch_location;
      if (location.empty()) continue;
      if (is_port_named(fabric, at, starts ? cable.own_port : cable.switch_port)) return location;
      locations.insert(location);
    }
  }
  return locations.size() == 1 ? *locations.begin() : "";
}

std::string PlannedCable::whereabouts() const {
  std::vector<std::string> places{switch_location, location.empty() ? "" : host + " is at " + location};
  std::erase(places, "");
  return fmt::format("{} port {}{}", switch_name, switch_port,
                     places.empty() ? "" : " (" + join(places, "; ") + ")");
}

CablingPlan parse_cabling_plan(const TextFile& file) {
  // A plan is quoted in findings and kept in result files, and this one holds M_Keys.
  if (kind_of_text(file.text) == SiteFileKind::db_csv)
    fail_in(file.name, "it is ibdiagnet's db_csv, which goes to --topology");
  const std::vector<Row> rows = read_table(file);
  const auto header = std::find_if(rows.begin(), rows.end(),
                                   [](const Row& row) { return parse_plan_header(row).has_value(); });
  PlanColumns columns =
      (header == rows.end() ? std::nullopt : parse_plan_header(*header)).value_or(PlanColumns{});
  CablingPlan plan;
  SkippedLines skipped;
  std::vector<std::pair<const Row*, PlannedCable>> listed;
  std::set<std::string> switches;
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    if (const std::optional<PlanColumns> repeated = parse_plan_header(*row)) {
      columns = *repeated;
      continue;
    }
    const bool numbered =
        row->field(columns.switch_port).find_first_of("0123456789") != std::string_view::npos;
    const bool above = header == rows.end() ? listed.empty() : row < header;
    const auto filled = std::count_if(row->fields.begin(), row->fields.end(),
                                      [](const std::string& field) { return !field.empty(); });
    const bool names_nothing = row->field(columns.switch_name).empty() &&
                               (row->field(columns.device).empty() || row->field(columns.host).empty());
    if (filled < 2 || names_nothing || (above && !numbered)) {
      skipped.add(row->line);
    } else {
      listed.emplace_back(&*row, parse_planned_cable(*row, columns));
      switches.insert(switch_key(listed.back().second.switch_name));
    }
  }
  for (auto& [row, cable] : listed) {
    const bool of_switch = switches.contains(switch_key(cable.host));
    add_planned_cable(plan, *row, std::move(cable), of_switch);
  }
  if (plan.cables.empty())
    fail_in(file.name, "it holds no cable; the columns are host, device, switch, switch port, location");
  skipped.report("a cable", plan.notes);
  return plan;
}

CablingPlan read_cabling_plan(const std::string& path) { return parse_cabling_plan(read_text_file(path)); }

}  // namespace fabscope
