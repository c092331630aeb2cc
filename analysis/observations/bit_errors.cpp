#include "fabscope/observations/bit_errors.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "fabscope/core/ethernet.hpp"
#include "fabscope/observations/thresholds.hpp"

namespace fabscope::observed {
namespace {

// The highest mean of which `count` is still a likely draw, with 95% confidence (Wilson and Hilferty). 3 for
// 0.
double poisson_upper_bound(double count) {
  constexpr double deviations = 1.645;
  const double next = count + 1;
  return next * std::pow(1 - 1 / (9 * next) + deviations / (3 * std::sqrt(next)), 3);
}

double bits_received(const PortCounters& port) {
  for (const auto& [name, track] : port) {
    if (track.meaning == Meaning::received_words && track.compared && !track.saturated)
      return 32.0 * track.rise;
  }
  // Some drivers show one queue's bytes under each of its priorities, so these are not added up.
  double most = 0;
  for (const auto& [name, track] : port) {
    if (track.meaning == Meaning::received_bytes) most = std::max(most, 8.0 * track.rise);
  }
  return most;
}

}  // namespace

std::uint64_t allowed_bit_errors(const Spec& spec, double link_gbps, double seconds) {
  const double bits = (link_gbps > 0 ? link_gbps : threshold::unknown_link_gbps) * 1e9 * seconds;
  const double mean = spec.max_bit_error_rate.value_or(threshold::bit_error_rate) * bits;
  // A Poisson quantile, with the correction for its skew.
  constexpr double deviations = threshold::noise_deviations;
  constexpr double most = 1e18;
  return static_cast<std::uint64_t>(
      std::fmin(most, mean + deviations * std::sqrt(mean) + (deviations * deviations - 1) / 6));
}

bool hides_link_errors(const PortCounters& port) {
  return std::ranges::any_of(port, [](const auto& entry) {
    const Track& track = entry.second;
    return track.saturated && (track.meaning == Meaning::damaged || track.meaning == Meaning::link_lost);
  });
}

std::optional<double> supported_bit_error_rate(const Context& context, EndpointId id,
                                               const PortCounters& port) {
  const Endpoint& endpoint = context.endpoint(id);
  if (endpoint.software || context.info.loopback || hides_link_errors(port)) return std::nullopt;
  double errors = 0;
  double link_seconds = 0;
  std::set<std::string_view> cables;
  for (const auto& [name, track] : port) {
    if (track.bit_errors == BitErrors::none || !track.compared) continue;
    // One wrong bit shows in several counters.
    errors = std::max<double>(errors, track.rise);
    cables.insert(std::string_view(name).substr(0, name.size() - without_member(name).size()));
    // On Ethernet, `symbol_error` need not count anything.
    const bool real = endpoint.link_layer == LinkLayer::infiniband || ethernet_counter(without_member(name));
    if (track.bit_errors == BitErrors::on_the_link && real)
      link_seconds = std::max(link_seconds, track.watched_seconds);
  }
  if (cables.size() > 1) cables.erase("");
  const double bits = link_seconds > 0 ? endpoint.rate_gbps * 1e9 * link_seconds : bits_received(port);
  if (cables.empty() || bits <= 0) return std::nullopt;
  return poisson_upper_bound(errors) / (bits / cables.size());
}

}  // namespace fabscope::observed
