#include "fabscope/inventory/capture.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <regex>
#include <set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/interfaces.hpp"
#include "fabscope/inventory/sysfs.hpp"
#include "pci_tree.hpp"
#include "port_details.hpp"

namespace fabscope {
namespace {

namespace fs = std::filesystem;
using FileNames = std::initializer_list<const char*>;

// Only files that are named here are saved, so that nothing new in sysfs can leak. Paths are below both
// roots.
class Capture {
 public:
  Capture(const std::string& sysfs_root, bool live, const std::string& folder)
      : from_(fs::canonical(sysfs_root)), to_(fs::absolute(folder)), live_(live) {}

  void save() {
    fs::create_directories(to_ / "class");
    save_pci_bus();
    for (const std::string& name : list("class/infiniband")) save_rdma_device(name);
    for (const std::string& name : list("class/infiniband_verbs")) {
      if (!live_ || access(("/dev/infiniband/" + name).c_str(), R_OK | W_OK) == 0)
        copy(fs::path("class/infiniband_verbs") / name, {"ibdev"});
    }
    const Network network = live_ ? read_live_network(from_) : read_sysfs_network(from_);
    for (const NetInterface& interface : network.interfaces) {
      if (!network.device_folder(interface.name).empty() ||
          has(fs::path("class/net") / interface.name / "bonding") ||
          rdma_interfaces_.contains(interface.name))
        save_interface(interface);
    }
    for (const std::string& name : list("module")) {
      for (const char* part : {"mlx", "ib_", "rdma", "hfi", "bnxt", "cxgb", "qed", "efa", "siw", "peer"}) {
        if (name.find(part) != std::string::npos) fs::create_directories(to_ / "module" / name);
      }
    }
    if (has("class/misc/rdma_cm")) fs::create_directories(to_ / "class/misc/rdma_cm");
  }

 private:
  [[nodiscard]] std::vector<std::string> list(const fs::path& path) const {
    return sysfs::list(from_ / path);
  }
  [[nodiscard]] bool has(const fs::path& path) const { return sysfs::exists(from_ / path); }
  [[nodiscard]] std::string read(const fs::path& path) const { return sysfs::read_text(from_ / path); }

  // udev can name an interface after its MAC address, and an RDMA device after its GUID: enx3cecef5a01b7.
  std::string masked(std::string text) {
    static const std::regex address("x([0-9a-f]{12,})");
    std::string result;
    for (std::smatch found; std::regex_search(text, found, address); text = found.suffix().str())
      result += fmt::format("{}x{:0{}x}", found.prefix().str(), alias("name", found[1]), found.length(1));
    return result + text;
  }
  fs::path target_of(const fs::path& path) { return to_ / masked(path); }

  void write(const fs::path& path, const std::string& text) {
    const fs::path file = target_of(path);
    fs::create_directories(file.parent_path());
    if (!(std::ofstream(file) << masked(text) << '\n' << std::flush))
      throw InputError(fmt::format("--capture: cannot write {}", printable(file.string())));
  }
  void copy(const fs::path& folder, FileNames names) {
    for (const char* name : names) {
      if (const std::string text = read(folder / name); !text.empty()) write(folder / name, text);
    }
  }
  void link(const fs::path& path, const fs::path& target) {
    const fs::path file = target_of(path);
    if (path == target || fs::is_symlink(file)) return;
    fs::create_directories(file.parent_path());
    fs::create_directory_symlink(target_of(target).lexically_relative(file.parent_path()), file);
  }

  // Equal values stay equal, and 0 stays 0.
  std::uint64_t alias(const char* kind, const std::string& value) {
    if (value.find_first_not_of("0x:") == std::string::npos) return 0;
    std::map<std::string, std::uint64_t>& known = aliases_[kind];
    return known.try_emplace(value, known.size() + 1).first->second;
  }

  // The device that `path` leads to, and the bridges above it.
  void save_device(const fs::path& path) {
    std::error_code absent;
    const fs::path real = fs::canonical(from_ / path, absent).lexically_relative(from_);
    if (real.empty() || *real.begin() == "..") return;
    for (fs::path folder = real; folder == real || is_pci_folder(folder); folder = folder.parent_path()) {
      if (!saved_.insert(folder).second) break;
      copy(folder, {"class", "vendor", "numa_node", "current_link_speed", "current_link_width",
                    "max_link_speed", "max_link_width", "device"});
      write(folder / "uevent", fmt::format("DRIVER={}\nPCI_SLOT_NAME={}", sysfs::driver_of(from_ / folder),
                                           sysfs::uevent_value(from_ / folder, "PCI_SLOT_NAME")));
      if (const Acs acs = read_acs(from_ / folder); acs != Acs::unknown)
        write(folder / captured_acs_file, std::string(name_of(acs)));
      if (has(folder / "iommu_group")) write(folder / "iommu_group/type", read(folder / "iommu_group/type"));
      for (const std::string& name : list(folder / "infiniband"))
        write(folder / "infiniband" / name / "uevent", "NAME=" + name);
      for (const std::string& name : list(folder / "net")) copy(folder / "net" / name, {"dev_port"});
      save_device(folder / "physfn");
    }
    link(path, real);
  }

