#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>

#include "analysis_options.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/files.hpp"
#include "fabscope/model/model.hpp"
#include "fabscope/plan/calibration.hpp"
#include "host_tree.hpp"
#include "run_options.hpp"

namespace fabscope::cli {
namespace {

// How much of the model's own fabric the planner and the verdict are told.
enum class Disclosure : std::uint8_t { nothing, topology, routes };
constexpr auto enum_names(Disclosure /*unused*/) { return std::array{"nothing", "topology", "routes"}; }

struct SimulateFlags {
  RunOptions run;
  AnalysisFlags analysis;
  model::ModelSettings model;
  Disclosure disclosure = Disclosure::nothing;
  bool survey = false;
  std::string host_tree;
  std::string devices;
  std::string topology_output;
  std::string routes_output;
  std::string truth_output;
};

auto model_count_in(std::uint32_t& target, std::uint32_t least, std::uint32_t most) {
  return [&target, least, most](const std::string& value) { target = parse_integer(value, least, most); };
}

auto model_number_in(double& target, double least, double most, double scale = 1) {
  return [&target, least, most, scale](const std::string& value) {
    target = parse_number(value, least, most) * scale;
  };
}

std::vector<Option> shape_rows(model::ModelSettings& settings) {
  model::TreeShape& shape = settings.shape;
  const auto set_oversubscription = [&shape](const std::string& value) {
    shape.oversubscription =
        parse_number(value.ends_with(":1") ? value.substr(0, value.size() - 2) : value, 1, 254);
  };
  return {{"--hosts", "N", "Hosts (default: 64)", model_count_in(shape.hosts, 2, 49151)},
          {"--adapters", "N", "Adapters in each host, one for each rail (default: 1)",
           model_count_in(shape.rails, 1, 64)},
          {"--hosts-per-leaf", "N", "Hosts on each leaf switch (default: 16)",
           model_count_in(shape.hosts_per_leaf, 1, 254)},
          {"--levels", "1|2|3", "Levels of switches (default: 2)", model_count_in(shape.levels, 1, 3)},
          {"--leaves-per-pod", "N", "With 3 levels, the leaves that share spines (default: 4)",
           model_count_in(shape.leaves_per_pod, 1, 254)},
          {"--spines", "N", "Spines above each leaf (default: one for each uplink)",
           model_count_in(shape.spines, 1, 254)},
          {"--oversubscription", "RATIO", "A leaf's hosts for each of its uplinks (default: 1)",
           set_oversubscription},
          {"--rails-per-leaf", "N", "Rails that each leaf carries (default: 1)",
           model_count_in(shape.rails_per_leaf, 1, 64)},
          {"--shared-spines", "", "Put all rails under the same spines, as --rails cross does",
           switch_to(shape.shared_spines)},
          {"--older-hosts", "N", "The last N hosts have adapters of the generation before (default: 0)",
           model_count_in(shape.older_hosts, 0, 49151)},
          {"--spine-hosts", "N", "The last N hosts are cabled to spines (default: 0)",
           model_count_in(shape.spine_hosts, 0, 49151)}};
}

std::vector<Option> physics_rows(model::Physics& physics) {
  constexpr double nano = 1e-3;  // to microseconds
  return {{"--link-gbps", "100|200|400|800", "The links' rate (default: 400)",
           model_number_in(physics.link_gbps, 1, 800)},
          {"--qp-gbps", "GBPS", "The most that one queue pair carries (default: a whole link)",
           model_number_in(physics.queue_pair_gbps, 1, 800)},
          {"--switch-ns", "NS", "Latency of each switch on a path (default: 100)",
           model_number_in(physics.switch_latency_us, 0, 1e6, nano)},
          {"--cable-metres", "M", "Mean length of the cables between switches (default: 10)",
           model_number_in(physics.switch_cable_metres, 0, 1e5)},
          {"--offset-ns", "NS", "The most that an endpoint's own latency differs either way (default: 20)",
           model_number_in(physics.offset_us, 0, 400, nano)},
          {"--noise-ns", "NS", "Standard deviation of a pair's latency (default: 10)",
           model_number_in(physics.latency_noise_us, 0, 1e4, nano)},
          {"--bandwidth-noise", "SHARE", "Standard deviation of a pair's bandwidth (default: 0.005)",
           model_number_in(physics.bandwidth_noise, 0, 0.2)},
          {"--outliers", "SHARE", "Readings that a passing disturbance spoils (default: 0.0005)",
           model_number_in(physics.outlier_share, 0, 0.5)}};
}

std::vector<Option> simulation_rows(SimulateFlags& flags) {
  return {
      {"--host-tree", "DIR", "Make every host like this /sys tree, as doctor --capture saves it",
       store_in(flags.host_tree)},
      {"-d,--device", "LIST", "With --host-tree, use only these ports", store_in(flags.devices)},
      {"--routing", "static|adaptive|ecmp",
       "How flows find paths; ecmp makes the fabric RoCE (default: static)", choose_in(flags.model.routing)},
      {"--rough", "",
       "Add what sound fabrics do: unequal shares, back pressure, stalls, drift and stray loss",
       switch_to(flags.model.rough)},
      {.flags = "--fault",
       .value_name = "KIND[@PART][=SEVERITY]",
       .help =
           "Break something; --seed chooses the part unless it is named, and severity is 50% unless given "
           "(1% for loss). Append ,from=TIME and ,for=TIME or ,test=TEST to limit it. "
           "Kinds: " +
           all_names<model::FaultKind>(),
       .set = [&flags](const std::string& value) { flags.model.faults.push_back(model::parse_fault(value)); },
       .repeatable = true},
      {"--verify", "", "Check payloads, which shows a port-corrupt fault",
       switch_to(flags.run.settings.measure.verify)},
      {"--disclose", "nothing|topology|routes",
       "What the planner and the verdict are told of the modelled fabric (default: nothing)",
       choose_in(flags.disclosure)},
      {"--survey", "", "Survey the modelled switches before and after, as sweep --survey does",
       switch_to(flags.survey)},
      {"--save-topology", "FILE", "Write the fabric as ibnetdiscover would", store_in(flags.topology_output)},
      {"--save-routes", "FILE", "Write its routes as dump_fts would", store_in(flags.routes_output)},
      {"--save-truth", "FILE", "Write its faults and leaves as JSON", store_in(flags.truth_output)}};
}

HostTree take_host_tree(SimulateFlags& flags, const Invocation& invocation) {
  if (!invocation.given.contains("host-tree")) {
    if (!flags.devices.empty()) throw InputError("--device needs --host-tree");
    return {};
  }
  for (const char* flag : {"adapters", "older-hosts", "link-gbps", "topology"}) {
    if (invocation.given.contains(flag))
      throw InputError(fmt::format("--{} does not go with --host-tree", flag));
  }
  HostTree tree = read_host_tree(flags.host_tree, flags.devices);
  flags.model.host = tree.ports;
  if (!invocation.given.contains("routing") && tree.ports.front().link_layer != LinkLayer::infiniband)
    flags.model.routing = model::Routing::ecmp;
  return tree;
}

// On a twin of the model, so that the run's own noise and faults keep their times. The model's own hosts have
// nothing to find out, unless their queue pairs are slow.
void prepare_as_a_sweep_does(const SimulateFlags& flags, const HostTree& tree, RunInfo& run) {
  std::optional<model::FabricModel> twin;
  const bool calibrates = tree.check || flags.model.physics.queue_pair_gbps > 0;
  if (calibrates && !flags.run.campaign.dry_run) twin.emplace(flags.model, run.settings);
  if (tree.check) {
    const std::string note =
        twin ? find_fabrics(run.endpoints, *twin, run.settings.measure.timeout_seconds / 2) : "";
    run.checks = tree.check(run);
    if (!note.empty()) run.checks.notes.insert(run.checks.notes.begin(), note);
  }
  if (!earlier_run_path(flags.run.campaign).empty()) return;  // its choices hold
  plan_turns(run);
  if (calibrates) calibrate(run, twin ? &*twin : nullptr);
}

void check_simulate_flags(SimulateFlags& flags, const Invocation& invocation) {
  for (const Option& row : shape_rows(flags.model)) {
    if (flags.model.site && invocation.given.contains(row.flags.substr(2))) {
      throw InputError(
          fmt::format("{} shapes a generated tree, and --topology replaces that tree", row.flags));
    }
  }
  const bool needs_routes = !flags.routes_output.empty() || flags.disclosure == Disclosure::routes;
  if (needs_routes && flags.model.routing != model::Routing::fixed) {
    throw InputError("only --routing static has routes to save or disclose");
  }
  std::vector<std::filesystem::path> outputs{
      std::filesystem::weakly_canonical(flags.run.campaign.output_path)};
  const bool may_replace = flags.run.campaign.force || flags.run.campaign.resume;
  for (const std::string& path : {flags.topology_output, flags.routes_output, flags.truth_output}) {
    if (path.empty()) continue;
    if (std::ranges::count(outputs, std::filesystem::weakly_canonical(path)) > 0) {
      throw InputError(fmt::format("{} is named as two outputs", path));
    }
    for (const char* input : {"spec", "topology", "routes", "node-name-map", "cabling", "pairs", "retest"}) {
      std::error_code absent;
      if (invocation.given.contains(input) &&
          std::filesystem::equivalent(invocation.given.at(input), path, absent))
        throw InputError(fmt::format("{} is the input of --{}, and cannot be an output too", path, input));
    }
    if (!may_replace && std::filesystem::is_regular_file(path)) {
      throw InputError(fmt::format("{} exists; --force replaces it", path));
    }
    outputs.push_back(std::filesystem::weakly_canonical(path));
  }
}

void save_model_file(const std::string& path, const std::function<void(std::ostream&)>& write) {
  if (path.empty()) return;
  std::ofstream file(path, std::ios::binary);
  if (file) write(file);
  if (!file.flush()) throw InputError(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
}

void save_model_files(const SimulateFlags& flags, const model::FabricModel& fabric) {
  save_model_file(flags.topology_output,
                  [&](std::ostream& file) { file << ibnetdiscover_text(*fabric.fabric()); });
  save_model_file(flags.routes_output, [&](std::ostream& file) {
    write_dump_fts(*fabric.fabric(), [&](std::string_view table) { file << table; });
  });
  save_model_file(flags.truth_output, [&](std::ostream& file) { file << fabric.truth_json(); });
}

std::shared_ptr<const Fabric> disclosed_fabric(const SimulateFlags& flags, const model::FabricModel& fabric) {
  const std::shared_ptr<const Fabric>& site = flags.model.site;
  if (flags.disclosure == Disclosure::nothing && !site) return nullptr;
  const bool site_routes = flags.disclosure == Disclosure::nothing && site->has_routes();
  if (flags.disclosure == Disclosure::routes || site_routes) return fabric.fabric();
  const auto bare = std::make_shared<Fabric>(*fabric.fabric());
  for (FabricNode& node : bare->nodes) node.forwarding.clear();
  return bare;
}

ExitStatus simulate(SimulateFlags& flags, const Invocation& invocation) {
  flags.run.campaign.inputs = read_given_inputs(flags.analysis);
  complete_run_options(flags.run, invocation);
  flags.model.seed = flags.run.settings.plan.seed;
  flags.model.site = flags.run.campaign.inputs.known_fabric();
  flags.run.campaign.inputs.surveys.clear();
  const HostTree tree = take_host_tree(flags, invocation);
  check_simulate_flags(flags, invocation);
  model::FabricModel fabric(flags.model, flags.run.settings);
  flags.run.campaign.inputs.fabric = disclosed_fabric(flags, fabric);

  if (flags.survey)
    flags.run.campaign.take_survey = [&fabric](bool baseline) { return fabric.survey(baseline); };

  RunInfo run = begin_run_info(flags.run, invocation);
  run.origin = Origin::modelled;
  run.endpoints = fabric.info().endpoints;
  prepare_as_a_sweep_does(flags, tree, run);
  Campaign campaign(std::move(run), flags.run.campaign);
  const std::vector<EndpointId>& ids = campaign.ids_of_found();
  if (campaign.info().origin != Origin::modelled || campaign.info().endpoints.size() != ids.size() ||
      !std::ranges::is_sorted(ids)) {
    throw InputError("the earlier run was not simulated on this fabric: give the flags that shaped it");
  }
  if (flags.run.campaign.dry_run) {
    fmt::print("{}", campaign.dry_run_text());
    return ExitStatus::passed;
  }
  save_model_files(flags, fabric);
  for (const model::PlantedFault& planted : fabric.faults()) {
    fmt::print(stderr, "Planted {} {}\n", name_of(planted.fault.kind), printable(planted.fault.target));
  }
  return campaign.run(fabric);
}

}  // namespace

Command simulate_command() {
  const auto flags = std::make_shared<SimulateFlags>();
  std::vector<Option> options = run_option_rows(flags->run);
  for (const std::vector<Option>& rows :
       {shape_rows(flags->model), simulation_rows(*flags), physics_rows(flags->model.physics)}) {
    options.insert(options.end(), rows.begin(), rows.end());
  }
  add_analysis_options(options, flags->analysis);
  return {.name = "simulate",
          .summary = "Run a sweep on a modelled fabric with chosen faults",
          .options = std::move(options),
          .run = [flags](const Invocation& invocation) { return simulate(*flags, invocation); }};
}

}  // namespace fabscope::cli
