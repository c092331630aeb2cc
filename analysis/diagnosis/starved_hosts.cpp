#include <algorithm>
#include <map>
#include <utility>

#include "cabled_leaves.hpp"
#include "detectors.hpp"
#include "fabscope/core/random.hpp"

// A host whose ports are sound alone must also run them all at once.
namespace fabscope::diagnosis {
namespace {

constexpr std::size_t most_lone_tries = 128;  // of a wave
constexpr std::uint32_t reach_hosts = 64;     // partners are sought so far to each side in the list

struct HostLoad {
  std::vector<const PortLoad*> ports;  // the sound ones
  std::array<bool, 2> cleared{};       // sending and receiving
};

// What a host's ports got together in one round.
struct PoorRound {
  std::size_t ports = 0;
  double gbps = 0;
  double expected_gbps = 0;
  std::uint32_t partner_host = 0;
  // From a spine, the flows to one leaf may all have one cable, and those to a host that sits alone go
  // through one of the leaves.
  std::size_t unhindered_flows = 0;
  std::set<std::pair<NodeId, std::uint32_t>> far_leaves;

  [[nodiscard]] bool may_be_the_paths() const {
    const double paths = std::max<std::size_t>(1, unhindered_flows + far_leaves.size());
    return gbps >= threshold::fraction_of_peers * expected_gbps * paths / ports;
  }
};

bool has_good_round(const HostLoad& host, int side) {
  const std::vector<bool>& first = host.ports.front()->good_rounds[side];
  for (std::size_t round = 0; round < first.size(); ++round) {
    if (first[round] && std::ranges::all_of(host.ports, [&](const PortLoad* port) {
          return round < port->good_rounds[side].size() && port->good_rounds[side][round];
        }))
      return true;
  }
  return false;
}

// Far flows that collide spoil another port each time, and a starved host the same ones.
bool has_unproven_port(const HostLoad& host) {
  return std::ranges::any_of(host.ports, [](const PortLoad* port) {
    return std::ranges::any_of(port->good_rounds, [](const std::vector<bool>& rounds) {
      return std::ranges::count(rounds, true) == 0;
    });
  });
}

class StarvedHosts {
 public:
  StarvedHosts(const Context& context, Diagnosis& diagnosis)
      : context_(context),
        diagnosis_(diagnosis),
        loads_(diagnosis.loads),
        cabled_(count_cables(context, diagnosis.leaves)),
        hosts_(context.ports_of_host.size()),
        leaf_of_(context.info.endpoints.size()),
        port_gbps_(leaf_of_.size()) {
    for (const PortLoad& port : loads_.ports) {
      port_gbps_[port.id] = port.sound ? port.gbps : 0;
      if (port.sound) hosts_[context.host_of[port.id]].ports.push_back(&port);
    }
    for (HostLoad& host : hosts_) {
      for (const int side : {0, 1}) host.cleared[side] = !host.ports.empty() && has_good_round(host, side);
    }
    for (const Leaf& leaf : diagnosis.leaves) {
      for (const EndpointId id : leaf.ports) leaf_of_[id] = &leaf;
    }
  }

  std::set<std::uint32_t> run(bool for_retest) {
    Proof proof{{Clause::rails_at_once}};
    std::set<std::uint32_t> doubted;
    std::vector<Hypothesis> unattributed;
    std::size_t cleared = 0;
    for (std::uint32_t host = 0; host < hosts_.size(); ++host) {
      if (hosts_[host].ports.empty()) continue;
      const std::array poor{poor_rounds(host, 0), poor_rounds(host, 1)};
      const bool is_cleared = hosts_[host].cleared[0] && hosts_[host].cleared[1];
      cleared += is_cleared ? 1 : 0;
      if (!poor[0].empty() || !poor[1].empty()) doubted.insert(host);
      const bool is_open = doubted.contains(host) || (tries_of(host) > 0 && has_unproven_port(hosts_[host]));
      for (const PortLoad* port : hosts_[host].ports) {
        if (is_cleared || is_open) (is_cleared ? proof.met : proof.open).push_back(port->id);
      }
      if (is_cleared) continue;

      if (std::optional<Hypothesis> own = hypothesis_of(host, poor, true)) {
        diagnosis_.hypotheses.push_back(std::move(*own));
        if (tries_of(host) > 0) continue;
      } else if (std::optional<Hypothesis> shared = hypothesis_of(host, poor, false)) {
        unattributed.push_back(std::move(*shared));
      }
      if (for_retest) recheck(host, doubted.contains(host));
    }
    if (cleared == 0 && !unattributed.empty() && unattributed.size() == doubted.size())
      blame_all(unattributed);
    if (!proof.open.empty() || (context_.rails.size() > 1 && !proof.met.empty()))
      diagnosis_.proofs.push_back(std::move(proof));
    return doubted;
  }

