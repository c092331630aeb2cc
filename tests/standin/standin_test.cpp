// Each rule of the stand-in must refuse what hardware refuses, or tests that run on it prove nothing.
#include <gtest/gtest.h>
#include <infiniband/verbs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <string>

namespace {

constexpr int all_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
constexpr uint32_t depth = 4;
constexpr uint32_t qkey = 0x11111111;

template <typename Handle>
using Owner = std::unique_ptr<Handle, int (*)(Handle*)>;

ibv_context* open_device(int number) {
  ibv_device** devices = ibv_get_device_list(nullptr);
  ibv_context* context = ibv_open_device(devices[number]);
  ibv_free_device_list(devices);
  return context;
}

struct End {
  End(int device, ibv_qp_type type) : context(open_device(device), ibv_close_device) {
    pair.reset(create_pair(type, 0));
    ibv_query_port(context.get(), 1, &port);
  }

  ibv_qp* create_pair(ibv_qp_type type, uint32_t inline_bytes) const {
    ibv_qp_init_attr wanted{.send_cq = queue.get(),
                            .recv_cq = queue.get(),
                            .cap = {depth, depth, 1, 1, inline_bytes},
                            .qp_type = type};
    return ibv_create_qp(domain.get(), &wanted);
  }

  void register_buffer(int access) {
    region.reset(ibv_reg_mr(domain.get(), buffer.data(), sizeof buffer, access));
  }

  ibv_qp_attr attributes_towards(const End& peer) const {
    ibv_qp_attr attributes{.path_mtu = IBV_MTU_4096, .qkey = qkey, .rq_psn = 7, .sq_psn = 7};
    attributes.dest_qp_num = peer.pair->qp_num;
    attributes.qp_access_flags = all_access | IBV_ACCESS_REMOTE_ATOMIC;
    attributes.ah_attr.dlid = peer.port.lid;
    attributes.port_num = attributes.ah_attr.port_num = 1;
    ibv_query_gid(peer.context.get(), 1, 0, &attributes.ah_attr.grh.dgid);
    attributes.max_rd_atomic = attributes.max_dest_rd_atomic = 16;
    attributes.timeout = 4;
    return attributes;
  }

  int connect(ibv_qp_attr attributes) const {
    const bool datagram = pair->qp_type == IBV_QPT_UD;
    const int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    const int retries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    const std::pair<ibv_qp_state, int> steps[] = {
        {IBV_QPS_RESET, 0},
        {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS)},
        {IBV_QPS_RTR, datagram ? 0 : path | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
        {IBV_QPS_RTS, IBV_QP_SQ_PSN | (datagram ? 0 : retries)}};
    for (const auto& [state, mask] : steps) {
      attributes.qp_state = state;
      if (const int error = ibv_modify_qp(pair.get(), &attributes, IBV_QP_STATE | mask)) return error;
    }
    return 0;
  }

  ibv_sge segment(uint32_t bytes) { return {reinterpret_cast<uint64_t>(buffer.data()), bytes, region->lkey}; }

  int post(ibv_send_wr work, uint32_t bytes) {
    ibv_sge data = segment(bytes);
    work.sg_list = &data;
    work.num_sge = 1;
    ibv_send_wr* refused = nullptr;
    return ibv_post_send(pair.get(), &work, &refused);
  }

  int post_receive(uint32_t bytes) {
    ibv_sge data = segment(bytes);
    ibv_recv_wr work{.sg_list = &data, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    return ibv_post_recv(pair.get(), &work, &refused);
  }

  ibv_wc next_completion() const {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
    ibv_wc result{.status = IBV_WC_GENERAL_ERR};
    while (ibv_poll_cq(queue.get(), 1, &result) == 0 && std::chrono::steady_clock::now() < deadline) continue;
    return result;
  }

  alignas(4096) std::array<uint64_t, 1024> buffer{};
  Owner<ibv_context> context;
  Owner<ibv_pd> domain{ibv_alloc_pd(context.get()), ibv_dealloc_pd};
  Owner<ibv_mr> region{ibv_reg_mr(domain.get(), buffer.data(), sizeof buffer, all_access), ibv_dereg_mr};
  Owner<ibv_cq> queue{ibv_create_cq(context.get(), depth, nullptr, nullptr, 0), ibv_destroy_cq};
  Owner<ibv_qp> pair{nullptr, ibv_destroy_qp};
  ibv_port_attr port{};
};

class Standin : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    std::string folder = testing::TempDir() + "standin-XXXXXX";
    setenv("STANDIN_DIR", mkdtemp(folder.data()), 1);
    ibv_free_device_list(ibv_get_device_list(nullptr));
    unlink((folder + "/fabric").c_str());
    rmdir(folder.c_str());
  }

