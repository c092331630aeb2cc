#include "wording.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope::verdict {

std::string some_of(std::vector<std::string> items, std::size_t shown) {
  if (items.size() <= shown) return join(items, ", ");
  const std::size_t others = items.size() - shown;
  items.resize(shown);
  return fmt::format("{} and {} more", join(items, ", "), others);
}

std::string test_words(Test test, std::uint32_t size_bytes) {
  return size_bytes == 0 ? std::string(name_of(test))
                         : fmt::format("{} at {}", name_of(test), format_bytes(size_bytes));
}

std::string reading_words(Test test, double value) {
  return is_latency(test) ? format_microseconds(value) : format_gbps(value);
}

std::string scope_words(const observed::Domain& domain, const std::string& test) {
  return domain.readings.rail ? fmt::format("rail {}, {}", *domain.readings.rail, test) : test;
}

std::string scope_words(const observed::Domain& domain, const observed::Series& series) {
  return scope_words(domain,
                     test_words(series.test, series.size_bytes) + memory_words(domain.context.memory));
}

std::string percent(double share) {
  const bool fine = (share > 0 && share < 0.02) || (share > 0.99 && share < 1);
  return fmt::format("{:.{}f}%", 100 * share, fine ? 2 : 0);
}

}  // namespace fabscope::verdict
