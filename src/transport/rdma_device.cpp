#include "rdma_device.hpp"

#include <fcntl.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>

#include "fabscope/core/capabilities.hpp"

namespace fabscope::transport {
namespace {

[[noreturn]] void throw_unusable(int error_number) {
  throw SetupFailure(errno_failure(Status::port_down, Stage::setup, error_number, End::source));
}

Owner<ibv_context, ibv_close_device> open_device(const std::string& name) {
  const Owner<ibv_device*, ibv_free_device_list> devices(ibv_get_device_list(nullptr));
  for (ibv_device** device = devices.get(); device != nullptr && *device != nullptr; ++device) {
    if (name != ibv_get_device_name(*device)) continue;
    Owner<ibv_context, ibv_close_device> context(ibv_open_device(*device));
    if (!context) throw_unusable(errno);
    return context;
  }
  throw_unusable(ENODEV);
}

ibv_context* connection_manager_context(const std::string& name) {
  // Kept for the life of the process: librdmacm closes a context when its last list and id are gone.
  static const Owner<ibv_context*, rdma_free_devices> contexts(rdma_get_devices(nullptr));
  for (ibv_context** context = contexts.get(); context != nullptr && *context != nullptr; ++context) {
    if (name == ibv_get_device_name((*context)->device)) return *context;
  }
  throw SetupFailure(errno_failure(Status::connect_failed, Stage::setup, ENODEV, End::source));
}

std::optional<EventKind> port_event_kind(ibv_event_type type) {
  switch (type) {
    case IBV_EVENT_PORT_ERR:
      return EventKind::port_down;
    case IBV_EVENT_PORT_ACTIVE:
      return EventKind::port_up;
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_PKEY_CHANGE:
    case IBV_EVENT_GID_CHANGE:
    case IBV_EVENT_SM_CHANGE:
    case IBV_EVENT_CLIENT_REREGISTER:
      return EventKind::address_changed;
    default:
      return std::nullopt;
  }
}

bool is_queue_error(ibv_event_type type) {
  return type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR || type == IBV_EVENT_QP_ACCESS_ERR ||
         type == IBV_EVENT_CQ_ERR;
}

// Acknowledges each at once, since a pending one blocks the destruction of its queue.
std::vector<ibv_async_event> drain_events(ibv_context* context) {
  std::vector<ibv_async_event> events;
  for (ibv_async_event event{}; ibv_get_async_event(context, &event) == 0; ibv_ack_async_event(&event)) {
    events.push_back(event);
  }
  return events;
}

}  // namespace

void throw_no_resources() {
  throw SetupFailure(errno_failure(Status::no_resources, Stage::setup, errno, End::source));
}

ibv_qp_type queue_pair_type(QpType type) {
  if (type == QpType::rc) return IBV_QPT_RC;
  return type == QpType::uc ? IBV_QPT_UC : IBV_QPT_UD;
}

RdmaDevice::RdmaDevice(const Endpoint& self, const Settings& run_settings)
    : endpoint(self), settings(run_settings), own_context_(open_device(self.device)) {
  const bool managed = capabilities_of(settings.measure).uses_rdma_cm;
  context_ = managed ? connection_manager_context(self.device) : own_context_.get();
  for (const ibv_context* context : {own_context_.get(), context_}) {
    if (fcntl(context->async_fd, F_SETFL, fcntl(context->async_fd, F_GETFL) | O_NONBLOCK) != 0)
      throw_unusable(errno);
  }
  if (const int error = ibv_query_device(context_, &limits_); error != 0) throw_unusable(error);
  quirks_ = provider_quirks(limits_.vendor_id, limits_.vendor_part_id);
  relaxed_ordering_ =
      settings.measure.relaxed_ordering &&
      !root_port_mishandles_relaxed_ordering(std::string(context_->device->ibdev_path) + "/device");
  refresh_port();
  domain_.reset(ibv_alloc_pd(context_));
  if (!domain_) throw_no_resources();
  const int room = (limits_.max_qp_wr - static_cast<int>(spare_slots)) / (is_iwarp() ? 2 : 1);
  send_depth_ = std::min<std::uint32_t>(settings.measure.send_depth, std::max(room, 1));
  reliable_inline_bytes_ = negotiate_inline(IBV_QPT_RC);
  // mlx5 limits a queue's bytes, and so grants fewer requests than max_qp_wr.
  while (!reliable_inline_bytes_ && send_depth_ > 1024) {
    send_depth_ /= 2;
    reliable_inline_bytes_ = negotiate_inline(IBV_QPT_RC);
  }
  if (!reliable_inline_bytes_) {
    if (errno != EOPNOTSUPP) throw_no_resources();
    throw SetupFailure(failure(Status::unsupported, Stage::setup, Reason::no_queue_pair_type, End::source));
  }
  if (!capabilities_of(settings.measure).reliable && !managed) {
    unreliable_inline_bytes_ = negotiate_inline(queue_pair_type(settings.measure.connection));
  }
}

std::optional<std::uint32_t> RdmaDevice::inline_bytes(ibv_qp_type type) const {
  return type == IBV_QPT_RC ? reliable_inline_bytes_ : unreliable_inline_bytes_;
}

// No call reports the limit, so this makes queue pairs of the real depth until one is accepted.
std::optional<std::uint32_t> RdmaDevice::negotiate_inline(ibv_qp_type type) {
  // perftest's figure for writes: more spills into further cache lines, and is no faster than a fetch.
  constexpr std::uint32_t usual_bytes = 220;
  const std::uint32_t wanted =
      settings.measure.inline_bytes < 0 ? usual_bytes : settings.measure.inline_bytes;
  CompletionQueue queue = borrow_queue(1);
  for (std::uint32_t bytes = wanted;;
       bytes = bytes > 256 ? std::max(bytes * 3 / 4, 256U) : (bytes - 1) / 16 * 16) {
    ibv_qp_init_attr request{.send_cq = queue.get(),
                             .recv_cq = queue.get(),
                             .cap = {send_slots(), 1, 1, 1, bytes},
                             .qp_type = type};
    if (OwnedQueuePair(ibv_create_qp(domain(), &request)))
      return std::min(wanted, request.cap.max_inline_data);
    if (bytes > 0) continue;
    const int error = errno;
    queue.reset();
    errno = error;
    return std::nullopt;
  }
}

std::uint8_t RdmaDevice::ack_timeout() const {
  // All eight tries fit in the timeout. Behind an emulated port's deep queues that haste would bury a slow
  // link.
  const double tries = endpoint.software ? 4 : 8;
  return static_cast<std::uint8_t>(
      std::clamp(std::log2(settings.measure.timeout_seconds / tries / 4.096e-6), 8.0, 24.0));
}

void RdmaDevice::refresh_port() {
  if (ibv_query_port(own_context_.get(), port_number(), &port_) != 0) port_.state = IBV_PORT_DOWN;
}

std::uint32_t RdmaDevice::mtu_bytes() const {
  const std::uint32_t asked = settings.address.mtu_bytes;
  return std::min(128U << port_.active_mtu, asked > 0 ? asked : quirks_.most_mtu_bytes);
}

std::optional<std::uint8_t> RdmaDevice::find_gid(const GidEntry& entry) const {
  const auto holds_it = [&](std::uint32_t index) {
    ibv_gid_entry found{};
    if (ibv_query_gid_ex(context_, endpoint.port, index, &found, 0) != 0) return false;
    return (found.gid_type == IBV_GID_TYPE_ROCE_V2) == (entry.type == GidType::roce_v2) &&
           std::memcmp(found.gid.raw, entry.value.data(), entry.value.size()) == 0;
  };
  // An address handle has eight bits for the index.
  const std::uint32_t entries = std::min(port_.gid_tbl_len, 256);
  if (entry.index < entries && holds_it(entry.index)) return entry.index;
  for (std::uint32_t index = 0; index < entries; ++index) {
    if (holds_it(index)) return index;
  }
  return std::nullopt;
}

std::vector<Event> RdmaDevice::read_events() {
  std::vector<ibv_async_event> raw = drain_events(own_context_.get());
  if (context_ != own_context_.get()) {
    for (const ibv_async_event& event : drain_events(context_)) {
      if (is_queue_error(event.event_type)) raw.push_back(event);
    }
  }
  std::vector<Event> events;
  for (const ibv_async_event& event : raw) {
    std::optional<EventKind> kind = port_event_kind(event.event_type);
    if (kind && event.element.port_num != port_number()) continue;
    if (is_queue_error(event.event_type)) kind = EventKind::queue_pair_error;
    if (event.event_type == IBV_EVENT_DEVICE_FATAL) kind = EventKind::device_error;
    if (kind) events.push_back({.kind = *kind, .detail = ibv_event_type_str(event.event_type)});
  }
  if (!events.empty()) refresh_port();
  return events;
}

unsigned RdmaDevice::access_flags(bool for_bulk, bool for_atomics) const {
  // iWARP writes a read's response like a remote write, so even a read's sink needs that access.
  unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
  // Memory that is polled must see writes in order.
  if (for_bulk && relaxed_ordering_) access |= IBV_ACCESS_RELAXED_ORDERING;
  if (for_atomics && has_atomics()) access |= IBV_ACCESS_REMOTE_ATOMIC;
  return access;
}

RegisteredBuffer RdmaDevice::register_buffer(std::size_t size_bytes, bool for_bulk) const {
  const unsigned access = access_flags(for_bulk, !for_bulk);
  RegisteredBuffer memory{Buffer(size_bytes, endpoint.numa_node, for_bulk && settings.measure.huge_pages)};
  void* start = memory.buffer.data();
  memory.region.reset(ibv_reg_mr_iova2(domain(), start, memory.buffer.size_bytes(),
                                       reinterpret_cast<std::uintptr_t>(start), access));
  if (!memory.region) throw_no_resources();
  return memory;
}

CompletionQueue RdmaDevice::borrow_queue(std::uint32_t entries) {
  const int wanted = std::min(static_cast<int>(entries), limits_.max_cqe);
  {
    const std::scoped_lock lock(spare_queues_mutex_);
    const auto spare =
        std::ranges::find_if(spare_queues_, [&](const auto& queue) { return queue->cqe >= wanted; });
    if (spare != spare_queues_.end()) {
      CompletionQueue queue = std::move(*spare);
      spare_queues_.erase(spare);
      return queue;
    }
  }
  CompletionQueue queue(ibv_create_cq(context_, wanted, nullptr, nullptr, 0));
  if (!queue) throw_no_resources();
  return queue;
}

void RdmaDevice::give_back(CompletionQueue queue) {
  constexpr std::size_t most_spares = 8;
  if (!queue || !quirks_.cleans_completion_queues) return;
  const std::scoped_lock lock(spare_queues_mutex_);
  // Smallest first, so that borrowing finds the best fit and the small ones of a probe round make way.
  const auto place =
      std::ranges::find_if(spare_queues_, [&](const auto& spare) { return spare->cqe >= queue->cqe; });
  spare_queues_.insert(place, std::move(queue));
  if (spare_queues_.size() > most_spares) spare_queues_.erase(spare_queues_.begin());
}

}  // namespace fabscope::transport
