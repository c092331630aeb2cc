#include "fabric.hpp"

#include <endian.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>

namespace standin {
namespace {

constexpr uint32_t first_lid = 0x101;  // needs more than 8 bits

int fabric_file() {
  static const int file = [] {
    const char* folder = std::getenv("STANDIN_DIR");
    if (folder == nullptr) give_up("set STANDIN_DIR to a folder that the processes of one fabric share");
    const std::string path = std::string(folder) + "/fabric";
    const int opened = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (opened < 0 || ftruncate(opened, sizeof(Fabric)) != 0) give_up("cannot make " + path);
    return opened;
  }();
  return file;
}

uint32_t host_number(const std::string& host) {
  for (uint32_t number = 0; number < max_hosts; ++number) {
    auto& name = fabric().host_names[number];
    if (name[0] == '\0') host.copy(name.data(), name.size() - 1);
    if (host == name.data()) return number;
  }
  give_up("too many hosts, or too long a name: " + host);
}

}  // namespace

uint16_t Port::pkey(uint32_t index) const {
  if (index == quirks.pkey_index) return quirks.pkey;
  return index == 0 ? 0x7fff : 0;  // a limited member of the default partition; empty
}

ibv_gid Port::gid() const {
  ibv_gid value{};
  value.global = {htobe64(0xfe80000000000000), htobe64(guid)};
  return value;
}

Port* Fabric::port_with_lid(uint32_t lid) {
  const uint32_t index = lid - first_lid;
  return index < ports.size() && ports[index].lid == lid ? &ports[index] : nullptr;
}

Fabric& fabric() {
  static void* const mapping =
      mmap(nullptr, sizeof(Fabric), PROT_READ | PROT_WRITE, MAP_SHARED, fabric_file(), 0);
  if (mapping == MAP_FAILED) give_up("cannot map the file in STANDIN_DIR");
  return *static_cast<Fabric*>(mapping);
}

Port& attach_port(const std::string& host, uint32_t rail, const Quirks& quirks) {
  static std::mutex among_threads;
  const std::lock_guard lock(among_threads);
  flock(fabric_file(), LOCK_EX);
  const uint32_t index = host_number(host) * max_ports_per_host + rail;
  Port& port = fabric().ports[index];
  port.quirks = quirks;
  // The GUID follows from the name, so it is the same in every run; the LID is not.
  port.guid = 0x0200000000000000 | (std::hash<std::string>{}(host)&0x00ffffffffffff00) | (rail + 1);
  port.guid ^= uint64_t{quirks.serial} << 48;
  port.rail = rail;
  port.lid = first_lid + index;
  flock(fabric_file(), LOCK_UN);
  return port;
}

}  // namespace standin
