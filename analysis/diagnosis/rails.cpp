#include <algorithm>

#include "detectors.hpp"

// A rail that is slow throughout has no outliers. Where its hardware sets no standard, the best like rail
// does.
namespace fabscope::diagnosis {
namespace {

// Imported names say no more about a port's type than its driver's prefix, such as "mlx5".
auto type_of_rail(const Context& context, std::int32_t rail) {
  const auto port = std::ranges::find_if(context.info.endpoints, [&](const Endpoint& one) {
    return one.rail == rail && one.state != PortState::missing;
  });
  return std::tuple(port->fabric, port->link_layer, port->software, port->board_id, port->speed_name,
                    port->device.substr(0, port->device.find_first_of("_0123456789")));
}

// As a logarithm.
double least_gap(const Context& context, const RailLevel& level, double like) {
  if (level.allowance > 0)
    return level.allowance * (is_latency(level.test) ? 1 : 0) + std::log(threshold::noisy_rail_ratio);
  if (!is_latency(level.test))
    return -std::log(context.spec.bandwidth.min_fraction_of_peers.value_or(threshold::rail_bandwidth_share));
  return std::log(context.spec.latency.max_ratio_to_peers.value_or(
      1 + std::max(threshold::rail_latency_excess, threshold::path_latency_us / like)));
}

}  // namespace

void compare_rails(const Context& context, Diagnosis& diagnosis) {
  for (const RailLevel& level : diagnosis.rail_levels) {
    const bool latency = is_latency(level.test);
    const auto gap = [&](double own, double like) { return std::log(latency ? own / like : like / own); };
    // The near pairs and the usual ones must agree, since two rails need not have the same tiers.
    const auto behind = [&](const RailLevel& other) {
      const bool alike = other.test == level.test && other.size_bytes == level.size_bytes &&
                         known(other.best) && known(level.best) &&
                         type_of_rail(context, other.rail) == type_of_rail(context, level.rail);
      return alike ? std::min(gap(level.best, other.best), gap(level.usual, other.usual)) : 0;
    };
    const RailLevel& best = *std::ranges::max_element(diagnosis.rail_levels, {}, behind);
    const double least = least_gap(context, level, best.usual);
    if (!(behind(best) >= least)) continue;
    const Clause clause = latency ? Clause::latency_ratio : Clause::fraction_of_peers;
    if (!level.confirmed) {
      std::ranges::copy(level.rechecks, std::back_inserter(diagnosis.rechecks));
      // What software reached a while ago is no standard now.
      if (context.software) std::ranges::copy(best.rechecks, std::back_inserter(diagnosis.rechecks));
      diagnosis.proofs.push_back(
          {{clause}, level.test, Direction::both, {}, context.endpoints_on(level.rail)});
      continue;
    }
    Hypothesis hypothesis{whole_rail(context, level.rail),
                          latency ? Symptom::latency : Symptom::slow,
                          latency ? Direction::none : Direction::both,
                          Extent::always,
                          Basis::like_rails,
                          {{clause, level.usual / best.usual, std::exp(latency ? least : -least)}},
                          level.test,
                          level.size_bytes,
                          level.usual,
                          best.usual};
    diagnosis.hypotheses.push_back(std::move(hypothesis));
  }
}

}  // namespace fabscope::diagnosis
