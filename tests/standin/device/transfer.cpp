// The wire and the responder: whether a request arrives, and what it does there.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <thread>

#include "objects.hpp"

namespace standin {
namespace {

using Bytes = std::span<std::byte>;
using Pieces = std::array<Bytes, max_segments>;
using Outcome = std::optional<ibv_wc_status>;

constexpr uint32_t smallest_corrupted_bytes = 32;
constexpr uint32_t smallest_stalled_bytes = 16384;
constexpr uint32_t psn_mask = 0xffffff;

const RegionRecord* find_region(uint64_t domain, const ibv_sge& segment, uint32_t access) {
  const RegionRecord* region = fabric().regions.find(segment.lkey);
  if (region == nullptr || region->domain != domain || (region->access & access) != access) return nullptr;
  const uint64_t offset = segment.addr - region->iova;
  return offset <= region->length && segment.length <= region->length - offset ? region : nullptr;
}

bool same_partition(uint16_t one, uint16_t other) {
  constexpr uint16_t full_member = 0x8000;
  constexpr uint16_t partition = 0x7fff;
  return (one & partition) != 0 && (one & partition) == (other & partition) &&
         ((one | other) & full_member) != 0;
}

bool leads_to(const ibv_ah_attr& path, const Port& port) {
  if (path.dlid != port.lid) return false;
  if (path.is_global == 0) return port.quirks.grh == 0;
  return std::ranges::equal(path.grh.dgid.raw, port.gid().raw);
}

bool spoils_next(const Port& port) {
  const uint32_t every = port.quirks.corrupt_every;
  return port.quirks.corrupt != 0 || (every != 0 && ++port.corruptible_messages % every == 0);
}

// The last word lands last, unless the port promises no order: then it lands first.
void place(Bytes target, const std::byte* source, const Port& port) {
  const Quirks& quirks = port.quirks;
  const size_t tail = std::min(target.size(), sizeof(uint64_t));
  const size_t body = target.size() - tail;
  if (quirks.unordered != 0) std::memmove(target.data() + body, source + body, tail);
  std::memmove(target.data(), source, body);
  if (target.size() >= smallest_corrupted_bytes && spoils_next(port)) target[body / 2] ^= std::byte{0x10};
  std::atomic_thread_fence(std::memory_order_release);
  if (quirks.unordered == 0) std::memmove(target.data() + body, source + body, tail);
}

void copy_pieces(Pieces targets, size_t skipped_bytes, Pieces sources, const Port& port) {
  for (Bytes& target : targets) {
    const size_t skipped = std::min(skipped_bytes, target.size());
    target = target.subspan(skipped);
    skipped_bytes -= skipped;
    for (Bytes& source : sources) {
      const size_t bytes = std::min(target.size(), source.size());
      if (bytes != 0) place(target.first(bytes), source.data(), port);
      target = target.subspan(bytes);
      source = source.subspan(bytes);
    }
  }
}

class Transfer {
 public:
  Transfer(QueuePair& pair, Request& request)
      : pair_(pair),
        request_(request),
        work_(request.work),
        own_(pair.attributes()),
        port_(*context_of(pair.context).port(own_.port_num)),
        datagram_(pair.qp_type == IBV_QPT_UD),
        reliable_(pair.qp_type == IBV_QPT_RC),
        path_(datagram_ ? static_cast<AddressHandle*>(work_.wr.ud.ah)->path : own_.ah_attr),
        peer_port_(fabric().port_with_lid(path_.dlid)) {}

  Outcome run() {
    if (!find_local_buffers()) return IBV_WC_LOC_PROT_ERR;
    if (datagram_ && request_.bytes > port_.quirks.mtu) return IBV_WC_LOC_LEN_ERR;
    peer_ = wire_carries() ? find_peer() : nullptr;
    if (peer_ == nullptr || !peer_listens() || is_lost()) return unanswered();
    const Outcome outcome = respond();
    if (outcome == IBV_WC_SUCCESS) keep_to_rate();
    return reliable_ ? outcome : IBV_WC_SUCCESS;  // an unreliable sender never learns more
  }

