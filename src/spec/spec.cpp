#include "fabscope/spec/spec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "fabscope/core/enum_names.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/input/table.hpp"
#include "toml_settings.hpp"

namespace fabscope {
namespace {

using Setting = TomlSetting;
constexpr std::uint64_t max_spec_bytes = 4U << 20;

[[noreturn]] void fail_to_be(const Setting& setting, std::string_view wanted) {
  std::string found;
  if (setting.type == Setting::Type::number) found = fmt::format(", not {}", setting.number);
  if (setting.type == Setting::Type::text) found = ", not the text " + excerpt(setting.texts.front());
  setting.line.fail(fmt::format("{} must be {}{}", printable(setting.key), wanted, found));
}

const std::string& text_of(const Setting& setting) {
  if (setting.type != Setting::Type::text) fail_to_be(setting, "text in quotes");
  return setting.texts.front();
}

// NaN unless the setting is a number.
double number_or_nan(const Setting& setting) {
  return setting.type == Setting::Type::number ? setting.number : NAN;
}

double number_of(const Setting& setting, double least, double most) {
  const double number = number_or_nan(setting);
  if (!(number >= least && number <= most))
    fail_to_be(setting, fmt::format("a number from {} to {}", least, most));
  return number;
}

std::uint64_t whole_number_of(const Setting& setting, std::uint64_t least, std::uint64_t most) {
  const double number = number_or_nan(setting);
  if (!(number >= static_cast<double>(least) && number <= static_cast<double>(most)) ||
      number != std::floor(number)) {
    fail_to_be(setting, fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<std::uint64_t>(number);
}

double decimal_or_nan(std::string_view text) { return parse_decimal(text, DecimalMark::point).value_or(NAN); }

double fraction_of(const Setting& setting) {
  double fraction = number_or_nan(setting);
  if (setting.type == Setting::Type::text && trim(text_of(setting)).ends_with('%')) {
    fraction = decimal_or_nan(text_of(setting).substr(0, text_of(setting).rfind('%'))) / 100;
  }
  if (!(fraction >= 0 && fraction <= 1))
    fail_to_be(setting, "a fraction from 0 to 1, such as 0.9 or \"90%\"");
  return fraction;
}

double oversubscription_of(const Setting& setting) {
  double ratio = number_or_nan(setting);
  if (setting.type == Setting::Type::text) {
    const std::vector<std::string> sides = split(text_of(setting), ':');
    if (sides.size() == 2 && decimal_or_nan(sides[1]) > 0)
      ratio = decimal_or_nan(sides[0]) / decimal_or_nan(sides[1]);
  }
  if (!(ratio >= 1 && ratio <= 1000)) fail_to_be(setting, "a ratio from 1 to 1000, such as 2 or \"2:1\"");
  return ratio;
}

Routing routing_of(const Setting& setting) {
  const std::optional<Routing> routing = setting.type == Setting::Type::text
                                             ? from_name<Routing>(lower_case(trim(text_of(setting))))
                                             : std::nullopt;
  if (!routing) fail_to_be(setting, R"("static" or "adaptive")");
  return *routing;
}

std::vector<std::string> hosts_of(const Setting& setting) {
  if (setting.type != Setting::Type::text && setting.type != Setting::Type::text_list) {
    fail_to_be(setting, "a hostlist in quotes, such as \"cn[001-128]\", or a list of them");
  }
  std::vector<std::string> hosts;
  try {
    hosts = expand_hostlist(join(setting.texts, ","));
  } catch (const InputError& error) {
    setting.line.fail(error.what());
  }
  if (hosts.empty()) setting.line.fail("hosts is empty; leave it out to accept any hosts");
  std::set<std::string> seen;
  std::erase_if(hosts, [&](const std::string& host) { return !seen.insert(host).second; });
  return hosts;
}

struct SpecKey {
  std::string_view section;
  std::string_view name;
  void (*read)(const Setting&, Spec&);
};

constexpr auto spec_keys = std::to_array<SpecKey>({
    {"", "name", [](const Setting& in, Spec& spec) { spec.name = text_of(in); }},
    {"cluster", "hosts", [](const Setting& in, Spec& spec) { spec.hosts = hosts_of(in); }},
    {"cluster", "ports_per_host",
     [](const Setting& in, Spec& spec) { spec.ports_per_host = whole_number_of(in, 1, 256); }},
    {"cluster", "min_coverage", [](const Setting& in, Spec& spec) { spec.min_coverage = fraction_of(in); }},
    {"fabric", "oversubscription",
     [](const Setting& in, Spec& spec) { spec.oversubscription = oversubscription_of(in); }},
    {"fabric", "routing", [](const Setting& in, Spec& spec) { spec.routing = routing_of(in); }},
    {"fabric", "service_level",
     [](const Setting& in, Spec& spec) { spec.service_level = whole_number_of(in, 0, 15); }},
    {"fabric", "traffic_class",
     [](const Setting& in, Spec& spec) { spec.traffic_class = whole_number_of(in, 0, 255); }},
    {"bandwidth", "min_gbps",
     [](const Setting& in, Spec& spec) { spec.bandwidth.min_gbps = number_of(in, 0, 1e5); }},
    {"bandwidth", "min_fraction_of_link",
     [](const Setting& in, Spec& spec) { spec.bandwidth.min_fraction_of_link = fraction_of(in); }},
    {"bandwidth", "min_fraction_of_peers",
     [](const Setting& in, Spec& spec) { spec.bandwidth.min_fraction_of_peers = fraction_of(in); }},
    {"latency", "max_us",
     [](const Setting& in, Spec& spec) { spec.latency.max_us = number_of(in, 0.001, 1e9); }},
    {"latency", "max_ratio_to_peers",
     [](const Setting& in, Spec& spec) { spec.latency.max_ratio_to_peers = number_of(in, 1, 1e6); }},
    {"tail", "max_p99_us",
     [](const Setting& in, Spec& spec) { spec.tail.max_p99_us = number_of(in, 0.001, 1e9); }},
    {"tail", "max_ratio_to_median",
     [](const Setting& in, Spec& spec) { spec.tail.max_ratio_to_median = number_of(in, 1, 1e6); }},
});

const std::vector<std::string>& spec_sections() {
  static const std::vector<std::string> names{"cluster", "fabric", "bandwidth",
                                              "latency", "tail",   "counters"};
  return names;
}

// Letter case is free, and '-' or a blank stands for '_'.
std::string plain_key(std::string_view key) {
  std::string plain = lower_case(trim(key));
  std::replace_if(
      plain.begin(), plain.end(), [](char letter) { return letter == '-' || letter == ' '; }, '_');
  return plain;
}

[[noreturn]] void fail_for_unknown_key(const Setting& setting) {
  const std::string section = plain_key(setting.section);
  std::vector<std::string> here;
  std::vector<std::string> anywhere;
  for (const SpecKey& key : spec_keys) {
    anywhere.emplace_back(key.name);
    if (key.section == section) here.emplace_back(key.name);
  }
  const std::string meant = closest_word(plain_key(setting.key), anywhere);
  std::string advice = section.empty() ? "keys belong under one of [" + join(spec_sections(), "], [") + "]"
                                       : "the keys there are " + join(here, ", ");
  for (const SpecKey& key : spec_keys) {
    if (key.name != meant) continue;
    const std::string place = key.section.empty() ? " at the top" : fmt::format(" under [{}]", key.section);
    advice = fmt::format("did you mean {}{}?", meant, key.section == section ? "" : place);
  }
  setting.line.fail(fmt::format("unknown key {}{}; {}", excerpt(setting.key),
                                section.empty() ? "" : " in [" + printable(section) + "]", advice));
}

// Drivers add counters of their own, so only a slip in one of the standard names can be told.
std::string counter_name_of(const Setting& setting) {
  static const std::vector<std::string> standard{"symbol_error",
                                                 "link_downed",
                                                 "link_error_recovery",
                                                 "local_link_integrity_errors",
                                                 "excessive_buffer_overrun_errors",
                                                 "port_rcv_errors",
                                                 "port_rcv_remote_physical_errors",
                                                 "port_rcv_switch_relay_errors",
                                                 "port_rcv_constraint_errors",
                                                 "port_rcv_data",
                                                 "port_rcv_packets",
                                                 "port_xmit_constraint_errors",
                                                 "port_xmit_discards",
                                                 "port_xmit_wait",
                                                 "port_xmit_data",
                                                 "port_xmit_packets",
                                                 "VL15_dropped"};
  std::string meant = closest_word(plain_key(setting.key), standard);
  if (meant.empty()) return setting.key;
  if (plain_key(meant) == plain_key(setting.key)) return meant;
  setting.line.fail(fmt::format("unknown counter {}; did you mean {}?", excerpt(setting.key), meant));
}

void check_section(const Setting& setting) {
  const std::string meant = closest_word(plain_key(setting.key), spec_sections());
  if (meant == plain_key(setting.key) && !meant.empty()) return;
  setting.line.fail(fmt::format(
      "unknown section {}; {}", excerpt(setting.key),
      meant.empty() ? "the sections are " + join(spec_sections(), ", ") : "did you mean [" + meant + "]?"));
}

void apply_setting(const Setting& setting, Spec& spec) {
  const std::string section = plain_key(setting.section);
  const std::string name = plain_key(setting.key);
  for (const SpecKey& key : spec_keys) {
    if (key.section == section && key.name == name) return key.read(setting, spec);
  }
  if (section != "counters") fail_for_unknown_key(setting);
  for (const SpecKey& key : spec_keys) {
    if (key.name == name) fail_for_unknown_key(setting);
  }
  spec.counters[counter_name_of(setting)] = whole_number_of(setting, 0, 1ULL << 53);
}

// "max_us = 2,5" with its comma as a point. "1,000" stays, for the parser to refuse: it could be either.
std::string with_decimal_point(std::string_view line) {
  std::string text(line);
  const std::size_t equals = line.find_first_of("=#");
  if (equals == std::string_view::npos || line[equals] == '#') return text;
  const std::string_view value = trim(line.substr(equals + 1, line.find('#') - equals - 1));
  if (value.find('.') == std::string_view::npos && parse_decimal(value, DecimalMark::comma) &&
      !parse_decimal(value, DecimalMark::point)) {
    std::replace(text.begin() + equals, text.end(), ',', '.');
  }
  return text;
}

// Leaves out a title above the first key and a pasted block's fences, and keeps the line numbers.
TextFile as_strict_toml(const TextFile& file, std::vector<std::string>& notes) {
  TextFile strict{.name = file.name};
  SkippedLines skipped;
  bool begun = false;
  for_each_line(file, [&](const Line& line) {
    const std::string_view text = trim(line.text);
    const bool content = !text.empty() && !text.starts_with('#');
    begun = begun || (content && (text.starts_with('[') || text.find('=') != std::string_view::npos));
    const bool foreign = (content && !begun) || text.starts_with("```");
    if (foreign) skipped.add(line);
    strict.text.append(foreign ? "" : with_decimal_point(line.text)).push_back('\n');
  });
  skipped.report("a setting", notes);
  return strict;
}

}  // namespace

Spec parse_spec(const TextFile& file) {
  Spec spec{.name = file.name};
  const TextFile strict = as_strict_toml(file, spec.notes);
  std::map<std::string, std::size_t> first_lines;
  for (const Setting& setting : read_toml_settings(strict)) {
    if (setting.section.empty() && setting.type == Setting::Type::table) {
      check_section(setting);
      continue;
    }
    const auto [first, is_new] =
        first_lines.emplace(plain_key(setting.section) + '.' + plain_key(setting.key), setting.line.number);
    if (!is_new)
      setting.line.fail(fmt::format("{} is set on line {} already", excerpt(setting.key), first->second));
    apply_setting(setting, spec);
  }
  if (first_lines.empty())
    fail_in(file.name,
            "the spec sets nothing; it is TOML, with lines such as min_gbps = 350 under [bandwidth]");
  return spec;
}

Spec read_spec(const std::string& path) { return parse_spec(read_text_file(path, max_spec_bytes)); }

}  // namespace fabscope
