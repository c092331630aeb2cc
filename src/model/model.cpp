#include "fabscope/model/model.hpp"

#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/model/addresses.hpp"
#include "traffic.hpp"

namespace fabscope::model {

struct FabricModel::State {
  State(const ModelSettings& given, const Settings& run)
      : settings(given),
        hardware(build_hardware(settings, run.plan)),
        traffic(hardware, settings, run),
        info{.origin = Origin::modelled, .settings = run, .endpoints = hardware.wiring.endpoints} {
    info.endpoints.insert(info.endpoints.end(), hardware.wiring.excluded.begin(),
                          hardware.wiring.excluded.end());
  }

  ModelSettings settings;
  Hardware hardware;
  Traffic traffic;
  RunInfo info;
  std::deque<RoundResult> outstanding;
  double busy_until_seconds = 0;
  double now_seconds = 0;
  std::uint32_t next_round = 0;
  bool counters_read = false;
};

FabricModel::FabricModel(const ModelSettings& settings, const Settings& run) {
  if (!capabilities_of(run.measure).rdma) throw InputError("the model is of RDMA, and has no TCP");
  state_ = std::make_unique<State>(settings, run);
}

FabricModel::~FabricModel() = default;

const RunInfo& FabricModel::info() const { return state_->info; }
const std::vector<PlantedFault>& FabricModel::faults() const { return state_->hardware.faults; }
std::shared_ptr<const Fabric> FabricModel::fabric() const { return state_->hardware.described; }
double FabricModel::elapsed_seconds() const { return state_->now_seconds; }

std::shared_ptr<const Survey> FabricModel::survey(bool baseline) const {
  if (state_->settings.routing == Routing::ecmp)
    throw InputError("a survey is of InfiniBand, and ecmp is RoCE");
  const auto survey = std::make_shared<Survey>(state_->traffic.survey(state_->settings, state_->now_seconds));
  survey->taken_seconds = state_->now_seconds;
  survey->baseline = baseline;
  return survey;
}

std::vector<std::vector<EndpointId>> FabricModel::leaves() const {
  const Wiring& wiring = state_->hardware.wiring;
  std::map<NodeId, std::vector<EndpointId>> residents;
  for (EndpointId id = 0; id < wiring.endpoints.size(); ++id) residents[wiring.leaf(id)].push_back(id);
  std::vector<std::vector<EndpointId>> groups;
  for (auto& [leaf, endpoints] : residents) groups.push_back(std::move(endpoints));
  return groups;
}

std::string FabricModel::truth_json() const {
  using Json = nlohmann::ordered_json;
  Json truth{{"faults", Json::array()}, {"leaves", Json::array()}};
  for (const auto& [fault, expected] : faults()) {
    const bool directed = expected.direction != Direction::none;
    truth["faults"].push_back({{"fault", name_of(fault.kind)},
                               {"target", fault.target},
                               {"severity", fault.severity.value_or(0)},
                               {"kind", name_of(expected.kind)},
                               {"symptom", name_of(expected.symptom)},
                               {"direction", directed ? Json(name_of(expected.direction)) : Json()},
                               {"subjects", expected.subjects}});
    Json& entry = truth["faults"].back();
    if (const auto routers = routers_at(*fabric(), expected.subjects); !routers.empty())
      entry["routers"] = routers;
    if (fault.scope.is_timed()) entry["from_seconds"] = fault.scope.from_seconds;
    if (fault.scope.for_seconds) entry["for_seconds"] = *fault.scope.for_seconds;
    if (fault.scope.test) entry["test"] = name_of(*fault.scope.test);
  }
  for (const std::vector<EndpointId>& leaf : leaves()) {
    Json& names = truth["leaves"].emplace_back(Json::array());
    for (const EndpointId id : leaf) names.push_back(info().endpoints[id].name());
  }
  return truth.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

void FabricModel::submit(const Round& round) {
  state_->outstanding.push_back(state_->traffic.run(round, state_->busy_until_seconds));
  state_->busy_until_seconds += state_->outstanding.back().seconds;
  state_->next_round = round.index + 1;
}

RoundResult FabricModel::collect() {
  if (state_->outstanding.empty()) throw std::logic_error("no round is outstanding");
  RoundResult result = std::move(state_->outstanding.front());
  state_->outstanding.pop_front();
  state_->now_seconds += result.seconds;
  return result;
}

std::vector<CounterSnapshot> FabricModel::read_counters() {
  std::vector<CounterSnapshot> snapshots;
  for (const PortCounters& counters : state_->traffic.counters()) {
    snapshots.push_back({.endpoint = static_cast<EndpointId>(snapshots.size()),
                         .round = state_->next_round,
                         .seconds = state_->now_seconds,
                         .baseline = !state_->counters_read,
                         .counters = counters.read()});
  }
  state_->counters_read = true;
  return snapshots;
}

}  // namespace fabscope::model
