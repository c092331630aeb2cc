#include <cstring>

#include "audit.hpp"
#include "sampler.hpp"
#include "stream.hpp"
#include "tcp_channel.hpp"

namespace fabscope::transport {
namespace {

// One message on its way through a socket: a few bytes of our own, then payload.
template <class Head>
class Frame {
 public:
  void begin(std::size_t body_bytes, Head value = {}) {
    std::memcpy(head_.data(), &value, sizeof value);
    body_bytes_ = body_bytes;
    moved_bytes_ = 0;
  }
  // Where the head says how much follows.
  void extend(std::size_t body_bytes) { body_bytes_ = body_bytes; }

  [[nodiscard]] bool done() const { return moved_bytes_ == sizeof(Head) + body_bytes_; }
  [[nodiscard]] Head head() const {
    Head value{};
    std::memcpy(&value, head_.data(), sizeof value);
    return value;
  }

  // Each returns whether anything moved.
  bool send(TcpChannel& channel, const Socket& socket, std::span<const std::uint8_t> body) {
    return advance(channel.send(socket, rest_of_head(), rest_of(body)));
  }
  bool receive(TcpChannel& channel, const Socket& socket, std::span<std::uint8_t> body) {
    return advance(channel.receive(socket, rest_of_head(), rest_of(body)));
  }

 private:
  std::span<std::uint8_t> rest_of_head() {
    return std::span(head_).subspan(std::min(moved_bytes_, sizeof(Head)));
  }
  template <class Byte>
  [[nodiscard]] std::span<Byte> rest_of(std::span<Byte> body) const {
    return body.first(body_bytes_).subspan(moved_bytes_ - std::min(moved_bytes_, sizeof(Head)));
  }
  bool advance(std::size_t bytes) {
    moved_bytes_ += bytes;
    return bytes > 0;
  }

  std::array<std::uint8_t, sizeof(Head)> head_{};
  std::size_t body_bytes_ = 0;
  std::size_t moved_bytes_ = sizeof(Head);
};

// Messages that go to and fro on the leader's socket, for the probe and for latency. A message's first byte
// says whether it is the last.
class TcpExchange : public Task {
 public:
  TcpExchange(TcpChannel& channel, bool leads) : channel_(channel), leads_(leads), sending_(leads) {}

  Activity poll() override {
    if (exchanges_ == 0 && frame_.done()) begin();
    const Socket& socket = channel_.socket(leads_);
    const bool moved = sending_ ? frame_.send(channel_, socket, channel_.memory().source.subspan(1))
                                : frame_.receive(channel_, socket, channel_.memory().sink.subspan(1));
    if (!frame_.done()) return moved ? Activity::progressed : Activity::idle;
    const bool was_reply = sending_ != leads_;
    if (was_reply) end_exchange(++exchanges_);
    if (was_reply && frame_.head() != 0) return Activity::finished;
    sending_ = !sending_;
    begin();
    return Activity::progressed;
  }

 protected:
  [[nodiscard]] virtual std::uint32_t size_bytes(std::uint64_t exchange) const = 0;
  // Called before each send. The leader's answer says whether this exchange is the last.
  virtual bool before_send(std::uint64_t exchange) = 0;
  virtual void end_exchange(std::uint64_t /*exchanges*/) {}

 private:
  void begin() {
    const bool enough = sending_ && before_send(exchanges_);
    frame_.begin(size_bytes(exchanges_) - 1, leads_ ? static_cast<std::uint8_t>(enough) : frame_.head());
  }

  TcpChannel& channel_;
  bool leads_;
  bool sending_;
  std::uint64_t exchanges_ = 0;
  Frame<std::uint8_t> frame_;
};

class TcpProbe final : public TcpExchange {
 public:
  explicit TcpProbe(TcpChannel& channel) : TcpExchange(channel, channel.connects()), tcp_(channel) {}

 private:
  [[nodiscard]] std::uint32_t size_bytes(std::uint64_t exchange) const override {
    return exchange == 0 ? 1 : probe_bytes;
  }
  bool before_send(std::uint64_t exchange) override { return exchange == 1; }
  void end_exchange(std::uint64_t exchanges) override {
    tcp_.only_small_passed = exchanges == 1 && tcp_.connects();
  }

  TcpChannel& tcp_;
};

class TcpPingPong final : public TcpExchange {
 public:
  TcpPingPong(TcpChannel& channel, const ConnectionWork& work)
      : TcpExchange(channel, work.outgoing && (!work.incoming || channel.connects())),
        work_(work),
        sampler_(Bounds::of(channel.settings(), work.test)) {}

  [[nodiscard]] std::optional<FlowFigures> figures() const override {
    if (!work_.outgoing) return std::nullopt;
    return FlowFigures{.outgoing = true, .latency = sampler_.summary(0.5)};
  }
  [[nodiscard]] std::uint64_t bytes_per_progress() const override { return work_.size_bytes; }

 private:
  [[nodiscard]] std::uint32_t size_bytes(std::uint64_t /*exchange*/) const override {
    return work_.size_bytes;
  }
  bool before_send(std::uint64_t /*exchange*/) override {
    sampler_.stamp(ticks_now());
    return sampler_.full();
  }

