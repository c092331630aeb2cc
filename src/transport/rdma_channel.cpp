#include "rdma_channel.hpp"

#include <atomic>
#include <cerrno>
#include <cstring>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/random.hpp"

namespace fabscope::transport {
namespace {

static_assert(std::tuple_size_v<decltype(ControlHeader::outgoing)> == RdmaDevice::control_slots);

std::uint64_t checksum_of(std::uint64_t step, const std::array<std::uint64_t, 3>& words) {
  std::uint64_t check = mix_bits(step);
  for (const std::uint64_t word : words) check = mix_bits(check + word);
  return check;
}

std::uint32_t wanted_receive_depth(const ConnectionNeeds& needs, const Capabilities& can) {
  constexpr std::uint32_t perftest_depth = 512;
  if (needs.has(Test::send_bw) || (!can.reliable && can.writes && needs.has(Test::write_bw)))
    return perftest_depth;
  // Ping-pong restocks in groups.
  return needs.has(Test::send_lat) ? 2 * RdmaDevice::ping_group : 0;
}

// The keys and bounds are right, so a refusal means that an adapter cannot reach its GPU.
End end_that_refused(ibv_wc_status status) {
  if (status == IBV_WC_LOC_PROT_ERR || status == IBV_WC_LOC_ACCESS_ERR) return End::source;
  return status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_OP_ERR ? End::destination : End::unknown;
}

// rdma_cm has eight bits for these, and 255 means "the most".
std::uint8_t read_depth(int device_limit) {
  return static_cast<std::uint8_t>(std::clamp(device_limit, 0, 254));
}

}  // namespace

RdmaChannel::RdmaChannel(std::shared_ptr<RdmaDevice> device, const ConnectionRequest& request,
                         const ChannelMemory& memory)
    : device_(std::move(device)),
      request_(request),
      layout_(request.needs, settings()),
      local_(memory.local),
      gpu_(memory.gpu),
      in_flight_(first_data_account + queue_pair_count()),
      receive_chains_(queue_pair_count()) {
  const ibv_device_attr& limits = device_->limits();
  own_ = {.memory = memory.exported,
          .receive_depth = std::min<std::uint32_t>(
              wanted_receive_depth(request.needs, capabilities_of(settings())), limits.max_qp_wr),
          .max_message_bytes = device_->port().max_msg_sz,
          .mtu_bytes = device_->mtu_bytes(),
          .reads_initiated = read_depth(limits.max_qp_init_rd_atom),
          .reads_answered = read_depth(limits.max_qp_rd_atom),
          .atomics = device_->has_atomics(),
          .payload = memory.payload};
  // An error flushes every request into the queue, signalled or not.
  send_queue_ = device_->borrow_queue(send_slots() * (queue_pair_count() + (reliable() ? 0 : 1)));
  receive_queue_ = device_->borrow_queue(own_.receive_depth * queue_pair_count() + 1);

  header() = {};
  fill_payload(
      {local_.control.at(ControlLayout::ping_out()).bytes(), settings().verify ? layout_.ping_bytes : 0});
  std::memset(local_.control.at(layout_.ping_in()).bytes(), 0, layout_.ping_bytes + layout_.atomic_bytes);
  if (settings().verify || !is_on_gpu()) take_from_inbox(0, layout_.inbox_bytes);
  const std::uint32_t room_bytes = request.needs.max_size_bytes + payload_offset();
  for (std::size_t index = 0; index < receive_pieces_.size(); ++index) {
    const Region sink = landing(local_).at(layout_.inbox_bytes > 0 ? 0 : spread_offset(index, room_bytes));
    receive_pieces_[index] = {sink.address, room_bytes, sink.key};
  }
}

RdmaChannel::~RdmaChannel() {
  // The failure may have been an overrun, which ruins a queue.
  if (failed()) return;
  device_->give_back(std::move(send_queue_));
  device_->give_back(std::move(receive_queue_));
}

std::uint32_t RdmaChannel::send_slots() const {
  return request_.needs.tests == 0 ? RdmaDevice::spare_slots : device_->send_slots();
}

ibv_qp_init_attr RdmaChannel::queue_pair_request(ibv_qp_type type) const {
  const std::optional<std::uint32_t> inline_bytes = device_->inline_bytes(type);
  if (!inline_bytes)
    throw SetupFailure(failure(Status::unsupported, Stage::setup, Reason::no_queue_pair_type, End::source));
  return {.send_cq = send_queue_.get(),
          .recv_cq = receive_queue_.get(),
          .cap = {send_slots(), std::max(own_.receive_depth, 1U), 1, 1, *inline_bytes},
          .qp_type = type};
}

void RdmaChannel::add_queue_pair(const QueuePair& queue_pair) {
  const std::size_t index = queue_pairs_.size();
  queue_pairs_.push_back(queue_pair);
  auto& chain = receive_chains_[index];
  for (std::size_t place = 0; place < chain.size(); ++place) {
    chain[place] = {index, place + 1 < chain.size() ? &chain[place + 1] : nullptr, &receive_pieces_[place],
                    1};
  }
  for (std::uint32_t left = own_.receive_depth; left > 0;) {
    const std::uint32_t count = std::min(left, receive_batch);
    ibv_recv_wr* refused = nullptr;
    errno = ibv_post_recv(queue_pair.handle, &chain[receive_batch - count], &refused);
    if (errno != 0) throw_no_resources();
    left -= count;
  }
}

void RdmaChannel::address_queue_pair(std::size_t qp_index, ibv_ah* address, std::uint32_t peer_number) {
  queue_pairs_[qp_index].address = address;
  queue_pairs_[qp_index].peer_number = peer_number;
}

std::unique_ptr<Task> RdmaChannel::probe() { return request_.connects ? rdma_probe_task(*this) : nullptr; }

Outcome RdmaChannel::supports(Test test, std::uint32_t size_bytes) const {
  const auto lacking = [](Reason reason, End end = End::unknown) {
    return failure(Status::unsupported, Stage::setup, reason, end);
  };
  const Capabilities can = capabilities_of(settings());
  if (!can.carries(test)) return lacking(Reason::test_not_on_connection);
  if (request_.needs.on_gpu && can.polls_payload(test)) return lacking(Reason::cpu_polls_payload);
  if (!own_.payload.ok()) return own_.payload;
  if (!peer_.payload.ok()) return peer_.payload.reversed();
  if (can.datagrams && size_bytes > mtu_bytes()) return lacking(Reason::larger_than_mtu);
  if (is_atomic(test) && !(own_.atomics && peer_.atomics))
    return lacking(Reason::no_atomics, own_.atomics ? End::destination : End::source);
  // Some iWARP drivers leave the limit at 0.
  for (const End end : {End::source, End::destination}) {
    const std::uint32_t limit = (end == End::source ? own_ : peer_).max_message_bytes;
    if (limit > 0 && size_bytes > limit) return lacking(Reason::larger_than_device_limit, end);
  }
  return {};
}

Tasks RdmaChannel::tasks(const TaskOrder& order) {
  return is_latency(order.work.test) ? rdma_latency_tasks(*this, order) : rdma_bandwidth_tasks(*this, order);
}

void RdmaChannel::describe_message(ibv_send_wr& request, ibv_sge& piece, const QueuePair& queue_pair,
                                   Test test, std::uint32_t size_bytes) const {
  request = {.sg_list = &piece, .num_sge = 1};
  Region near = local_.payload_source;
  Region far = landing(peer_.memory);
  if (is_atomic(test)) {
    const Region word = is_on_gpu() ? peer_.memory.payload_sink : peer_.memory.control.at(layout_.atomics());
    const bool adds = settings().atomic == AtomicOperation::fetch_add;
    near = local_.payload_sink;
    request.opcode = adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
    request.wr.atomic = {
        .remote_addr = word.address, .compare_add = adds ? 1U : 0U, .swap = 0, .rkey = word.key};
  } else if (test == Test::send_lat || test == Test::send_bw) {
    request.opcode = IBV_WR_SEND;
    if (test == Test::send_lat && !reliable()) near = local_.control.at(ControlLayout::ping_out());
    if (queue_pair.address != nullptr)
      request.wr.ud = {queue_pair.address, queue_pair.peer_number, datagram_key};
  } else {
    // An unreliable write carries an immediate, or its receiver could not count it.
    request.opcode = test == Test::write_bw && !reliable() ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    if (test == Test::write_lat) {
      // Pings of every size end at the same byte, which the other end watches.
      near = local_.control.at(layout_.ping_in() - size_bytes);
      far = peer_.memory.control.at(layout_.pings_end() - size_bytes);
    } else if (test != Test::write_bw) {
      request.opcode = IBV_WR_RDMA_READ;
      near = landing(local_);
      far = peer_.memory.payload_source;
    }
    request.wr.rdma = {far.address, far.key};
  }
  piece = {near.address, size_bytes, near.key};
  const bool carries_payload = !is_atomic(test) && request.opcode != IBV_WR_RDMA_READ;
  // The CPU would copy an inline message.
  if (carries_payload && !is_on_gpu() && size_bytes <= device_->inline_bytes(queue_pair.handle->qp_type))
    request.send_flags = IBV_SEND_INLINE;
}

ibv_send_wr RdmaChannel::fence(ibv_sge& piece, std::uint32_t size_bytes) const {
  piece = {local_.sink.address, size_bytes, local_.sink.key};
  ibv_send_wr request{.wr_id = request_id(reads_account, 1),
                      .sg_list = &piece,
                      .num_sge = 1,
                      .opcode = IBV_WR_RDMA_READ,
                      .send_flags = IBV_SEND_SIGNALED};
  request.wr.rdma = {peer_.memory.source.address, peer_.memory.source.key};
  return request;
}

void RdmaChannel::post_fence() {
  ibv_sge piece{};
  ibv_send_wr request = fence(piece);
  if (post(control_, &request)) ++in_flight_[reads_account];
}

void RdmaChannel::reap() {
  std::array<ibv_wc, 16> completions;  // only written
  const int found = ibv_poll_cq(send_queue_.get(), completions.size(), completions.data());
  if (found < 0) [[unlikely]]
    return record_error(found, {});
  std::uint32_t* const in_flight = in_flight_.data();
  for (const ibv_wc& completion : std::span(completions.data(), found)) {
    if (completion.status != IBV_WC_SUCCESS) [[unlikely]]
      return record_error(found, completion);
    const auto account = static_cast<std::uint32_t>(completion.wr_id >> 32);
    const auto requests = static_cast<std::uint32_t>(completion.wr_id);
    in_flight[account] -= requests;
    if (account >= first_data_account) retired_messages_ += requests;
  }
}

std::uint32_t RdmaChannel::receive_and_restock() {
  std::array<ibv_wc, receive_batch> completions;  // only written
  const int found = ibv_poll_cq(receive_queue_.get(), completions.size(), completions.data());
  if (found < 0) [[unlikely]]
    record_error(found, {});
  for (int index = 0, run_start = 0; index < found; ++index) {
    const ibv_wc& completion = completions[index];
    if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
      record_error(found, completion);
      return 0;
    }
    if (index + 1 < found && completions[index + 1].wr_id == completion.wr_id) continue;
    restock(completion.wr_id, index + 1 - run_start);
    run_start = index + 1;
  }
  return std::max(found, 0);
}