 private:
  [[nodiscard]] std::size_t tries_of(std::uint32_t host) const {
    const auto& rounds = hosts_[host].ports.front()->tried_rounds;
    return std::max(rounds[0].size(), rounds[1].size());
  }

  [[nodiscard]] bool is_near(EndpointId one, EndpointId other) const {
    return leaf_of_[one] == leaf_of_[other] && (leaf_of_[one] != nullptr || diagnosis_.leaves.empty());
  }

  [[nodiscard]] bool is_cabled_to_a_leaf(EndpointId id) const {
    const auto own = leaf_of_[id] == nullptr ? cabled_.end() : cabled_.find(leaf_of_[id]->node);
    return own != cabled_.end() && !own->second.is_spine;
  }

  [[nodiscard]] bool has_near_host(const PortLoad& port) const {
    const Leaf* leaf = leaf_of_[port.id];
    if (loads_.may_hide_leaves) return false;
    return diagnosis_.leaves.empty() ||
           (leaf != nullptr && std::ranges::any_of(leaf->ports, [&](EndpointId id) {
              return context_.host_of[id] != context_.host_of[port.id] &&
                     port_gbps_[id] >= threshold::fraction_of_link * port.gbps;
            }));
  }

  // Far flows may share cables, so they count only for a host that has no neighbour, and only if every one of
  // many tries was poor on every port.
  [[nodiscard]] std::vector<PoorRound> poor_rounds(std::uint32_t host, int side) const {
    const HostLoad& own = hosts_[host];
    if (own.cleared[side]) return {};
    const std::size_t several = std::min<std::size_t>(2, own.ports.size());
    const bool near_only = std::cmp_greater_equal(
        std::ranges::count_if(own.ports, [&](const PortLoad* port) { return has_near_host(*port); }),
        several);
    std::map<std::uint32_t, PoorRound> rounds;
    for (const PortLoad* port : own.ports) {
      for (const PortLoad::Poor& poor : port->poor[side]) {
        if (near_only && !is_near(port->id, poor.partner)) continue;
        PoorRound& round = rounds[poor.round];
        ++round.ports;
        round.gbps += poor.gbps;
        round.expected_gbps += port->gbps;
        round.partner_host = context_.host_of[poor.partner];
        const Leaf* leaf = leaf_of_[poor.partner];
        if (leaf == nullptr || is_near(port->id, poor.partner) || is_cabled_to_a_leaf(port->id))
          ++round.unhindered_flows;
        else if (leaf->ports.size() > 1)
          round.far_leaves.emplace(leaf->node, leaf->node == no_node ? first_host_of_leaf(poor.partner) : 0);
      }
    }
    std::vector<PoorRound> together;
    for (const auto& [number, round] : rounds) {
      const std::size_t least = near_only ? several : own.ports.size();
      if (round.ports >= least && round.ports <= own.ports.size()) together.push_back(round);
    }
    if (!near_only && together.size() < std::max<double>(threshold::noisy_confirmations,
                                                         own.ports.front()->tried_rounds[side].size()))
      return {};
    return together;
  }

  [[nodiscard]] std::optional<Hypothesis> hypothesis_of(std::uint32_t host,
                                                        std::array<std::vector<PoorRound>, 2> poor,
                                                        bool with_cleared_partners) const {
    std::vector<float> gbps;
    std::vector<float> expected_gbps;
    for (const int side : {0, 1}) {
      std::erase_if(poor[side], [&](const PoorRound& round) {
        return round.may_be_the_paths() ||
               (with_cleared_partners && !hosts_[round.partner_host].cleared[1 - side]);
      });
      for (const PoorRound& round : poor[side])
        gbps.push_back(round.gbps / round.ports), expected_gbps.push_back(round.expected_gbps / round.ports);
    }
    if (std::max(poor[0].size(), poor[1].size()) < threshold::confirming_rounds) return std::nullopt;
    const std::vector<EndpointId>& ports = context_.ports_of_host[host];
    const std::array cleared = hosts_[host].cleared;
    const Figure figure{Clause::rails_at_once, median_of(gbps) / median_of(expected_gbps),
                        threshold::fraction_of_peers};
    Hypothesis hypothesis{{{ports.size() > 1 ? FindingKind::host : FindingKind::port, ports}},
                          Symptom::slow,
                          cleared[0]   ? Direction::rx
                          : cleared[1] ? Direction::tx
                                       : Direction::both,
                          Extent::under_load,
                          Basis::rails_at_once,
                          {figure},
                          loads_.test,
                          loads_.size_bytes,
                          median_of(gbps),
                          median_of(expected_gbps)};
    hypothesis.count = std::max(poor[0].size(), poor[1].size());
    return hypothesis;
  }

  // With no sound host to hold them against, it is either of two, or what all of them share.
  void blame_all(const std::vector<Hypothesis>& hosts) {
    Hypothesis all = hosts.front();
    all.candidates = hosts.size() == 2 ? std::vector{hosts[0].component(), hosts[1].component()}
                                       : whole_rail(context_, std::nullopt);
    diagnosis_.hypotheses.push_back(std::move(all));
  }

