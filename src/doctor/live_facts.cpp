#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

#include "collectors.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/inventory/interfaces.hpp"
#include "fabscope/inventory/sysfs.hpp"

namespace fabscope {
namespace {

// Opens it, since a container's device policy does not show in the file's mode.
Presence device_file_access(const std::string& path) {
  const int handle = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (handle < 0) return errno == EACCES || errno == EPERM ? Presence::denied : Presence::absent;
  close(handle);
  return Presence::present;
}

// The capability counts only in the first user namespace, which maps every user id.
bool may_lock_any_amount() {
  if (!sysfs::read_text("/proc/self/uid_map").ends_with("4294967295")) return false;
  constexpr std::string_view key = "CapEff:";
  for (const std::string& line : split(sysfs::read_text("/proc/self/status"), '\n')) {
    if (line.starts_with(key))
      return (std::strtoull(&line[key.size()], nullptr, 16) >> CAP_IPC_LOCK & 1) != 0;
  }
  return false;
}

std::uint64_t lockable_bytes_now() {
  rlimit limit{};
  const bool limited = getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  return limited && !may_lock_any_amount() ? limit.rlim_cur : unlimited_bytes;
}

// The kernel applies the greater of the interface's value and that of `all`.
std::uint64_t ipv4_setting(const std::string& interface, const char* name) {
  const auto read = [&](const std::string& scope) {
    return sysfs::read_unsigned(fmt::format("/proc/sys/net/ipv4/conf/{}/{}", scope, name)).value_or(0);
  };
  return std::max(read(interface), read("all"));
}

std::vector<InterfaceFacts> read_interface_facts() {
  std::vector<InterfaceFacts> facts;
  const Network network = read_live_network("/sys");
  for (const NetInterface& interface : network.interfaces) {
    if (interface.addresses.empty() || interface.name == "lo") continue;
    const std::uint64_t arp_ignore = ipv4_setting(interface.name, "arp_ignore");
    facts.push_back(
        {.name = interface.name,
         .addresses = interface.addresses,
         .management = interface.management,
         .answers_arp_for_others =
             arp_ignore != 1 && arp_ignore != 2 && ipv4_setting(interface.name, "arp_filter") == 0,
         .strict_reverse_path = ipv4_setting(interface.name, "rp_filter") == 1,
         .hears_arp = interface.up && interface.uses_arp && !network.is_host_only(interface.name)});
  }
  return facts;
}

// All zero for anything but a connected IP socket.
AddressBytes socket_end(int handle, decltype(getsockname) ask) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  AddressBytes bytes{};
  if (ask(handle, reinterpret_cast<sockaddr*>(&storage), &size) != 0) return bytes;
  if (storage.ss_family == AF_INET6) {
    std::memcpy(bytes.data(), &reinterpret_cast<const sockaddr_in6&>(storage).sin6_addr, bytes.size());
  } else if (storage.ss_family == AF_INET) {
    bytes[10] = bytes[11] = 0xff;
    std::memcpy(&bytes[12], &reinterpret_cast<const sockaddr_in&>(storage).sin_addr, 4);
  }
  return bytes;
}

// The interface of a connection to another host, or "".
std::string interface_of_socket(int handle, const std::vector<InterfaceFacts>& interfaces) {
  const auto holder = [&](const AddressBytes& value) -> std::string {
    for (const InterfaceFacts& interface : interfaces) {
      for (const IpAddress& address : interface.addresses) {
        if (address.value == value) return interface.name;
      }
    }
    return "";
  };
  const AddressBytes peer = socket_end(handle, getpeername);
  return peer == AddressBytes{} || !holder(peer).empty() ? "" : holder(socket_end(handle, getsockname));
}

std::vector<std::string> devices_and_interfaces_in_use(const HostFacts& facts) {
  std::set<std::string> used;
  for (const std::string& number : sysfs::list("/proc/self/fd")) {
    const std::string target = sysfs::link_name("/proc/self/fd/" + number);
    if (target.starts_with("socket:")) used.insert(interface_of_socket(std::stoi(number), facts.interfaces));
    for (const DeviceFacts& device : facts.devices) {
      if (device.file == "/dev/infiniband/" + target) used.insert(device.name);
    }
  }
  used.erase("");
  return {used.begin(), used.end()};
}

}  // namespace

void raise_memlock_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &limit);  // if it fails, the check of the limit says so
}

HostFacts collect_live_facts(const std::string& host, const std::vector<Endpoint>& ports,
                             const AddressSettings& settings) {
  HostFacts facts{.host = host};
  facts.interfaces = read_interface_facts();
  const auto is_tcp = [](const Endpoint& port) { return port.link_layer == LinkLayer::tcp; };
  if (std::none_of(ports.begin(), ports.end(), is_tcp)) read_sysfs_facts("/sys", ports, facts);
  facts.used_by_mpi = devices_and_interfaces_in_use(facts);
  for (DeviceFacts& device : facts.devices) {
    if (!device.opened && !device.file.empty()) device.file_access = device_file_access(device.file);
  }
  facts.lockable_bytes = lockable_bytes_now();
  facts.roce = read_live_roce_facts(ports);
  if (std::any_of(ports.begin(), ports.end(), is_kernel_device)) {
    facts.rdma_cm = device_file_access("/dev/infiniband/rdma_cm");
    if (facts.rdma_cm == Presence::present) facts.cm_failures = try_rdma_cm(ports, settings);
  }
  return facts;
}

}  // namespace fabscope