  void save_pci_bus() {
    constexpr std::uint64_t network_class = 0x02;
    constexpr std::uint64_t display_class = 0x03;
    constexpr std::uint64_t accelerator_class = 0x12;
    constexpr std::uint64_t infiniband_bus_subclass = 0x0c06;
    if (has("bus/pci/devices")) fs::create_directories(to_ / "bus/pci/devices");
    for (const std::string& address : list("bus/pci/devices")) {
      const fs::path path = fs::path("bus/pci/devices") / address;
      const std::uint64_t subclass = sysfs::read_unsigned(from_ / path / "class").value_or(0) >> 8;
      if (subclass >> 8 == network_class || subclass >> 8 == display_class ||
          subclass >> 8 == accelerator_class || subclass == infiniband_bus_subclass)
        save_device(path);
    }
  }

  void save_rdma_device(const std::string& name) {
    const fs::path folder = fs::path("class/infiniband") / name;
    copy(folder, {"board_id", "hca_type", "fw_ver", "node_type", "parent"});
    rdma_interfaces_.insert(read(folder / "parent"));
    for (const char* file : {"node_guid", "sys_image_guid"}) {
      if (!has(folder / file)) continue;
      const std::uint64_t number = alias("guid", read(folder / file));
      write(folder / file, fmt::format("0000:0000:{:04x}:0000", number));
    }
    save_device(folder / "device");
    for (const std::string& number : list(folder / "ports")) save_port(folder / "ports" / number);
  }

  void save_port(const fs::path& folder) {
    copy(folder, {"state", "phys_state", "rate", "link_layer"});
    for (const char* file : {"lid", "sm_lid"}) {
      if (has(folder / file)) write(folder / file, fmt::format("{:#x}", alias("lid", read(folder / file))));
    }
    for (const std::string& name : list(folder / "counters")) copy(folder / "counters", {name.c_str()});
    for (const std::string& index : list(folder / "pkeys")) {
      constexpr std::uint64_t default_partition = 0x7fff;
      const std::uint64_t key = sysfs::read_unsigned(from_ / folder / "pkeys" / index).value_or(0);
      std::uint64_t partition = key & default_partition;
      if (partition == 0) continue;
      if (partition != default_partition) partition = alias("partition", std::to_string(partition));
      write(folder / "pkeys" / index, fmt::format("{:#06x}", (key & ~default_partition) | partition));
    }
    if (has(folder / "gids")) fs::create_directories(target_of(folder / "gids"));
    for (const std::string& index : list(folder / "gids")) {
      const std::string text = read(folder / "gids" / index);
      const std::optional<AddressBytes> gid = parse_address(text);
      if (!gid || is_empty_gid(*gid)) continue;
      write(folder / "gids" / index, made_up_gid(*gid, alias("gid", text)));
      copy(folder / "gid_attrs/types", {index.c_str()});
      copy(folder / "gid_attrs/ndevs", {index.c_str()});
      rdma_interfaces_.insert(read(folder / "gid_attrs/ndevs" / index));
    }
  }

  // Of the same family and scope, from the ranges that are kept for benchmarks and examples.
  static std::string made_up_gid(const AddressBytes& gid, std::uint64_t number) {
    const char* prefix = is_ipv4(gid) ? (is_link_local(gid) ? "0000:0000:0000:0000:0000:ffff:a9fe"
                                                            : "0000:0000:0000:0000:0000:ffff:c612")
                                      : (is_link_local(gid) ? "fe80:0000:0000:0000:0000:0000:0000"
                                                            : "2001:0db8:0000:0000:0000:0000:0000");
    return fmt::format("{}:{:04x}", prefix, number);
  }

  void save_interface(const NetInterface& interface) {
    const fs::path folder = fs::path("class/net") / interface.name;
    copy(folder, {"operstate", "type", "mtu", "speed"});
    copy(folder / "bonding", {"slaves", "mode", "xmit_hash_policy"});
    write(folder / "uevent", "DEVTYPE=" + sysfs::uevent_value(from_ / folder, "DEVTYPE"));
    if (interface.management) write(folder / captured_management_file, "1");
    for (const std::string& lower : interface.lowers) write(folder / ("lower_" + lower), lower);
    save_device(folder / "device");
  }

  fs::path from_;
  fs::path to_;
  bool live_;
  std::set<fs::path> saved_;
  std::set<std::string> rdma_interfaces_;
  std::map<std::string, std::map<std::string, std::uint64_t>> aliases_;  // by kind
};

}  // namespace

void capture_host(const std::string& sysfs_root, bool live, const std::string& folder) {
  try {
    if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder)))
      throw InputError(fmt::format("--capture: '{}' exists; name a new or empty folder", printable(folder)));
    Capture(sysfs_root, live, folder).save();
  } catch (const fs::filesystem_error& error) {
    throw InputError(
        fmt::format("--capture: cannot save to '{}': {}", printable(folder), error.code().message()));
  }
}

}  // namespace fabscope
