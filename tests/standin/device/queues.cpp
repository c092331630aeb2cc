// Making completion queues and queue pairs, and the states of a queue pair.
#include <algorithm>

#include "objects.hpp"

namespace standin {
namespace {

struct Transition {
  int required;
  int optional;
};

// The attributes that each step needs and allows, as in ibv_modify_qp(3). Nothing if there is no such step.
std::optional<Transition> transition(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to) {
  const bool reliable = type == IBV_QPT_RC;
  const bool datagram = type == IBV_QPT_UD;
  const int admission = datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  const int at_init = IBV_QP_PKEY_INDEX | IBV_QP_PORT | admission;
  const int while_sending = IBV_QP_CUR_STATE | admission | (reliable ? IBV_QP_MIN_RNR_TIMER : 0);
  if (to == IBV_QPS_RESET || to == IBV_QPS_ERR) return Transition{0, 0};
  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT) return Transition{at_init, 0};
  if (from == IBV_QPS_INIT && to == IBV_QPS_INIT) return Transition{0, at_init};
  if (from == IBV_QPS_INIT && to == IBV_QPS_RTR) {
    const int path = datagram ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    const int responding = reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0;
    return Transition{path | responding, IBV_QP_PKEY_INDEX | admission};
  }
  if (from == IBV_QPS_RTR && to == IBV_QPS_RTS) {
    const int retrying = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    return Transition{IBV_QP_SQ_PSN | (reliable ? retrying : 0), while_sending};
  }
  if (from == IBV_QPS_RTS && to == IBV_QPS_RTS) return Transition{0, while_sending};
  return std::nullopt;
}

ibv_qp_attr merged(ibv_qp_attr attributes, const ibv_qp_attr& given, int mask) {
  const auto take = [&](int flag, auto field) {
    if ((mask & flag) != 0) attributes.*field = given.*field;
  };
  take(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
  take(IBV_QP_PKEY_INDEX, &ibv_qp_attr::pkey_index);
  take(IBV_QP_PORT, &ibv_qp_attr::port_num);
  take(IBV_QP_QKEY, &ibv_qp_attr::qkey);
  take(IBV_QP_AV, &ibv_qp_attr::ah_attr);
  take(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
  take(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
  take(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
  take(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
  take(IBV_QP_RQ_PSN, &ibv_qp_attr::rq_psn);
  take(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn);
  take(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
  take(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
  take(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
  take(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
  return attributes;
}

bool within_limits(const Context& context, const ibv_qp_attr& attributes, int mask) {
  const Quirks& limits = context.adapter().quirks();
  if ((mask & IBV_QP_PORT) != 0 && context.port(attributes.port_num) == nullptr) return false;
  if ((mask & IBV_QP_AV) != 0) {
    if (attributes.ah_attr.port_num != attributes.port_num) return false;
    if (!is_valid_path(context, attributes.ah_attr)) return false;
    if (attributes.path_mtu < IBV_MTU_256 || attributes.path_mtu > IBV_MTU_4096) return false;
  }
  return attributes.pkey_index < pkey_table_length && attributes.max_rd_atomic <= limits.initiator_depth &&
         attributes.max_dest_rd_atomic <= limits.responder_depth && attributes.timeout < 32 &&
         attributes.min_rnr_timer < 32 && attributes.retry_cnt < 8 && attributes.rnr_retry < 8;
}

bool within_limits(const Quirks& limits, const ibv_qp_cap& wanted) {
  return std::max(wanted.max_send_wr, wanted.max_recv_wr) <= max_queue_depth &&
         std::max(wanted.max_send_sge, wanted.max_recv_sge) <= max_segments &&
         wanted.max_inline_data <= limits.inline_bytes;
}

void forget_work(QueuePair& pair) {
  for (ibv_cq* queue : {pair.send_cq, pair.recv_cq}) {
    std::erase_if(queue_of(queue).completions,
                  [&](const Completion& one) { return one.queue_pair == &pair; });
  }
  pair.waiting.clear();
  pair.peers.clear();
  pair.peer_regions.clear();
  pair.sends_retired = pair.sends_posted;
  pair.shared().receives_claimed = pair.receives_reported = pair.receives_retired =
      pair.shared().receives_posted;
}

void bind_to_port(QueuePair& pair) {
  Context& context = context_of(pair.context);
  const int number = pair.attributes().port_num;
  Port& port = *context.port(number);
  pair.shared().lid = port.lid;
  const bool was_down = port.down();
  ++port.queue_pairs_made;
  if (port.down() && !was_down)
    context.raise({.element = {.port_num = number}, .event_type = IBV_EVENT_PORT_ERR});
}

}  // namespace
}  // namespace standin

using namespace standin;

ibv_cq* ibv_create_cq(ibv_context* context, int size, void* user_context, ibv_comp_channel* channel,
                      int vector) {
  if (channel != nullptr) return refuse(EOPNOTSUPP);
  if (size < 1 || static_cast<uint32_t>(size) > max_completions || vector != 0) return refuse(EINVAL);
  return new CompletionQueue{{.context = context, .cq_context = user_context, .cqe = size}};
}

int ibv_destroy_cq(ibv_cq* queue) {
  if (!queue_of(queue).queue_pairs.empty()) return EBUSY;
  delete &queue_of(queue);
  return 0;
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* wanted) {
  Context& context = context_of(domain->context);
  const Quirks& quirks = context.adapter().quirks();
  const ibv_qp_type type = wanted->qp_type;
  const bool supported =
      type == IBV_QPT_RC || type == IBV_QPT_UD || (type == IBV_QPT_UC && quirks.no_uc == 0);
  if (!supported || wanted->srq != nullptr) return refuse(EOPNOTSUPP);
  for (const ibv_cq* queue : {wanted->send_cq, wanted->recv_cq}) {
    if (queue == nullptr || queue->context != &context) return refuse(EINVAL);
  }
  if (!within_limits(quirks, wanted->cap)) return refuse(EINVAL);

  auto* pair = new QueuePair{{&context, wanted->qp_context, domain, wanted->send_cq, wanted->recv_cq}};
  pair->qp_type = type;
  pair->signal_all = wanted->sq_sig_all != 0;
  pair->range = allocate_shared(sizeof(Responder) + wanted->cap.max_recv_wr * sizeof(Receive));
  pair->mapping = map_range(pair->range);
  if (!pair->mapping) give_up("cannot open this process's own memory through /proc");
  Responder& shared = pair->shared();
  shared.type = type;
  shared.domain = domain_of(domain).id;
  shared.attributes.cap = wanted->cap;
  shared.ring_size = wanted->cap.max_recv_wr;
  shared.number = pair->qp_num = fabric().queue_pairs.add(pair->range);

  const std::lock_guard lock(context.lock);
  ++domain_of(domain).users;
  queue_of(pair->send_cq).queue_pairs.push_back(pair);
  if (pair->recv_cq != pair->send_cq) queue_of(pair->recv_cq).queue_pairs.push_back(pair);
  return pair;
}

int ibv_destroy_qp(ibv_qp* handle) {
  QueuePair& pair = pair_of(handle);
  const std::lock_guard lock(context_of(pair.context).lock);
  pair.shared().number = 0;
  fabric().queue_pairs.remove(pair.qp_num);
  for (ibv_cq* completions : {pair.send_cq, pair.recv_cq}) {
    CompletionQueue& queue = queue_of(completions);
    std::erase(queue.queue_pairs, &pair);
    if (context_of(pair.context).adapter().quirks().cleans_queues != 0) continue;
    queue.outlived_queue_pair = true;
    // Work that is still posted may be flushed into the queue at any moment.
    queue.holds_stale_completions |=
        std::ranges::count(queue.completions, &pair, &Completion::queue_pair) > 0 ||
        (completions == pair.recv_cq && pair.shared().receives_posted > pair.receives_retired);
  }
  forget_work(pair);
  --domain_of(pair.pd).users;
  release_shared(pair.range);
  delete &pair;
  return 0;
}

int ibv_modify_qp(ibv_qp* handle, ibv_qp_attr* given, int mask) {
  QueuePair& pair = pair_of(handle);
  Context& context = context_of(pair.context);
  const std::lock_guard lock(context.lock);
  const ibv_qp_state from = pair.shared().state;
  const ibv_qp_state to = (mask & IBV_QP_STATE) != 0 ? given->qp_state : from;
  const std::optional<Transition> step = transition(pair.qp_type, from, to);
  if (!step || (mask & step->required) != step->required) return EINVAL;
  if ((mask & ~(IBV_QP_STATE | step->required | step->optional)) != 0) return EINVAL;
  const ibv_qp_attr attributes = merged(pair.attributes(), *given, mask);
  if (!within_limits(context, attributes, mask)) return EINVAL;

  pair.attributes() = attributes;
  if ((mask & IBV_QP_PORT) != 0) bind_to_port(pair);
  pair.shared().state = pair.state = to;
  if (to == IBV_QPS_RESET) forget_work(pair);
  make_progress(pair);
  return 0;
}

int ibv_query_qp(ibv_qp* handle, ibv_qp_attr* attributes, int /*mask*/, ibv_qp_init_attr* initial) {
  QueuePair& pair = pair_of(handle);
  const std::lock_guard lock(context_of(pair.context).lock);
  *attributes = pair.attributes();
  attributes->qp_state = attributes->cur_qp_state = pair.state = pair.shared().state;
  *initial = {pair.qp_context, pair.send_cq, pair.recv_cq,   nullptr,
              attributes->cap, pair.qp_type, pair.signal_all};
  return 0;
}

extern "C" int ibv_query_qp_data_in_order(ibv_qp* handle, ibv_wr_opcode /*operation*/, uint32_t /*flags*/) {
  const bool ordered = context_of(handle->context).adapter().quirks().unordered == 0;
  return ordered && pair_of(handle).shared().state == IBV_QPS_RTS ? 1 : 0;
}

int ibv_query_ece(ibv_qp* handle, ibv_ece* ece) {
  const Quirks& quirks = context_of(handle->context).adapter().quirks();
  if (quirks.ece == 0) return errno = EOPNOTSUPP;
  const Responder& shared = pair_of(handle).shared();
  *ece = {quirks.vendor_id, shared.state < IBV_QPS_RTR ? quirks.ece : shared.ece_options, 0};
  return 0;
}

int ibv_set_ece(ibv_qp* handle, ibv_ece* ece) {
  const Quirks& quirks = context_of(handle->context).adapter().quirks();
  if (quirks.ece == 0) return errno = EOPNOTSUPP;
  Responder& shared = pair_of(handle).shared();
  if (ece->vendor_id != quirks.vendor_id || ece->comp_mask != 0 || shared.state >= IBV_QPS_RTR)
    return errno = EINVAL;
  shared.ece_options = ece->options & quirks.ece;
  return 0;
}