  // Rails that share a leaf give the same answer. Hosts are listed rack by rack, so where no leaves are
  // known, as many stretches of the list as a host has ports stand in for them.
  [[nodiscard]] std::uint32_t first_host_of_leaf(EndpointId id) const {
    if (leaf_of_[id] != nullptr) return context_.host_of[leaf_of_[id]->ports.front()];
    const std::uint32_t host = context_.host_of[id];
    const std::size_t within_reach = std::min<std::size_t>(hosts_.size(), 2 * reach_hosts);
    return host - host % ((within_reach - 1) / context_.ports_of_host[host].size() + 1);
  }

  // A neighbour as fast as the port, if there is one. Far flows can share a cable by their routes, so each
  // goes to another leaf, and each try to others. Two doubted hosts cannot settle it, so every other try is
  // with a cleared one.
  [[nodiscard]] std::optional<EndpointId> partner_of(const PortLoad& port, std::size_t tries,
                                                     const std::set<std::uint32_t>& taken_leaves) const {
    const std::uint32_t host = context_.host_of[port.id];
    std::optional<std::tuple<bool, bool, bool, bool, std::uint64_t, EndpointId>> best;
    const auto consider = [&](EndpointId id) {
      const std::uint32_t other = context_.host_of[id];
      if (other == host || port_gbps_[id] == 0 ||
          context_.endpoint(id).rail != context_.endpoint(port.id).rail ||
          loads_.spoilt.contains({port.id, id}) || loads_.spoilt.contains({id, port.id}))
        return;
      const bool far = !is_near(port.id, id) || (loads_.may_hide_leaves && tries > 0);
      const bool in_doubt = !hosts_[other].cleared[0] || !hosts_[other].cleared[1];
      const std::tuple rank(
          port_gbps_[id] < threshold::fraction_of_link * port.gbps,
          far && taken_leaves.contains(first_host_of_leaf(id)), tries % 2 == 1 ? in_doubt : far,
          tries % 2 == 1 ? far : in_doubt,
          far ? mix_bits(std::uint64_t{port.id} << 40 | tries << 32 | id) : std::uint64_t{host ^ other}, id);
      if (!best || rank < *best) best = rank;
    };
    if (leaf_of_[port.id] != nullptr) std::ranges::for_each(leaf_of_[port.id]->ports, consider);
    for (std::size_t other = host - std::min(host, reach_hosts);
         other < std::min<std::size_t>(host + reach_hosts, hosts_.size()); ++other)
      std::ranges::for_each(context_.ports_of_host[other], consider);
    return best ? std::optional(std::get<5>(*best)) : std::nullopt;
  }

  void recheck(std::uint32_t host, bool has_poor_rounds) {
    const HostLoad& own = hosts_[host];
    const Pattern pattern = context_.plan().pattern;
    const std::size_t tries = tries_of(host);
    if (pattern == Pattern::pairs || pattern == Pattern::serial || loads_.ports_unsettled ||
        tries > threshold::noisy_confirmations || (own.ports.size() == 1 && !has_poor_rounds))
      return;
    Recheck out{Recheck::Purpose::rails_at_once, *loads_.test, loads_.size_bytes, Load::concurrent};
    out.needs = {host};
    // The leaves may be other than they seem, so what failed once is tried with nothing beside it.
    out.alone = tries > 0 && lone_tries_++ < most_lone_tries;
    std::set<std::uint32_t> taken_leaves;
    for (const PortLoad* port : own.ports) {
      const std::optional<EndpointId> partner = partner_of(*port, tries, taken_leaves);
      if (!partner) continue;
      // With fewer leaves than ports, only an uneven spread gives some flow a cable of its own.
      if (tries % 2 == 0) taken_leaves.insert(first_host_of_leaf(*partner));
      out.flows.push_back({port->id, *partner});
      out.needs.push_back(context_.host_of[*partner]);
      out.alone = out.alone || !is_near(port->id, *partner);
    }
    if (!own.cleared[0]) diagnosis_.rechecks.push_back(out);
    for (LabelledFlow& flow : out.flows) std::swap(flow.src, flow.dst);
    if (!own.cleared[1] && (own.cleared[0] || !context_.plan().bidirectional))
      diagnosis_.rechecks.push_back(out);
  }

  const Context& context_;
  Diagnosis& diagnosis_;
  const Loads& loads_;
  std::map<NodeId, Cabled> cabled_;
  std::vector<HostLoad> hosts_;
  std::vector<const Leaf*> leaf_of_;
  std::vector<float> port_gbps_;
  std::size_t lone_tries_ = 0;
};

}  // namespace

std::set<std::uint32_t> detect_starved_hosts(const Context& context, bool for_retest, Diagnosis& diagnosis) {
  return StarvedHosts(context, diagnosis).run(for_retest);
}

}  // namespace fabscope::diagnosis
