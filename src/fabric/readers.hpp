#pragma once

#include <optional>
#include <span>
#include <string>

#include "fabscope/fabric/files.hpp"
#include "fabscope/fabric/survey_files.hpp"

namespace fabscope {

// Whether a line is one that only this format has.
bool is_ibnetdiscover_line(std::string_view text);
bool is_ports_report_line(std::string_view text);
bool is_slurm_topology_line(std::string_view text);
bool is_slurm_yaml_line(std::string_view text);
bool is_iblinkinfo_line(std::string_view text);
bool is_ibqueryerrors_line(std::string_view text);
bool is_db_csv_line(std::string_view text);
bool is_net_dump_ext_line(std::string_view text);
bool is_lldp_line(std::string_view text);
bool is_routes_line(std::string_view text);

SiteFileKind kind_of_line(std::string_view text);
// By the first line that tells.
SiteFileKind kind_of_text(std::string_view text);

// What one file says.
struct Listing {
  Survey survey;
  bool has_errors = false;
  bool has_traffic = false;
  bool has_ber = false;
  std::optional<std::uint64_t> nodes_checked;  // of a list that leaves out the nodes without errors
};

Fabric parse_ibnetdiscover(const TextFile& file);
Fabric parse_ports_report(const TextFile& file);
Fabric parse_slurm_topology(const TextFile& file);
Fabric parse_slurm_yaml(const TextFile& file);
// A line of topology.conf, without its comment and joined to those that continue it.
struct SlurmStatement {
  Line line;
  std::string text;
};
Fabric fabric_of_slurm_statements(const TextFile& file, const std::vector<SlurmStatement>& statements);
Listing parse_iblinkinfo(const TextFile& file);
Listing parse_ibqueryerrors(const TextFile& file);
Listing parse_db_csv(const TextFile& file);
Listing parse_net_dump_ext(const TextFile& file);
// A file for each host, named after it.
Fabric parse_lldp(std::span<const TextFile> files);
// `source` names them all in notes.
void read_routes(const std::string& source, std::span<const SiteFile> files, Fabric& fabric);

}  // namespace fabscope
