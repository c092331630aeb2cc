#include "missed_probes.hpp"

#include <algorithm>

namespace fabscope::plan {
namespace {

// Shared among the ports, so that a small fabric can report a long outage.
constexpr double misses_kept_at_once = 16384;
constexpr double least_misses_per_port = 2;
constexpr double renewals_in_a_soak = 4;

}  // namespace

MissedProbes::MissedProbes(const RunInfo& run)
    : endpoints_(run.endpoints),
      most_per_port_(std::max(least_misses_per_port,
                              misses_kept_at_once / std::max<std::size_t>(1, run.endpoints.size()))),
      renewed_per_second_(run.settings.plan.soak_seconds > 0
                              ? renewals_in_a_soak * most_per_port_ / run.settings.plan.soak_seconds
                              : 0),
      allowances_(run.endpoints.size()) {}

double MissedProbes::spent_by(EndpointId id, double seconds) {
  Allowance& allowance = allowances_[id];
  allowance = {std::max(0.0, allowance.spent - renewed_per_second_ * (seconds - allowance.at_seconds)),
               seconds};
  return allowance.spent;
}

void MissedProbes::note_miss(const Pair& pair, std::uint32_t round, double seconds) {
  const EndpointId charged =
      spent_by(pair.first, seconds) <= spent_by(pair.second, seconds) ? pair.first : pair.second;
  if (allowances_[charged].spent + 1 > most_per_port_) return;
  ++allowances_[charged].spent;
  unanswered_[unordered_key(pair.first, pair.second)].push_back({round, seconds, charged});
}

void MissedProbes::note_answer(const Pair& pair, std::vector<Event>& events) {
  if (unanswered_.empty()) return;
  const auto found = unanswered_.find(unordered_key(pair.first, pair.second));
  if (found == unanswered_.end()) return;
  for (const Miss& miss : found->second) {
    for (const auto& [end, partner] :
         {std::pair(pair.first, pair.second), std::pair(pair.second, pair.first)})
      events.push_back({EventKind::missed_probe, end, miss.round, miss.seconds, endpoints_[partner].name()});
  }
  unanswered_.erase(found);
}

void MissedProbes::forget(const Pair& pair) {
  const auto found = unanswered_.find(unordered_key(pair.first, pair.second));
  if (found == unanswered_.end()) return;
  for (const Miss& miss : found->second) --allowances_[miss.charged].spent;
  unanswered_.erase(found);
}

}  // namespace fabscope::plan
