// Posting work and polling for its completions.
#include <sched.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "objects.hpp"

namespace standin {
namespace {

constexpr uint32_t empty_polls_between_yields = 32;

ibv_wc_opcode completion_opcode(ibv_wr_opcode operation) {
  switch (operation) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ:
      return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return IBV_WC_COMP_SWAP;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return IBV_WC_FETCH_ADD;
    default:
      return IBV_WC_SEND;
  }
}

void add_completion(ibv_cq* handle, Completion completion) {
  CompletionQueue& queue = queue_of(handle);
  ibv_wc& result = completion.result;
  result.qp_num = completion.queue_pair->qp_num;
  if (result.status != IBV_WC_SUCCESS) {
    // These fields are undefined, so make them mislead: the IBV_WC_RECV bit says the opposite of the truth.
    result.opcode = static_cast<ibv_wc_opcode>(completion.of_receive ? 0x7f : 0xff);
    result.byte_len = result.imm_data = 0xdeadbeef;
    result.vendor_err = 0x80 + result.status;
  }
  if (queue.completions.size() < static_cast<size_t>(queue.cqe)) {
    queue.completions.push_back(completion);
  } else if (!queue.overrun) {
    queue.overrun = true;
    context_of(queue.context).raise({.element = {.cq = handle}, .event_type = IBV_EVENT_CQ_ERR});
  }
}

bool try_to_finish(QueuePair& pair, Request& request) {
  const std::optional<ibv_wc_status> status =
      pair.shared().state == IBV_QPS_ERR ? IBV_WC_WR_FLUSH_ERR : transfer(pair, request);
  if (!status) return false;
  const bool failed = *status != IBV_WC_SUCCESS;
  if (failed) pair.shared().state = IBV_QPS_ERR;
  if (failed || pair.signal_all || (request.work.send_flags & IBV_SEND_SIGNALED) != 0) {
    const ibv_wc result{.wr_id = request.work.wr_id,
                        .status = *status,
                        .opcode = completion_opcode(request.work.opcode),
                        .byte_len = request.bytes};
    add_completion(pair.send_cq, {result, &pair, false, request.sequence});
  }
  return true;
}

bool allows(const QueuePair& pair, const Request& request) {
  const bool is_inline = (request.work.send_flags & IBV_SEND_INLINE) != 0;
  if (is_inline && request.bytes > pair.attributes().cap.max_inline_data) return false;
  switch (request.work.opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
      return pair.qp_type != IBV_QPT_UD || request.work.wr.ud.ah != nullptr;
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return pair.qp_type != IBV_QPT_UD;
    case IBV_WR_RDMA_READ:
      return pair.qp_type == IBV_QPT_RC && !is_inline;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return pair.qp_type == IBV_QPT_RC && !is_inline && request.bytes == sizeof(uint64_t) &&
             context_of(pair.context).adapter().quirks().no_atomics == 0;
    default:
      return false;
  }
}

// The caller may reuse an inline buffer as soon as the post returns.
void keep_inline_data(Request& request) {
  if ((request.work.send_flags & IBV_SEND_INLINE) == 0) return;
  request.inline_copy.resize(request.bytes);
  std::byte* place = request.inline_copy.data();
  for (ibv_sge& segment : std::span(request.segments.data(), request.work.num_sge)) {
    std::copy_n(reinterpret_cast<const std::byte*>(segment.addr), segment.length, place);
    segment.addr = reinterpret_cast<uint64_t>(place);
    place += segment.length;
  }
}

int post_one(QueuePair& pair, const ibv_send_wr& work) {
  const ibv_qp_cap& capacity = pair.attributes().cap;
  const ibv_qp_state state = pair.shared().state;
  if (state != IBV_QPS_RTS && state != IBV_QPS_ERR) return EINVAL;
  if (static_cast<uint32_t>(work.num_sge) > capacity.max_send_sge) return EINVAL;
  if (pair.sends_posted - pair.sends_retired >= capacity.max_send_wr) return ENOMEM;
  Request request{.work = work, .sequence = pair.sends_posted};
  for (int index = 0; index < work.num_sge; ++index) {
    request.segments[index] = work.sg_list[index];
    request.bytes += work.sg_list[index].length;
  }
  if (!allows(pair, request)) return EINVAL;
  ++pair.sends_posted;
  if (pair.waiting.empty() && try_to_finish(pair, request)) return 0;
  keep_inline_data(pair.waiting.emplace_back(std::move(request)));
  return 0;
}

int post_one(QueuePair& pair, const ibv_recv_wr& work) {
  Responder& shared = pair.shared();
  if (shared.state == IBV_QPS_RESET) return EINVAL;
  if (static_cast<uint32_t>(work.num_sge) > shared.attributes.cap.max_recv_sge) return EINVAL;
  if (shared.receives_posted - pair.receives_retired >= shared.ring_size) return ENOMEM;
  Receive& receive = shared.receive(shared.receives_posted);
  std::copy_n(work.sg_list, work.num_sge, receive.segments.begin());
  receive.segment_count = work.num_sge;
  receive.result = {.wr_id = work.wr_id};
  receive.done = false;
  ++shared.receives_posted;
  return 0;
}

template <typename Work>
int post_chain(ibv_qp* handle, Work* work, Work** refused) {
  const std::lock_guard lock(context_of(handle->context).lock);
  for (; work != nullptr; work = work->next) {
    if (const int error = post_one(pair_of(handle), *work); error != 0) {
      *refused = work;
      return error;
    }
  }
  return 0;
}

int poll_once(CompletionQueue& queue, int most, ibv_wc* results) {
  const std::lock_guard lock(context_of(queue.context).lock);
  if (queue.holds_stale_completions || (queue.outlived_queue_pair && queue.queue_pairs.empty()))
    give_up("a completion queue was polled after its queue pair was destroyed");
  for (QueuePair* pair : queue.queue_pairs) make_progress(*pair);
  if (queue.overrun) return -EOVERFLOW;
  int count = 0;
  for (; count < most && !queue.completions.empty(); queue.completions.pop_front()) {
    const Completion& completion = queue.completions.front();
    // Only now do its slot and those of the unsignalled requests before it become free.
    QueuePair& pair = *completion.queue_pair;
    (completion.of_receive ? pair.receives_retired : pair.sends_retired) = completion.sequence + 1;
    results[count++] = completion.result;
  }
  return count;
}

}  // namespace

