#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "fabscope/fabric/fabric.hpp"
#include "fabscope/input/text_file.hpp"

// The readers throw InputError with file, line and cause, and add what they skipped to Fabric::notes.
namespace fabscope {

inline constexpr std::size_t max_fabric_switches = 16384;
inline constexpr std::size_t max_fabric_nodes = 262144;
inline constexpr std::uint32_t max_lid = 0xfffff;  // beyond InfiniBand's own, for modelled fabrics
inline constexpr std::size_t max_switch_levels = 32;
inline constexpr std::uint64_t max_routes_file_bytes = 16ULL << 30;

struct FabricFiles {
  // ibnetdiscover, iblinkinfo, db_csv, Slurm's topology.conf, or a folder: ibdiagnet's, or of LLDP files.
  std::string topology;
  std::string node_name_map;  // optional
  std::string routes;         // optional: dump_fts, or a folder of ibroute files
};

Fabric read_fabric(const FabricFiles& files);

// The steps of read_fabric.
Fabric parse_topology(const TextFile& file);
void apply_node_name_map(const TextFile& file, Fabric& fabric);
void apply_routes(const TextFile& file, Fabric& fabric);
void read_routes(const std::string& path, Fabric& fabric);

// Text that the readers take back.
std::string ibnetdiscover_text(const Fabric& fabric);
// Hands over one switch's table at a time, since a large fabric's tables take gigabytes.
void write_dump_fts(const Fabric& fabric, const std::function<void(std::string_view)>& write);

}  // namespace fabscope
