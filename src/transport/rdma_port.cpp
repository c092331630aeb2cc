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
    ConnectionNeeds needs = usual_needs(settings);
    prepare({{.needs = needs}});
    if (!settings.plan.measures_gpu() || !self.gpu.trouble.empty()) return;
    needs.on_gpu = true;
    prepare({{.needs = needs}});
    self.gpu.registration = gpu_ ? gpu_->registration() : Registration::none;
    self.gpu.trouble = gpu_trouble_;
  }

  void prepare(const std::vector<ConnectionRequest>& requests) override {
    std::uint32_t message_bytes = 0;
    control_offsets_ = inbox_offsets_ = gpu_inbox_offsets_ = {0};
    for (const ConnectionRequest& request : requests) {
      message_bytes = std::max(message_bytes, request.needs.max_size_bytes);
      const ControlLayout layout(request.needs, device_->settings.measure);
      control_offsets_.push_back(control_offsets_.back() + layout.size_bytes());
      inbox_offsets_.push_back(inbox_offsets_.back() + layout.inbox_bytes);
      gpu_inbox_offsets_.push_back(gpu_inbox_offsets_.back() +
                                   (request.needs.on_gpu ? layout.inbox_bytes : 0));
    }
    if (bulk_.buffer.size_bytes() < 2 * half_bulk_bytes(message_bytes)) {
      replace(bulk_, 2 * half_bulk_bytes(message_bytes), true);
      fill_payload({bulk_.buffer.data(), bulk_.buffer.size_bytes() / 2});
    }
    if (control_areas_.buffer.size_bytes() < control_offsets_.back())
      replace(control_areas_, control_offsets_.back(), false);
    if (inboxes_.buffer.size_bytes() < inbox_offsets_.back()) replace(inboxes_, inbox_offsets_.back(), true);
    if (std::ranges::any_of(requests, [](const ConnectionRequest& one) { return one.needs.on_gpu; }))
      prepare_gpu();
  }

  std::shared_ptr<Channel> open(const ConnectionRequest& request, std::size_t index) override {
    if (device_->port().state != IBV_PORT_ACTIVE && !is_up()) {
      throw SetupFailure(failure(Status::port_down, Stage::setup, Reason::none, End::source));
    }
    const auto make =
        capabilities_of(device_->settings.measure).uses_rdma_cm ? make_cm_channel : make_verbs_channel;
    ChannelMemory given;
    if (request.needs.on_gpu) given.gpu = gpu_;
    if (request.needs.on_gpu && !gpu_) {
      given.payload = device_->endpoint.gpu.is_present()
                          ? failure(Status::no_gpu_memory, Stage::measure, Reason::none, End::source)
                          : failure(Status::unsupported, Stage::setup, Reason::no_gpu, End::source);
    }
    given.local = memory(index, &ibv_mr::lkey, given.gpu.get());
    given.exported = memory(index, &ibv_mr::rkey, given.gpu.get());
    return make(device_, request, given);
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

  // The GPU has a source and a sink like the host's, and then the inboxes. A failure here leaves the port
  // usable.
  void prepare_gpu() {
    const std::size_t bulk_bytes = bulk_.buffer.size_bytes();
    const std::size_t size_bytes = bulk_bytes + gpu_inbox_offsets_.back();
    if (!device_->endpoint.gpu.trouble.empty() ||
        (gpu_ && gpu_bulk_bytes_ == bulk_bytes && gpu_->size_bytes() >= size_bytes))
      return;
    try {
      // The old one goes last, so that the GPU's context is not torn down and made again.
      gpu_ = std::make_shared<GpuBuffer>(*device_, size_bytes);
      gpu_->block().write(gpu_->block().address(), {bulk_.buffer.data(), bulk_bytes / 2});
      gpu_bulk_bytes_ = bulk_bytes;
    } catch (const gpu::Failure& failure) {
      gpu_.reset();
      gpu_trouble_ = failure.what();
    }
  }

  [[nodiscard]] ConnectionMemory memory(std::size_t index, std::uint32_t ibv_mr::*key,
                                        const GpuBuffer* gpu) const {
    const auto start = [key](const RegisteredBuffer& owner) {
      return Region{reinterpret_cast<std::uintptr_t>(owner.buffer.data()), (*owner.region).*key};
    };
    const std::size_t half_bytes = bulk_.buffer.size_bytes() / 2;
    const Region payload = gpu != nullptr ? gpu->start(key) : start(bulk_);
    const Region inbox = gpu != nullptr    ? payload.at(2 * half_bytes + gpu_inbox_offsets_[index])
                         : inboxes_.region ? start(inboxes_).at(inbox_offsets_[index])
                                           : Region{};
    return {start(bulk_), start(bulk_).at(half_bytes), start(control_areas_).at(control_offsets_[index]),
            payload,      payload.at(half_bytes),      inbox};
  }

  std::shared_ptr<RdmaDevice> device_;
  RegisteredBuffer bulk_;  // the source of all payload, then a sink for it
  RegisteredBuffer control_areas_;
  RegisteredBuffer inboxes_;
  std::vector<std::size_t> control_offsets_;
  std::vector<std::size_t> inbox_offsets_;
  std::shared_ptr<GpuBuffer> gpu_;
  std::size_t gpu_bulk_bytes_ = 0;
  std::vector<std::size_t> gpu_inbox_offsets_;
  std::string gpu_trouble_;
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
         connections * settings.plan.memories.size() *
             (layout.size_bytes() + layout.inbox_bytes +
              (needs.queue_pairs + 1) * slots * queue_bytes_per_slot);
}

std::uint64_t fabscope::locked_bytes_per_port(const Settings& settings) {
  return capabilities_of(settings.measure).rdma ? memory_bytes_per_port(settings, 1) : 0;
}
