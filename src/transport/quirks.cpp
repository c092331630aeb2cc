#include "quirks.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "fabscope/inventory/sysfs.hpp"

namespace fabscope::transport {
namespace {

struct Models {
  std::uint32_t vendor = 0;
  std::uint32_t first = 0;
  std::uint32_t last = UINT32_MAX;

  [[nodiscard]] bool include(std::uint64_t vendor_id, std::uint64_t model) const {
    return vendor_id == vendor && model >= first && model <= last;
  }
};

struct ProviderRow {
  Models models;
  ProviderQuirks quirks;
};

constexpr std::uint32_t mellanox_oui = 0x02c9;

// The first row that matches counts.
constexpr std::array providers{
    // mlx4: ConnectX-3 and ConnectX-3 Pro, with their virtual functions. perftest avoids their 4096 too.
    ProviderRow{{mellanox_oui, 4099, 4104}, {.cleans_completion_queues = true, .most_mtu_bytes = 2048}},
    // mlx5, and older mlx4
    ProviderRow{{mellanox_oui}, {.cleans_completion_queues = true}},
};

// Those of Linux's drivers/pci/quirks.c: Broadwell and Haswell Xeons, and AMD's A1100.
constexpr std::array strictly_ordered_root_ports{
    Models{0x8086, 0x6f01, 0x6f0e}, Models{0x8086, 0x2f01, 0x2f0e}, Models{0x1022, 0x1a00, 0x1a02}};

}  // namespace

ProviderQuirks provider_quirks(std::uint32_t vendor_id, std::uint32_t part_id) {
  for (const ProviderRow& row : providers) {
    if (row.models.include(vendor_id, part_id)) return row.quirks;
  }
  return {};
}

bool root_port_mishandles_relaxed_ordering(const std::string& device_folder) {
  std::error_code absent;
  for (std::filesystem::path folder = std::filesystem::canonical(device_folder, absent);
       folder.has_relative_path(); folder = folder.parent_path()) {
    const std::uint64_t vendor = sysfs::read_unsigned(folder / "vendor").value_or(0);
    const std::uint64_t model = sysfs::read_unsigned(folder / "device").value_or(0);
    if (std::ranges::any_of(strictly_ordered_root_ports,
                            [&](const Models& models) { return models.include(vendor, model); }))
      return true;
  }
  return false;
}

}  // namespace fabscope::transport
