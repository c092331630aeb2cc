#include "plateaus.hpp"

#include <algorithm>

namespace fabscope::diagnosis {
namespace {

// A plateau is two steps wide, so that one of them holds a steady rate whole.
constexpr float step_height = 0.05F;
// Less of a shortfall is no collapse.
constexpr auto first_step = static_cast<std::size_t>(rungs[1] / step_height) + 1;

}  // namespace

void Plateaus::add(std::uint32_t round, Member partner, float level, float gbps, bool quiet) {
  if (std::exchange(last_round_, round) == round) return;
  const auto step = static_cast<std::size_t>(std::clamp(level / step_height, 0.0F, steps - 1.0F));
  ++steps_[step].readings[quiet ? 1 : 0];
  steps_[step].gbps_sum += gbps;
  for (; open_steps_ > step + 1; --open_steps_) steps_[open_steps_ - 1].current = {};
  open_steps_ = step + 1;
  for (std::size_t upper = std::max(step, first_step + 1) - 1; upper <= step; ++upper) {
    Step& own = steps_[upper];
    own.current.streak.add(round, partner, gbps);
    own.current.quiet += quiet ? 1 : 0;
    if (own.current.streak.length > own.longest.streak.length) own.longest = own.current;
  }
}

double Plateaus::readings_before(std::size_t step, bool quiet) const {
  double sum = 0;
  for (const Step& own : std::span(steps_).first(std::min(step, steps))) sum += own.readings[quiet ? 1 : 0];
  return sum;
}

Plateaus::Found Plateaus::most_surprising() const {
  Found best;
  for (std::size_t upper = first_step; upper < steps; ++upper) {
    const auto& [streak, quiet] = steps_[upper].longest;
    if (streak.length < threshold::confirming_rounds) continue;
    // With a step to spare on each side, so that a slow drift across an edge makes no plateau.
    const auto no_worse = [&](bool of_quiet) { return readings_before(upper + 3, of_quiet); };
    const auto alike = [&](bool of_quiet) {
      return no_worse(of_quiet) - readings_before(upper - 1, of_quiet);
    };
    // Only a disturbance puts a quiet pair there, unless it is there at other times too.
    const double quiet_chance = no_worse(true) > quiet ? (alike(true) - quiet) / (no_worse(true) - quiet) : 1;
    const double nats =
        streak_nats(streak.length - quiet, alike(false), no_worse(false)) -
        quiet * std::log(std::max(threshold::disturbed_share * threshold::alike_disturbances, quiet_chance));
    if (nats <= best.nats) continue;
    double gbps_sum = 0;
    for (const Step& better : std::span(steps_).first(upper - 1)) gbps_sum += better.gbps_sum;
    best = {&streak, nats, gbps_sum / (readings_before(upper - 1, false) + readings_before(upper - 1, true))};
  }
  return best;
}

}  // namespace fabscope::diagnosis
