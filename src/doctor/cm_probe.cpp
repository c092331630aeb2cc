#include <fmt/core.h>
#include <netinet/in.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <optional>

#include "collectors.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/path.hpp"

namespace fabscope {
namespace {

constexpr int resolve_timeout_ms = 1000;

struct CmCloser {
  void operator()(rdma_event_channel* channel) const { rdma_destroy_event_channel(channel); }
  void operator()(rdma_cm_id* id) const { rdma_destroy_id(id); }
  void operator()(rdma_cm_event* event) const { rdma_ack_cm_event(event); }
};

// With port 0, which asks for a free one.
sockaddr_storage socket_address_of(const AddressBytes& address) {
  sockaddr_storage storage{};
  storage.ss_family = is_ipv4(address) ? AF_INET : AF_INET6;
  if (is_ipv4(address)) {
    std::memcpy(&reinterpret_cast<sockaddr_in&>(storage).sin_addr, &address[12], 4);
  } else {
    std::memcpy(&reinterpret_cast<sockaddr_in6&>(storage).sin6_addr, address.data(), address.size());
  }
  return storage;
}

// 0, or an errno.
int await_resolved(rdma_event_channel* channel) {
  pollfd waiting{.fd = channel->fd, .events = POLLIN};
  int ready = poll(&waiting, 1, 2 * resolve_timeout_ms);
  if (ready < 0 && errno == EINTR) ready = poll(&waiting, 1, 2 * resolve_timeout_ms);
  if (ready <= 0) return ETIMEDOUT;
  rdma_cm_event* raw = nullptr;
  if (rdma_get_cm_event(channel, &raw) != 0) return errno;
  const std::unique_ptr<rdma_cm_event, CmCloser> event(raw);
  if (event->event == RDMA_CM_EVENT_ADDR_RESOLVED) return 0;
  return event->status < 0 ? -event->status : EHOSTUNREACH;
}

std::optional<CmFailure> try_own_address(const Endpoint& port, const AddressBytes& address) {
  const auto failed = [&](CmStep step, int error_number) {
    return CmFailure{port.name(), step, error_number};
  };
  const std::unique_ptr<rdma_event_channel, CmCloser> channel(rdma_create_event_channel());
  rdma_cm_id* raw = nullptr;
  if (!channel || rdma_create_id(channel.get(), &raw, nullptr, RDMA_PS_TCP) != 0) {
    return failed(CmStep::bind, errno);
  }
  const std::unique_ptr<rdma_cm_id, CmCloser> id(raw);
  sockaddr_storage storage = socket_address_of(address);
  auto* own = reinterpret_cast<sockaddr*>(&storage);
  if (rdma_bind_addr(id.get(), own) != 0) return failed(CmStep::bind, errno);
  if (id->verbs == nullptr) return failed(CmStep::bind, ENODEV);
  const std::string device = ibv_get_device_name(id->verbs->device);
  if (device != port.device || id->port_num != port.port) {
    return CmFailure{.endpoint = port.name(),
                     .landed_on = fmt::format("{}:{}", device, unsigned{id->port_num})};
  }
  if (rdma_resolve_addr(id.get(), nullptr, own, resolve_timeout_ms) != 0)
    return failed(CmStep::resolve, errno);
  const int error_number = await_resolved(channel.get());
  return error_number == 0 ? std::nullopt : std::optional(failed(CmStep::resolve, error_number));
}

}  // namespace

std::vector<CmFailure> try_rdma_cm(const std::vector<Endpoint>& ports, const AddressSettings& settings) {
  std::vector<CmFailure> failures;
  for (const Endpoint& port : ports) {
    if (port.state != PortState::active || !is_kernel_device(port) || port.link_layer == LinkLayer::unknown)
      continue;
    const auto address = preferred_address(port, settings);
    if (auto failure = address ? try_own_address(port, address->value) : std::nullopt) {
      failures.push_back(std::move(*failure));
    }
  }
  return failures;
}

}  // namespace fabscope
