#include <algorithm>

#include "detectors.hpp"

// A short pattern may end between two flaps of a link. Old link downs convict nothing, since the cable may
// have been replaced since, but they say which ports to watch for as long as all pairs would have taken.
namespace fabscope::diagnosis {
namespace {

// Of the counters of a port's link downs, the one that had counted most before the run.
struct LinkHistory {
  float downs_before = no_value;
  double watched_seconds = 0;
};

LinkHistory history_of(const PortCounters& port) {
  LinkHistory history;
  for (const auto& [name, track] : port) {
    if (track.meaning != Meaning::link_lost || !track.compared || !track.last) continue;
    const auto before = static_cast<float>(*track.last - std::min(*track.last, track.rise));
    if (!(before <= history.downs_before)) history = {before, track.watched_seconds};
  }
  return history;
}

}  // namespace

void watch_unsteady_links(Inquiry& inquiry) {
  const auto& [context, readings, layout] = inquiry.domain;
  if (!inquiry.for_retest || context.software || context.is_beside_host()) return;
  std::vector<LinkHistory> histories;
  Sample downs;
  for (const EndpointId id : readings.members)
    downs.add(histories.emplace_back(history_of(inquiry.counters.of_port[id])).downs_before);
  const double least_downs = downs.quantile(0.25) + threshold::old_link_downs;
  const double all_pairs_seconds =
      (histories.size() - 1.0) *
      std::max(context.info.settings.measure.duration_seconds, default_duration_seconds);
  for (Member member = 0; member < histories.size(); ++member) {
    const double seconds = all_pairs_seconds - histories[member].watched_seconds;
    if (!(histories[member].downs_before >= least_downs) || seconds <= 0 ||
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