void RdmaChannel::restock(std::size_t qp_index, std::uint32_t count) {
  if (count == 0) return;
  ibv_recv_wr* refused = nullptr;
  const int error = ibv_post_recv(queue_pairs_[qp_index].handle,
                                  &receive_chains_[qp_index][receive_batch - count], &refused);
  if (error != 0) refuse(error);
}

bool RdmaChannel::send_control(Mailbox box, std::uint32_t step, std::array<std::uint64_t, 3> words) {
  if (in_flight_[control_account] == RdmaDevice::control_slots) reap();
  if (in_flight_[control_account] == RdmaDevice::control_slots) return false;
  ControlMessage& message = header().outgoing[controls_sent_++ % RdmaDevice::control_slots];
  message = {step + 1, words, checksum_of(step + 1, words)};
  ibv_sge piece{reinterpret_cast<std::uintptr_t>(&message), control_message_bytes, local_.control.key};
  ibv_send_wr request{.wr_id = request_id(control_account, 1),
                      .sg_list = &piece,
                      .num_sge = 1,
                      .opcode = IBV_WR_RDMA_WRITE,
                      .send_flags = IBV_SEND_SIGNALED};
  const Region target = peer_.memory.control.at(static_cast<std::size_t>(box) * sizeof(ControlMessage));
  request.wr.rdma = {target.address, target.key};
  if (!post(control_, &request)) return false;
  ++in_flight_[control_account];
  return true;
}