 private:
  bool is_atomic() const {
    return work_.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || work_.opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
  }
  bool fetches() const { return work_.opcode == IBV_WR_RDMA_READ || is_atomic(); }

  bool find_local_buffers() {
    uint32_t access = fetches() ? IBV_ACCESS_LOCAL_WRITE : 0;
    if (work_.opcode == IBV_WR_RDMA_READ && port_.quirks.iwarp_sink != 0) access |= IBV_ACCESS_REMOTE_WRITE;
    for (int index = 0; index < work_.num_sge; ++index) {
      const ibv_sge& segment = request_.segments[index];
      uint64_t address = segment.addr;
      if ((work_.send_flags & IBV_SEND_INLINE) == 0) {
        const RegionRecord* region = find_region(pair_.shared().domain, segment, access);
        if (region == nullptr || (region->on_gpu && port_.quirks.gpu_refuses != 0)) return false;
        own_gpu_ = region->on_gpu;
        address += region->address - region->iova;
      }
      local_[index] = {reinterpret_cast<std::byte*>(address), segment.length};
    }
    return true;
  }

  bool wire_carries() const {
    if (peer_port_ == nullptr || port_.silent() || peer_port_->silent()) return false;
    const Quirks& near = port_.quirks;
    const Quirks& far = peer_port_->quirks;
    if ((near.isolated != 0 || far.isolated != 0) && port_.rail != peer_port_->rail) return false;
    if (near.stall_side != 0 && far.stall_side != 0 && near.stall_side != far.stall_side &&
        request_.bytes >= smallest_stalled_bytes)
      return false;
    const uint32_t packet_bytes =
        datagram_ ? request_.bytes : std::min(request_.bytes, mtu_bytes(own_.path_mtu));
    return leads_to(path_, *peer_port_) &&
           packet_bytes <= std::min({near.mtu, far.mtu, near.path_mtu, far.path_mtu});
  }

  Responder* find_peer() const {
    const uint32_t number = datagram_ ? work_.wr.ud.remote_qpn : own_.dest_qp_num;
    const SharedRange* range = fabric().queue_pairs.find(number);
    if (range == nullptr) return nullptr;
    Mapping& mapping = pair_.peers[number];
    if (!mapping) mapping = map_range(*range);
    auto* peer = reinterpret_cast<Responder*>(mapping.get());
    return peer != nullptr && peer->number == number ? peer : nullptr;
  }

  bool peer_listens() const {
    const ibv_qp_state state = peer_->state;
    if (state != IBV_QPS_RTR && state != IBV_QPS_RTS) return false;
    const ibv_qp_attr& theirs = peer_->attributes;
    if (peer_->type != pair_.qp_type || peer_->lid != peer_port_->lid) return false;
    if (!same_partition(port_.pkey(own_.pkey_index), peer_port_->pkey(theirs.pkey_index))) return false;
    if (datagram_) return work_.wr.ud.remote_qkey == theirs.qkey;
    const uint32_t options = pair_.shared().ece_options;
    if (options != peer_->ece_options || (reliable_ && options == 0 && peer_port_->quirks.needs_ece != 0))
      return false;
    const bool can_acknowledge = theirs.dest_qp_num == pair_.qp_num && leads_to(theirs.ah_attr, port_);
    return !reliable_ || (can_acknowledge && ((own_.sq_psn ^ theirs.rq_psn) & psn_mask) == 0);
  }

  bool is_lost() const {
    const uint32_t every = peer_port_->quirks.lose_every;
    return !reliable_ && every != 0 && ++peer_port_->unreliable_messages % every == 0;
  }

  Outcome fail_after(double seconds, ibv_wc_status status) const {
    if (!request_.first_try) request_.first_try = Clock::now();
    const std::chrono::duration<double> waited = Clock::now() - *request_.first_try;
    return waited.count() >= seconds ? Outcome(status) : std::nullopt;
  }

  Outcome unanswered() const {
    if (!reliable_) return IBV_WC_SUCCESS;
    if (own_.timeout == 0) return std::nullopt;
    return fail_after(std::ldexp(4.096e-6, own_.timeout) * (own_.retry_cnt + 1), IBV_WC_RETRY_EXC_ERR);
  }

