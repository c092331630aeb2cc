// The packet layer on libibumad. This file alone includes it.
#include "fabscope/core/error.hpp"
#include "fabscope/survey/packets.hpp"

#ifdef FABSCOPE_UMAD

#include <fmt/core.h>
#include <infiniband/umad.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstring>
#include <span>

#include "attributes.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope::survey {
namespace {

int whole_milliseconds(double seconds) { return static_cast<int>(std::ceil(seconds * 1e3)); }

class UmadDevice {
 public:
  explicit UmadDevice(const char* name) : known_(umad_get_ca(name, &device_) == 0) {}
  UmadDevice(const UmadDevice&) = delete;
  UmadDevice& operator=(const UmadDevice&) = delete;
  ~UmadDevice() {
    if (known_) umad_release_ca(&device_);
  }

  // A switch has port 0.
  [[nodiscard]] std::vector<const umad_port_t*> ports() const {
    std::vector<const umad_port_t*> ports;
    if (known_) std::ranges::copy_if(device_.ports, std::back_inserter(ports), std::identity());
    return ports;
  }

 private:
  umad_ca_t device_{};
  bool known_;
};

// Agents of the performance service take the default partition, and two limited members cannot talk.
int default_partition_index(const LocalPort& local) {
  const UmadDevice device(local.device.c_str());
  for (const umad_port_t* port : device.ports()) {
    if (port->portnum != static_cast<int>(local.number)) continue;
    const std::span keys(port->pkeys, port->pkeys_size);
    for (const std::uint16_t full_then_limited : {0xffff, 0x7fff}) {
      const auto key = std::ranges::find(keys, full_then_limited);
      if (key != keys.end()) return static_cast<int>(key - keys.begin());
    }
  }
  return 0;
}

// Closing it ends its agent too.
class UmadFile {
 public:
  explicit UmadFile(const LocalPort& port) {
    errno = 0;
    descriptor_ = umad_open_port(port.device.c_str(), static_cast<int>(port.number));
    if (descriptor_ >= 0) return;
    // The library's own code is the same for every cause.
    if (errno == EACCES || errno == EPERM) {
      throw InputError(
          fmt::format("this user may not open /dev/infiniband/umad* for {}. Ask an administrator to run, as "
                      "root on a host of this fabric: fabscope survey -o survey.h5",
                      port.name()));
    }
    throw InputError(fmt::format(
        "{} has no management device /dev/infiniband/umad*. An administrator can load it with 'modprobe "
        "ib_umad'; a container must be given it",
        port.name()));
  }
  UmadFile(const UmadFile&) = delete;
  UmadFile& operator=(const UmadFile&) = delete;
  ~UmadFile() { umad_close_port(descriptor_); }

  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

class UmadWire : public Wire {
 public:
  UmadWire(const LocalPort& port, Service service)
      : file_(port),
        service_(service),
        partition_index_(service == Service::performance ? default_partition_index(port) : 0),
        // With no methods, it gets only the replies to its own packets.
        agent_(umad_register(file_.get(), static_cast<int>(service), 1, 0, nullptr)) {
    if (agent_ < 0) {
      throw InputError(
          fmt::format("{} takes no management packets from this user ({}); choose other ports with --device, "
                      "or another host",
                      port.name(), std::strerror(-agent_)));
    }
  }

  bool send(const Get& get, double timeout_seconds) override {
    constexpr int general_services_q_key = static_cast<int>(0x80010000);
    const bool general = service_ == Service::performance;
    Buffer buffer{};
    std::memcpy(umad_get_mad(&buffer), get.mad().data(), sizeof(Mad));
    umad_set_addr(&buffer, get.lid(), general ? 1 : 0, 0, general ? general_services_q_key : 0);
    umad_set_pkey(&buffer, partition_index_);
    return umad_send(file_.get(), agent_, &buffer, sizeof(Mad), whole_milliseconds(timeout_seconds), 0) == 0;
  }

  std::optional<Arrival> receive(double wait_seconds) override {
    Buffer buffer{};
    int length = sizeof(Mad);
    // Never 0, with which the library reads without asking whether there is anything.
    if (umad_recv(file_.get(), &buffer, &length, std::max(whole_milliseconds(wait_seconds), 1)) < 0)
      return std::nullopt;
    Arrival arrival{.returned = umad_status(&buffer) != 0};
    std::memcpy(arrival.mad.data(), umad_get_mad(&buffer), sizeof(Mad));
    return arrival;
  }

 private:
  using Buffer = std::array<std::uint64_t, (sizeof(ib_user_mad_t) + sizeof(Mad)) / sizeof(std::uint64_t)>;

  UmadFile file_;
  Service service_;
  int partition_index_;
  int agent_;
};

class UmadHost : public Host {
 public:
  std::vector<LocalPort> ports() override {
    constexpr std::uint32_t is_sm_disabled = 0x400;
    std::vector<LocalPort> ports;
    const std::unique_ptr<umad_device_node, decltype(&umad_free_ca_device_list)> devices(
        umad_get_ca_device_list(), umad_free_ca_device_list);
    for (const umad_device_node* listed = devices.get(); listed != nullptr; listed = listed->next) {
      const UmadDevice device(listed->ca_name);
      for (const umad_port_t* port : device.ports()) {
        const std::string_view layer = port->link_layer;
        ports.push_back({.device = listed->ca_name,
                         .number = static_cast<std::uint32_t>(port->portnum),
                         .guid = be64toh(port->port_guid),
                         .infiniband = layer == "InfiniBand" || layer == "IB",
                         .state = link_state_of(port->state),
                         .sends_smps = (be32toh(port->capmask) & is_sm_disabled) == 0});
      }
    }
    std::ranges::sort(ports, natural_less, &LocalPort::name);
    return ports;
  }

  std::unique_ptr<Wire> open(const LocalPort& port, Service service) override {
    return std::make_unique<UmadWire>(port, service);
  }

  double steady_seconds() override {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  }
};

}  // namespace

std::unique_ptr<Host> this_host() {
  umad_init();
  return std::make_unique<UmadHost>();
}

}  // namespace fabscope::survey

#else

std::unique_ptr<fabscope::survey::Host> fabscope::survey::this_host() {
  throw InputError(
      "this fabscope was built without libibumad, so it cannot survey. Install libibumad-dev (Debian, "
      "Ubuntu) or rdma-core-devel (RHEL, SUSE) and build it again, or give ibnetdiscover's output to "
      "'fabscope import'");
}

#endif
