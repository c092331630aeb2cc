#pragma once

#include <unistd.h>

#include <array>
#include <span>
#include <utility>

#include "buffer.hpp"
#include "channel.hpp"
#include "fabscope/inventory/path.hpp"
#include "socket.hpp"

namespace fabscope::transport {

// A port's payload, and a sink that all its connections share.
struct TcpMemory {
  std::span<const std::uint8_t> source;
  std::span<std::uint8_t> sink;
};

// One socket for each direction's payload; acknowledgements and pongs run against it.
class TcpChannel final : public Channel {
 public:
  TcpChannel(const Endpoint& self, const Settings& settings, const ConnectionRequest& request,
             TcpMemory memory);

  [[nodiscard]] wire::Bytes offer() const override;
  void connect(const wire::Bytes& peer_offer, const Deadline& deadline) override;
  [[nodiscard]] Connecting connecting() const override {
    return connects_ ? Connecting::blocks : Connecting::answers;
  }
  bool answer() override;
  std::unique_ptr<Task> probe() override;
  [[nodiscard]] Outcome supports(Test test, std::uint32_t size_bytes) const override;
  Tasks tasks(const TaskOrder& order) override;
  bool check_payload(const ConnectionWork& work) override;
  Tasks audit(bool outgoing, bool incoming) override;

  [[nodiscard]] const Socket& socket(bool outgoing) const { return sockets_[outgoing == connects_ ? 0 : 1]; }
  [[nodiscard]] const MeasureSettings& settings() const { return measure_; }
  [[nodiscard]] const TcpMemory& memory() const { return memory_; }
  [[nodiscard]] bool connects() const { return connects_; }

  // These move what they can without blocking, and return how many bytes that was. `head` goes before `body`.
  std::size_t send(const Socket& socket, std::span<const std::uint8_t> head,
                   std::span<const std::uint8_t> body = {});
  std::size_t receive(const Socket& socket, std::span<std::uint8_t> head, std::span<std::uint8_t> body = {});

 private:
  [[nodiscard]] Socket bound_socket() const;
  [[nodiscard]] Socket call(std::uint16_t port, std::uint64_t token, const Deadline& deadline) const;
  std::size_t moved(long result);

  MeasureSettings measure_;
  IpPath path_;
  std::uint8_t traffic_class_;
  bool connects_;
  bool one_stream_;
  std::uint64_t token_;
  Buffer own_sink_;  // for --verify
  TcpMemory memory_;
  Socket listener_;
  std::vector<Socket> callers_;  // accepted, and yet to send their token
  std::uint16_t listening_port_ = 0;
  std::array<Socket, 2> sockets_;  // the first carries the connecting end's payload
};

// A stream's chunk of small messages is at most this long.
inline constexpr std::size_t tcp_chunk_bytes = 256U << 10;

}  // namespace fabscope::transport