  Outcome receiver_not_ready() const {
    constexpr int forever = 7;
    if (own_.rnr_retry == forever) return std::nullopt;
    // The timer doubles every two codes from 0.01 ms, and 0 stands for 32.
    const int code = peer_->attributes.min_rnr_timer == 0 ? 32 : peer_->attributes.min_rnr_timer;
    return fail_after(1e-5 * std::exp2(code / 2.0) * own_.rnr_retry, IBV_WC_RNR_RETRY_EXC_ERR);
  }

  ibv_wc_status rejected(ibv_wc_status status) const {
    if (reliable_) peer_->state = IBV_QPS_ERR;
    return status;
  }

  std::optional<Bytes> peer_bytes(const ibv_sge& segment, uint32_t access) const {
    if (segment.length == 0) return Bytes{};
    const RegionRecord* region = find_region(peer_->domain, segment, access);
    if (region == nullptr || (region->on_gpu && peer_port_->quirks.gpu_refuses != 0)) return std::nullopt;
    peer_gpu_ = region->on_gpu;
    Mapping& mapping = pair_.peer_regions[segment.lkey];
    if (!mapping) mapping = map_range(region->memory);
    if (!mapping) return std::nullopt;
    return Bytes(mapping.get() + (region->on_gpu ? 0 : region->address - region->memory.offset) +
                     (segment.addr - region->iova),
                 segment.length);
  }

  std::optional<Bytes> remote_target(uint64_t address, uint32_t rkey, uint32_t access) const {
    if ((peer_->attributes.qp_access_flags & access) == 0) return std::nullopt;
    return peer_bytes({address, request_.bytes, rkey ^ remote_key_mark}, access);
  }

  Outcome respond() const {
    const ibv_qp_attr& theirs = peer_->attributes;
    const bool mtus_clash = !datagram_ && own_.path_mtu != theirs.path_mtu &&
                            request_.bytes > mtu_bytes(std::min(own_.path_mtu, theirs.path_mtu));
    // Hardware notices only once too many are in flight; here the promise itself is the error.
    const bool too_deep = fetches() && std::max<int>(own_.max_rd_atomic, 1) > theirs.max_dest_rd_atomic;
    if (mtus_clash || too_deep) return rejected(IBV_WC_REM_INV_REQ_ERR);
    if (is_atomic()) return atomic();
    if (work_.opcode == IBV_WR_RDMA_READ) return read();
    if (work_.opcode == IBV_WR_SEND || work_.opcode == IBV_WR_SEND_WITH_IMM) return send();
    return write();
  }

  Outcome read() const {
    const auto source = remote_target(work_.wr.rdma.remote_addr, work_.wr.rdma.rkey, IBV_ACCESS_REMOTE_READ);
    if (!source) return rejected(IBV_WC_REM_ACCESS_ERR);
    copy_pieces(local_, 0, {*source}, port_);
    return IBV_WC_SUCCESS;
  }

  Outcome atomic() const {
    const auto& operation = work_.wr.atomic;
    if (operation.remote_addr % sizeof(uint64_t) != 0 || peer_port_->quirks.no_atomics != 0) {
      return rejected(IBV_WC_REM_INV_REQ_ERR);
    }
    const auto target = remote_target(operation.remote_addr, operation.rkey, IBV_ACCESS_REMOTE_ATOMIC);
    if (!target) return rejected(IBV_WC_REM_ACCESS_ERR);
    const std::atomic_ref word(*reinterpret_cast<uint64_t*>(target->data()));
    uint64_t before = operation.compare_add;
    if (work_.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
      before = word.fetch_add(operation.compare_add);
    } else {
      word.compare_exchange_strong(before, operation.swap);
    }
    copy_pieces(local_, 0, {std::as_writable_bytes(std::span(&before, 1))}, port_);
    return IBV_WC_SUCCESS;
  }

