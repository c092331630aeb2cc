#include "fabscope/core/outcome.hpp"

#include <fmt/core.h>

#include <system_error>

namespace fabscope {
namespace {

// By enum ibv_wc_status, whose numbers are part of the kernel's interface.
std::string_view completion_words(unsigned code) {
  switch (code) {
    case 1:
      return "the message did not fit the receive buffer";
    case 2:
      return "the local queue pair refused the request";
    case 4:
      return "local memory was not registered for the request";
    case 5:
      return "the queue pair had already failed";
    case 7:
      return "the peer sent an unexpected response";
    case 8:
      return "local memory refused the access";
    case 9:
      return "the peer found the request invalid";
    case 10:
      return "the peer's memory refused the access";
    case 11:
      return "the peer could not carry out the request";
    case 12:
      return "the peer never acknowledged: a dead path, a wrong address, or a dropped packet size";
    case 13:
      return "the peer had no receive buffer ready";
    case 19:
      return "the adapter reported a fatal error";
    case 20:
      return "the peer's response timed out";
    default:
      return "the adapter reported an error";
  }
}

// By enum rdma_cm_event_type.
std::string_view cm_event_words(unsigned code) {
  switch (code) {
    case 1:
      return "the peer's address did not resolve: no route, or no answer to ARP";
    case 3:
      return "no path to the peer was found: on InfiniBand, ask the subnet manager";
    case 6:
      return "the connection could not be established";
    case 7:
      return "the peer did not answer the connection request";
    case 8:
      return "the connection was rejected";
    case 10:
      return "the peer disconnected";
    case 11:
      return "the device was removed";
    case 14:
      return "the interface's address changed";
    default:
      return "an unexpected event arrived";
  }
}

std::string_view reason_words(Reason reason) {
  switch (reason) {
    case Reason::no_gid:
      return "no usable GID";
    case Reason::no_ip_address:
      return "the port has no usable IP address";
    case Reason::no_common_pkey:
      return "no usable P_Key in common";
    case Reason::no_atomics:
      return "a device has no atomic operations";
    case Reason::no_queue_pair_type:
      return "a device or the transport lacks this queue pair type";
    case Reason::test_not_on_connection:
      return "this connection type lacks the test's operation";
    case Reason::larger_than_mtu:
      return "a UD message cannot exceed the MTU";
    case Reason::larger_than_device_limit:
      return "the message exceeds a device's limit";
    case Reason::link_layers_differ:
      return "the two ports have different link layers";
    case Reason::all_messages_lost:
      return "every message was lost";
    case Reason::peer_failed:
      return "the other end gave up";
    case Reason::no_gpu:
      return "a host has no GPU";
    case Reason::cpu_polls_payload:
      return "the CPU reads this test's messages as they arrive, which it cannot do in GPU memory";
    case Reason::none:
      break;
  }
  return "unknown cause";
}

std::string_view status_words(Status status) {
  switch (status) {
    case Status::ok:
      return "measured";
    case Status::skipped:
      return "skipped, since an end was set aside";
    case Status::unsupported:
      return "not supported";
    case Status::port_down:
      return "the port is down";
    case Status::no_address:
      return "no usable address";
    case Status::wrong_adapter:
      return "the connection landed on another adapter: check ARP and routing";
    case Status::connect_failed:
      return "could not connect";
    case Status::timeout:
      return "no answer before the timeout";
    case Status::retry_exceeded:
      return "the adapter gave up retransmitting";
    case Status::mtu_mismatch:
      return "small messages pass and full-size ones are lost: an MTU mismatch on the path";
    case Status::completion_error:
      return "the transfer failed";
    case Status::corrupt:
      return "the payload arrived changed";
    case Status::no_resources:
      return "could not register memory or create a queue: check the locked-memory limit";
    case Status::no_gpu_memory:
      return "GPU memory could not be used";
  }
  return "unknown status";
}

std::string_view stage_words(Stage stage) {
  switch (stage) {
    case Stage::setup:
      return " while setting up";
    case Stage::address:
      return " while resolving the address";
    case Stage::route:
      return " while resolving the route";
    case Stage::connect:
      return " while connecting";
    case Stage::probe:
      return " while probing";
    case Stage::measure:
      return " while measuring";
    case Stage::verify:
      return " while verifying";
    case Stage::none:
      break;
  }
  return "";
}

std::string cause_words(const Outcome& outcome) {
  switch (outcome.cause) {
    case CauseKind::error_number:
      return fmt::format("{}, errno {}", std::generic_category().message(outcome.code), outcome.code);
    case CauseKind::completion:
      return fmt::format("{}; completion status {}", completion_words(outcome.code), outcome.code);
    case CauseKind::cm_event:
      return fmt::format("{}; rdma_cm event {}", cm_event_words(outcome.code), outcome.code);
    case CauseKind::reason:
      return std::string(reason_words(static_cast<Reason>(outcome.code)));
    case CauseKind::none:
      break;
  }
  return "";
}

}  // namespace

Outcome Outcome::reversed() const {
  Outcome other = *this;
  if (end != End::unknown) other.end = end == End::source ? End::destination : End::source;
  return other;
}

Outcome failure(Status status, Stage stage, Reason reason, End end) {
  return {status, stage, reason == Reason::none ? CauseKind::none : CauseKind::reason, end,
          static_cast<std::uint16_t>(reason)};
}

Outcome errno_failure(Status status, Stage stage, int error_number, End end) {
  return {status, stage, CauseKind::error_number, end, static_cast<std::uint16_t>(error_number)};
}

std::string describe(const Outcome& outcome) {
  const std::string cause = cause_words(outcome);
  const bool stage_matters = outcome.status != Status::mtu_mismatch &&
                             outcome.status != Status::wrong_adapter &&
                             outcome.status != Status::no_gpu_memory &&
                             outcome.status != Status::no_resources && outcome.status != Status::unsupported;
  return fmt::format("{}{}{}", status_words(outcome.status), stage_matters ? stage_words(outcome.stage) : "",
                     cause.empty() ? "" : " (" + cause + ")");
}

}  // namespace fabscope
