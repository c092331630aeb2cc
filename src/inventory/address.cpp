#include "fabscope/inventory/address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

constexpr AddressBytes ipv4_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr unsigned ipv4_prefix_bits = 96;
constexpr unsigned ipv4_offset = ipv4_prefix_bits / 8;

}  // namespace

bool is_ipv4(const AddressBytes& address) {
  return std::equal(address.begin(), address.begin() + ipv4_offset, ipv4_prefix.begin());
}

bool is_link_local(const AddressBytes& address) {
  if (is_ipv4(address)) return address[ipv4_offset] == 169 && address[ipv4_offset + 1] == 254;
  return address[0] == 0xfe && (address[1] & 0xc0) == 0x80;
}

std::string format_address(const AddressBytes& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool ipv4 = is_ipv4(address);
  inet_ntop(ipv4 ? AF_INET : AF_INET6, address.data() + (ipv4 ? ipv4_offset : 0), text.data(), text.size());
  return text.data();
}

std::optional<AddressBytes> parse_address(const std::string& text) {
  AddressBytes address = ipv4_prefix;
  if (inet_pton(AF_INET, text.c_str(), address.data() + ipv4_offset) == 1) return address;
  if (inet_pton(AF_INET6, text.c_str(), address.data()) == 1) return address;
  return std::nullopt;
}

unsigned common_prefix_bits(const AddressBytes& left, const AddressBytes& right) {
  for (unsigned byte = 0; byte < left.size(); ++byte) {
    const auto difference = static_cast<std::uint8_t>(left[byte] ^ right[byte]);
    if (difference != 0) return byte * 8 + static_cast<unsigned>(std::countl_zero(difference));
  }
  return 128;
}

bool Subnet::contains(const AddressBytes& address) const {
  return is_ipv4(value) == is_ipv4(address) && common_prefix_bits(value, address) >= prefix_bits;
}

std::string Subnet::text() const {
  const unsigned hidden_bits = is_ipv4(value) ? ipv4_prefix_bits : 0;
  const unsigned bits = std::max<unsigned>(prefix_bits, hidden_bits);
  AddressBytes network = value;
  for (unsigned bit = bits; bit < 128; ++bit) network[bit / 8] &= ~(0x80U >> (bit % 8));
  return fmt::format("{}/{}", format_address(network), bits - hidden_bits);
}

Subnet parse_subnet(std::string_view text) {
  const auto parts = split(trim(text), '/');
  const auto address = parts.size() == 2 ? parse_address(parts[0]) : std::nullopt;
  if (address) {
    const unsigned hidden_bits = parts[0].find(':') == std::string::npos ? ipv4_prefix_bits : 0;
    const char* end = parts[1].data() + parts[1].size();
    unsigned bits = 0;
    const auto result = std::from_chars(parts[1].data(), end, bits);
    if (result.ec == std::errc() && result.ptr == end && bits <= 128 - hidden_bits) {
      return {*address, static_cast<std::uint8_t>(bits + hidden_bits)};
    }
  }
  throw InputError(fmt::format("'{}' is not a subnet such as 10.1.0.0/16 or fd00::/64", printable(text)));
}

}  // namespace fabscope
