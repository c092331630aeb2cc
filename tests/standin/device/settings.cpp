#include "settings.hpp"

#include <fnmatch.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string_view>
#include <utility>

namespace standin {
namespace {

constexpr std::pair<std::string_view, uint32_t Quirks::*> quirk_names[] = {
    {"pkey", &Quirks::pkey},
    {"pkey_index", &Quirks::pkey_index},
    {"grh", &Quirks::grh},
    {"initiator_depth", &Quirks::initiator_depth},
    {"responder_depth", &Quirks::responder_depth},
    {"inline_bytes", &Quirks::inline_bytes},
    {"iwarp_sink", &Quirks::iwarp_sink},
    {"no_atomics", &Quirks::no_atomics},
    {"no_uc", &Quirks::no_uc},
    {"unordered", &Quirks::unordered},
    {"no_relaxed_ordering", &Quirks::no_relaxed_ordering},
    {"width", &Quirks::width},
    {"speed", &Quirks::speed},
    {"mtu", &Quirks::mtu},
    {"isolated", &Quirks::isolated},
    {"serial", &Quirks::serial},
    {"reversed", &Quirks::reversed},
    {"patience_us", &Quirks::patience_us},
    {"vendor_id", &Quirks::vendor_id},
    {"part_id", &Quirks::part_id},
    {"cleans_queues", &Quirks::cleans_queues},
    {"ece", &Quirks::ece},
    {"needs_ece", &Quirks::needs_ece},
    {"absent", &Quirks::absent},
    {"down", &Quirks::down},
    {"down_after", &Quirks::down_after},
    {"no_sm", &Quirks::no_sm},
    {"cut", &Quirks::cut},
    {"cut_after", &Quirks::cut_after},
    {"path_mtu", &Quirks::path_mtu},
    {"corrupt", &Quirks::corrupt},
    {"corrupt_every", &Quirks::corrupt_every},
    {"stall_side", &Quirks::stall_side},
    {"lose_every", &Quirks::lose_every},
    {"mbps", &Quirks::mbps},
    {"no_dmabuf", &Quirks::no_dmabuf},
    {"no_peermem", &Quirks::no_peermem},
    {"gpu_mbps", &Quirks::gpu_mbps},
    {"gpu_refuses", &Quirks::gpu_refuses},
    {"gpu_corrupt", &Quirks::gpu_corrupt},
};

uint32_t parse_number(const std::string& text) {
  char* end = nullptr;
  const auto value = std::strtoul(text.c_str(), &end, 0);
  if (text.empty() || *end != '\0') give_up("'" + text + "' is not a number");
  return static_cast<uint32_t>(value);
}

void apply_setting(const std::string& setting, Quirks& quirks) {
  const size_t equals = setting.find('=');
  for (const auto& [name, field] : quirk_names) {
    if (name != setting.substr(0, equals)) continue;
    quirks.*field = equals == std::string::npos ? 1 : parse_number(setting.substr(equals + 1));
    return;
  }
  give_up("STANDIN_QUIRKS: there is no quirk '" + setting + "'");
}

}  // namespace

void give_up(const std::string& message) {
  std::fprintf(stderr, "stand-in device: %s\n", message.c_str());
  std::abort();
}

uint32_t number_from_environment(const char* name, uint32_t fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? parse_number(text) : fallback;
}

std::string chosen_host_name() {
  if (const char* name = std::getenv("STANDIN_HOST")) return name;
  const uint32_t ranks_per_host = number_from_environment("STANDIN_RANKS_PER_HOST", 0);
  if (const char* name = std::getenv("SLURMD_NODENAME"); name != nullptr && ranks_per_host == 0) return name;
  for (const char* variable : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    if (std::getenv(variable) == nullptr) continue;
    const uint32_t number = number_from_environment(variable, 0) / std::max(ranks_per_host, 1U) + 1;
    return (number < 10 ? "node0" : "node") + std::to_string(number);
  }
  return "";
}

Quirks quirks_of(const std::string& endpoint) {
  Quirks quirks;
  Quirks of_other_ports;
  const char* text = std::getenv("STANDIN_QUIRKS");
  std::istringstream rules(text != nullptr ? text : "");
  for (std::string rule; std::getline(rules, rule, ';');) {
    std::istringstream words(rule);
    std::string pattern;
    words >> pattern;
    if (pattern.find('/') == std::string::npos) pattern += "/*";
    if (pattern.find(':') == std::string::npos) pattern += ":*";
    const bool matches = fnmatch(pattern.c_str(), endpoint.c_str(), 0) == 0;
    for (std::string setting; words >> setting;) apply_setting(setting, matches ? quirks : of_other_ports);
  }
  return quirks;
}

}  // namespace standin

extern "C" int gethostname(char* name, size_t length) noexcept {
  std::string host = standin::chosen_host_name();
  if (utsname system{}; host.empty() && uname(&system) == 0) host = system.nodename;
  if (host.size() >= length) {
    errno = ENAMETOOLONG;
    return -1;
  }
  std::memcpy(name, host.c_str(), host.size() + 1);
  return 0;
}
