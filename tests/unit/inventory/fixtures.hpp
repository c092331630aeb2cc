#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "fabscope/core/error.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/rails.hpp"

namespace fabscope::fixtures {

inline std::string input_error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

// Adds "10.1.0.7/24" as an address, and as the RoCE v1 and v2 GIDs that mlx5 makes of it.
inline void add_address(Endpoint& port, const std::string& text, std::int32_t vlan = -1) {
  const Subnet address = parse_subnet(text);
  const std::string interface = vlan < 0 ? port.interface : fmt::format("{}.{}", port.interface, vlan);
  port.addresses.push_back({address.value, address.prefix_bits, vlan, interface});
  if (port.link_layer != LinkLayer::roce) return;
  for (const GidType type : {GidType::roce_v1, GidType::roce_v2}) {
    const std::uint32_t index = port.gids.empty() ? 0 : port.gids.back().index + 1;
    port.gids.push_back({index, type, address.value, address.prefix_bits, vlan, interface});
  }
}

inline Endpoint adapter(int host, int slot, LinkLayer link_layer) {
  Endpoint port{.host = fmt::format("cn{}", host), .device = fmt::format("mlx5_{}", slot)};
  port.link_layer = link_layer;
  port.driver = "mlx5_core";
  port.firmware = "28.41.1000";
  port.board_id = "MT_838";
  port.rate_gbps = 400;
  port.mtu_bytes = 4096;
  port.pci_address = fmt::format("0000:{:02x}:00.0", 0x10 + slot);
  port.pcie_speed_gts = port.pcie_max_speed_gts = 32;
  port.pcie_width = port.pcie_max_width = 16;
  return port;
}

inline Endpoint infiniband_port(int host, int slot) {
  Endpoint port = adapter(host, slot, LinkLayer::infiniband);
  port.lanes = 4;
  port.speed_name = "NDR";
  port.lid = host * 8 + slot + 2;
  port.sm_lid = 1;
  port.pkeys = {0xffff};
  port.gids = {{.value = parse_subnet(fmt::format("fe80::{:x}:{:x}/64", host, slot + 1)).value}};
  return port;
}

// With a link-local address only.
inline Endpoint bare_roce_port(int host, int slot) {
  Endpoint port = adapter(host, slot, LinkLayer::roce);
  port.interface = fmt::format("eth{}", slot + 1);
  add_address(port, fmt::format("fe80::{:x}:{:x}/64", host, slot + 1));
  return port;
}

// A subnet for each slot.
inline Endpoint roce_port(int host, int slot) {
  Endpoint port = bare_roce_port(host, slot);
  add_address(port, fmt::format("10.{}.{}.{}/16", slot + 1, host / 256, host % 256));
  return port;
}

// Hosts cn1, cn2, ...
struct Cluster {
  Cluster(int host_count, int slots, const std::function<Endpoint(int, int)>& make) {
    for (int host = 1; host <= host_count; ++host) {
      hosts.push_back(fmt::format("cn{}", host));
      for (int slot = 0; slot < slots; ++slot) ports.push_back(make(host, slot));
    }
  }

  Endpoint& at(const std::string& name) {
    for (Endpoint& port : ports) {
      if (port.name() == name) return port;
    }
    throw std::out_of_range(name);
  }
  void remove(const std::string& prefix) {
    std::erase_if(ports, [&](const Endpoint& port) { return port.name().starts_with(prefix); });
  }
  void change(const std::string& device, const std::function<void(Endpoint&)>& edit) {
    for (Endpoint& port : ports) {
      if (port.device == device) edit(port);
    }
  }
  [[nodiscard]] Rails rails(const RailOptions& options = {}) const {
    return find_rails(ports, hosts, options);
  }

  std::vector<std::string> hosts;
  std::vector<Endpoint> ports;
};

inline void take_down(Endpoint& port) {
  port.state = PortState::down;
  port.physical_state = "Polling";
  port.rate_gbps = 0;
}

// A sysfs tree in a temporary folder.
class Tree {
 public:
  Tree() : root_(testing::TempDir() + "fabscope-sysfs-XXXXXX") {
    if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot make " + root_);
  }
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  [[nodiscard]] const std::string& root() const { return root_; }

  void write(const std::string& folder, const std::vector<std::pair<std::string, std::string>>& files) const {
    std::filesystem::create_directories(root_ + '/' + folder);
    for (const auto& [name, text] : files) {
      std::ofstream(prepared(fmt::format("{}/{}", folder, name))) << text << '\n';
    }
  }
  void link(const std::string& path, const std::string& target) const {
    std::filesystem::create_directories(root_ + '/' + target);
    std::filesystem::create_directory_symlink(root_ + '/' + target, prepared(path));
  }
  void add_active_port(const std::string& device, const std::string& link_layer,
                       const std::string& rate) const {
    write("class/infiniband/" + device + "/ports/1",
          {{"state", "4: ACTIVE"}, {"phys_state", "5: LinkUp"}, {"link_layer", link_layer}, {"rate", rate}});
  }
  // False where the shared captures of real hosts are absent.
  [[nodiscard]] bool unpack(const std::string& capture) const {
    const std::string archive = "../shared/data/hosts/" + capture + ".tar.gz";
    if (!std::filesystem::exists(archive)) return false;
    EXPECT_EQ(std::system(fmt::format("tar -xzf {} -C '{}'", archive, root_).c_str()), 0);
    return true;
  }

 private:
  [[nodiscard]] std::filesystem::path prepared(const std::string& path) const {
    std::filesystem::path full = root_ + '/' + path;
    std::filesystem::create_directories(full.parent_path());
    return full;
  }

  std::string root_;
};

// Runs `test` on a thread in a network namespace of its own, which `script` sets up. False where the system
// does not allow that.
inline bool in_own_network(const std::string& script, const std::function<void()>& test) {
  bool possible = false;
  std::thread([&] {
    possible =
        unshare(CLONE_NEWNET) == 0 && std::system(("set -e; PATH=$PATH:/usr/sbin; " + script).c_str()) == 0;
    if (possible) test();
  }).join();
  return possible;
}

}  // namespace fabscope::fixtures
