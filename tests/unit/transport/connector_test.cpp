#include "../../../src/transport/connector.hpp"

#include <gtest/gtest.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <set>
#include <stdexcept>

namespace fabscope::transport {
namespace {

class ScriptedChannel final : public Channel {
 public:
  explicit ScriptedChannel(std::function<void(const Deadline&)> call, std::function<bool()> answer = {})
      : call_(std::move(call)), answer_(std::move(answer)) {}

  void connect(const wire::Bytes& /*offer*/, const Deadline& deadline) override {
    if (call_) call_(deadline);
  }
  [[nodiscard]] Connecting connecting() const override {
    return call_ ? Connecting::blocks : Connecting::answers;
  }
  bool answer() override { return answer_(); }

  [[nodiscard]] wire::Bytes offer() const override { return {}; }
  std::unique_ptr<Task> probe() override { return nullptr; }
  [[nodiscard]] Outcome supports(fabscope::Test /*test*/, std::uint32_t /*size*/) const override {
    return {};
  }
  Tasks tasks(const TaskOrder& /*order*/) override { return {}; }
  bool check_payload(const ConnectionWork& /*work*/) override { return true; }
  Tasks audit(bool /*outgoing*/, bool /*incoming*/) override { return {}; }

 private:
  std::function<void(const Deadline&)> call_;
  std::function<bool()> answer_;
};

ConnectOrder calling(std::function<void(const Deadline&)> call) {
  return {std::make_shared<ScriptedChannel>(std::move(call))};
}

void reach_nobody(const Deadline& deadline) {
  sleep_seconds(std::max(deadline.seconds_left(), 0.0));
  throw SetupFailure(failure(Status::timeout, Stage::connect));
}

// While it lives, every new thread is refused, as at a limit on processes.
class NoMoreThreads {
 public:
  NoMoreThreads() {
    pthread_getattr_default_np(&defaults_);
    pthread_attr_getstacksize(&defaults_, &usual_bytes_);
    set_stack(std::size_t{1} << 60);
  }
  ~NoMoreThreads() {
    set_stack(usual_bytes_);
    pthread_attr_destroy(&defaults_);
  }

 private:
  void set_stack(std::size_t bytes) {
    pthread_attr_setstacksize(&defaults_, bytes);
    pthread_setattr_default_np(&defaults_);
  }

  pthread_attr_t defaults_{};
  std::size_t usual_bytes_ = 0;
};

class ConnectorTest : public testing::Test {
 protected:
  std::vector<ConnectResult> connect(std::vector<ConnectOrder> orders) {
    return connector.connect_all(std::move(orders), 0.4, signals);
  }

  Connector connector;
  DriverSignals signals;
};

TEST_F(ConnectorTest, DeadPartnersTakeNoMoreThreadsAndCostALiveOneNothing) {
  const std::size_t dead = 2 * Connector::most_threads;
  const auto threads = std::make_shared<std::vector<std::atomic<pid_t>>>(dead);
  std::vector<ConnectOrder> orders;
  for (std::size_t index = 0; index < dead; ++index) {
    orders.push_back(calling([threads, index](const Deadline& deadline) {
      (*threads)[index] = gettid();
      reach_nobody(deadline);
    }));
  }
  orders.push_back(calling([](const Deadline& /*deadline*/) {}));
  EXPECT_EQ(connector.reserve(orders.size()), 3U);
  const std::vector<ConnectResult> results = connect(std::move(orders));
  EXPECT_EQ(results[dead - 1].outcome.status, Status::timeout);
  EXPECT_TRUE(results[dead].outcome.ok());
  EXPECT_LE(std::set<pid_t>(threads->begin(), threads->end()).size(), Connector::most_threads);
}

TEST_F(ConnectorTest, AtALimitOnThreadsCallsTakeTurnsAndTheirPartnersWait) {
  connector.reserve(1);
  const NoMoreThreads limit;
  const std::uint32_t turns = connector.reserve(3);
  EXPECT_EQ(turns, 3U);
  const auto called = std::make_shared<std::atomic<bool>>();
  const std::vector<ConnectResult> results = connect(
      {calling(reach_nobody),
       calling(reach_nobody),
       calling([called](const Deadline&) { *called = true; }),
       {std::make_shared<ScriptedChannel>(nullptr, [called] { return called->load(); }), {}, 0, turns}});
  EXPECT_EQ(results[1].outcome.status, Status::timeout);
  EXPECT_TRUE(results[2].outcome.ok());
  EXPECT_TRUE(results[3].outcome.ok());
}

TEST_F(ConnectorTest, WithNoThreadAtAllThePortSaysSo) {
  const NoMoreThreads limit;
  connector.reserve(1);
  EXPECT_EQ(connect({calling(reach_nobody)})[0].outcome,
            errno_failure(Status::no_resources, Stage::connect, EAGAIN, End::source));
}

TEST_F(ConnectorTest, NoExceptionLeavesAThread) {
  connector.reserve(2);
  const std::vector<ConnectResult> results =
      connect({calling([](const Deadline&) { throw std::bad_alloc(); }),
               calling([](const Deadline&) { throw std::out_of_range(""); })});
  EXPECT_EQ(results[0].outcome.status, Status::no_resources);
  EXPECT_EQ(results[1].outcome.status, Status::connect_failed);
}

TEST_F(ConnectorTest, ACallThatWouldNeverReturnGivesItsThreadBack) {
  connector.reserve(1);
  const std::vector<ConnectResult> results =
      connect({calling([](const Deadline&) { pause(); }), calling([](const Deadline&) {})});
  EXPECT_EQ(results[0].outcome.status, Status::timeout);
  EXPECT_TRUE(results[1].outcome.ok());
}

}  // namespace
}  // namespace fabscope::transport
