#include "fabscope/core/hostlist.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <tuple>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::size_t max_index_digits = 18;  // fits 64 bits with room to add

struct IndexRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::size_t width = 0;  // padded with zeros to this many digits
};

// Literal text and the bracket group after it, if there is one.
struct NamePart {
  std::string_view text;
  std::vector<IndexRange> ranges;
};
using NamePattern = std::vector<NamePart>;

std::uint64_t index_value(std::string_view digits) {
  std::uint64_t value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

std::string padded_index(std::uint64_t index, std::size_t width) {
  std::string digits = std::to_string(index);
  return digits.insert(0, width - std::min(width, digits.size()), '0');
}

class HostlistParser {
 public:
  HostlistParser(std::string_view hostlist, std::size_t max_hosts)
      : whole_(hostlist), rest_(hostlist), max_hosts_(max_hosts) {}

  std::vector<NamePattern> parse() {
    std::vector<NamePattern> patterns;
    std::size_t hosts = 0;
    for (;;) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(", \t\r\n"), rest_.size()));
      if (rest_.empty()) return patterns;
      patterns.push_back(take_pattern());
      hosts += count_hosts(patterns.back());
      check_count(hosts);
    }
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    constexpr std::size_t shown = 60;
    throw InputError(fmt::format("the hostlist '{}{}' {}", printable(whole_.substr(0, shown)),
                                 whole_.size() > shown ? "..." : "", cause));
  }

  void check_count(std::uint64_t hosts) const {
    if (hosts > max_hosts_) fail(fmt::format("expands beyond the limit of {} hosts", max_hosts_));
  }

  NamePattern take_pattern() {
    NamePattern pattern;
    std::size_t name_bytes = 0;
    for (;;) {
      NamePart& part = pattern.emplace_back();
      part.text = rest_.substr(0, rest_.find_first_of("[], \t\r\n"));
      rest_.remove_prefix(part.text.size());
      if (rest_.starts_with(']')) fail("has a ']' without its '['");
      if (rest_.starts_with('[')) part.ranges = take_group();
      std::size_t digits = 0;
      for (const IndexRange& range : part.ranges) {
        digits = std::max(digits, padded_index(range.last, range.width).size());
      }
      name_bytes += part.text.size() + digits;
      if (name_bytes > max_host_name_bytes) {
        fail(fmt::format("has a name beyond the limit of {} bytes", max_host_name_bytes));
      }
      if (part.ranges.empty()) return pattern;
    }
  }

  std::vector<IndexRange> take_group() {
    const std::size_t close = rest_.find_first_of("[]", 1);
    if (close == std::string_view::npos) fail("has a '[' without its ']'");
    if (rest_[close] == '[') fail("nests brackets, which Slurm does not allow");
    const std::string_view group = rest_.substr(1, close - 1);
    rest_.remove_prefix(close + 1);
    check_count(std::count(group.begin(), group.end(), ','));
    std::vector<IndexRange> ranges;
    for (const std::string& range : split(group, ',')) ranges.push_back(parse_range(range));
    return ranges;
  }

  [[nodiscard]] IndexRange parse_range(std::string_view text) const {
    const std::size_t dash = text.find('-');
    const std::string_view first = trim(text.substr(0, dash));
    const std::string_view last = dash == std::string_view::npos ? first : trim(text.substr(dash + 1));
    for (const std::string_view digits : {first, last}) {
      if (digits.empty() || digits.find_first_not_of(decimal_digits) != std::string_view::npos) {
        fail(fmt::format("has '{}' where a number or a range such as 1-16 belongs",
                         printable(text.substr(0, 40))));
      }
      if (digits.size() > max_index_digits)
        fail(fmt::format("has a number of over {} digits", max_index_digits));
    }
    const IndexRange range{.first = index_value(first), .last = index_value(last), .width = first.size()};
    if (range.first > range.last) fail(fmt::format("has the range {}-{}, which runs backwards", first, last));
    return range;
  }

  [[nodiscard]] std::size_t count_hosts(const NamePattern& pattern) const {
    std::uint64_t hosts = 1;
    for (const NamePart& part : pattern) {
      std::uint64_t choices = 0;
      for (const IndexRange& range : part.ranges) check_count(choices += range.last - range.first + 1);
      check_count(hosts *= std::max<std::uint64_t>(choices, 1));
    }
    return hosts;
  }

  std::string_view whole_;
  std::string_view rest_;
  std::size_t max_hosts_;
};

void expand_pattern(const NamePattern& pattern, std::size_t part, std::string name,
                    std::vector<std::string>& hosts) {
  name += pattern[part].text;
  for (const IndexRange& range : pattern[part].ranges) {
    for (std::uint64_t index = range.first; index <= range.last; ++index) {
      expand_pattern(pattern, part + 1, name + padded_index(index, range.width), hosts);
    }
  }
  if (pattern[part].ranges.empty()) hosts.push_back(std::move(name));
}

// Only a final number is folded: older Slurm releases refuse text after the brackets.
struct NumberedName {
  std::string_view stem;
  std::string_view digits;

  explicit NumberedName(std::string_view name)
      : stem(name.substr(0, name.find_last_not_of(decimal_digits) + 1)) {
    if (name.size() - stem.size() > max_index_digits) stem = name;
    digits = name.substr(stem.size());
  }

  bool operator<(const NumberedName& other) const {
    if (stem != other.stem) return natural_less(stem, other.stem);
    return std::tuple(digits.size(), digits) < std::tuple(other.digits.size(), other.digits);
  }
};

// "1-3,7" for sorted names of one stem.
std::string fold_indices(const NumberedName* name, const NumberedName* end) {
  std::vector<std::string> ranges;
  while (name != end) {
    const std::string_view first = name->digits;
    std::string_view last = first;
    while (++name != end && name->digits == padded_index(index_value(last) + 1, first.size()))
      last = name->digits;
    ranges.push_back(first == last ? std::string(first) : fmt::format("{}-{}", first, last));
  }
  return join(ranges, ",");
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view hostlist, std::size_t max_hosts) {
  std::vector<std::string> hosts;
  for (const NamePattern& pattern :
       HostlistParser(hostlist, std::min(max_hosts, max_hostlist_hosts)).parse()) {
    expand_pattern(pattern, 0, {}, hosts);
  }
  return hosts;
}

std::string compress_hostlist(std::vector<std::string> hosts) {
  std::sort(hosts.begin(), hosts.end());
  hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
  std::vector<NumberedName> names;
  for (const std::string& host : hosts) names.emplace_back(host);
  std::sort(names.begin(), names.end());

  std::vector<std::string> items;
  for (std::size_t first = 0, end = 0; first < names.size(); first = end) {
    const NumberedName& name = names[first];
    end = first + 1;
    while (!name.digits.empty() && end < names.size() && names[end].stem == name.stem) ++end;
    items.push_back(end == first + 1
                        ? fmt::format("{}{}", name.stem, name.digits)
                        : fmt::format("{}[{}]", name.stem, fold_indices(&name, names.data() + end)));
  }
  return join(items, ",");
}

std::string short_host_name(const std::string& host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
  return lower_case(is_address ? host : host.substr(0, host.find('.')));
}

}  // namespace fabscope
