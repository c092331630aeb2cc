#include "visibility.hpp"

#include <algorithm>
#include <set>

#include "fabscope/fabric/fabric_map.hpp"

namespace fabscope::accuracy {
namespace {

using model::FaultKind;
using model::PlantedFault;

// The mildest fault that is drawn leaves this share.
constexpr double mildest_share = 0.8;

class Visibility {
 public:
  explicit Visibility(const Scenario& scenario)
      : scenario_(scenario),
        model_(scenario.fabric()),
        fabric_(*model_.fabric()),
        endpoints_(model_.info().endpoints),
        map_(fabric_, endpoints_) {
    std::set<std::string> at_fault;
    for (const PlantedFault& planted : model_.faults()) {
      const FindingKind kind = planted.expected.kind;
      if (kind == FindingKind::port || kind == FindingKind::host)
        at_fault.insert(planted.expected.subjects[0]);
    }
    const model::TreeShape& shape = scenario.model.shape;
    for (EndpointId id = 0; id < (shape.hosts - shape.older_hosts) * shape.rails; ++id) {
      if (!at_fault.contains(endpoints_[id].name()) && !at_fault.contains(endpoints_[id].host))
        at_full_rate_.push_back(id);
    }
    culprits_.resize(fabric_.cables.size());
    for (const PlantedFault& planted : model_.faults()) mark_cables(planted);
  }

  [[nodiscard]] bool all_show() const {
    // Adaptive routing takes every cable.
    if (scenario_.model.routing != model::Routing::adaptive && !no_fault_hides_on_cables()) return false;
    return std::ranges::all_of(model_.faults(), [this](const PlantedFault& planted) {
      if (planted.fault.kind == FaultKind::missing_uplinks) return leaf_needs_its_uplinks(planted);
      return planted.expected.kind != FindingKind::pair || planted.expected.symptom == Symptom::dead ||
             pair_reads_lower(planted);
    });
  }

 private:
  using Way = std::pair<const PlantedFault*, LinkId>;  // up (0) or down (1) a fault's cables

  void mark_cables(const PlantedFault& planted) {
    const Finding& expected = planted.expected;
    if (expected.kind != FindingKind::link && expected.kind != FindingKind::network_switch) return;
    ways_.insert({{&planted, 0}, {&planted, 1}});
    for (CableId cable = 0; cable < fabric_.cables.size(); ++cable) {
      const auto is_the_switch = [&](PortRef end) {
        return fabric_.switch_subject(end.node) == expected.subjects[0];
      };
      if (fabric_.cable_subjects(cable) == expected.subjects ||
          std::ranges::any_of(fabric_.cables[cable].ends, is_the_switch))
        culprits_[cable] = &planted;
    }
  }

  // In each direction, a faulty cable or switch is the only fault between some two ports that could fill it.
  [[nodiscard]] bool no_fault_hides_on_cables() const {
    std::set<Way> hidden = ways_;
    for (const EndpointId src : at_full_rate_) {
      for (const EndpointId dst : at_full_rate_) {
        if (hidden.empty()) return true;
        if (src >= dst || endpoints_[src].rail != endpoints_[dst].rail) continue;
        std::set<Way> met;
        for (const auto& [from, to] : {std::pair(src, dst), std::pair(dst, src)}) {
          Path path;
          map_.trace(from, to, path);
          for (const LinkId link : path) {
            if (culprits_[cable_of(link)] != nullptr) met.emplace(culprits_[cable_of(link)], link % 2);
          }
        }
        if (met.empty() || met.begin()->first != met.rbegin()->first) continue;
        for (const Way& way : met) hidden.erase(way);
      }
    }
    return hidden.empty();
  }

  [[nodiscard]] bool leaf_needs_its_uplinks(const PlantedFault& planted) const {
    const NodeId leaf = map_.leaf(id_of(planted.expected.subjects[0]));
    const auto senders =
        std::ranges::count(at_full_rate_, leaf, [this](EndpointId id) { return map_.leaf(id); });
    const auto uplinks = std::ranges::count_if(fabric_.nodes[leaf].ports, [this](const FabricPort& port) {
      return port.out != no_link && fabric_.joins_switches(cable_of(port.out));
    });
    return static_cast<double>(uplinks) <= mildest_share * static_cast<double>(senders);
  }

  [[nodiscard]] bool pair_reads_lower(const PlantedFault& planted) const {
    const EndpointId src = id_of(planted.expected.subjects[0]);
    const EndpointId dst = id_of(planted.expected.subjects[1]);
    Scenario noiseless = scenario_;
    noiseless.model.rough = false;
    noiseless.model.physics.bandwidth_noise = noiseless.model.physics.outlier_share = 0;
    const MemoryRun faulty = noiseless.measure_stage(0, {.retest = false});
    noiseless.model.faults.clear();
    const MemoryRun sound = noiseless.measure_stage(0, {.retest = false});
    const auto reads_lower = [&](EndpointId from, EndpointId to) {
      const auto is_it = [&](const Measurement& row) {
        return row.src == from && row.dst == to && !is_latency(row.test);
      };
      return std::ranges::find_if(faulty.rows, is_it)->value() <=
             mildest_share * std::ranges::find_if(sound.rows, is_it)->value();
    };
    return reads_lower(src, dst) && (planted.expected.direction == Direction::tx || reads_lower(dst, src));
  }

  [[nodiscard]] EndpointId id_of(const std::string& name) const {
    return std::ranges::find(endpoints_, name, &Endpoint::name) - endpoints_.begin();
  }

  const Scenario& scenario_;
  model::FabricModel model_;
  const Fabric& fabric_;
  const std::vector<Endpoint>& endpoints_;
  FabricMap map_;
  std::vector<EndpointId> at_full_rate_;       // sound, and of the newest generation
  std::vector<const PlantedFault*> culprits_;  // by cable
  std::set<Way> ways_;
};

}  // namespace

bool every_fault_shows(const Scenario& scenario) { return Visibility(scenario).all_show(); }

}  // namespace fabscope::accuracy