  Outcome write() const {
    const auto target = remote_target(work_.wr.rdma.remote_addr, work_.wr.rdma.rkey, IBV_ACCESS_REMOTE_WRITE);
    if (!target) return rejected(IBV_WC_REM_ACCESS_ERR);
    const bool notifies = work_.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    Receive* receive = notifies ? peer_->claim_receive() : nullptr;
    if (notifies && receive == nullptr) return receiver_not_ready();
    copy_pieces({*target}, 0, local_, *peer_port_);
    if (peer_gpu_ && peer_port_->quirks.gpu_corrupt != 0) target->back() ^= std::byte{1};
    if (notifies) complete(*receive, IBV_WC_SUCCESS);
    return IBV_WC_SUCCESS;
  }

  Outcome send() const {
    Receive* receive = peer_->claim_receive();
    if (receive == nullptr) return receiver_not_ready();
    Pieces targets;
    size_t room = 0;
    for (uint32_t index = 0; index < receive->segment_count; ++index) {
      const auto target = peer_bytes(receive->segments[index], IBV_ACCESS_LOCAL_WRITE);
      if (!target) {
        complete(*receive, IBV_WC_LOC_PROT_ERR);
        return IBV_WC_REM_OP_ERR;
      }
      const char* scatters = std::getenv("MLX5_SCATTER_TO_CQE");
      if (peer_gpu_ && (scatters == nullptr || scatters != std::string_view("0")))
        give_up("mlx5 would have the CPU copy small messages into GPU memory");
      targets[index] = *target;
      room += target->size();
    }
    if (room < header_bytes() + request_.bytes) {
      complete(*receive, IBV_WC_LOC_LEN_ERR);
      return IBV_WC_REM_INV_REQ_ERR;
    }
    copy_pieces(targets, header_bytes(), local_, *peer_port_);
    complete(*receive, IBV_WC_SUCCESS);
    return IBV_WC_SUCCESS;
  }

  uint32_t header_bytes() const { return datagram_ ? grh_bytes : 0; }

  void complete(Receive& receive, ibv_wc_status status) const {
    ibv_wc& result = receive.result;
    result.status = status;
    result.opcode = work_.opcode == IBV_WR_RDMA_WRITE_WITH_IMM ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
    result.byte_len = header_bytes() + request_.bytes;
    result.src_qp = pair_.qp_num;
    result.slid = port_.lid;
    if (work_.opcode != IBV_WR_SEND) {
      result.imm_data = work_.imm_data;
      result.wc_flags = IBV_WC_WITH_IMM;
    }
    if (status != IBV_WC_SUCCESS) peer_->state = IBV_QPS_ERR;
    receive.done = true;
  }

  // Holds up the sender, in steps of a millisecond or more, while the data goes into a slow port.
  void keep_to_rate() const {
    uint32_t mbps = 0;
    for (const uint32_t limit :
         {(fetches() ? port_ : *peer_port_).quirks.mbps, own_gpu_ ? port_.quirks.gpu_mbps : 0,
          peer_gpu_ ? peer_port_->quirks.gpu_mbps : 0}) {
      if (limit != 0 && (mbps == 0 || limit < mbps)) mbps = limit;
    }
    if (mbps == 0) return;
    constexpr std::chrono::milliseconds step(1);
    const Clock::time_point now = Clock::now();
    const std::chrono::nanoseconds on_wire(uint64_t{request_.bytes} * 8000 / mbps);
    pair_.wire_free_at = std::max(pair_.wire_free_at, now - step) + on_wire;
    if (pair_.wire_free_at > now + step) std::this_thread::sleep_until(pair_.wire_free_at);
  }

  bool own_gpu_ = false;
  mutable bool peer_gpu_ = false;
  QueuePair& pair_;
  Request& request_;
  const ibv_send_wr& work_;
  const ibv_qp_attr& own_;
  const Port& port_;
  const bool datagram_;
  const bool reliable_;
  const ibv_ah_attr& path_;
  Port* const peer_port_;
  Responder* peer_ = nullptr;
  Pieces local_;
};

}  // namespace

Outcome transfer(QueuePair& pair, Request& request) { return Transfer(pair, request).run(); }

}  // namespace standin
