#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fabscope/core/measurement.hpp"

namespace fabscope::report {

// Markup. Text becomes markup only by being escaped, so a host's name cannot turn into a tag.
class Html {
 public:
  Html() = default;
  Html(std::string_view text);
  Html(const std::string& text) : Html(std::string_view(text)) {}
  Html(const char* text) : Html(std::string_view(text)) {}
  // A coordinate.
  Html(double number);
  // A count, with thousands apart.
  template <std::integral Count>
  Html(Count count) : markup_(with_commas(std::to_string(count))) {}

  static Html trusted(std::string markup);
  // Puts `parts` in place of each {} of `pattern`, which is trusted.
  static Html filled(std::string_view pattern, const std::vector<Html>& parts);

  Html& operator+=(const Html& more);
  [[nodiscard]] const std::string& markup() const { return markup_; }
  [[nodiscard]] bool empty() const { return markup_.empty(); }

 private:
  static std::string with_commas(std::string digits);

  std::string markup_;
};

template <class... Parts>
Html html(const char* pattern, const Parts&... parts) {
  return Html::filled(pattern, {Html(parts)...});
}

// A heading that begins with '>' makes its column right-aligned. Nothing for no rows.
Html table(const std::vector<std::string>& headings, const std::vector<std::vector<Html>>& rows);
Html bullets(const std::vector<std::string>& items);
// Nothing for an empty body.
Html section(std::string_view id, std::string_view title, const Html& body);
Html hint(const Html& text);

// With its unit; a dash for NaN.
std::string figure_text(Test test, double value);
// "write_bw at 64 KiB"
std::string series_title(Test test, std::uint32_t size_bytes, Memory memory);

}  // namespace fabscope::report