  ConnectionWork work_;
  Sampler sampler_;
};

// Sends chunks that start with their count of messages; 0 ends the stream. A chunk is complete only when the
// receiver has echoed that count, since the kernel accepts megabytes that have not left yet.
class TcpPipe {
 public:
  TcpPipe(TcpChannel& channel, std::uint32_t size_bytes) : channel_(channel), size_bytes_(size_bytes) {
    echo_.begin(0);
  }

  [[nodiscard]] std::uint32_t group() const {
    return std::clamp<std::size_t>(tcp_chunk_bytes / size_bytes_, 1, 64);
  }
  [[nodiscard]] std::uint64_t capacity() const { return channel_.settings().send_depth; }
  [[nodiscard]] static bool has_figures() { return true; }
  [[nodiscard]] static bool drained() { return true; }

  bool post(std::uint32_t count) {
    if (!chunk_.done()) return false;
    chunk_.begin(std::size_t{count} * size_bytes_, count);
    pump();
    return true;
  }

  std::uint64_t completed() {
    pump();
    while (echo_.receive(channel_, channel_.socket(true), {}) && echo_.done()) {
      completed_ += echo_.head();
      echo_.begin(0);
    }
    return completed_;
  }

  bool close(std::uint64_t /*total*/, const Transfer& /*timed*/) {
    closed_ = closed_ || post(0);
    pump();
    return closed_ && chunk_.done();
  }

 private:
  void pump() {
    if (!chunk_.done()) chunk_.send(channel_, channel_.socket(true), channel_.memory().source);
  }

  TcpChannel& channel_;
  std::uint32_t size_bytes_;
  Frame<std::uint32_t> chunk_;
  Frame<std::uint32_t> echo_;
  std::uint64_t completed_ = 0;
  bool closed_ = false;
};

class TcpReceiver final : public Task {
 public:
  TcpReceiver(TcpChannel& channel, std::uint32_t size_bytes) : channel_(channel), size_bytes_(size_bytes) {
    chunk_.begin(0);
  }

  Activity poll() override {
    const Socket& socket = channel_.socket(false);
    if (!echo_.done()) return echo_.send(channel_, socket, {}) ? Activity::progressed : Activity::idle;
    if (!chunk_.receive(channel_, socket, channel_.memory().sink)) return Activity::idle;
    if (!chunk_.done()) return Activity::progressed;
    const std::size_t body_bytes = std::size_t{chunk_.head()} * size_bytes_;
    if (body_bytes == 0) return Activity::finished;
    if (body_bytes > channel_.memory().sink.size()) {
      channel_.fail(failure(Status::corrupt, Stage::measure));
    } else if (std::exchange(in_body_, !in_body_)) {
      echo_.begin(0, chunk_.head());
      echo_.send(channel_, socket, {});
      chunk_.begin(0);
    } else {
      chunk_.extend(body_bytes);
    }
    return Activity::progressed;
  }

  [[nodiscard]] std::uint64_t bytes_per_progress() const override { return size_bytes_; }

 private:
  TcpChannel& channel_;
  std::uint32_t size_bytes_;
  Frame<std::uint32_t> chunk_;
  Frame<std::uint32_t> echo_;
  bool in_body_ = false;
};

// An audit is the port's payload over and over: as many bytes as its messages would have at 1 KiB each.
constexpr std::size_t tcp_audit_bytes = std::size_t{audited_messages} << 10;
static_assert(tcp_audit_bytes % tcp_chunk_bytes == 0);

class TcpAudit final : public Audit {
 public:
  TcpAudit(TcpChannel& channel, bool sends) : channel_(channel), sends_(sends) {}

  Activity poll() override {
    const std::span sent =
        channel_.memory().source.first(tcp_chunk_bytes).subspan(moved_bytes_ % tcp_chunk_bytes);
    const std::span room = channel_.memory().sink.first(sent.size());
    const Socket& socket = channel_.socket(sends_);
    const std::size_t bytes = sends_ ? channel_.send(socket, sent) : channel_.receive(socket, room);
    if (bytes == 0) return Activity::idle;
    if (!sends_) compare(room.first(bytes), sent);
    moved_bytes_ += bytes;
    return moved_bytes_ == tcp_audit_bytes ? Activity::finished : Activity::progressed;
  }

  // The kernel takes more only once much of its buffer has left.
  [[nodiscard]] std::uint64_t bytes_per_progress() const override { return sends_ ? tcp_audit_bytes / 2 : 0; }

 private:
  TcpChannel& channel_;
  bool sends_;
  std::size_t moved_bytes_ = 0;
};

}  // namespace

Tasks TcpChannel::audit(bool outgoing, bool incoming) {
  Tasks tasks;
  if (outgoing) tasks.push_back(std::make_unique<TcpAudit>(*this, true));
  if (incoming) tasks.push_back(std::make_unique<TcpAudit>(*this, false));
  return tasks;
}

std::unique_ptr<Task> TcpChannel::probe() { return std::make_unique<TcpProbe>(*this); }

Tasks TcpChannel::tasks(const TaskOrder& order) {
  const ConnectionWork& work = order.work;
  Tasks tasks;
  if (work.test == Test::send_lat) {
    tasks.push_back(std::make_unique<TcpPingPong>(*this, work));
    return tasks;
  }
  if (work.outgoing)
    tasks.push_back(std::make_unique<StreamTask<TcpPipe>>(*this, measure_, order, *this, work.size_bytes));
  if (work.incoming) tasks.push_back(std::make_unique<TcpReceiver>(*this, work.size_bytes));
  return tasks;
}

}  // namespace fabscope::transport
