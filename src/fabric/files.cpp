#include "fabscope/fabric/files.hpp"

#include <filesystem>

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
  const SiteFileKind kind = kind_of_text(text);
  if (kind == SiteFileKind::ibqueryerrors || kind == SiteFileKind::net_dump_ext)
    return "it holds counters and no cables; give it to 'fabscope import'";
  if (holds("# topology file"))
    return "it has ibnetdiscover's heading but no Switch or Ca line; it looks cut short";
  return "it is neither the output of ibnetdiscover, iblinkinfo or lldpctl -f json, nor ibdiagnet's db_csv, "
         "nor Slurm's topology.conf or topology.yaml";
}

Fabric read_topology_folder(const std::string& folder) {
  std::vector<SiteFile> files;
  files.emplace_back(folder);
  const Surveys surveys = import_surveys(std::move(files)).surveys;
  if (surveys.back()->fabric.cables.empty()) fail_in(folder, "no file in this folder describes cables");
  Fabric fabric = surveys.back()->fabric;
  if (surveys.size() > 1)
    fabric.notes.insert(fabric.notes.end(), surveys.front()->fabric.notes.begin(),
                        surveys.front()->fabric.notes.end());
  return fabric;
}

}  // namespace

Fabric parse_topology(const TextFile& file) {
  Fabric (*parse)(const TextFile&) = nullptr;
  for_each_line(file, [&](const Line& line) {
    if (parse != nullptr) return;
    if (is_ibnetdiscover_line(line.text)) parse = parse_ibnetdiscover;
    if (is_ports_report_line(line.text)) parse = parse_ports_report;
    if (is_slurm_topology_line(line.text)) parse = parse_slurm_topology;
    if (is_slurm_yaml_line(line.text)) parse = parse_slurm_yaml;
    if (is_iblinkinfo_line(line.text))
      parse = [](const TextFile& text) { return parse_iblinkinfo(text).survey.fabric; };
    if (is_db_csv_line(line.text))
      parse = [](const TextFile& text) { return parse_db_csv(text).survey.fabric; };
    if (is_lldp_line(line.text)) parse = [](const TextFile& text) { return parse_lldp({&text, 1}); };
  });
  if (parse == nullptr) fail_in(file.name, why_no_topology(file.text));
  return parse(file);
}

Fabric read_fabric(const FabricFiles& files) {
  if (files.topology.empty()) throw InputError("routes and node name maps need --topology as well");
  std::error_code unreadable;
  Fabric fabric = std::filesystem::is_directory(files.topology, unreadable)
                      ? read_topology_folder(files.topology)
                      : parse_topology(read_text_file(files.topology));
  if (!files.node_name_map.empty()) apply_node_name_map(read_text_file(files.node_name_map), fabric);
  if (!files.routes.empty()) {
    for (FabricNode& node : fabric.nodes) node.forwarding.clear();  // a folder may have had some
    read_routes(files.routes, fabric);
  }
  return fabric;
}

}  // namespace fabscope
