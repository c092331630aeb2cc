#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

struct nl_sock;

namespace fabscope {

template <class Value>
std::span<const std::byte> bytes_of(const Value& value) {
  return std::as_bytes(std::span(&value, 1));
}

// The payload of a message: its family's header, and then attributes.
struct NetlinkReply {
  int error_number = 0;
  std::vector<std::byte> payload;  // empty on any failure
};

// The first attribute of this type among `attributes`, or nothing.
std::span<const std::byte> netlink_attribute(std::span<const std::byte> attributes, int type);
std::vector<std::span<const std::byte>> netlink_attributes(std::span<const std::byte> attributes, int type);

// Questions to the kernel's network stack that have one answer. None needs privilege.
class RouteNetlink {
 public:
  struct Attribute {
    int type = 0;
    std::span<const std::byte> value;  // left out if empty
  };

  RouteNetlink();
  [[nodiscard]] NetlinkReply ask(int type, std::span<const std::byte> header,
                                 std::initializer_list<Attribute> attributes) const;

 private:
  std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket_;
};

}  // namespace fabscope
