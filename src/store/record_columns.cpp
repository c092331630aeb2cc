#include "record_columns.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

namespace fabscope::store {

std::string address_text(const AddressBytes& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, address.data(), text.data(), text.size());
}

AddressBytes parse_address(std::string_view text) {
  AddressBytes address{};
  if (inet_pton(AF_INET6, std::string(text).c_str(), address.data()) != 1) {
    throw StoreError(fmt::format("'{:.60}' is not an address", text));
  }
  return address;
}

void reject_value(const Column& column, std::string_view value) {
  throw StoreError(fmt::format("'{}' holds '{:.60}', which this version does not know", column.name, value));
}

}  // namespace fabscope::store
