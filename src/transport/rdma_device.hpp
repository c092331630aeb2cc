#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "buffer.hpp"
#include "channel.hpp"
#include "quirks.hpp"

namespace fabscope::transport {

template <auto release>
struct Release {
  template <class Handle>
  void operator()(Handle* handle) const {
    release(handle);
  }
};
template <class Handle, auto release>
using Owner = std::unique_ptr<Handle, Release<release>>;

using OwnedQueuePair = Owner<ibv_qp, ibv_destroy_qp>;
using CompletionQueue = Owner<ibv_cq, ibv_destroy_cq>;

// Fails with errno as this port's lack of resources.
[[noreturn]] void throw_no_resources();

struct RegisteredBuffer {
  Buffer buffer;
  Owner<ibv_mr, ibv_dereg_mr> region;
};

// One opened port. Channels share it, since a blocked connect may outlive everything else.
class RdmaDevice {
 public:
  // Slots that a send queue keeps beside the data's, for control messages, unreaped pings and probes.
  static constexpr std::uint32_t control_slots = 16;
  static constexpr std::uint32_t ping_group = 16;
  static constexpr std::uint32_t spare_slots = control_slots + 2 * ping_group + 4;

  RdmaDevice(const Endpoint& self, const Settings& run_settings);

  const Endpoint endpoint;
  const Settings settings;

  [[nodiscard]] ibv_context* context() const { return context_; }
  [[nodiscard]] ibv_pd* domain() const { return domain_.get(); }
  [[nodiscard]] const ibv_device_attr& limits() const { return limits_; }
  [[nodiscard]] std::uint8_t port_number() const { return static_cast<std::uint8_t>(endpoint.port); }
  [[nodiscard]] bool is_iwarp() const { return endpoint.link_layer == LinkLayer::iwarp; }
  [[nodiscard]] bool has_atomics() const { return limits_.atomic_cap != IBV_ATOMIC_NONE && !is_iwarp(); }
  // Messages in flight on one queue pair.
  [[nodiscard]] std::uint32_t send_depth() const { return send_depth_; }
  // iWARP follows each group of messages with a read.
  [[nodiscard]] std::uint32_t send_slots() const { return send_depth() * (is_iwarp() ? 2 : 1) + spare_slots; }
  // Empty where the device lacks this type of queue pair.
  [[nodiscard]] std::optional<std::uint32_t> inline_bytes(ibv_qp_type type) const;
  // The exponent of 4.096 us at which eight tries fit into --timeout, so that the adapter names the cause
  // first. One that rounds the wait up, as ConnectX does, loses to the deadline.
  [[nodiscard]] std::uint8_t ack_timeout() const;

  // As of the last refresh_port().
  [[nodiscard]] const ibv_port_attr& port() const { return port_; }
  void refresh_port();
  [[nodiscard]] std::uint32_t mtu_bytes() const;
  // Where this entry is now; indices move when a link flaps.
  [[nodiscard]] std::optional<std::uint8_t> find_gid(const GidEntry& entry) const;
  std::vector<Event> read_events();

  [[nodiscard]] unsigned access_flags(bool for_bulk, bool for_atomics) const;
  [[nodiscard]] RegisteredBuffer register_buffer(std::size_t size_bytes, bool for_bulk) const;
  // Completion queues are slow to make, so they go round where the provider allows it.
  CompletionQueue borrow_queue(std::uint32_t entries);
  // Once its queue pairs are destroyed.
  void give_back(CompletionQueue queue);

 private:
  [[nodiscard]] std::optional<std::uint32_t> negotiate_inline(ibv_qp_type type);

  Owner<ibv_context, ibv_close_device> own_context_;
  // rdma_cm's connections live in its own context, which the ports of a device share.
  ibv_context* context_ = nullptr;
  Owner<ibv_pd, ibv_dealloc_pd> domain_;
  ibv_device_attr limits_{};
  ibv_port_attr port_{};
  ProviderQuirks quirks_;
  bool relaxed_ordering_ = false;
  std::uint32_t send_depth_ = 0;
  std::optional<std::uint32_t> reliable_inline_bytes_;
  std::optional<std::uint32_t> unreliable_inline_bytes_;
  std::mutex spare_queues_mutex_;
  std::vector<CompletionQueue> spare_queues_;
};

ibv_qp_type queue_pair_type(QpType type);

}  // namespace fabscope::transport
