#include "analysis_options.hpp"

#include <algorithm>
#include <thread>

#include <unordered_map>

#include "fabscope/fabric/cabling.hpp"
#include "fabscope/fabric/files.hpp"
#include "fabscope/spec/spec.hpp"
#include "fabscope/store/run_reader.hpp"
#include "fabscope/verdict/screening.hpp"

namespace fabscope::cli {
namespace {

// An unset shell variable must not turn into a verdict without the spec.
auto store_file_name(std::string& target) {
  return [&target](const std::string& value) {
    if (value.empty()) throw InputError("the file name is empty");
    target = value;
  };
}

// Tables go by the LIDs of their own day, so those come along.
void carry_routes_over(const Fabric& from, Fabric& to) {
  std::unordered_map<std::uint64_t, const FabricNode*> by_guid;
  for (const FabricNode& node : from.nodes) by_guid.emplace(node.guid, &node);
  for (FabricNode& node : to.nodes) {
    const auto found = by_guid.find(node.guid);
    if (node.guid == 0 || found == by_guid.end() || found->second->kind != node.kind) continue;
    const FabricNode& same = *found->second;
    node.forwarding = same.forwarding;
    for (std::size_t port = 0; port < std::min(node.ports.size(), same.ports.size()); ++port) {
      if (same.ports[port].lid != 0) node.ports[port].lid = same.ports[port].lid;
    }
  }
}

// Null if no flag names any part of it. Topology, names and routes each replace only their own kind.
std::shared_ptr<const Fabric> given_fabric(const AnalysisFlags& flags, const Fabric* stored) {
  if (!flags.topology.empty()) {
    Fabric fabric = read_fabric(
        {.topology = flags.topology, .node_name_map = flags.node_name_map, .routes = flags.routes});
    if (flags.routes.empty() && stored != nullptr && stored->has_routes()) carry_routes_over(*stored, fabric);
    return std::make_shared<Fabric>(std::move(fabric));
  }
  if (flags.routes.empty() && flags.node_name_map.empty()) return nullptr;
  if (stored == nullptr) {
    throw InputError(flags.routes.empty()
                         ? "--node-name-map needs --topology with an ibnetdiscover file"
                         : "--routes needs --topology with the ibnetdiscover file of the same fabric");
  }
  const auto fabric = std::make_shared<Fabric>(*stored);
  if (!flags.node_name_map.empty()) apply_node_name_map(read_text_file(flags.node_name_map), *fabric);
  if (!flags.routes.empty()) {
    for (FabricNode& node : fabric->nodes) node.forwarding.clear();
    read_routes(flags.routes, *fabric);
  }
  return fabric;
}

RunInputs given_inputs(const AnalysisFlags& flags, const Fabric* stored) {
  RunInputs inputs;
  if (!flags.spec.empty()) inputs.spec = read_text_file(flags.spec, max_spec_bytes);
  if (!flags.cabling.empty()) inputs.cabling = read_text_file(flags.cabling);
  if (!flags.excluded.empty()) add_excluded_hosts(flags.excluded, inputs.excluded.emplace());
  if (!flags.doctor.empty()) add_doctor_output(flags.doctor, inputs.doctor.emplace());
  // A slip in a text must come to light before anything is measured.
  analysis_options_of(inputs);
  inputs.fabric = given_fabric(flags, stored);
  return inputs;
}

// Rank 0 of a sweep takes one rail at a time, to spare its memory.
AnalysisOptions for_offline_use(const RunInputs& inputs) {
  constexpr unsigned most_rails_at_once = 4;
  AnalysisOptions options = analysis_options_of(inputs);
  options.rails_at_once = std::clamp(std::thread::hardware_concurrency(), 1U, most_rails_at_once);
  return options;
}

}  // namespace

void add_analysis_options(std::vector<Option>& options, AnalysisFlags& flags) {
  options.push_back(
      {"--spec", "FILE", "Acceptance spec (TOML): expected hosts and limits", store_file_name(flags.spec)});
  options.push_back({"--topology", "FILE", "Output of ibnetdiscover, or Slurm's topology.conf",
                     store_file_name(flags.topology)});
  options.push_back({"--routes", "PATH", "Output of dump_fts, or a folder of ibroute files; needs a topology",
                     store_file_name(flags.routes)});
  options.push_back({"--node-name-map", "FILE",
                     "Names by GUID, as ibnetdiscover takes them; needs a topology",
                     store_file_name(flags.node_name_map)});
  options.push_back({"--cabling", "FILE", "Cabling plan (CSV): host, device, switch, switch port, location",
                     store_file_name(flags.cabling)});
  options.push_back({"--excluded", "FILE",
                     "Hosts left out of the run, one 'HOST<TAB>reason' a line; each is a finding",
                     store_file_name(flags.excluded)});
  options.push_back({"--doctor", "FILE", "Output of 'doctor --json'; its findings and notes join the verdict",
                     store_file_name(flags.doctor)});
}

RunInputs read_given_inputs(const AnalysisFlags& flags, const std::string& earlier_path) {
  return given_inputs(flags, earlier_path.empty() ? nullptr : read_run_inputs(earlier_path).fabric.get());
}

AnalysisOptions analysis_options_of(const RunInputs& inputs) {
  AnalysisOptions options;
  options.fabric = inputs.fabric;
  if (inputs.spec) options.spec = std::make_shared<Spec>(parse_spec(*inputs.spec));
  if (inputs.cabling) options.cabling = std::make_shared<CablingPlan>(parse_cabling_plan(*inputs.cabling));
  Assessment& screening = options.screening;
  for (const Assessment& found :
       {inputs.excluded.value_or(Assessment{}), inputs.doctor.value_or(Assessment{})}) {
    screening.findings.insert(screening.findings.end(), found.findings.begin(), found.findings.end());
    screening.notes.insert(screening.notes.end(), found.notes.begin(), found.notes.end());
  }
  return options;
}

AnalysisOptions load_analysis_options(const AnalysisFlags& flags, const std::vector<std::string>& run_paths) {
  RunInputs stored;
  for (const std::string& path : run_paths) stored.fill_from(read_run_inputs(path));
  RunInputs inputs = given_inputs(flags, stored.fabric.get());
  inputs.fill_from(stored);
  return for_offline_use(inputs);
}

std::vector<AnalysisOptions> load_analysis_options_of_each(const AnalysisFlags& flags,
                                                           const std::vector<std::string>& run_paths) {
  std::vector<RunInputs> stored;
  RunInputs borrowed;
  for (const std::string& path : run_paths) {
    const RunInputs& own = stored.emplace_back(read_run_inputs(path));
    borrowed.fill_from({.spec = own.spec, .fabric = own.fabric, .cabling = own.cabling});
  }
  const RunInputs given = given_inputs(flags, borrowed.fabric.get());
  std::vector<AnalysisOptions> options;
  for (const RunInputs& own : stored) {
    RunInputs inputs = given;
    inputs.fill_from(own);
    inputs.fill_from(borrowed);
    options.push_back(for_offline_use(inputs));
  }
  return options;
}

OpenRuns::OpenRuns(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) named.push_back({path, sources.emplace_back(open_run(path)).get()});
}

}  // namespace fabscope::cli
