#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fabscope/core/endpoint.hpp"

namespace fabscope {

bool is_ipv4(const AddressBytes& address);
// fe80::/10 or 169.254.0.0/16.
bool is_link_local(const AddressBytes& address);
// "10.1.0.7" or "fe80::1".
std::string format_address(const AddressBytes& address);
std::optional<AddressBytes> parse_address(const std::string& text);
unsigned common_prefix_bits(const AddressBytes& left, const AddressBytes& right);

struct Subnet {
  AddressBytes value{};
  std::uint8_t prefix_bits = 0;  // out of 128

  [[nodiscard]] bool contains(const AddressBytes& address) const;
  // "10.1.0.0/16", with the host bits cleared.
  [[nodiscard]] std::string text() const;
};

// Throws InputError.
Subnet parse_subnet(std::string_view text);

}  // namespace fabscope
