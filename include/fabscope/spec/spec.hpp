#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/input/text_file.hpp"

// An acceptance spec. Members are named as the file's keys; what the file leaves out is empty, and the
// analysis then uses its own default.
namespace fabscope {

enum class Routing : std::uint8_t { fixed, adaptive };
constexpr auto enum_names(Routing /*unused*/) { return std::array{"static", "adaptive"}; }

struct BandwidthLimits {
  std::optional<double> min_gbps;
  std::optional<double> min_fraction_of_link;   // of the payload rate that link, MTU and PCIe allow
  std::optional<double> min_fraction_of_peers;  // of what the best like pairs reach
  std::optional<double> min_loaded_gbps;        // a port's mean while all ports send at once
};

struct LatencyLimits {
  std::optional<double> max_us;              // a pair's median
  std::optional<double> max_ratio_to_peers;  // to what the best like pairs reach
};

// On a pair's 99th percentile of latency.
struct TailLimits {
  std::optional<double> max_p99_us;
  std::optional<double> max_ratio_to_median;  // to the same pair's median
};

struct PortLimits {
  std::optional<double> link_gbps;    // the rate that every link must have trained at
  std::vector<std::string> firmware;  // the versions that are allowed
};

// [gpu]: for readings from GPU memory, to which the other sections' figures do not apply.
struct GpuLimits {
  std::optional<bool> required;  // any of the limits implies it
  std::optional<double> min_gbps;
  std::optional<double> min_fraction_of_link;
  std::optional<double> max_us;

  [[nodiscard]] bool is_demanded() const {
    return required.value_or(min_gbps || min_fraction_of_link || max_us);
  }
};

// The figures that may differ between hosts.
struct HostTerms {
  std::optional<std::uint32_t> ports_per_host;
  PortLimits ports;
  std::optional<double> min_gbps;
  std::optional<double> min_loaded_gbps;
  std::optional<double> max_us;
  std::optional<bool> gpu_required;
};

// [[group]]: hosts with figures of their own. What a group leaves out is the cluster's.
struct HostGroup : HostTerms {
  std::string name;
  std::vector<std::string> hosts;  // expanded; no host is in two groups
};

struct Spec {
  std::string name;  // the file's own title, else its path

  // [cluster]
  std::vector<std::string> hosts;  // expanded, without repeats
  std::optional<std::uint32_t> ports_per_host;
  std::optional<double> min_coverage;  // the fraction of all pairs that must be measured

  // [fabric]
  std::optional<double> oversubscription;    // 2 for 2:1
  std::optional<double> min_bisection_gbps;  // the mean flow between random halves
  std::optional<Routing> routing;
  std::optional<std::uint8_t> service_level;
  std::optional<std::uint8_t> traffic_class;

  PortLimits ports;
  BandwidthLimits bandwidth;
  LatencyLimits latency;
  TailLimits tail;
  GpuLimits gpu;

  std::optional<double> max_bit_error_rate;  // [ports]

  // [counters]: the most that a port's counter may rise during the run, by its name in sysfs.
  std::map<std::string, std::uint64_t> counters;

  std::vector<HostGroup> groups;

  std::vector<std::string> notes;  // skipped lines, for the user
};

// Those of a host's group, else the cluster's. `group` is null for a host that is in none.
HostTerms terms_of(const Spec& spec, const HostGroup* group);

inline constexpr std::uint64_t max_spec_bytes = 4U << 20;

// These throw InputError with the line and, for a misspelt key, the key that was meant.
Spec read_spec(const std::string& path);
Spec parse_spec(const TextFile& file);

}  // namespace fabscope
