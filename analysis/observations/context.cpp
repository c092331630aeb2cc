#include "fabscope/observations/context.hpp"

#include <algorithm>
#include <map>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope::observed {
namespace {

Spec spec_for(Memory memory, Spec spec) {
  if (!on_gpu(memory)) return spec;
  spec.bandwidth = {spec.gpu.min_gbps, spec.gpu.min_fraction_of_link, spec.bandwidth.min_fraction_of_peers};
  spec.latency.max_us = spec.gpu.max_us;
  spec.tail = {};
  for (HostGroup& group : spec.groups) group.min_gbps = group.min_loaded_gbps = group.max_us = std::nullopt;
  return spec;
}

}  // namespace

History::History(const RunSource& run) : first_round_(run.info().endpoints.size()) {
  for (const Event& event : run.events()) {
    if (event.kind == EventKind::soak_pass) soak_rounds_.push_back(event.round);
    if (event.kind == EventKind::resumed) {
      if (event.detail == "retest") retest_rounds_.push_back(event.round);
      silent_.clear();
    }
    if (event.endpoint >= first_round_.size()) continue;
    if (event.kind == EventKind::replaced) first_round_[event.endpoint] = event.round;
    if (event.kind == EventKind::rank_silent) silent_.insert(event.endpoint);
  }
  std::ranges::sort(retest_rounds_);
  std::ranges::sort(soak_rounds_);
}

std::uint16_t History::epoch(std::uint32_t round) const {
  if (retest_rounds_.empty()) return 0;
  return std::ranges::upper_bound(retest_rounds_, round) - retest_rounds_.begin();
}

Context::Context(const RunSource& source, const Spec* given_spec, const Fabric* fabric, Memory its_memory)
    : run(source),
      info(source.info()),
      memory(its_memory),
      has_spec(given_spec != nullptr),
      spec(spec_for(memory, has_spec ? *given_spec : Spec{})),
      history(source),
      software(!capabilities_of(info.settings.measure).rdma) {
  if (fabric != nullptr) map.emplace(*fabric, info.endpoints);
  std::map<std::string, const HostGroup*> group_of;
  for (const HostGroup& group : spec.groups) {
    for (const std::string& host : group.hosts) group_of[short_host_name(host)] = &group;
  }
  std::map<std::string_view, std::uint32_t> host_numbers;
  std::set<std::int32_t> seen_rails;
  std::vector<double> declared_gbps;
  for (EndpointId id = 0; id < info.endpoints.size(); ++id) {
    const Endpoint& port = endpoint(id);
    const auto [host, is_new] = host_numbers.try_emplace(port.host, host_numbers.size());
    host_of.push_back(host->second);
    if (is_new) host_terms.push_back(terms_of(spec, group_of[short_host_name(port.host)]));
    declared_gbps.push_back(terms(id).ports.link_gbps.value_or(0));
    ports_of_host.resize(host_numbers.size());
    if (port.rail == no_rail) continue;
    ports_of_host[host_of.back()].push_back(id);
    seen_rails.insert(port.rail);
    software = software || port.software;
  }
  rails.assign(seen_rails.begin(), seen_rails.end());
  rates = port_rates(info, declared_gbps, memory);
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

}  // namespace fabscope::observed
