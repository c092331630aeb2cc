#include <algorithm>

#include "detectors.hpp"

// A short pattern may end between two flaps of a link. Old link downs convict nothing, since the cable may
// have been replaced since, but they say which ports to watch for as long as all pairs would have taken.
namespace fabscope::diagnosis {
namespace {

// The highest of the port's link-down counters before the run; NaN if it has none.
float link_downs_before(const PortCounters& port) {
  float downs = no_value;
  for (const auto& [name, track] : port) {
    if (track.meaning == Meaning::link_lost && track.last)
      downs = std::fmax(downs, static_cast<float>(*track.last - std::min(*track.last, track.rise)));
  }
  return downs;
}

}  // namespace

void watch_unsteady_links(Inquiry& inquiry) {
  const auto& [context, readings, layout] = inquiry.domain;
  if (!inquiry.for_retest || context.software || context.is_beside_host() || readings.members.empty()) return;
  const double rounds = std::ranges::max(readings.last_ok_round) + 1.0 - context.history.first_round();
  const double seconds = (readings.members.size() - 1 - rounds) *
                         std::max(context.info.settings.measure.duration_seconds, default_duration_seconds);
  std::vector<float> downs;
  Sample usual;
  for (const EndpointId id : readings.members)
    usual.add(downs.emplace_back(link_downs_before(inquiry.counters.of_port[id])));
  const double least_downs = usual.quantile(0.25) + threshold::old_link_downs;
  for (Member member = 0; member < downs.size() && seconds > 0; ++member) {
    if (!(downs[member] >= least_downs) ||
        context.endpoint(readings.members[member]).state != PortState::active)
      continue;
    for (const Member partner : partners_for(inquiry.domain, member, 1, [](Member) { return true; })) {
      inquiry.diagnosis.rechecks.push_back({.purpose = Recheck::Purpose::watch,
                                            .flows = {{readings.members[member], readings.members[partner]}},
                                            .seconds = seconds});
    }
  }
}

}  // namespace fabscope::diagnosis
