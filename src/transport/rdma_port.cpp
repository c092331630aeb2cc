#include "rdma_channel.hpp"

#include "fabscope/core/capabilities.hpp"
#include "tcp_channel.hpp"

namespace fabscope::transport {
namespace {

// Room for a probe, and for UD's routing header.
std::size_t half_bulk_bytes(std::uint32_t message_bytes) {
  return round_up(std::max(message_bytes, probe_bytes) + routing_header_bytes, 4096);
}

ConnectionNeeds usual_needs(const Settings& settings) {
  ConnectionNeeds needs{.queue_pairs = settings.plan.queue_pairs};
  for (const Test test : settings.plan.tests) needs.add(test, settings.plan.sizes_for(test).back());
  return needs;
}

// Buffers are registered once; only a round that needs more, such as a retest, replaces them.
class RdmaPort final : public Port {
 public:
  RdmaPort(Endpoint& self, const Settings& settings) : device_(std::make_shared<RdmaDevice>(self, settings)) {
    self.inline_bytes = device_->inline_bytes(queue_pair_type(settings.measure.connection)).value_or(0);
    self.read_depth = device_->limits().max_qp_init_rd_atom;
    self.send_depth = device_->send_depth();
    prepare({{.needs = usual_needs(settings)}});
  }

  void prepare(const std::vector<ConnectionRequest>& requests) override {
    std::uint32_t message_bytes = 0;
    control_offsets_ = inbox_offsets_ = {0};
    for (const ConnectionRequest& request : requests) {
      message_bytes = std::max(message_bytes, request.needs.max_size_bytes);
      const ControlLayout layout(request.needs, device_->settings.measure);
      control_offsets_.push_back(control_offsets_.back() + layout.size_bytes());
      inbox_offsets_.push_back(inbox_offsets_.back() + layout.inbox_bytes);
    }
    if (bulk_.buffer.size_bytes() < 2 * half_bulk_bytes(message_bytes)) {
      replace(bulk_, 2 * half_bulk_bytes(message_bytes), true);
      fill_payload({bulk_.buffer.data(), bulk_.buffer.size_bytes() / 2});
    }
    if (control_areas_.buffer.size_bytes() < control_offsets_.back())
      replace(control_areas_, control_offsets_.back(), false);
    if (inboxes_.buffer.size_bytes() < inbox_offsets_.back()) replace(inboxes_, inbox_offsets_.back(), true);
  }

  std::shared_ptr<Channel> open(const ConnectionRequest& request, std::size_t index) override {
    if (device_->port().state != IBV_PORT_ACTIVE && !is_up()) {
      throw SetupFailure(failure(Status::port_down, Stage::setup, Reason::none, End::source));
    }
    const auto make =
        capabilities_of(device_->settings.measure).uses_rdma_cm ? make_cm_channel : make_verbs_channel;
    return make(device_, request, memory(index, &ibv_mr::lkey), memory(index, &ibv_mr::rkey));
  }

  bool is_up() override {
    device_->refresh_port();
    return device_->port().state == IBV_PORT_ACTIVE;
  }

  std::vector<Event> read_events() override { return device_->read_events(); }

 private:
  // The old one goes first, since both would count against the locked-memory limit.
  void replace(RegisteredBuffer& memory, std::size_t size_bytes, bool for_bulk) {
    memory.region.reset();
    memory.buffer = {};
    memory = device_->register_buffer(size_bytes, for_bulk);
  }

  [[nodiscard]] ConnectionMemory memory(std::size_t index, std::uint32_t ibv_mr::*key) const {
    const auto start = [key](const RegisteredBuffer& owner) {
      return Region{reinterpret_cast<std::uintptr_t>(owner.buffer.data()), (*owner.region).*key};
    };
    return {start(bulk_), start(bulk_).at(bulk_.buffer.size_bytes() / 2),
            start(control_areas_).at(control_offsets_[index]),
            inboxes_.region ? start(inboxes_).at(inbox_offsets_[index]) : Region{}};
  }

  std::shared_ptr<RdmaDevice> device_;
  RegisteredBuffer bulk_;  // the source of all payload, then a sink for it
  RegisteredBuffer control_areas_;
  RegisteredBuffer inboxes_;
  std::vector<std::size_t> control_offsets_;
  std::vector<std::size_t> inbox_offsets_;
};

}  // namespace

std::unique_ptr<Port> make_rdma_port(Endpoint& self, const Settings& settings) {
  return std::make_unique<RdmaPort>(self, settings);
}

}  // namespace fabscope::transport

std::uint64_t fabscope::memory_bytes_per_port(const Settings& settings, std::uint32_t connections) {
  using namespace transport;
  const ConnectionNeeds needs = usual_needs(settings);
  if (!capabilities_of(settings.measure).rdma) {
    const std::uint64_t buffers = 2 + (settings.measure.verify ? connections : 0);
    return buffers * std::max<std::uint64_t>(tcp_chunk_bytes, needs.max_size_bytes);
  }
  // Hardware locks its queues too: a work request with inline data, and a completion, for each slot.
  constexpr std::uint64_t queue_bytes_per_slot = 1024;
  const std::uint64_t slots = settings.measure.send_depth + RdmaDevice::spare_slots;
  const ControlLayout layout(needs, settings.measure);
  return 2 * half_bulk_bytes(needs.max_size_bytes) +
         connections * (layout.size_bytes() + layout.inbox_bytes +
                        (needs.queue_pairs + 1) * slots * queue_bytes_per_slot);
}

std::uint64_t fabscope::locked_bytes_per_port(const Settings& settings) {
  return capabilities_of(settings.measure).rdma ? memory_bytes_per_port(settings, 1) : 0;
}
