#include <algorithm>

#include "inspection.hpp"

// A cable should run at the best rate that both of its ends have shown elsewhere. So an older switch or
// adapter is judged by its own generation.
namespace fabscope::switches {
namespace {

// No cable has more, whatever a port offers.
constexpr std::uint32_t most_lanes = 4;
// Quantum has 41 ports and Quantum-2 has 65. Set up for split cables, they list 81 and 129.
constexpr std::size_t most_unsplit_ports = 65;
constexpr std::uint32_t split_lanes = most_lanes / 2;

class RateInspector {
 public:
  explicit RateInspector(Inspection& inspection)
      : inspection_(inspection),
        view_(inspection.view),
        fabric_(view_.fabric),
        best_gbps_(fabric_.nodes.size()),
        best_lane_gbps_(fabric_.nodes.size()) {
    for (LinkId link = 0; link < fabric_.link_count(); ++link) {
      if (!counts(cable_of(link))) continue;
      const PortRef from = fabric_.source(link);
      best_gbps_[from.node] = std::max(best_gbps_[from.node], gbps_of(link));
      best_lane_gbps_[from.node] = std::max(best_lane_gbps_[from.node], lane_gbps_of(cable_of(link)));
      if (fabric_.joins_switches(cable_of(link))) ++like_rates_[like_key(link)][gbps_of(link)];
      if (fabric_.is_switch(from.node)) continue;
      Model& model = models_[model_of(from)];
      model.best_gbps = std::max(model.best_gbps, gbps_of(link));
      model.best_lane_gbps = std::max(model.best_lane_gbps, lane_gbps_of(cable_of(link)));
      const int vote = fabric_.cables[cable_of(link)].lanes == 2 ? 1 : -1;
      model.two_lane_votes += vote;
      two_lane_votes_[fabric_.target(link).node] += vote;
      const FabricNode& adapter = fabric_.nodes[from.node];
      model.hosts.insert(adapter.host.empty() ? std::to_string(from.node) : adapter.host);
    }
  }

  void run() {
    if (std::ranges::max(best_gbps_) > 0) inspection_.prove({Clause::cable_rates});
    Proof as_declared{{Clause::link_rate}};
    for (CableId cable = 0; cable < fabric_.cables.size(); ++cable) {
      const std::optional<EndpointId> port = inspection_.port_on(cable);
      if (!counts(cable) || (port && inspection_.scope.knows_own_link[*port])) continue;
      const double declared_gbps = port ? inspection_.scope.declared_gbps[*port].value_or(0) : 0;
      const bool declared = declared_gbps > 0;
      const double like_gbps =
          std::max(view_.best_gbps[cable],
                   fabric_.joins_switches(cable) ? between_switches_gbps(cable) : to_host_rate(cable).gbps);
      const Figure figure{declared ? Clause::link_rate : Clause::cable_rates, gbps_of(2 * cable),
                          declared ? declared_gbps : std::max(like_gbps, enabled_rate(cable).gbps)};
      if (figure.measured >= figure.limit) {
        if (declared) as_declared.figure = figure, as_declared.met.push_back(port.value_or(0));
        continue;
      }
      if (!declared && may_be_split(cable, figure)) {
        if (!is_on_split_switch(cable) || has_wide_mate(fabric_.target(to_switch(cable))))
          inspection_.found.may_be_split.push_back(fabric_.source(to_switch(cable)));
        continue;
      }
      Hypothesis hypothesis = seen(Symptom::slow, Basis::cable_rate, figure, {fabric_.cables[cable].ends[0]});
      hypothesis.measured = figure.measured;
      hypothesis.expected = figure.limit;
      hypothesis.promised = figure.measured >= like_gbps;
      inspection_.impaired[cable] = true;
      inspection_.blame_cable(cable, std::move(hypothesis));
    }
    if (!as_declared.met.empty()) inspection_.found.proofs.push_back(std::move(as_declared));
  }

 private:
  struct Rate {
    double gbps = 0;
    double lane_gbps = 0;
  };

  struct Model {
    double best_gbps = 0;
    double best_lane_gbps = 0;
    std::set<std::string> hosts;
    int two_lane_votes = 0;  // its cables of two lanes, less the others
  };

