#pragma once

#include <cstring>
#include <span>

#include "channel.hpp"

namespace fabscope::transport {

// The receiving end of an audit, on any transport.
class Audit : public Task {
 public:
  [[nodiscard]] std::optional<FlowFigures> figures() const final {
    if (!changed_) return std::nullopt;
    return FlowFigures{.outcome = failure(Status::corrupt, Stage::verify)};
  }

 protected:
  // Wipes what arrived, so that a message that never lands shows too.
  void compare(std::span<std::uint8_t> arrived, std::span<const std::uint8_t> sent) {
    changed_ = changed_ || std::memcmp(arrived.data(), sent.data(), arrived.size()) != 0;
    std::memset(arrived.data(), 0, arrived.size());
  }
  [[nodiscard]] bool changed() const { return changed_; }

 private:
  bool changed_ = false;
};

}  // namespace fabscope::transport
