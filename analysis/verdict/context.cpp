#include "context.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "hardware.hpp"

namespace fabscope::verdict {

History::History(const RunSource& run)
    : first_round_(run.info().endpoints.size()), outages_(first_round_.size()) {
  for (const Event& event : run.events()) {
    if (event.kind == EventKind::soak_pass) soak_rounds_.push_back(event.round);
    if (event.kind == EventKind::resumed) {
      if (event.detail == "retest") retest_rounds_.push_back(event.round);
      silent_.clear();
    }
    if (event.endpoint >= first_round_.size()) continue;
    if (event.kind == EventKind::replaced) first_round_[event.endpoint] = event.round;
    if (event.kind == EventKind::rank_silent) silent_.insert(event.endpoint);
    std::optional<Outage>& outage = outages_[event.endpoint];
    if (event.kind == EventKind::port_down || event.kind == EventKind::set_aside)
      outage = {event.round, false};
    if (event.kind == EventKind::port_up || event.kind == EventKind::reinstated) outage = {event.round, true};
  }
  std::ranges::sort(retest_rounds_);
  std::ranges::sort(soak_rounds_);
}

std::uint16_t History::epoch(std::uint32_t round) const {
  if (retest_rounds_.empty()) return 0;
  return std::ranges::upper_bound(retest_rounds_, round) - retest_rounds_.begin();
}

Context::Context(const RunSource& source, const AnalysisOptions& given)
    : run(source),
      info(source.info()),
      options(given),
      spec(given.spec ? *given.spec : Spec{}),
      history(source),
      nominal_gbps(nominal_rates_gbps(info)),
      software(info.settings.measure.transport == Transport::tcp) {
  if (options.fabric) map.emplace(*options.fabric, info.endpoints);
  std::map<std::string_view, std::uint32_t> host_numbers;
  std::set<std::int32_t> seen_rails;
  for (EndpointId id = 0; id < info.endpoints.size(); ++id) {
    const Endpoint& port = endpoint(id);
    host_of.push_back(host_numbers.try_emplace(port.host, host_numbers.size()).first->second);
    ports_of_host.resize(host_numbers.size());
    if (port.rail == no_rail) continue;
    ports_of_host[host_of.back()].push_back(id);
    seen_rails.insert(port.rail);
    software = software || port.software;
  }
  rails.assign(seen_rails.begin(), seen_rails.end());
}

std::vector<std::string> Context::names(const std::vector<EndpointId>& ids) const {
  std::vector<std::string> result;
  for (const EndpointId id : ids) result.push_back(endpoint(id).name());
  return result;
}

std::vector<EndpointId> Context::endpoints_on(std::int32_t rail) const {
  std::vector<EndpointId> ids;
  for (EndpointId id = 0; id < info.endpoints.size(); ++id) {
    if (endpoint(id).rail == rail) ids.push_back(id);
  }
  return ids;
}

bool Context::superseded(EndpointId id, std::uint32_t round, const Activity& activity) const {
  return history.replaced_since(id, round) ||
         (activity.measured() && history.epoch(activity.last_ok_round) > history.epoch(round));
}

}  // namespace fabscope::verdict