  [[nodiscard]] double gbps_of(LinkId link) const { return fabric_.cables[cable_of(link)].rate_gbps(); }

  [[nodiscard]] double lane_gbps_of(CableId cable) const {
    return Cable{.lanes = 1, .speed = fabric_.cables[cable].speed}.rate_gbps();
  }

  [[nodiscard]] bool counts(CableId cable) const {
    const auto& ends = fabric_.cables[cable].ends;
    const auto is_inside = [&](PortRef end) {
      return fabric_.nodes[end.node].kind == NodeKind::aggregation_node;
    };
    return view_.is_linked(cable) && gbps_of(2 * cable) > 0 && ends[0].node != ends[1].node &&
           view_.is_connected(cable) && std::ranges::none_of(ends, is_inside);
  }

  // A switch's cables to one tier are alike.
  [[nodiscard]] std::pair<NodeId, std::uint32_t> like_key(LinkId link) const {
    return {fabric_.source(link).node, view_.tiers[fabric_.target(link).node]};
  }

  // Where the chip is unknown, ConnectX-3's driver or another speed means another model, and another width
  // does not.
  [[nodiscard]] std::tuple<std::uint32_t, std::uint32_t, std::string> model_of(PortRef adapter) const {
    const std::uint32_t chip = fabric_.nodes[adapter.node].device_id;
    const bool is_mlx4 = fabric_.nodes[adapter.node].device.starts_with("mlx4");
    if (chip == 0) return {0, is_mlx4 ? 1 : 0, fabric_.cables[cable_of(fabric_.port(adapter).out)].speed};
    const SurveyedPort* status = view_.record(adapter).status;
    return {chip, status != nullptr ? status->supported_lanes : 0,
            status != nullptr ? status->supported_speed : ""};
  }

  [[nodiscard]] LinkId to_switch(CableId cable) const {
    return 2 * cable + (fabric_.is_switch(fabric_.source(2 * cable).node) ? 1 : 0);
  }

  [[nodiscard]] bool is_split_switch(NodeId node) const {
    return fabric_.nodes[node].ports.size() > most_unsplit_ports + 1;
  }

  [[nodiscard]] bool is_on_split_switch(CableId cable) const {
    return std::ranges::any_of(fabric_.cables[cable].ends,
                               [&](PortRef end) { return is_split_switch(end.node); });
  }

  // Such a switch gives ports 2n - 1 and 2n the same four lanes, so they are not split if one has more than
  // two.
  [[nodiscard]] bool has_wide_mate(PortRef at) const {
    const PortRef mate{at.node, at.port % 2 == 0 ? at.port - 1 : at.port + 1};
    return fabric_.peer(mate).known() && fabric_.cables[cable_of(fabric_.port(mate).out)].lanes > split_lanes;
  }

  // The second has a link only if they are split.
  [[nodiscard]] bool is_split_port(PortRef at) const {
    const PortRef second{at.node, at.port + at.port % 2};
    if (!is_split_switch(at.node) || !fabric_.peer(second).known() || has_wide_mate(at)) return false;
    return fabric_.cables[cable_of(fabric_.port(second).out)].lanes <= split_lanes;
  }

  [[nodiscard]] std::uint32_t lanes_of(PortRef at) const {
    const std::uint32_t lanes = is_split_port(at) ? split_lanes : most_lanes;
    const SurveyedPort* status = view_.record(at).status;
    return status != nullptr && status->supported_lanes > 0 ? std::min(status->supported_lanes, lanes)
                                                            : lanes;
  }

  // Adapters of two lanes (HDR100) have the chip of those with four. Where most of a model or of a leaf run
  // so and none says what it supports, they may be built so. That explains no slower lane.
  [[nodiscard]] bool may_be_split(CableId cable, const Figure& figure) const {
    if (fabric_.joins_switches(cable) || fabric_.cables[cable].lanes != 2 ||
        figure.limit > 2 * figure.measured || view_.best_gbps[cable] > figure.measured)
      return false;
    if (lane_gbps_of(cable) < std::max(to_host_rate(cable).lane_gbps, enabled_rate(cable).lane_gbps))
      return false;
    const PortRef adapter = fabric_.source(to_switch(cable));
    const SurveyedPort* status = view_.record(adapter).status;
    const Model& model = models_.at(model_of(adapter));
    return (status == nullptr || status->supported_lanes == 0) &&
           (model.two_lane_votes > 0 ||
            two_lane_votes_.at(fabric_.peer(adapter).node) >= threshold::several_parts);
  }

