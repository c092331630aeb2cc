#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

#include "fabscope/inventory/address.hpp"

namespace fabscope::transport {

class SocketAddress {
 public:
  SocketAddress(const AddressBytes& address, std::uint16_t port) {
    if (is_ipv4(address)) {
      sockaddr_in ipv4{.sin_family = AF_INET, .sin_port = htons(port)};
      std::memcpy(&ipv4.sin_addr, &address[12], sizeof ipv4.sin_addr);
      std::memcpy(&storage_, &ipv4, sizeof ipv4);
    } else {
      sockaddr_in6 ipv6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
      std::memcpy(&ipv6.sin6_addr, address.data(), address.size());
      std::memcpy(&storage_, &ipv6, sizeof ipv6);
    }
  }

  void set_flow_label(std::uint32_t flow_label) {
    if (family() == AF_INET6) reinterpret_cast<sockaddr_in6*>(&storage_)->sin6_flowinfo = htonl(flow_label);
  }

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] int family() const { return storage_.ss_family; }
  [[nodiscard]] socklen_t size_bytes() const {
    return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  }
  // Both families keep it at the same place.
  [[nodiscard]] std::uint16_t port() const {
    sockaddr_in ipv4{};
    std::memcpy(&ipv4, &storage_, sizeof ipv4);
    return ntohs(ipv4.sin_port);
  }

 private:
  sockaddr_storage storage_{};
};

}  // namespace fabscope::transport
