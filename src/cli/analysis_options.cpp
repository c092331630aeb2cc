#include "analysis_options.hpp"

#include "fabscope/fabric/cabling.hpp"
#include "fabscope/fabric/files.hpp"
#include "fabscope/spec/spec.hpp"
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

}  // namespace

void add_analysis_options(std::vector<Option>& options, AnalysisFlags& flags) {
  options.push_back(
      {"--spec", "FILE", "Acceptance spec (TOML): expected hosts and limits", store_file_name(flags.spec)});
  options.push_back({"--topology", "FILE", "Output of ibnetdiscover, or Slurm's topology.conf",
                     store_file_name(flags.topology)});
  options.push_back({"--routes", "PATH", "Output of dump_fts, or a folder of ibroute files; needs --topology",
                     store_file_name(flags.routes)});
  options.push_back({"--node-name-map", "FILE",
                     "Names by GUID, as ibnetdiscover takes them; needs --topology",
                     store_file_name(flags.node_name_map)});
  options.push_back({"--cabling", "FILE", "Cabling plan (CSV): host, device, switch, switch port, location",
                     store_file_name(flags.cabling)});
  options.push_back({"--excluded", "FILE",
                     "Hosts left out of the run, one 'HOST<TAB>reason' a line; each is a finding",
                     store_file_name(flags.excluded)});
  options.push_back({"--doctor", "FILE", "Output of 'doctor --json'; its findings and notes join the verdict",
                     store_file_name(flags.doctor)});
}

AnalysisOptions load_analysis_options(const AnalysisFlags& flags) {
  if (flags.topology.empty() && !flags.routes.empty()) {
    throw InputError("--routes needs --topology with the ibnetdiscover file of the same fabric");
  }
  if (flags.topology.empty() && !flags.node_name_map.empty()) {
    throw InputError("--node-name-map needs --topology with an ibnetdiscover file");
  }
  AnalysisOptions options;
  if (!flags.spec.empty()) options.spec = std::make_shared<Spec>(read_spec(flags.spec));
  if (!flags.topology.empty()) {
    options.fabric = std::make_shared<Fabric>(read_fabric(
        {.topology = flags.topology, .node_name_map = flags.node_name_map, .routes = flags.routes}));
  }
  if (!flags.cabling.empty())
    options.cabling = std::make_shared<CablingPlan>(read_cabling_plan(flags.cabling));
  if (!flags.excluded.empty()) add_excluded_hosts(flags.excluded, options.screening);
  if (!flags.doctor.empty()) add_doctor_output(flags.doctor, options.screening);
  return options;
}

}  // namespace fabscope::cli
