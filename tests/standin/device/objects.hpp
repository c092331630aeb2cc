#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "fabric.hpp"

// The objects behind libibverbs' handles.
namespace standin {

using Clock = std::chrono::steady_clock;

constexpr uint32_t max_queue_depth = 16384;
constexpr uint32_t max_completions = 1U << 20;
constexpr uint32_t max_segments = 2;
constexpr uint32_t grh_bytes = 40;
constexpr uint32_t remote_key_mark = 1U << 30;  // keeps an lkey from working as an rkey

struct Device : ibv_device {
  std::vector<Port*> ports;
  const Quirks& quirks() const { return ports.front()->quirks; }
};

struct Context : ibv_context {
  std::mutex lock;  // guards everything made from this context
  std::deque<ibv_async_event> events;

  const Device& adapter() const { return *static_cast<const Device*>(device); }
  Port* port(uint32_t number) const {
    return number >= 1 && number <= adapter().ports.size() ? adapter().ports[number - 1] : nullptr;
  }
  void raise(const ibv_async_event& event);
};

struct Domain : ibv_pd {
  uint64_t id;
  std::atomic<int> users;
};

struct AddressHandle : ibv_ah {
  ibv_ah_attr path;
};

// A posted receive. The sender claims it, fills the buffer and the result, and sets `done`.
struct Receive {
  std::array<ibv_sge, max_segments> segments;
  uint32_t segment_count;
  ibv_wc result;
  std::atomic<bool> done;
};

// The side of a queue pair that its peers see. The ring of receives follows it in memory.
struct Responder {
  std::atomic<uint32_t> number;  // zero once destroyed
  std::atomic<ibv_qp_state> state;
  ibv_qp_type type;
  uint64_t domain;
  uint16_t lid;
  ibv_qp_attr attributes;
  uint32_t ece_options;
  std::atomic<uint32_t> ring_size;
  std::atomic<uint64_t> receives_posted;
  std::atomic<uint64_t> receives_claimed;

  // All of this turns to zeros if the owner destroys the queue pair while a sender is at work.
  Receive& receive(uint64_t sequence) {
    return reinterpret_cast<Receive*>(this + 1)[sequence % std::max(ring_size.load(), 1U)];
  }
  Receive* claim_receive();
};

struct Request {
  ibv_send_wr work;
  std::array<ibv_sge, max_segments> segments;
  uint32_t bytes;
  uint64_t sequence;
  std::vector<std::byte> inline_copy;  // filled only if the request has to wait
  std::optional<Clock::time_point> first_try;
};

struct QueuePair : ibv_qp {
  SharedRange range;
  Mapping mapping;
  bool signal_all;
  uint64_t sends_posted;
  uint64_t sends_retired;
  uint64_t receives_reported;
  uint64_t receives_retired;
  std::deque<Request> waiting;
  std::map<uint32_t, Mapping> peers;         // by queue pair number
  std::map<uint32_t, Mapping> peer_regions;  // by key
  Clock::time_point wire_free_at;

  Responder& shared() const { return *reinterpret_cast<Responder*>(mapping.get()); }
  ibv_qp_attr& attributes() const { return shared().attributes; }
};

struct Completion {
  ibv_wc result;
  QueuePair* queue_pair;
  bool of_receive;
  uint64_t sequence;
};

struct CompletionQueue : ibv_cq {
  std::deque<Completion> completions;
  std::vector<QueuePair*> queue_pairs;
  bool overrun;
  bool outlived_queue_pair;
  bool holds_stale_completions;
  std::atomic<uint32_t> empty_polls;
};

inline Context& context_of(ibv_context* context) { return *static_cast<Context*>(context); }
inline Domain& domain_of(ibv_pd* domain) { return *static_cast<Domain*>(domain); }
inline CompletionQueue& queue_of(ibv_cq* queue) { return *static_cast<CompletionQueue*>(queue); }
inline QueuePair& pair_of(ibv_qp* pair) { return *static_cast<QueuePair*>(pair); }
inline uint32_t mtu_bytes(ibv_mtu mtu) { return 128U << mtu; }

inline std::nullptr_t refuse(int error) {
  errno = error;
  return nullptr;
}

bool is_valid_path(const Context& context, const ibv_ah_attr& path);

// Carries out one request. Returns nothing while it has to be tried again.
std::optional<ibv_wc_status> transfer(QueuePair& pair, Request& request);
// Retries waiting requests and turns finished or flushed work into completions.
void make_progress(QueuePair& pair);

int post_send(ibv_qp* handle, ibv_send_wr* work, ibv_send_wr** refused);
int post_receive(ibv_qp* handle, ibv_recv_wr* work, ibv_recv_wr** refused);
int poll_completions(ibv_cq* handle, int most, ibv_wc* results);

}  // namespace standin