  // Each call is on a host of its own, whose ports have no history.
  void open(const char* quirks, ibv_qp_type type = IBV_QPT_RC) {
    static int hosts = 0;
    setenv("STANDIN_HOST", std::to_string(++hosts).c_str(), 1);
    setenv("STANDIN_QUIRKS", quirks, 1);
    near = std::make_unique<End>(0, type);
    far = std::make_unique<End>(1, type);
  }

  int connect(const std::function<void(ibv_qp_attr&)>& change = [](ibv_qp_attr& /*unchanged*/) {}) {
    ibv_qp_attr outward = near->attributes_towards(*far);
    ibv_qp_attr back = far->attributes_towards(*near);
    change(outward);
    change(back);
    return std::max(near->connect(outward), far->connect(back));
  }

  ibv_send_wr request(ibv_wr_opcode operation, unsigned flags = IBV_SEND_SIGNALED) {
    return {
        .opcode = operation, .send_flags = flags, .wr = {.rdma = {far->segment(0).addr, far->region->rkey}}};
  }

  ibv_wc_status outcome(const ibv_send_wr& work, uint32_t bytes = 8) {
    EXPECT_EQ(near->post(work, bytes), 0);
    return near->next_completion().status;
  }

  ibv_wc_status write(uint32_t bytes = 8) { return outcome(request(IBV_WR_RDMA_WRITE), bytes); }

  std::unique_ptr<End> near;
  std::unique_ptr<End> far;
};

TEST_F(Standin, MovesDataBothWays) {
  open("");
  ASSERT_EQ(connect(), 0);
  near->buffer.fill(1);
  EXPECT_EQ(write(sizeof near->buffer), IBV_WC_SUCCESS);
  EXPECT_EQ(far->buffer, near->buffer);
  far->buffer[0] = 2;
  EXPECT_EQ(outcome(request(IBV_WR_RDMA_READ)), IBV_WC_SUCCESS);
  EXPECT_EQ(near->buffer[0], 2);
  far->region.reset();
  EXPECT_EQ(far->buffer, near->buffer);
}

TEST_F(Standin, AtomicsReturnTheOldValue) {
  open("");
  far->register_buffer(all_access | IBV_ACCESS_REMOTE_ATOMIC);
  connect();
  far->buffer[0] = 5;
  ibv_send_wr work = request(IBV_WR_ATOMIC_FETCH_AND_ADD);
  work.wr.atomic = {far->segment(0).addr, 5, 99, far->region->rkey};
  EXPECT_EQ(outcome(work), IBV_WC_SUCCESS);
  EXPECT_EQ(near->buffer[0], 5);
  work.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
  work.wr.atomic.compare_add = 10;
  EXPECT_EQ(outcome(work), IBV_WC_SUCCESS);
  EXPECT_EQ(near->buffer[0], 10);
  EXPECT_EQ(far->buffer[0], 99);
}