Receive* Responder::claim_receive() {
  uint64_t sequence = receives_claimed;
  while (sequence < receives_posted) {
    if (receives_claimed.compare_exchange_weak(sequence, sequence + 1)) return &receive(sequence);
  }
  return nullptr;
}

void make_progress(QueuePair& pair) {
  while (!pair.waiting.empty() && try_to_finish(pair, pair.waiting.front())) pair.waiting.pop_front();
  Responder& shared = pair.shared();
  if (shared.state == IBV_QPS_ERR) {
    while (Receive* receive = shared.claim_receive()) {
      receive->result.status = IBV_WC_WR_FLUSH_ERR;
      receive->done = true;
    }
  }
  for (uint64_t& next = pair.receives_reported; next < shared.receives_claimed && shared.receive(next).done;
       ++next) {
    add_completion(pair.recv_cq, {shared.receive(next).result, &pair, true, next});
  }
}

int post_send(ibv_qp* handle, ibv_send_wr* work, ibv_send_wr** refused) {
  return post_chain(handle, work, refused);
}

int post_receive(ibv_qp* handle, ibv_recv_wr* work, ibv_recv_wr** refused) {
  return post_chain(handle, work, refused);
}

int poll_completions(ibv_cq* handle, int most, ibv_wc* results) {
  CompletionQueue& queue = queue_of(handle);
  int count = poll_once(queue, most, results);
  if (count != 0) return count;
  // The peer needs a CPU to answer, and there may be many more processes than CPUs.
  if (++queue.empty_polls % empty_polls_between_yields == 0) sched_yield();
  const std::chrono::microseconds patience(context_of(queue.context).adapter().quirks().patience_us);
  if (patience.count() == 0) return 0;
  for (const auto deadline = Clock::now() + patience; count == 0 && Clock::now() < deadline;) {
    sched_yield();
    count = poll_once(queue, most, results);
  }
  return count;
}

}  // namespace standin
