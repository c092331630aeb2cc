#include "setting_values.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "fabscope/core/enum_names.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/input/table.hpp"

namespace fabscope {
namespace {

[[noreturn]] void fail_to_be(const TomlSetting& setting, std::string_view wanted) {
  std::string found;
  if (setting.type == TomlSetting::Type::number) found = fmt::format(", not {}", setting.number);
  if (setting.type == TomlSetting::Type::text) found = ", not the text " + excerpt(setting.texts.front());
  setting.line.fail(fmt::format("{} must be {}{}", printable(setting.key), wanted, found));
}

// NaN unless the setting is a number.
double number_or_nan(const TomlSetting& setting) {
  return setting.type == TomlSetting::Type::number ? setting.number : NAN;
}

double decimal_or_nan(std::string_view text) { return parse_decimal(text, DecimalMark::point).value_or(NAN); }

}  // namespace

const std::string& text_of(const TomlSetting& setting) {
  if (setting.type != TomlSetting::Type::text) fail_to_be(setting, "text in quotes");
  return setting.texts.front();
}

double number_of(const TomlSetting& setting, double least, double most) {
  const double number = number_or_nan(setting);
  if (!(number >= least && number <= most))
    fail_to_be(setting, fmt::format("a number from {} to {}", least, most));
  return number;
}

std::uint64_t whole_number_of(const TomlSetting& setting, std::uint64_t least, std::uint64_t most) {
  const double number = number_or_nan(setting);
  if (!(number >= static_cast<double>(least) && number <= static_cast<double>(most)) ||
      number != std::floor(number)) {
    fail_to_be(setting, fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<std::uint64_t>(number);
}

bool truth_of(const TomlSetting& setting) {
  if (setting.type != TomlSetting::Type::truth)
    setting.line.fail(fmt::format("{} must be true or false", setting.key));
  return setting.number != 0;
}

double fraction_of(const TomlSetting& setting) {
  double fraction = number_or_nan(setting);
  if (setting.type == TomlSetting::Type::text && trim(text_of(setting)).ends_with('%')) {
    fraction = decimal_or_nan(text_of(setting).substr(0, text_of(setting).rfind('%'))) / 100;
  }
  if (!(fraction >= 0 && fraction <= 1))
    fail_to_be(setting, "a fraction from 0 to 1, such as 0.9 or \"90%\"");
  return fraction;
}

double oversubscription_of(const TomlSetting& setting) {
  double ratio = number_or_nan(setting);
  if (setting.type == TomlSetting::Type::text) {
    const std::vector<std::string> sides = split(text_of(setting), ':');
    if (sides.size() == 2 && decimal_or_nan(sides[1]) > 0)
      ratio = decimal_or_nan(sides[0]) / decimal_or_nan(sides[1]);
  }
  if (!(ratio >= 1 && ratio <= 1000)) fail_to_be(setting, "a ratio from 1 to 1000, such as 2 or \"2:1\"");
  return ratio;
}

Routing routing_of(const TomlSetting& setting) {
  const std::optional<Routing> routing = setting.type == TomlSetting::Type::text
                                             ? from_name<Routing>(lower_case(trim(text_of(setting))))
                                             : std::nullopt;
  if (!routing) fail_to_be(setting, R"("static" or "adaptive")");
  return *routing;
}

std::vector<std::string> hosts_of(const TomlSetting& setting) {
  if (setting.type != TomlSetting::Type::text && setting.type != TomlSetting::Type::text_list) {
    fail_to_be(setting, "a hostlist in quotes, such as \"cn[001-128]\", or a list of them");
  }
  std::vector<std::string> hosts;
  try {
    hosts = expand_hostlist(join(setting.texts, ","));
  } catch (const InputError& error) {
    setting.line.fail(error.what());
  }
  if (hosts.empty())
    setting.line.fail(setting.entry == 0 ? "hosts is empty; leave it out to accept any hosts"
                                         : "hosts is empty");
  std::set<std::string> seen;
  std::erase_if(hosts, [&](const std::string& host) { return !seen.insert(host).second; });
  return hosts;
}

std::vector<std::string> versions_of(const TomlSetting& setting) {
  std::vector<std::string> versions;
  for (const std::string& text : setting.texts) {
    if (!trim(text).empty()) versions.emplace_back(trim(text));
  }
  const bool textual =
      setting.type == TomlSetting::Type::text || setting.type == TomlSetting::Type::text_list;
  if (!textual || versions.empty() || versions.size() != setting.texts.size())
    fail_to_be(setting, "a version in quotes, such as \"28.39.1002\", or a list of them");
  return versions;
}

}  // namespace fabscope