std::optional<std::array<std::uint64_t, 3>> RdmaChannel::read_control(Mailbox box, std::uint32_t step) const {
  ControlMessage& message = header().boxes[static_cast<std::size_t>(box)];
  const auto load = [](std::uint64_t& word) { return __atomic_load_n(&word, __ATOMIC_ACQUIRE); };
  if (load(message.step) != step + 1) return std::nullopt;
  const std::array words{load(message.words[0]), load(message.words[1]), load(message.words[2])};
  if (load(message.check) != checksum_of(step + 1, words)) return std::nullopt;
  return words;
}

bool RdmaChannel::holds_damaged_control() const {
  return std::ranges::any_of(header().boxes, [](const ControlMessage& message) {
    return message.step != 0 && message.check != checksum_of(message.step, message.words);
  });
}

void RdmaChannel::refuse(int error_number) {
  // A queue pair that has failed refuses requests; its completion has the real cause.
  reap();
  fail(errno_failure(Status::completion_error, current_stage, std::abs(error_number)));
}

void RdmaChannel::record_error(int found, const ibv_wc& completion) {
  if (found < 0) return fail(errno_failure(Status::completion_error, current_stage, EIO, End::source));
  // A flush only follows another failure, which the send queue may hold.
  if (completion.status == IBV_WC_WR_FLUSH_ERR && !seeking_cause_) {
    seeking_cause_ = true;
    reap();
  }
  const Status status =
      completion.status == IBV_WC_RETRY_EXC_ERR ? Status::retry_exceeded : Status::completion_error;
  fail({.status = status,
        .stage = current_stage,
        .cause = CauseKind::completion,
        .end = is_on_gpu() ? end_that_refused(completion.status) : End::unknown,
        .code = static_cast<std::uint16_t>(completion.status)});
}

}  // namespace fabscope::transport
