#pragma once

#include <string>

#include "fabscope/fabric/files.hpp"

namespace fabscope {

// Whether a line is one that only this format has.
bool is_ibnetdiscover_line(std::string_view text);
bool is_ports_report_line(std::string_view text);
bool is_slurm_topology_line(std::string_view text);

Fabric parse_ibnetdiscover(const TextFile& file);
Fabric parse_ports_report(const TextFile& file);
Fabric parse_slurm_topology(const TextFile& file);

}  // namespace fabscope
