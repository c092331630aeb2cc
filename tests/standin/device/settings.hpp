#pragma once

#include <cstdint>
#include <string>

namespace standin {

// How one port behaves. README.md describes each field under the same name.
struct Quirks {
  uint32_t pkey = 0xffff;
  uint32_t pkey_index = 0;
  uint32_t grh = 0;
  uint32_t initiator_depth = 128;
  uint32_t responder_depth = 16;
  uint32_t inline_bytes = 256;
  uint32_t iwarp_sink = 0;
  uint32_t no_atomics = 0;
  uint32_t no_uc = 0;
  uint32_t unordered = 0;
  uint32_t no_relaxed_ordering = 0;
  uint32_t width = 2;    // 4x
  uint32_t speed = 128;  // NDR
  uint32_t mtu = 4096;
  uint32_t isolated = 0;
  uint32_t serial = 0;
  uint32_t reversed = 0;
  uint32_t patience_us = 0;
  uint32_t vendor_id = 0;
  uint32_t part_id = 0;
  uint32_t cleans_queues = 0;
  uint32_t ece = 0;
  uint32_t needs_ece = 0;
  uint32_t no_dmabuf = 0;
  uint32_t no_peermem = 0;

  uint32_t absent = 0;
  uint32_t down = 0;
  uint32_t down_after = 0;
  uint32_t no_sm = 0;
  uint32_t cut = 0;
  uint32_t cut_after = 0;
  uint32_t path_mtu = 4096;
  uint32_t corrupt = 0;
  uint32_t corrupt_every = 0;
  uint32_t stall_side = 0;
  uint32_t lose_every = 0;
  uint32_t mbps = 0;
  uint32_t gpu_mbps = 0;
  uint32_t gpu_refuses = 0;
  uint32_t gpu_corrupt = 0;
};

// A mistake in the set-up of a test must not look like a fault of the fabric.
[[noreturn]] void give_up(const std::string& message);

uint32_t number_from_environment(const char* name, uint32_t fallback);
// Empty where the process is not a stand-in host, as a launcher is not.
std::string chosen_host_name();
Quirks quirks_of(const std::string& endpoint);

}  // namespace standin
