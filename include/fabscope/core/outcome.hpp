#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "fabscope/core/enum_names.hpp"

namespace fabscope {

enum class Status : std::uint8_t {
  ok,
  skipped,           // an end was set aside for a named fault
  unsupported,       // a device cannot do this test
  port_down,         // an end is down or missing
  no_address,        // no usable GID, IP address or P_Key between the two
  wrong_adapter,     // rdma_cm landed on another port than the intended one
  connect_failed,    // a call or an rdma_cm event refused the connection
  timeout,           // no progress for --timeout
  retry_exceeded,    // the adapter gave up retransmitting
  mtu_mismatch,      // a small message passes and a full-size one does not
  completion_error,  // any other failed completion or socket error
  corrupt,           // other bytes arrived than were sent
  no_resources,      // memory could not be registered, or a queue not created
  no_gpu_memory,     // an end has a GPU, and cannot use its memory
};
constexpr auto enum_names(Status /*unused*/) {
  return std::array{"ok",
                    "skipped",
                    "unsupported",
                    "port_down",
                    "no_address",
                    "wrong_adapter",
                    "connect_failed",
                    "timeout",
                    "retry_exceeded",
                    "mtu_mismatch",
                    "completion_error",
                    "corrupt",
                    "no_resources",
                    "no_gpu_memory"};
}

enum class Stage : std::uint8_t { none, setup, address, route, connect, probe, measure, verify };
constexpr auto enum_names(Stage /*unused*/) {
  return std::array{"none", "setup", "address", "route", "connect", "probe", "measure", "verify"};
}

// What Outcome::code counts in.
enum class CauseKind : std::uint8_t { none, error_number, completion, cm_event, reason };
constexpr auto enum_names(CauseKind /*unused*/) {
  return std::array{"none", "errno", "completion", "cm_event", "reason"};
}

// Causes that fabscope finds itself.
enum class Reason : std::uint8_t {
  none,
  no_gid,
  no_ip_address,
  no_common_pkey,
  no_atomics,
  no_queue_pair_type,
  test_not_on_connection,
  larger_than_mtu,
  larger_than_device_limit,
  link_layers_differ,
  all_messages_lost,
  peer_failed,
  no_gpu,
  cpu_polls_payload,
};
constexpr auto enum_names(Reason /*unused*/) {
  return std::array{"none",
                    "no_gid",
                    "no_ip_address",
                    "no_common_pkey",
                    "no_atomics",
                    "no_queue_pair_type",
                    "test_not_on_connection",
                    "larger_than_mtu",
                    "larger_than_device_limit",
                    "link_layers_differ",
                    "all_messages_lost",
                    "peer_failed",
                    "no_gpu",
                    "cpu_polls_payload"};
}

// The end that is itself at fault (down, no address, no memory); `unknown` where only the path can be blamed.
enum class End : std::uint8_t { unknown, source, destination };
constexpr auto enum_names(End /*unused*/) { return std::array{"unknown", "source", "destination"}; }

// How a measurement or a connection ended, with its first real cause.
struct Outcome {
  Status status = Status::ok;
  Stage stage = Stage::none;
  CauseKind cause = CauseKind::none;
  End end = End::unknown;
  std::uint16_t code = 0;

  [[nodiscard]] bool ok() const { return status == Status::ok; }
  // The same outcome for the pair that runs the other way.
  [[nodiscard]] Outcome reversed() const;
  bool operator==(const Outcome&) const = default;
};

Outcome failure(Status status, Stage stage, Reason reason = Reason::none, End end = End::unknown);
Outcome errno_failure(Status status, Stage stage, int error_number, End end = End::unknown);

// One clause in plain words: "the peer never acknowledged (completion status 12) while probing".
std::string describe(const Outcome& outcome);

}  // namespace fabscope
