#pragma once

#include <string>
#include <utility>
#include <vector>

#include "fabscope/core/wire.hpp"

namespace fabscope::sweep {

// What rank 0 asks of every rank. Each answers with bytes of its own.
enum class OrderKind : std::uint8_t {
  introduce,
  inventory,
  configure,
  start,
  round,
  counters,
  traffic,
  finish
};

struct Order {
  OrderKind kind = OrderKind::finish;
  wire::Bytes details;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("kind", self.kind);
    visit("details", self.details);
  }
};

// One order for a whole subtree, or else its head's own part and then one for each child.
using OrderParts = std::vector<Order>;

// Braces would copy it, and the setup has megabytes.
inline OrderParts unsplit(Order order) {
  OrderParts parts;
  parts.push_back(std::move(order));
  return parts;
}

enum class AlarmKind : std::uint8_t { stop, terminate, silent, stuck };

// Goes straight to rank 0, since the tree may be what is broken.
struct Alarm {
  AlarmKind kind = AlarmKind::stop;
  int rank = 0;
  std::string detail;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("kind", self.kind);
    visit("rank", self.rank);
    visit("detail", self.detail);
  }
};

}  // namespace fabscope::sweep