  // Between equal chips, only split cables are narrower by design.
  [[nodiscard]] bool could_be_meant(CableId id, double like_gbps) const {
    const Cable& cable = fabric_.cables[id];
    const bool of_one_chip =
        fabric_.nodes[cable.ends[0].node].device_id == fabric_.nodes[cable.ends[1].node].device_id;
    return cable.lanes != 1 && (!of_one_chip || (cable.rate_gbps() >= threshold::older_rate * like_gbps &&
                                                 (cable.lanes != 2 || is_on_split_switch(id))));
  }

  [[nodiscard]] double between_switches_gbps(CableId cable) const {
    double like_gbps = 0;
    double capable_gbps = INFINITY;
    bool is_design = true;
    for (const LinkId link : {2 * cable, 2 * cable + 1}) {
      const std::map<double, std::size_t>& rates = like_rates_.at(like_key(link));
      std::size_t all = 0;
      for (const auto& rate : rates) all += rate.second;
      const std::size_t same = rates.at(gbps_of(link));
      is_design = is_design && same > 1 && same >= threshold::designed_share * all;
      like_gbps = std::max(like_gbps, rates.rbegin()->first);
      capable_gbps = std::min(capable_gbps, best_gbps_[fabric_.source(link).node]);
    }
    if (!could_be_meant(cable, like_gbps)) return like_gbps;
    return is_design ? 0 : std::min(like_gbps, capable_gbps);
  }

  [[nodiscard]] Rate to_host_rate(CableId cable) const {
    const LinkId up = to_switch(cable);
    const NodeId leaf = fabric_.target(up).node;
    const auto key = model_of(fabric_.source(up));
    const Model& own = models_.at(key);
    Rate capable{own.best_gbps, own.best_lane_gbps};
    // Where the chip is unknown, a speed that no other host has is no generation, unless the host serves on a
    // spine. Nor is one that lies further back than any design.
    const bool is_lone = own.hosts.size() == 1 && view_.tiers[leaf] == 1;
    for (const auto& [other, model] : models_) {
      const bool may_be_alike = std::get<0>(key) == 0 && std::get<1>(key) == std::get<1>(other);
      const bool is_far_back =
          own.best_gbps < threshold::older_rate * std::min(model.best_gbps, best_gbps_[leaf]);
      if (may_be_alike && model.hosts.size() >= threshold::several_parts && (is_lone || is_far_back))
        capable = {std::max(capable.gbps, model.best_gbps),
                   std::max(capable.lane_gbps, model.best_lane_gbps)};
    }
    // A port that is split has fewer lanes than its switch's best.
    return {std::min({capable.gbps, best_gbps_[leaf], lanes_of(fabric_.target(up)) * best_lane_gbps_[leaf]}),
            std::min(capable.lane_gbps, best_lane_gbps_[leaf])};
  }

  // What both ports were set to try.
  [[nodiscard]] Rate enabled_rate(CableId cable) const {
    std::uint32_t lanes = most_lanes;
    double lane_gbps = INFINITY;
    for (const PortRef end : fabric_.cables[cable].ends) {
      const SurveyedPort* status = view_.record(end).status;
      if (status == nullptr) return {};
      lanes = std::min(lanes, status->enabled_lanes);
      lane_gbps = std::min(lane_gbps, Cable{.lanes = 1, .speed = status->enabled_speed}.rate_gbps());
    }
    return {lanes * lane_gbps, lane_gbps};
  }

  Inspection& inspection_;
  const View& view_;
  const Fabric& fabric_;
  std::vector<double> best_gbps_;                                                         // by node
  std::vector<double> best_lane_gbps_;                                                    // by node
  std::map<std::pair<NodeId, std::uint32_t>, std::map<double, std::size_t>> like_rates_;  // with their counts
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::string>, Model> models_;
  std::map<NodeId, int> two_lane_votes_;  // likewise, of a switch's hosts
};

}  // namespace

void inspect_rates(Inspection& inspection) { RateInspector(inspection).run(); }

}  // namespace fabscope::switches
