#include "fabscope/inventory/netlink.hpp"

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include <cerrno>
#include <cstdlib>

namespace fabscope {

std::vector<std::span<const std::byte>> netlink_attributes(std::span<const std::byte> attributes, int type) {
  std::vector<std::span<const std::byte>> found;
  int left = static_cast<int>(attributes.size());
  for (const auto* one = reinterpret_cast<const nlattr*>(attributes.data()); nla_ok(one, left) != 0;
       one = nla_next(one, &left)) {
    if (nla_type(one) == type) found.emplace_back(static_cast<const std::byte*>(nla_data(one)), nla_len(one));
  }
  return found;
}

std::span<const std::byte> netlink_attribute(std::span<const std::byte> attributes, int type) {
  const auto found = netlink_attributes(attributes, type);
  return found.empty() ? std::span<const std::byte>{} : found.front();
}

RouteNetlink::RouteNetlink() : socket_(nl_socket_alloc(), nl_socket_free) {
  // The kernel has answered by the time a request is sent, so nothing need wait.
  if (!socket_ || nl_connect(socket_.get(), NETLINK_ROUTE) < 0 ||
      nl_socket_set_nonblocking(socket_.get()) < 0) {
    socket_.reset();
    return;
  }
  nl_socket_disable_auto_ack(socket_.get());
  nl_socket_enable_msg_peek(socket_.get());
}

NetlinkReply RouteNetlink::ask(int type, std::span<const std::byte> header,
                               std::initializer_list<Attribute> attributes) const {
  const std::unique_ptr<nl_msg, void (*)(nl_msg*)> request(nlmsg_alloc_simple(type, 0), nlmsg_free);
  if (!socket_ || !request) return {EIO};
  bool built =
      nlmsg_append(request.get(), const_cast<std::byte*>(header.data()), header.size(), NLMSG_ALIGNTO) == 0;
  for (const auto& [name, value] : attributes)
    built = built && (value.empty() || nla_put(request.get(), name, value.size(), value.data()) == 0);
  if (!built || nl_send_auto(socket_.get(), request.get()) < 0) return {EIO};

  sockaddr_nl sender{};
  unsigned char* raw = nullptr;
  const int size_bytes = nl_recv(socket_.get(), &sender, &raw, nullptr);
  const std::unique_ptr<unsigned char, void (*)(void*)> owner(raw, std::free);
  const auto* reply = reinterpret_cast<const nlmsghdr*>(raw);
  if (size_bytes <= 0 || nlmsg_ok(reply, size_bytes) == 0) return {EIO};
  if (reply->nlmsg_type == NLMSG_ERROR) return {-static_cast<const nlmsgerr*>(nlmsg_data(reply))->error};
  const auto* payload = static_cast<const std::byte*>(nlmsg_data(reply));
  return {0, {payload, payload + nlmsg_datalen(reply)}};
}

}  // namespace fabscope
