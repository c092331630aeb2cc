#include "fabscope/observations/traces.hpp"

#include <algorithm>
#include <sstream>

#include "fabscope/core/text.hpp"

namespace fabscope::observed {
namespace {

void add_trace(const Event& event, TracedFlow& flow) {
  std::vector<std::string> hops = event.hops.empty() ? std::vector<std::string>{} : split(event.hops, ' ');
  flow.length = std::max(flow.length, hops.size());
  hops.erase(std::ranges::find(hops, "*"), hops.end());
  if (flow.traces++ == 0) flow.first_round = event.round;
  const auto [known, now] = std::ranges::mismatch(flow.hops, hops);
  flow.varies = flow.varies || (known != flow.hops.end() && now != hops.end());
  if (hops.size() > flow.hops.size()) flow.hops = std::move(hops);
  if (event.detail.empty()) return;
  flow.times.clear();
  std::istringstream words(event.detail);
  HopTime time;
  for (char slash = 0; words >> time.quiet_us >> slash >> time.loaded_us;) flow.times.push_back(time);
}

}  // namespace

TracedFlows read_traces(const Context& context, const std::vector<EndpointId>& members) {
  TracedFlows flows;
  for (const Event& event : context.run.events()) {
    if (event.kind != EventKind::traced || !std::ranges::binary_search(members, event.endpoint) ||
        !std::ranges::binary_search(members, event.partner) ||
        context.history.is_past(event.endpoint, event.round) ||
        context.history.is_past(event.partner, event.round))
      continue;
    const auto member = [&](EndpointId id) -> Member {
      return std::ranges::lower_bound(members, id) - members.begin();
    };
    add_trace(event, flows[{member(event.endpoint), member(event.partner), event.flow_label}]);
  }
  // Lost replies can make a way seem shorter than it is, and equal-cost paths are equally long.
  std::map<std::pair<Member, Member>, std::size_t> lengths;
  for (const auto& [key, flow] : flows) {
    std::size_t& length = lengths[std::minmax(key.src, key.dst)];
    length = std::max(length, flow.length);
  }
  for (auto& [key, flow] : flows) flow.length = lengths[std::minmax(key.src, key.dst)];
  return flows;
}

bool take_trial(const Context& context, const Measurement& row, const FlowKey& key, TracedFlows& flows) {
  const auto found = flows.find(key);
  if (found == flows.end()) return false;
  TracedFlow& flow = found->second;
  flow.measured_before = flow.measured_before || row.phase == Phase::sweep || row.round < flow.first_round;
  if (row.phase != Phase::retest || row.load == Load::uplinks || context.history.is_past(row.src, row.round))
    return false;
  flow.rows.push_back(row);
  if (!flow.measured_before) flow.trial_bytes += row.transfer.bytes;
  return !flow.measured_before;
}

}  // namespace fabscope::observed
