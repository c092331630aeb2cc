#include <fmt/core.h>

#include <memory>

#include "analysis_options.hpp"
#include "fabscope/cli/command.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/store/run_reader.hpp"
#include "fabscope/topology/run_topology.hpp"

namespace fabscope::cli {
namespace {

enum class TopologyFormat : std::uint8_t { text, json, slurm, dot };
constexpr auto enum_names(TopologyFormat /*unused*/) { return std::array{"text", "json", "slurm", "dot"}; }

struct TopologyFlags {
  std::string path;
  TopologyFormat format = TopologyFormat::text;
  std::optional<std::int32_t> rail;
};

ExitStatus print_topology(const TopologyFlags& flags) {
  const std::unique_ptr<RunSource> run = open_measured_run(flags.path);
  if (run->end().state != RunState::complete) {
    fmt::print(stderr, "fabscope: warning: the run is {}, so levels may be missing\n",
               name_of(run->end().state));
  }
  constexpr std::array writers{topology_text, topology_json, topology_slurm, topology_dot};
  fmt::print("{}", writers.at(static_cast<std::size_t>(flags.format))(infer_topology(*run, flags.rail)));
  return ExitStatus::passed;
}

}  // namespace

Command topology_command() {
  const auto flags = std::make_shared<TopologyFlags>();
  return {.name = "topology",
          .summary = "Infer the switch hierarchy from a run's latencies",
          .options = {{"run", "RUN.h5", "The result file", store_in(flags->path), true},
                      {"--format", "text|json|slurm|dot",
                       "Text with the evidence (the default), JSON, a topology.conf, or Graphviz",
                       choose_in(flags->format)},
                      {"--rail", "N", "Only this rail (default: all; for slurm, the most complete one)",
                       [&rail = flags->rail](const std::string& value) {
                         rail = parse_integer(value, 0, INT32_MAX);
                       }}},
          .run = [flags](const Invocation& /*unused*/) { return print_topology(*flags); }};
}

}  // namespace fabscope::cli
