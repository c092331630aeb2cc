#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/run_source.hpp"
#include "fabscope/fabric/fabric_map.hpp"
#include "fabscope/observations/rates.hpp"
#include "fabscope/spec/spec.hpp"

namespace fabscope::observed {

// Which rows and events of a resumed or retested run still count.
class History {
 public:
  explicit History(const RunSource& run);

  // How many --retest jobs had begun by this round. A pair's rows of a later epoch replace earlier ones.
  [[nodiscard]] std::uint16_t epoch(std::uint32_t round) const;
  [[nodiscard]] std::uint16_t last_epoch() const { return retest_rounds_.size(); }
  // Of the last epoch.
  [[nodiscard]] std::uint32_t first_round() const {
    return retest_rounds_.empty() ? 0 : retest_rounds_.back();
  }
  // The endpoint had another adapter then.
  [[nodiscard]] bool replaced_since(EndpointId endpoint, std::uint32_t round) const {
    return round < first_round_[endpoint];
  }
  // A later job has screened the endpoint anew.
  [[nodiscard]] bool is_past(EndpointId endpoint, std::uint32_t round) const {
    return replaced_since(endpoint, round) || epoch(round) < last_epoch();
  }
  // Their ranks stopped answering in the last job. Their rows still count: every rank answered a stored
  // round.
  [[nodiscard]] const std::set<EndpointId>& silent() const { return silent_; }
  [[nodiscard]] const std::vector<std::uint32_t>& soak_rounds() const { return soak_rounds_; }

 private:
  std::vector<std::uint32_t> retest_rounds_;
  std::vector<std::uint32_t> soak_rounds_;
  std::vector<std::uint32_t> first_round_;
  std::set<EndpointId> silent_;
};

// Everything about one memory of a run that does not depend on the rail. What it is given must outlive it.
struct Context {
  Context(const RunSource& source, const Spec* given_spec, const Fabric* fabric,
          Memory its_memory = Memory::host);

  const RunSource& run;
  const RunInfo& info;
  Memory memory;
  bool has_spec = false;
  Spec spec;  // of a GPU, with the limits of [gpu] in place of the host's
  std::optional<FabricMap> map;
  History history;

  std::vector<std::int32_t> rails;
  std::vector<std::uint32_t> host_of;                  // by endpoint
  std::vector<std::vector<EndpointId>> ports_of_host;  // without excluded ports
  std::vector<HostTerms> host_terms;
  std::vector<PortRate> rates;  // by endpoint
  bool software = false;        // CPUs move the data: software devices or TCP
  bool retesting = false;       // the sweep is over, though the run has no end yet

  [[nodiscard]] const Endpoint& endpoint(EndpointId id) const { return info.endpoints[id]; }
  [[nodiscard]] const HostTerms& terms(EndpointId id) const { return host_terms[host_of[id]]; }
  [[nodiscard]] const PlanSettings& plan() const { return info.settings.plan; }
  [[nodiscard]] bool is_beside_host() const { return on_gpu(memory) && plan().measures_host(); }
  // A pair that does not connect has a row for each memory, and counts once.
  [[nodiscard]] bool counts(const Measurement& row) const {
    if (!on_gpu(memory) || !on_gpu(row.memory)) return on_gpu(memory) == on_gpu(row.memory);
    const Outcome& outcome = row.outcome;
    return outcome.stage == Stage::none || outcome.stage >= Stage::measure ||
           outcome.status == Status::unsupported || !is_beside_host();
  }
  [[nodiscard]] bool imported() const { return info.origin == Origin::imported; }
  // False for the adapters that surveys alone have seen.
  [[nodiscard]] bool has_traffic() const { return !plan().tests.empty() || !run.tests().empty(); }
  [[nodiscard]] bool finished() const { return retesting || run.end().state == RunState::complete; }
  [[nodiscard]] std::vector<std::string> names(const std::vector<EndpointId>& ids) const;
  [[nodiscard]] std::vector<EndpointId> endpoints_on(std::int32_t rail) const;
  [[nodiscard]] bool has_routes() const {
    return map && map->fabric().follows_routes() && spec.routing != Routing::adaptive;
  }
  [[nodiscard]] bool has_cables() const { return map && map->fabric().format == FabricFormat::ibnetdiscover; }
};

}  // namespace fabscope::observed
