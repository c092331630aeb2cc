#pragma once

#include <cstddef>
#include <map>

namespace fabscope {

// Finds the most common value. Of equally common ones, the first added wins.
template <class Value>
class Tally {
 public:
  void add(const Value& value) { ++seen_.try_emplace(value, Seen{0, seen_.size()}).first->second.count; }

  [[nodiscard]] std::size_t count(const Value& value) const {
    const auto found = seen_.find(value);
    return found == seen_.end() ? 0 : found->second.count;
  }

  // Value{} if nothing was added.
  [[nodiscard]] Value usual() const {
    Value winner{};
    Seen best;
    for (const auto& [value, seen] : seen_) {
      if (seen.count > best.count || (seen.count == best.count && seen.order < best.order)) {
        winner = value;
        best = seen;
      }
    }
    return winner;
  }

 private:
  struct Seen {
    std::size_t count = 0;
    std::size_t order = 0;
  };
  std::map<Value, Seen> seen_;
};

}  // namespace fabscope