TEST_F(Standin, NeedsTheRightLidAndPsn) {
  open("");
  connect([](ibv_qp_attr& attributes) { attributes.ah_attr.dlid += 2; });
  EXPECT_EQ(write(), IBV_WC_RETRY_EXC_ERR);
  connect([](ibv_qp_attr& attributes) { ++attributes.sq_psn; });
  EXPECT_EQ(write(), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Standin, LimitedMembersCannotTalk) {
  open("* pkey=0x8012 pkey_index=3");
  connect();
  EXPECT_EQ(write(), IBV_WC_RETRY_EXC_ERR);
  connect([](ibv_qp_attr& attributes) { attributes.pkey_index = 3; });
  EXPECT_EQ(write(), IBV_WC_SUCCESS);
}

TEST_F(Standin, BothEndsNeedTheGrhIfOneRequiresIt) {
  open("*/standin1 grh");
  EXPECT_EQ(far->port.flags, IBV_QPF_GRH_REQUIRED);
  EXPECT_EQ(connect(), EINVAL);
  connect([&](ibv_qp_attr& attributes) {
    attributes.ah_attr.is_global = attributes.ah_attr.dlid == near->port.lid;
  });
  EXPECT_EQ(write(), IBV_WC_RETRY_EXC_ERR);
  connect([](ibv_qp_attr& attributes) { attributes.ah_attr.is_global = 1; });
  EXPECT_EQ(write(), IBV_WC_SUCCESS);
}

TEST_F(Standin, ReadDepthIsBoundByTheResponder) {
  open("");
  EXPECT_EQ(connect([](ibv_qp_attr& attributes) { attributes.max_dest_rd_atomic = 128; }), EINVAL);
  EXPECT_EQ(connect([](ibv_qp_attr& attributes) { attributes.max_rd_atomic = 128; }), 0);
  EXPECT_EQ(outcome(request(IBV_WR_RDMA_READ)), IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Standin, InlineLimitMayBeZero) {
  open("*/standin0 inline_bytes=0");
  EXPECT_EQ(near->create_pair(IBV_QPT_RC, 1), nullptr);
  EXPECT_EQ(far->create_pair(IBV_QPT_RC, 257), nullptr);
  EXPECT_TRUE(Owner<ibv_qp>(far->create_pair(IBV_QPT_RC, 256), ibv_destroy_qp));
  connect();
  EXPECT_EQ(near->post(request(IBV_WR_RDMA_WRITE, IBV_SEND_INLINE), 1), EINVAL);
}

TEST_F(Standin, PollingAfterTheQueuePairIsDestroyedCrashes) {
  open("*/standin1 cleans_queues");
  near->pair.reset();
  far->pair.reset();
  ibv_wc result{};
  EXPECT_EQ(ibv_poll_cq(far->queue.get(), 1, &result), 0);
  EXPECT_DEATH(ibv_poll_cq(near->queue.get(), 1, &result), "polled after its queue pair was destroyed");
}

TEST_F(Standin, OnlyPollingFreesSendSlots) {
  open("");
  connect();
  for (uint32_t sent = 1; sent < depth; ++sent) ASSERT_EQ(near->post(request(IBV_WR_RDMA_WRITE, 0), 8), 0);
  ASSERT_EQ(near->post(request(IBV_WR_RDMA_WRITE), 8), 0);
  EXPECT_EQ(near->post(request(IBV_WR_RDMA_WRITE), 8), ENOMEM);
  near->next_completion();
  for (uint32_t sent = 0; sent < depth; ++sent) EXPECT_EQ(near->post(request(IBV_WR_RDMA_WRITE, 0), 8), 0);
}

TEST_F(Standin, FailureFlushesAndGivesNoOpcode) {
  open("*/standin1 cut");
  connect();
  near->post(request(IBV_WR_RDMA_WRITE), 8);
  near->post(request(IBV_WR_RDMA_WRITE, 0), 8);
  const ibv_wc failed = near->next_completion();
  EXPECT_EQ(failed.status, IBV_WC_RETRY_EXC_ERR);
  EXPECT_NE(failed.opcode, IBV_WC_RDMA_WRITE);
  EXPECT_EQ(near->next_completion().status, IBV_WC_WR_FLUSH_ERR);
}

TEST_F(Standin, IwarpReadSinkNeedsRemoteWrite) {
  open("* iwarp_sink");
  connect();
  EXPECT_EQ(outcome(request(IBV_WR_RDMA_READ)), IBV_WC_SUCCESS);
  near->register_buffer(IBV_ACCESS_LOCAL_WRITE);
  EXPECT_EQ(outcome(request(IBV_WR_RDMA_READ)), IBV_WC_LOC_PROT_ERR);
}

TEST_F(Standin, ChecksKeysAndBounds) {
  open("");
  ibv_send_wr work = request(IBV_WR_RDMA_WRITE);
  work.wr.rdma.rkey = far->region->lkey;
  connect();
  EXPECT_EQ(outcome(work), IBV_WC_REM_ACCESS_ERR);
  work = request(IBV_WR_RDMA_WRITE);
  work.wr.rdma.remote_addr += sizeof far->buffer - 7;
  connect();
  EXPECT_EQ(outcome(work), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Standin, SendNeedsAReceive) {
  open("");
  connect();
  EXPECT_EQ(outcome(request(IBV_WR_SEND)), IBV_WC_RNR_RETRY_EXC_ERR);
  connect([](ibv_qp_attr& attributes) { attributes.rnr_retry = 7; });
  near->post(request(IBV_WR_SEND), 8);
  far->post_receive(8);
  EXPECT_EQ(near->next_completion().status, IBV_WC_SUCCESS);
  EXPECT_EQ(far->next_completion().byte_len, 8);
}

TEST_F(Standin, DatagramsStartAtByte40AndGetLostSilently) {
  open("* lose_every=2", IBV_QPT_UD);
  connect();
  ibv_ah_attr path = near->attributes_towards(*far).ah_attr;
  const Owner<ibv_ah> address(ibv_create_ah(near->domain.get(), &path), ibv_destroy_ah);
  ibv_send_wr work = request(IBV_WR_SEND);
  work.wr.ud = {address.get(), far->pair->qp_num, qkey};
  for (const uint64_t value : {1, 2}) {
    near->buffer[0] = value;
    far->post_receive(48);
    EXPECT_EQ(outcome(work), IBV_WC_SUCCESS);
  }
  EXPECT_EQ(far->next_completion().byte_len, 48);
  EXPECT_EQ(far->buffer[5], 1);
  EXPECT_EQ(outcome(work, 4097), IBV_WC_LOC_LEN_ERR);
}

TEST_F(Standin, OverrunRuinsTheCompletionQueue) {
  open("*/standin1 cut");
  connect();
  for (uint32_t posted = 0; posted < depth; ++posted) near->post_receive(8);
  near->post(request(IBV_WR_RDMA_WRITE), 8);
  near->next_completion();
  ibv_wc result{};
  ASSERT_LT(ibv_poll_cq(near->queue.get(), 1, &result), 0);
  ibv_async_event event{};
  ASSERT_EQ(ibv_get_async_event(near->context.get(), &event), 0);
  EXPECT_EQ(event.event_type, IBV_EVENT_CQ_ERR);
}

TEST_F(Standin, SmallPathMtuPassesOnlySmallMessages) {
  open("*/standin1 path_mtu=1024");
  connect();
  EXPECT_EQ(write(1024), IBV_WC_SUCCESS);
  EXPECT_EQ(write(1025), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Standin, CorruptsWithoutAnError) {
  open("*/standin1 corrupt");
  connect();
  EXPECT_EQ(write(4096), IBV_WC_SUCCESS);
  EXPECT_NE(far->buffer, near->buffer);
}

TEST_F(Standin, PortGoesDownWithAnEvent) {
  open("*/standin1 down_after=1");
  connect();
  EXPECT_EQ(write(), IBV_WC_SUCCESS);
  connect();
  ASSERT_EQ(write(), IBV_WC_RETRY_EXC_ERR);
  ibv_async_event event{};
  ASSERT_EQ(ibv_get_async_event(far->context.get(), &event), 0);
  EXPECT_EQ(event.event_type, IBV_EVENT_PORT_ERR);
}

TEST_F(Standin, ReportsWidthAndSpeedAsCodes) {
  open("*/standin1 width=16");
  EXPECT_EQ(near->port.active_width, 2);
  EXPECT_EQ(far->port.active_width, 16);
  EXPECT_EQ(far->port.active_speed, 128);
}

}  // namespace
