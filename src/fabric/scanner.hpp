#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fabscope {

// Reads a line from left to right. Every step skips blanks first, and takes nothing if it does not match.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] std::string_view rest() {
    while (!rest_.empty()) {
      // A terminal's log keeps its colour codes.
      const std::size_t blank = rest_.starts_with("\x1b[") ? rest_.substr(0, 16).find_first_of("mK") + 1
                                : rest_[0] == ' ' || rest_[0] == '\t' ? 1
                                                                      : 0;
      if (blank == 0) break;
      rest_.remove_prefix(blank);
    }
    return rest_;
  }

  // `lower` matches in any letter case.
  bool take(std::string_view lower) {
    if (!starts_with(rest(), lower)) return false;
    rest_.remove_prefix(lower.size());
    return true;
  }

  // Moves behind the first `lower`.
  bool skip_past(std::string_view lower) {
    for (std::string_view text = rest_; !text.empty(); text.remove_prefix(1)) {
      if (!starts_with(text, lower)) continue;
      rest_ = text.substr(lower.size());
      return true;
    }
    return false;
  }

  std::string_view word() {
    const std::string_view text = rest().substr(0, rest().find_first_of(" \t"));
    rest_.remove_prefix(text.size());
    return text;
  }

  std::optional<std::uint64_t> decimal() { return number(10); }
  // With or without "0x".
  std::optional<std::uint64_t> hexadecimal() {
    Scanner trial = *this;
    trial.take("0x");
    const std::optional<std::uint64_t> value = trial.number(16);
    if (value) *this = trial;
    return value;
  }

  // Up to the next double quote.
  std::optional<std::string_view> quoted() { return quoted_up_to(rest().find('"', 1)); }
  // Up to the line's last double quote: node descriptions may hold quotes themselves.
  std::optional<std::string_view> quoted_to_last() { return quoted_up_to(rest().rfind('"')); }

 private:
  static bool starts_with(std::string_view text, std::string_view lower) {
    if (text.size() < lower.size()) return false;
    for (std::size_t at = 0; at < lower.size(); ++at) {
      const char letter = text[at] >= 'A' && text[at] <= 'Z' ? text[at] + ('a' - 'A') : text[at];
      if (letter != lower[at]) return false;
    }
    return true;
  }

  std::optional<std::uint64_t> number(int base) {
    const std::string_view text = rest();
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    if (error != std::errc()) return std::nullopt;
    rest_.remove_prefix(end - text.data());
    return value;
  }

  std::optional<std::string_view> quoted_up_to(std::size_t close) {
    if (!rest_.starts_with('"') || close == 0 || close == std::string_view::npos) return std::nullopt;
    const std::string_view text = rest_.substr(1, close - 1);
    rest_.remove_prefix(close + 1);
    return text;
  }

  std::string_view rest_;
};

}  // namespace fabscope
