#pragma once

#include <cstdint>
#include <span>

#include "fabscope/survey/packets.hpp"

// The header that every management datagram has.
namespace fabscope::survey {

// An attribute's bytes. Those of the subnet service are the first 64.
using Payload = std::span<const std::uint8_t, 192>;

// As the specification's tables give it: in bits, from the first byte's highest.
struct Field {
  std::uint32_t offset = 0;
  std::uint32_t bits = 0;
};
std::uint64_t read_field(std::span<const std::uint8_t> bytes, Field field);

enum class Reply : std::uint8_t { unrelated, busy, refusal, answer };

std::uint32_t transaction_of(const Mad& mad);
Reply classify_reply(const Mad& mad, const Question& question);
Payload payload_of(const Mad& mad);

}  // namespace fabscope::survey
