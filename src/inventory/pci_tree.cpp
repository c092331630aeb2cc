#include "pci_tree.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <optional>
#include <utility>

#include "fabscope/inventory/sysfs.hpp"

namespace fabscope {
namespace {

std::string last_part(const std::string& folder) { return folder.substr(folder.rfind('/') + 1); }
std::string folder_above(const std::string& folder) { return folder.substr(0, folder.rfind('/')); }

// One end's view of its link, with its own maximum as the best.
PcieLink read_link_end(const std::string& folder) {
  const auto number = [&](const char* name) {
    return std::max(0.0, sysfs::leading_number(sysfs::read_text(folder + '/' + name)));
  };
  const auto width = static_cast<std::uint32_t>(number("current_link_width"));
  const auto best_width = static_cast<std::uint32_t>(number("max_link_width"));
  constexpr std::uint32_t widest = 32;  // a link whose width is unknown reads 63 or 255
  if (width > widest || best_width > widest) return {};
  return {last_part(folder), number("current_link_speed"), width, number("max_link_speed"), best_width};
}

// A hypervisor's bridges show links that do not exist.
bool is_emulated_bridge(const std::string& folder) {
  // Red Hat (QEMU), VMware, Microsoft, Amazon and Google make no PCIe bridges of silicon.
  constexpr std::array<std::uint64_t, 5> hypervisors{0x1b36, 0x15ad, 0x1414, 0x1d0f, 0x1ae0};
  constexpr double first_generation_gts = 2.5;  // what an emulated switch claims
  return std::ranges::count(hypervisors, sysfs::read_unsigned(folder + "/vendor").value_or(0)) > 0 ||
         read_link_end(folder).best_speed_gts <= first_generation_gts;
}

// The bridge at the other end of the link of `folder`, if it is real.
std::optional<PcieLink> read_upper_end(const std::string& folder, const PcieLink& lower) {
  const std::string bridge = folder_above(folder);
  if (lower.width == 0 || lower.speed_gts == 0 || !is_pci_folder(bridge) || is_emulated_bridge(bridge))
    return std::nullopt;
  const PcieLink upper = read_link_end(bridge);
  if (upper.best_speed_gts < lower.speed_gts || upper.best_width < lower.width) return std::nullopt;
  return upper;
}

// A switch is two bridges deep: its upstream port, and the downstream port within it.
std::vector<PcieLink> read_uplinks(std::string folder) {
  std::vector<PcieLink> links;
  while (is_pci_folder(folder = folder_above(folder_above(folder)))) {
    PcieLink link = read_link_end(folder);
    const std::optional<PcieLink> upper = read_upper_end(folder, link);
    if (!upper) break;
    link.best_speed_gts = std::clamp(link.best_speed_gts, link.speed_gts, upper->best_speed_gts);
    link.best_width = std::clamp(link.best_width, link.width, upper->best_width);
    links.push_back(std::move(link));
  }
  return links;
}

}  // namespace

bool is_pci_folder(const std::string& folder) {
  const std::string name = last_part(folder);
  const std::size_t size = name.size();  // the domain may be longer
  return size >= 12 && name[size - 2] == '.' && name[size - 5] == ':' && name[size - 8] == ':' &&
         name.find_first_not_of("0123456789abcdef:.") == std::string::npos;
}

// A virtio or auxiliary device hangs below its PCI function.
std::string pci_folder_of(const std::string& device_folder) {
  std::error_code absent;
  std::string folder = std::filesystem::canonical(device_folder, absent);
  if (is_pci_folder(folder)) return folder;
  return is_pci_folder(folder_above(folder)) ? folder_above(folder) : "";
}

std::vector<PcieLink> read_gpu_links(const std::string& folder) {
  PcieLink own = read_link_end(folder);
  const std::optional<PcieLink> slot = read_upper_end(folder, own);
  // Where the GPU has a link of its own to the CPU, as on Grace, one lane of PCIe only controls it.
  if (!slot || std::min(own.best_width, slot->best_width) == 1) return {};
  // An idle GPU lowers its link's speed, so only the width tells.
  own.speed_gts = own.best_speed_gts = std::clamp(own.best_speed_gts, own.speed_gts, slot->best_speed_gts);
  own.best_width = std::clamp(own.best_width, own.width, slot->best_width);
  std::vector<PcieLink> links = read_uplinks(folder);
  // AMD's cards have a switch of their own, and it is that link which idles.
  constexpr std::uint64_t amd = 0x1002;
  std::string bridge = folder;
  for (PcieLink& link : links) {
    bridge = folder_above(folder_above(bridge));
    if (sysfs::read_unsigned(bridge + "/vendor") == amd) link.speed_gts = link.best_speed_gts;
  }
  links.insert(links.begin(), std::move(own));
  return links;
}

Acs read_acs(const std::string& bridge_folder) {
  if (const auto captured = from_name<Acs>(sysfs::read_text(bridge_folder + '/' + captured_acs_file)))
    return *captured;
  constexpr std::size_t first_extended_capability = 0x100;
  constexpr std::uint32_t acs_capability = 0x000d;
  constexpr std::uint32_t redirects = 0x4 | 0x8;  // requests and completions between peers
  std::array<std::uint32_t, 1024> words{};
  std::ifstream config(bridge_folder + "/config", std::ios::binary);
  config.read(reinterpret_cast<char*>(words.data()), sizeof words);
  if (std::cmp_less(config.gcount(), first_extended_capability)) return Acs::unknown;
  std::size_t at = first_extended_capability / 4;
  for (std::size_t seen = 0;
       at >= first_extended_capability / 4 && at + 1 < words.size() && seen < words.size(); ++seen) {
    const std::uint32_t header = le32toh(words[at]);
    if ((header & 0xffff) == acs_capability)
      return (le32toh(words[at + 1]) >> 16 & redirects) != 0 ? Acs::on : Acs::off;
    at = (header >> 20) / 4;
  }
  return Acs::off;
}

void read_pci_details(Endpoint& port, const std::string& device_folder) {
  if (device_folder.empty()) return;
  std::string folder = pci_folder_of(device_folder);
  if (folder.empty()) {  // a capture that copied the folder in place of its link
    folder = device_folder;
    port.pci_address = sysfs::uevent_value(folder, "PCI_SLOT_NAME");
  } else {
    port.pci_address = last_part(folder);
  }
  if (const auto node = sysfs::read_unsigned(folder + "/numa_node")) port.numa_node = *node;
  port.physical_function = sysfs::link_name(folder + "/physfn");
  // A virtual function has no link of its own.
  if (const std::string physical = pci_folder_of(folder + "/physfn"); !physical.empty()) folder = physical;

  const PcieLink own = read_link_end(folder);
  port.pcie_speed_gts = own.speed_gts;
  port.pcie_width = own.width;
  port.pcie_max_speed_gts = own.best_speed_gts;
  port.pcie_max_width = own.best_width;
  const std::optional<PcieLink> slot = read_upper_end(folder, own);
  if (!slot) return;
  port.pcie_slot_speed_gts = slot->best_speed_gts;
  port.pcie_slot_width = slot->best_width;
  port.pcie_uplinks = read_uplinks(folder);
}

}  // namespace fabscope
