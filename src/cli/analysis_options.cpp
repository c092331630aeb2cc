#include "analysis_options.hpp"

#include <algorithm>
#include <fstream>
#include <thread>

#include "fabscope/core/text.hpp"
#include "fabscope/fabric/cabling.hpp"
#include "fabscope/fabric/fabric_map.hpp"
#include "fabscope/fabric/files.hpp"
#include "fabscope/fabric/survey.hpp"
#include "fabscope/spec/spec.hpp"
#include "fabscope/store/run_reader.hpp"
#include "fabscope/verdict/screening.hpp"

namespace fabscope::cli {
namespace {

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

// A pipe cannot be one, and must not lose its first bytes.
bool is_hdf5_file(const std::string& path) {
  std::string start(4, '\0');
  return std::filesystem::is_regular_file(path) && std::ifstream(path).read(start.data(), 4) &&
         start == "\x89HDF";
}

// Its cabling and routes. What its counters gained since is no run's doing.
RunInputs topology_in_result_file(const std::string& path) {
  const RunInputs stored = read_run_inputs(path);
  if (!stored.known_fabric()) throw InputError(printable(path) + " holds no survey and no topology");
  RunInputs inputs{.fabric = stored.fabric};
  for (const auto& survey : stored.surveys) {
    const auto bare = std::make_shared<Survey>(*survey);
    bare->baseline = bare->lists_only_errors = false;
    for (SurveyedPort& port : bare->ports)
      port.counts.fill(port.raw_ber = port.effective_ber = port.symbol_ber = unread);
    inputs.surveys.push_back(bare);
  }
  return inputs;
}

// In the order of their times, where all are known. The stages of a job hold copies of one.
Surveys in_order(Surveys surveys) {
  const auto time_of = [](const auto& survey) { return survey->taken_seconds; };
  const auto is_dated = [](const auto& survey) {
    return survey->origin == Origin::measured && !std::isnan(survey->taken_seconds);
  };
  if (!std::ranges::all_of(surveys, is_dated)) return surveys;
  const auto lacks_counters = [](const Survey& survey) {
    return std::ranges::all_of(
        survey.ports, [](const SurveyedPort& port) { return std::isnan(port[SwitchCounter::symbol_error]); });
  };
  std::ranges::stable_sort(
      surveys, {}, [&](const auto& survey) { return std::pair(time_of(survey), lacks_counters(*survey)); });
  const auto same_time = [&](const auto& a, const auto& b) { return time_of(a) == time_of(b); };
  surveys.erase(std::unique(surveys.begin(), surveys.end(), same_time), surveys.end());
  return surveys;
}

void rename_surveyed_nodes(const std::string& name_map, Surveys& surveys) {
  if (name_map.empty() || surveys.empty()) return;
  const TextFile names = read_text_file(name_map);
  for (auto& survey : surveys) {
    const auto renamed = std::make_shared<Survey>(*survey);
    apply_node_name_map(names, renamed->fabric);
    survey = renamed;
  }
}

RunInputs given_inputs(AnalysisFlags flags, const RunInputs& stored) {
  RunInputs inputs;
  if (is_hdf5_file(flags.topology)) inputs = topology_in_result_file(std::exchange(flags.topology, {}));
  rename_surveyed_nodes(flags.node_name_map, inputs.surveys);
  if (!flags.spec.empty()) inputs.spec = read_text_file(flags.spec, max_spec_bytes);
  if (!flags.cabling.empty()) inputs.cabling = read_text_file(flags.cabling);
  if (!flags.excluded.empty()) add_excluded_hosts(flags.excluded, inputs.excluded.emplace());
  if (!flags.doctor.empty()) add_doctor_output(flags.doctor, inputs.doctor.emplace());
  // A slip in a text must come to light before anything is measured.
  analysis_options_of(inputs);
  const std::shared_ptr<const Fabric> known =
      (inputs.fabric || !inputs.surveys.empty() ? inputs : stored).known_fabric();
  if (const auto given = given_fabric(flags, known.get())) inputs.fabric = given;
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

std::function<void(const std::string&)> store_file_name(std::string& target) {
  return [&target](const std::string& value) {
    if (value.empty()) throw InputError("the file name is empty");
    target = value;
  };
}

Option encoding_option() {
  const auto name = [](const std::string& value) {
    const std::size_t equals = value.rfind('=');
    const std::string path = equals == std::string::npos ? "" : value.substr(0, equals);
    if (!path.empty() && !std::filesystem::exists(path))
      throw InputError(printable(path) + " does not exist");
    name_encoding(path, value.substr(equals + 1));
  };
  return {"--encoding",
          "[FILE=]NAME",
          "The encoding of the text files, or of one, such as windows-1250 or UTF-16 (default: UTF-8)",
          name,
          false,
          true};
}

void add_analysis_options(std::vector<Option>& options, AnalysisFlags& flags) {
  options.push_back(
      {"--spec", "FILE", "Acceptance spec (TOML): expected hosts and limits", store_file_name(flags.spec)});
  options.push_back({"--topology", "FILE",
                     "A survey, the output of ibnetdiscover, iblinkinfo or ibdiagnet, a folder of lldpctl's, "
                     "or Slurm's topology.conf or topology.yaml",
                     store_file_name(flags.topology)});
  options.push_back({"--routes", "PATH", "Output of dump_fts, or a folder of ibroute files; needs a topology",
                     store_file_name(flags.routes)});
  options.push_back({"--node-name-map", "FILE",
                     "Names by GUID, as ibnetdiscover takes them; needs a topology",
                     store_file_name(flags.node_name_map)});
  options.push_back({"--cabling", "FILE",
                     "Cabling plan (CSV): host, device, switch, switch port, location, switch location",
                     store_file_name(flags.cabling)});
  options.push_back({"--excluded", "FILE",
                     "Hosts left out of the run, one 'HOST<TAB>reason' a line; each is a finding",
                     store_file_name(flags.excluded)});
  options.push_back({"--doctor", "FILE", "Output of 'doctor --json'; its findings and notes join the verdict",
                     store_file_name(flags.doctor)});
  options.push_back(encoding_option());
}

RunInputs read_given_inputs(const AnalysisFlags& flags, const std::string& earlier_path) {
  return given_inputs(flags, earlier_path.empty() ? RunInputs{} : read_run_inputs(earlier_path));
}

AnalysisOptions analysis_options_of(const RunInputs& inputs) {
  AnalysisOptions options;
  options.fabric = inputs.known_fabric();
  if (options.fabric != inputs.fabric) options.planned = inputs.fabric;
  options.surveys = inputs.surveys;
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

AnalysisOptions load_analysis_options(const AnalysisFlags& flags, const std::vector<std::string>& run_paths,
                                      const std::vector<std::string>& other_paths) {
  RunInputs stored;
  for (const std::string& path : run_paths) {
    const RunInputs own = read_run_inputs(path);
    stored.surveys.insert(stored.surveys.end(), own.surveys.begin(), own.surveys.end());
    stored.fill_from(own);
  }
  for (const std::string& path : other_paths) {
    const RunInputs other = read_run_inputs(path);
    stored.fill_from({.spec = other.spec,
                      .fabric = stored.surveys.empty() ? other.known_fabric() : nullptr,
                      .cabling = other.cabling});
  }
  rename_surveyed_nodes(flags.node_name_map.empty() ? flags.survey_names : flags.node_name_map,
                        stored.surveys);
  RunInputs inputs = given_inputs(flags, stored);
  inputs.surveys.insert(inputs.surveys.end(), stored.surveys.begin(), stored.surveys.end());
  inputs.surveys = in_order(std::move(inputs.surveys));
  inputs.fill_from(stored);
  return for_offline_use(inputs);
}

OpenRuns::OpenRuns(const std::vector<std::string>& paths, const AnalysisOptions& options) {
  for (const std::string& path : paths) {
    const RunSource& run = *sources.emplace_back(open_run(path));
    if (!run.info().is_survey() || options.surveys.empty()) named.push_back({path, &run});
  }
  if (!named.empty()) return;
  auto surveyed = std::make_unique<MemoryRun>(surveyed_run(options));
  surveyed->run_info.command_line = sources.back()->info().command_line;
  named.push_back({paths.back(), sources.emplace_back(std::move(surveyed)).get()});
}

std::unique_ptr<RunSource> open_measured_run(const std::string& path) {
  std::unique_ptr<RunSource> run = open_run(path);
  if (run->info().is_survey())
    throw InputError(
        printable(path) +
        " is a survey, and holds no measurements; 'fabscope analyze' judges and compares surveys");
  return run;
}

}  // namespace fabscope::cli
