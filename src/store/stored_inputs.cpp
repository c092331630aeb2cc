#include "stored_inputs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/fabric/files.hpp"
#include "fabscope/fabric/survey.hpp"
#include "stored_records.hpp"

namespace fabscope::store {
namespace {

constexpr const char* spec_group = "/inputs/spec";
constexpr const char* cabling_group = "/inputs/cabling";
constexpr const char* excluded_group = "/inputs/excluded";
constexpr const char* doctor_group = "/inputs/doctor";

struct StoredText {
  std::string name;
  std::vector<std::uint8_t> text;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("name", self.name);
    visit("text", self.text);
  }
};

// An Assessment without its verdict, which a reader could take for the run's.
struct StoredFindings {
  std::vector<Finding> findings;
  std::vector<std::string> notes;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("findings", self.findings);
    visit("notes", self.notes);
  }
};

struct ForwardingTable {
  NodeId node = no_node;
  std::vector<std::uint8_t> ports;  // by LID

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("node", self.node);
    visit("ports", self.ports);
  }
};

void write_text(hid_t file, const char* group, const std::optional<TextFile>& text) {
  if (text) write_record(file, group, StoredText{text->name, {text->text.begin(), text->text.end()}});
}

std::optional<TextFile> read_text(hid_t file, const char* group) {
  if (!object_exists(file, group)) return std::nullopt;
  const auto stored = read_record<StoredText>(file, group);
  return TextFile{stored.name, {stored.text.begin(), stored.text.end()}};
}

void write_findings(hid_t file, const char* group, const std::optional<Assessment>& found) {
  if (found) write_record(file, group, StoredFindings{found->findings, found->notes});
}

std::optional<Assessment> read_findings(hid_t file, const char* group) {
  if (!object_exists(file, group)) return std::nullopt;
  auto stored = read_record<StoredFindings>(file, group);
  return Assessment{.findings = std::move(stored.findings), .notes = std::move(stored.notes)};
}

// A switch at a time, since all of a large fabric's tables are more than one column may hold at once.
void write_forwarding(hid_t file, const std::string& routes_group, const Fabric& fabric) {
  Table table = empty_table<ForwardingTable>();
  table.back().repeats = true;
  TableWriter writer(file, routes_group, table);
  for (NodeId node = 0; node < fabric.nodes.size(); ++node) {
    if (fabric.nodes[node].forwarding.empty()) continue;
    add_record(table, ForwardingTable{node, fabric.nodes[node].forwarding});
    writer.append(table);
    clear_values(table);
  }
  writer.finish();
}

void read_forwarding(hid_t file, const std::string& routes_group, Fabric& fabric) {
  TableReader reader(file, routes_group);
  for (std::uint64_t left = reader.length_of("node"); left > 0; --left) {
    ForwardingTable table = std::move(read_records<ForwardingTable>(reader, 1).front());
    if (table.node >= fabric.nodes.size() || !fabric.is_switch(table.node) ||
        !fabric.nodes[table.node].forwarding.empty() || table.ports.empty() ||
        table.ports.size() > max_lid + 1) {
      throw StoreError(fmt::format("{} has a wrong table for node {}", routes_group, table.node));
    }
    fabric.nodes[table.node].forwarding = std::move(table.ports);
  }
  reader.require_all_read();
}

void write_topology(hid_t file, const std::string& parent, const Fabric& fabric) {
  write_record(file, parent + "/topology", fabric);
  if (fabric.has_routes()) write_forwarding(file, parent + "/routes", fabric);
}

Fabric read_topology(hid_t file, const std::string& parent) {
  const std::string topology_group = parent + "/topology";
  auto fabric = read_record<Fabric>(file, topology_group);
  if (fabric.nodes.size() > max_fabric_nodes || fabric.count(NodeKind::network_switch) > max_fabric_switches)
    throw StoreError(fmt::format("{} has more nodes than a fabric may", topology_group));
  const auto is_free = [&fabric](PortRef end) {
    return end.node < fabric.nodes.size() && end.port < fabric.nodes[end.node].ports.size() &&
           !fabric.peer(end).known();
  };
  for (Cable& cable : std::exchange(fabric.cables, {})) {
    if (!is_free(cable.ends[0]) || !is_free(cable.ends[1]) || cable.ends[0] == cable.ends[1]) {
      throw StoreError(
          fmt::format("cable {} of {} does not join two free ports", fabric.cables.size(), topology_group));
    }
    fabric.connect(cable.ends[0], cable.ends[1], cable.lanes, std::move(cable.speed));
  }
  if (object_exists(file, parent + "/routes")) read_forwarding(file, parent + "/routes", fabric);
  return fabric;
}

std::string survey_group(std::size_t index) { return fmt::format("/surveys/{}", index); }

Survey read_survey(hid_t file, const std::string& group) {
  auto survey = read_record<Survey>(file, group);
  const Fabric& fabric = survey.fabric = read_topology(file, group);
  const auto is_port = [&](const SurveyedPort& port) {
    return port.at.node < fabric.nodes.size() && port.at.port < fabric.nodes[port.at.node].ports.size();
  };
  const auto is_switch = [&](NodeId node) { return node < fabric.nodes.size() && fabric.is_switch(node); };
  if (!std::ranges::all_of(survey.ports, is_port) || !std::ranges::all_of(survey.mute_switches, is_switch))
    throw StoreError(fmt::format("{} names a port or a switch that its topology lacks", group));
  return survey;
}

}  // namespace

void write_inputs(hid_t file, const RunInputs& inputs) {
  write_text(file, spec_group, inputs.spec);
  write_text(file, cabling_group, inputs.cabling);
  write_findings(file, excluded_group, inputs.excluded);
  write_findings(file, doctor_group, inputs.doctor);
  if (inputs.fabric) write_topology(file, "/inputs", *inputs.fabric);
  for (std::size_t index = 0; index < inputs.surveys.size(); ++index) {
    write_record(file, survey_group(index), *inputs.surveys[index]);
    write_topology(file, survey_group(index), inputs.surveys[index]->fabric);
  }
}

RunInputs read_inputs(hid_t file) {
  const bool has_topology = object_exists(file, "/inputs/topology");
  Surveys surveys;
  while (object_exists(file, survey_group(surveys.size())))
    surveys.push_back(std::make_shared<Survey>(read_survey(file, survey_group(surveys.size()))));
  return {.spec = read_text(file, spec_group),
          .fabric = has_topology ? std::make_shared<Fabric>(read_topology(file, "/inputs")) : nullptr,
          .cabling = read_text(file, cabling_group),
          .excluded = read_findings(file, excluded_group),
          .doctor = read_findings(file, doctor_group),
          .surveys = std::move(surveys)};
}

}  // namespace fabscope::store
