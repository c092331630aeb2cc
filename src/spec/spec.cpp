#include "fabscope/spec/spec.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/input/table.hpp"
#include "setting_values.hpp"

namespace fabscope {
namespace {

using Setting = TomlSetting;

double gbps_of(const Setting& setting) { return number_of(setting, 0, 1e5); }
double link_gbps_of(const Setting& setting) { return number_of(setting, 1, 1e5); }
double microseconds_of(const Setting& setting) { return number_of(setting, 0.001, 1e9); }
std::uint32_t port_count_of(const Setting& setting) { return whole_number_of(setting, 1, 256); }

struct SpecKey {
  std::string_view section;
  std::string_view name;
  void (*read)(const Setting&, Spec&);
};

constexpr auto spec_keys = std::to_array<SpecKey>({
    {"", "name", [](const Setting& in, Spec& spec) { spec.name = text_of(in); }},
    {"cluster", "hosts", [](const Setting& in, Spec& spec) { spec.hosts = hosts_of(in); }},
    {"cluster", "ports_per_host",
     [](const Setting& in, Spec& spec) { spec.ports_per_host = port_count_of(in); }},
    {"cluster", "min_coverage", [](const Setting& in, Spec& spec) { spec.min_coverage = fraction_of(in); }},
    {"fabric", "oversubscription",
     [](const Setting& in, Spec& spec) { spec.oversubscription = oversubscription_of(in); }},
    {"fabric", "min_bisection_gbps",
     [](const Setting& in, Spec& spec) { spec.min_bisection_gbps = gbps_of(in); }},
    {"fabric", "routing", [](const Setting& in, Spec& spec) { spec.routing = routing_of(in); }},
    {"fabric", "service_level",
     [](const Setting& in, Spec& spec) { spec.service_level = whole_number_of(in, 0, 15); }},
    {"fabric", "traffic_class",
     [](const Setting& in, Spec& spec) { spec.traffic_class = whole_number_of(in, 0, 255); }},
    {"ports", "link_gbps", [](const Setting& in, Spec& spec) { spec.ports.link_gbps = link_gbps_of(in); }},
    {"ports", "firmware", [](const Setting& in, Spec& spec) { spec.ports.firmware = versions_of(in); }},
    {"ports", "max_bit_error_rate",
     [](const Setting& in, Spec& spec) { spec.max_bit_error_rate = number_of(in, 1e-20, 1e-6); }},
    {"bandwidth", "min_gbps", [](const Setting& in, Spec& spec) { spec.bandwidth.min_gbps = gbps_of(in); }},
    {"bandwidth", "min_fraction_of_link",
     [](const Setting& in, Spec& spec) { spec.bandwidth.min_fraction_of_link = fraction_of(in); }},
    {"bandwidth", "min_fraction_of_peers",
     [](const Setting& in, Spec& spec) { spec.bandwidth.min_fraction_of_peers = fraction_of(in); }},
    {"bandwidth", "min_loaded_gbps",
     [](const Setting& in, Spec& spec) { spec.bandwidth.min_loaded_gbps = gbps_of(in); }},
    {"latency", "max_us", [](const Setting& in, Spec& spec) { spec.latency.max_us = microseconds_of(in); }},
    {"latency", "max_ratio_to_peers",
     [](const Setting& in, Spec& spec) { spec.latency.max_ratio_to_peers = number_of(in, 1, 1e6); }},
    {"tail", "max_p99_us", [](const Setting& in, Spec& spec) { spec.tail.max_p99_us = microseconds_of(in); }},
    {"tail", "max_ratio_to_median",
     [](const Setting& in, Spec& spec) { spec.tail.max_ratio_to_median = number_of(in, 1, 1e6); }},
    {"gpu", "required", [](const Setting& in, Spec& spec) { spec.gpu.required = truth_of(in); }},
    {"gpu", "min_gbps", [](const Setting& in, Spec& spec) { spec.gpu.min_gbps = gbps_of(in); }},
    {"gpu", "min_fraction_of_link",
     [](const Setting& in, Spec& spec) { spec.gpu.min_fraction_of_link = fraction_of(in); }},
    {"gpu", "max_us", [](const Setting& in, Spec& spec) { spec.gpu.max_us = microseconds_of(in); }},
    {"group", "name", [](const Setting& in, Spec& spec) { spec.groups.back().name = text_of(in); }},
    {"group", "hosts", [](const Setting& in, Spec& spec) { spec.groups.back().hosts = hosts_of(in); }},
    {"group", "ports_per_host",
     [](const Setting& in, Spec& spec) { spec.groups.back().ports_per_host = port_count_of(in); }},
    {"group", "link_gbps",
     [](const Setting& in, Spec& spec) { spec.groups.back().ports.link_gbps = link_gbps_of(in); }},
    {"group", "firmware",
     [](const Setting& in, Spec& spec) { spec.groups.back().ports.firmware = versions_of(in); }},
    {"group", "min_gbps", [](const Setting& in, Spec& spec) { spec.groups.back().min_gbps = gbps_of(in); }},
    {"group", "min_loaded_gbps",
     [](const Setting& in, Spec& spec) { spec.groups.back().min_loaded_gbps = gbps_of(in); }},
    {"group", "max_us",
     [](const Setting& in, Spec& spec) { spec.groups.back().max_us = microseconds_of(in); }},
    {"group", "gpu_required",
     [](const Setting& in, Spec& spec) { spec.groups.back().gpu_required = truth_of(in); }},
});

const std::vector<std::string>& spec_sections() {
  static const std::vector<std::string> names{"cluster", "fabric", "ports",    "bandwidth", "latency",
                                              "tail",    "gpu",    "counters", "group"};
  return names;
}

// Letter case is free, and '-' or a blank stands for '_'.
std::string plain_key(std::string_view key) {
  std::string plain = lower_case(trim(key));
  std::replace_if(
      plain.begin(), plain.end(), [](char letter) { return letter == '-' || letter == ' '; }, '_');
  return plain;
}

std::string heading_of(std::string_view section) {
  return section == "group" ? "[[group]]" : fmt::format("[{}]", printable(section));
}

[[noreturn]] void fail_for_unknown_key(const Setting& setting) {
  const std::string section = plain_key(setting.section);
  std::vector<std::string> here;
  std::vector<std::string> anywhere;
  for (const SpecKey& key : spec_keys) {
    anywhere.emplace_back(key.name);
    if (key.section == section) here.emplace_back(key.name);
  }
  std::vector<std::string> headings;
  for (const std::string& name : spec_sections()) headings.push_back(heading_of(name));
  std::string advice = section.empty() ? "keys belong under one of " + join(headings, ", ")
                                       : "the keys there are " + join(here, ", ");
  const std::string meant = closest_word(plain_key(setting.key), anywhere);
  const auto home = std::ranges::find(spec_keys, meant, &SpecKey::name);
  if (std::ranges::count(here, meant) > 0) {
    advice = fmt::format("did you mean {}?", meant);
  } else if (home != spec_keys.end()) {
    advice = fmt::format("did you mean {} {}?", meant,
                         home->section.empty() ? "at the top" : "under " + heading_of(home->section));
  }
  setting.line.fail(fmt::format("unknown key {}{}; {}", excerpt(setting.key),
                                section.empty() ? "" : " in " + heading_of(section), advice));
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
  if (meant == plain_key(setting.key) && !meant.empty()) {
    if ((meant == "group") == (setting.type == Setting::Type::table_list)) return;
    setting.line.fail(fmt::format("write this heading as {}", heading_of(meant)));
  }
  setting.line.fail(fmt::format("unknown section {}; {}", excerpt(setting.key),
                                meant.empty() ? "the sections are " + join(spec_sections(), ", ")
                                              : "did you mean " + heading_of(meant) + "?"));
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

// `headings` has each group's line. A group without a name is called by its hosts.
void check_groups(const std::vector<Line>& headings, Spec& spec) {
  std::map<std::string, std::size_t> group_of_host;
  std::map<std::string, std::size_t> group_of_name;
  for (std::size_t index = 0; index < spec.groups.size(); ++index) {
    HostGroup& group = spec.groups[index];
    const Line& heading = headings[index];
    if (group.hosts.empty()) heading.fail("this group needs hosts, such as hosts = \"st[01-08]\"");
    if (trim(group.name).empty()) group.name = compress_hostlist(group.hosts);
    for (const std::string& host : group.hosts) {
      if (const auto [first, is_new] = group_of_host.emplace(host, index); !is_new) {
        heading.fail(fmt::format("{} is in the group on line {} already; a host has one group", excerpt(host),
                                 headings[first->second].number));
      }
    }
    if (const auto [first, is_new] = group_of_name.emplace(group.name, index); !is_new) {
      heading.fail(fmt::format("the group on line {} is named {} already", headings[first->second].number,
                               excerpt(group.name)));
    }
  }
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
  std::vector<Line> group_headings;
  for (const Setting& setting : read_toml_settings(strict)) {
    if (setting.section.empty() && setting.type == Setting::Type::table) {
      check_section(setting);
      continue;
    }
    if (setting.type == Setting::Type::table_list) {
      check_section(setting);
      spec.groups.emplace_back();
      group_headings.push_back(setting.line);
      continue;
    }
    const auto [first, is_new] = first_lines.emplace(
        fmt::format("{}.{}.{}", plain_key(setting.section), setting.entry, plain_key(setting.key)),
        setting.line.number);
    if (!is_new)
      setting.line.fail(fmt::format("{} is set on line {} already", excerpt(setting.key), first->second));
    apply_setting(setting, spec);
  }
  check_groups(group_headings, spec);
  if (first_lines.empty())
    fail_in(file.name,
            "the spec sets nothing; it is TOML, with lines such as min_gbps = 350 under [bandwidth]");
  return spec;
}

Spec read_spec(const std::string& path) { return parse_spec(read_text_file(path, max_spec_bytes)); }

HostTerms terms_of(const Spec& spec, const HostGroup* group) {
  HostTerms terms{spec.ports_per_host, spec.ports, spec.bandwidth.min_gbps, spec.bandwidth.min_loaded_gbps,
                  spec.latency.max_us};
  if (group == nullptr) return terms;
  if (group->ports_per_host) terms.ports_per_host = group->ports_per_host;
  if (group->ports.link_gbps) terms.ports.link_gbps = group->ports.link_gbps;
  if (!group->ports.firmware.empty()) terms.ports.firmware = group->ports.firmware;
  if (group->min_gbps) terms.min_gbps = group->min_gbps;
  if (group->min_loaded_gbps) terms.min_loaded_gbps = group->min_loaded_gbps;
  if (group->max_us) terms.max_us = group->max_us;
  terms.gpu_required = group->gpu_required;
  return terms;
}

}  // namespace fabscope
