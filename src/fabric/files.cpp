#include "fabscope/fabric/files.hpp"

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "readers.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

std::string why_no_topology(std::string_view text) {
  if (trim(text).empty()) return "it is empty";
  const auto holds = [&](std::string_view lower) { return Scanner(text).skip_past(lower); };
  if (holds("unicast lids")) return "it holds forwarding tables, which go to --routes";
  if (holds("- topology:"))
    return "Slurm's topology.yaml is not read; give the output of `scontrol show topology`";
  if (holds("linkup)==>")) return "it is iblinkinfo's output; use ibnetdiscover's";
  if (holds("# topology file"))
    return "it has ibnetdiscover's heading but no Switch or Ca line; it looks cut short";
  return "it is neither ibnetdiscover's output (plain, -g or -p) nor Slurm's topology.conf";
}

}  // namespace

Fabric parse_topology(const TextFile& file) {
  Fabric (*parse)(const TextFile&) = nullptr;
  for_each_line(file, [&](const Line& line) {
    if (parse != nullptr) return;
    if (is_ibnetdiscover_line(line.text)) parse = parse_ibnetdiscover;
    if (is_ports_report_line(line.text)) parse = parse_ports_report;
    if (is_slurm_topology_line(line.text)) parse = parse_slurm_topology;
  });
  if (parse == nullptr) fail_in(file.name, why_no_topology(file.text));
  return parse(file);
}

Fabric read_fabric(const FabricFiles& files) {
  if (files.topology.empty()) throw InputError("routes and node name maps need --topology as well");
  Fabric fabric = parse_topology(read_text_file(files.topology));
  if (!files.node_name_map.empty()) apply_node_name_map(read_text_file(files.node_name_map), fabric);
  if (!files.routes.empty()) read_routes(files.routes, fabric);
  return fabric;
}

}  // namespace fabscope
