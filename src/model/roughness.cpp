#include "roughness.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace fabscope::model {
namespace {

// Switches arbitrate between input ports, not flows, so a sender's luck lasts. Both are in natural
// logarithms.
constexpr double sender_weight_range = 0.3;
constexpr double passing_weight_deviation = 0.12;
// Buffers, virtual lanes and congestion control keep a victim above the rate of the flow that blocks it.
constexpr double least_blocking = 0.3;
constexpr double most_blocking = 0.9;
// A daemon wakes, or the firmware takes an interrupt.
constexpr double stalls_per_host_and_round = 0.002;
constexpr double least_stall = 2;
constexpr double most_stall = 10;
// Clocks and temperatures wander: the whole room's by this share, and each host's by as much again.
constexpr double drift_share = 0.015;
constexpr double least_drift_period_seconds = 10;
constexpr double most_drift_period_seconds = 120;
// Of each port's packets on RoCE, at most; pause frames come too late more often on a crowded path.
constexpr double most_stray_loss = 2e-7;
constexpr double crowded_loss_factor = 5;

enum class Trait : std::uint8_t { weight, stall, drift, loss };

Random draws_of(std::uint64_t seed, Trait trait, std::uint64_t part) {
  return Random(mix_bits(mix_bits(seed + static_cast<std::uint64_t>(trait)) + part));
}

std::uint64_t stage_of(const PlanSettings& plan) {
  return mix_bits(plan.seed) + (static_cast<std::uint64_t>(plan.pattern) << 8) +
         (static_cast<std::uint64_t>(plan.rails) << 16) +
         (static_cast<std::uint64_t>(plan.soak_seconds) << 24);
}

}  // namespace

Roughness::Roughness(const ModelSettings& settings, const PlanSettings& plan)
    : fabric_seed_(mix_bits(settings.seed + 3) ^ 3),
      run_seed_(mix_bits(fabric_seed_ + stage_of(plan))),
      lossy_(settings.routing == Routing::ecmp),
      noise_(run_seed_, 0) {}

double Roughness::weight(EndpointId src) {
  const double luck = 2 * draws_of(fabric_seed_, Trait::weight, src).uniform() - 1;
  return std::exp(sender_weight_range * luck + passing_weight_deviation * noise_.scatter());
}

double Roughness::blocking() { return std::lerp(least_blocking, most_blocking, noise_.uniform()); }

double Roughness::stall(std::uint32_t host, std::uint32_t round) const {
  Random random = draws_of(run_seed_, Trait::stall, std::uint64_t{host} << 32 | round);
  if (random.uniform() >= stalls_per_host_and_round) return 1;
  return least_stall * std::pow(most_stall / least_stall, random.uniform());
}

double Roughness::drift(std::uint64_t part, double seconds) const {
  Random random = draws_of(run_seed_, Trait::drift, part);
  const double period_seconds =
      std::lerp(least_drift_period_seconds, most_drift_period_seconds, random.uniform());
  return drift_share * (1 + std::sin(2 * std::numbers::pi * (seconds / period_seconds + random.uniform()))) /
         2;
}

double Roughness::slowdown(std::uint32_t src_host, std::uint32_t dst_host, std::uint32_t round,
                           double seconds) const {
  constexpr std::uint64_t room = UINT64_MAX;
  const double drifted = drift(room, seconds) + std::max(drift(src_host, seconds), drift(dst_host, seconds));
  return (1 + drifted) * std::max(stall(src_host, round), stall(dst_host, round));
}

double Roughness::stray_loss(EndpointId src, EndpointId dst, bool crowded) const {
  if (!lossy_) return 0;
  const auto at = [this](EndpointId id) {
    return most_stray_loss * draws_of(fabric_seed_, Trait::loss, id).uniform();
  };
  return (at(src) + at(dst)) * (crowded ? crowded_loss_factor : 1);
}

}  // namespace fabscope::model
