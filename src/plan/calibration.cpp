#include "fabscope/plan/calibration.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/host.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "steps.hpp"

namespace fabscope {
namespace plan {
namespace {

// A link is full from this share of its payload rate, which leaves a margin above the verdict's limit.
constexpr double full_share = 0.95;
// Where nothing fills it, more queue pairs must gain more than readings scatter.
constexpr double plateau_share = 0.97;
constexpr std::array<std::uint16_t, 4> queue_pair_counts{1, 2, 4, 8};
constexpr std::size_t host_pairs_for_queue_pairs = 4;
// Smaller messages need not fill a link, and larger ones only take longer.
constexpr std::uint32_t least_message_bytes = 32U << 10;
constexpr std::uint32_t most_message_bytes = 1U << 20;
constexpr double most_probe_seconds = 1;
// So many hardly ever hash to one member of a bond, and a second member then adds at least this much.
constexpr std::uint16_t queue_pairs_for_bonds = 32;
constexpr double second_member_gain = 1.2;

bool is_bond(const Endpoint& port) { return port.bond_members.size() > 1; }

class Calibrator {
 public:
  explicit Calibrator(RunInfo& run) : run_(run), ports_(run.endpoints), grid_(ports_) {
    const PlanSettings& plan = run.settings.plan;
    for (const Test test : plan.tests) {
      const std::uint32_t size_bytes = std::ranges::max(plan.sizes_for(test));
      if (!is_latency(test) && !is_atomic(test) && size_bytes >= least_message_bytes &&
          capabilities_of(run.settings.measure).carries(test))
        tests_.push_back({test, std::min(size_bytes, most_message_bytes)});
    }
    for (std::uint32_t host = 0; host + 1 < grid_.hosts(); host += 2) {
      Batch pairs;
      for (std::uint32_t rail = 0; rail < grid_.rails(); ++rail) {
        const Pair pair{grid_.at(host, rail), grid_.at(host + 1, rail)};
        if (is_active(pair.first) && is_active(pair.second)) pairs.push_back(pair);
      }
      if (!pairs.empty()) neighbours_.push_back(std::move(pairs));
    }
  }

  void run(RoundRunner* runner) {
    const Capabilities can = capabilities_of(run_.settings.measure);
    if (!can.rdma || can.datagrams || run_.loopback || tests_.empty() || neighbours_.empty() ||
        any_port([](const Endpoint& port) { return port.software || port.sends_through_kernel(); }))
      return;
    // More queue pairs would spread over a bond's members, and hide a slow one.
    const bool bonds = any_port(is_bond);
    const bool queue_pairs = !run_.requested.contains("qp") && !bonds;
    const bool turns =
        run_.settings.plan.turns == Turns::automatic && grid_.rails() > 1 &&
        !any_port([](const Endpoint& port) { return port.pcie_slot_width > 0 || port.turn > 0; });
    if (runner == nullptr) return say_what_would_be_tried(queue_pairs, turns, bonds);
    runner_ = runner;
    began_seconds_ = runner->elapsed_seconds();
    if (queue_pairs) choose_queue_pairs();
    if (turns) choose_turns();
    if (bonds) try_bond_members();
  }

 private:
  using Readings = std::map<EndpointId, double>;                    // by sender
  using Kind = std::pair<std::uint16_t, std::string>;               // fabric and board
  using Shares = std::map<std::tuple<Kind, Test, Memory>, double>;  // the best pair's, of its payload rate

  [[nodiscard]] bool is_active(EndpointId id) const {
    return id != no_endpoint && ports_[id].state == PortState::active && ports_[id].rate_gbps > 0;
  }
  template <class Holds>
  [[nodiscard]] bool any_port(Holds holds) const {
    return std::ranges::any_of(ports_,
                               [&](const Endpoint& port) { return port.rail != no_rail && holds(port); });
  }
  [[nodiscard]] double expected_gbps(const Pair& pair, Memory memory = Memory::host) const {
    return std::min(payload_gbps(as_seen_from(memory, ports_[pair.first])),
                    payload_gbps(as_seen_from(memory, ports_[pair.second])));
  }
  [[nodiscard]] Batch all_neighbours() const {
    Batch all;
    for (const Batch& pairs : neighbours_) all.insert(all.end(), pairs.begin(), pairs.end());
    return all;
  }
  void say(std::string sentence) { run_.calibration.push_back(std::move(sentence)); }

  void say_what_would_be_tried(bool queue_pairs, bool turns, bool bonds) {
    std::vector<std::string> questions;
    if (queue_pairs) questions.emplace_back("how many queue pairs fill a link");
    if (turns) questions.emplace_back("whether the rails can run at once");
    if (bonds) questions.emplace_back("whether bonds use their members");
    if (questions.empty()) return;
    say(fmt::format("A sweep first spends at most {} on finding out {}.",
                    format_seconds(most_calibration_seconds), join(questions, ", and ")));
  }

  // The pairs of one group run at once, and the groups one after another. Pairs that give no reading are
  // taken out, so that they cost one timeout. Empty if the time would not do.
  template <class GroupOf>
  Readings measure(Batch& pairs, const Step& test, std::uint16_t queue_pairs, GroupOf group_of) {
    const Settings& settings = run_.settings;
    Round round = round_of_connections(pairs, settings.plan, settings.plan.seed);
    round.queue_pairs = queue_pairs;
    round.probe_timeout_seconds = std::min(settings.measure.timeout_seconds, most_probe_seconds);
    std::map<decltype(group_of(0)), Step> steps;
    for (std::uint32_t connection = 0; connection < pairs.size(); ++connection)
      steps.try_emplace(group_of(pairs[connection].first), test).first->second.flows.push_back({connection});
    for (auto& [group, step] : steps) round.steps.push_back(std::move(step));
    const double seconds =
        steps.size() * std::max(settings.measure.duration_seconds, default_duration_seconds);
    if (pairs.empty() || runner_->elapsed_seconds() - began_seconds_ + seconds > most_calibration_seconds)
      return {};
    runner_->submit(round);
    Readings readings;
    for (const Measurement& row : runner_->collect().measurements) {
      if (row.outcome.ok() && row.value() > 0) readings[row.src] = row.value();
    }
    std::erase_if(pairs, [&](const Pair& pair) { return !readings.contains(pair.first); });
    return readings;
  }

  Readings measure_in_turns(Batch& pairs, std::uint32_t turns, std::uint16_t queue_pairs) {
    return measure(pairs, tests_.front(), queue_pairs,
                   [&](EndpointId id) { return grid_.rail_of(id) % turns; });
  }

  [[nodiscard]] Kind kind_of(EndpointId id) const { return {ports_[id].fabric, ports_[id].board_id}; }

  // For each kind of adapter, one rail of each of a few pairs of hosts.
  [[nodiscard]] Batch sample_of_each_kind() const {
    Batch sample;
    const std::size_t count = std::min(host_pairs_for_queue_pairs, neighbours_.size());
    for (std::size_t index = 0; index < count; ++index) {
      std::map<Kind, Batch> kinds;
      for (const Pair& pair : neighbours_[index * neighbours_.size() / count])
        kinds[kind_of(pair.first)].push_back(pair);
      for (const auto& [kind, pairs] : kinds) sample.push_back(pairs[index % pairs.size()]);
    }
    return sample;
  }

  Shares best_shares(Batch& pairs, std::uint16_t queue_pairs, Memory memory) {
    Shares shares;
    for (Step test : tests_) {
      test.memory = memory;
      const Readings readings = measure(pairs, test, queue_pairs, [&](EndpointId id) { return kind_of(id); });
      if (readings.empty()) return {};
      for (const Pair& pair : pairs) {
        double& share = shares[{kind_of(pair.first), test.test, memory}];
        share = std::max(share, readings.at(pair.first) / expected_gbps(pair, memory));
      }
    }
    return shares;
  }

  void choose_queue_pairs() {
    const auto least = [](const Shares& shares) {
      return std::ranges::min_element(shares, {}, &Shares::value_type::second)->second;
    };
    std::map<Memory, Batch> pairs;
    for (const Memory memory : run_.settings.plan.memories) pairs[memory] = sample_of_each_kind();
    std::vector<Shares> tried;
    Shares best;
    for (const std::uint16_t count : queue_pair_counts) {
      Shares shares;
      for (auto& [memory, own] : pairs) shares.merge(best_shares(own, count, memory));
      if (shares.empty()) break;
      for (const auto& [kind, share] : shares) best[kind] = std::max(best[kind], share);
      if (least(tried.emplace_back(shares)) >= full_share) break;
    }
    if (tried.empty()) return say("Calibration got no reading in its time, so each pair has 1 queue pair.");
    const auto is_enough = [&](const auto& entry) {
      return entry.second >= std::min(full_share, plateau_share * best.at(entry.first));
    };
    std::size_t chosen = 0;
    while (chosen + 1 < tried.size() && !std::ranges::all_of(tried[chosen], is_enough)) ++chosen;
    run_.settings.plan.queue_pairs = queue_pair_counts.at(chosen);
    say(fmt::format(
        "Calibration chose {}, with which near pairs reach {:.0f}% of their payload rate; --qp overrides it.",
        counted(queue_pair_counts.at(chosen), "queue pair"), 100 * least(tried[chosen])));
  }

  // What the best pair of hosts keeps of its rails' lone rates; 0 without readings.
  [[nodiscard]] double best_kept_share(const Readings& alone, const Readings& together) const {
    double best = 0;
    for (const Batch& pairs : neighbours_) {
      std::array<double, 2> gbps{};
      std::uint32_t rails = 0;
      for (const Pair& pair : pairs) {
        if (!alone.contains(pair.first) || !together.contains(pair.first)) continue;
        gbps = {gbps[0] + alone.at(pair.first), gbps[1] + together.at(pair.first)};
        ++rails;
      }
      // Hosts that lack a rail have less to feed.
      if (rails == grid_.rails()) best = std::max(best, gbps[1] / gbps[0]);
    }
    return best;
  }

  // Neighbours in the order of the slots are the likeliest to share a link, so they get different turns.
  void choose_turns() {
    Batch pairs = all_neighbours();
    const std::uint16_t queue_pairs = run_.settings.plan.queue_pairs;
    const Readings alone = measure_in_turns(pairs, grid_.rails(), queue_pairs);
    const auto kept_share = [&](std::uint32_t turns) {
      return alone.empty() ? 0 : best_kept_share(alone, measure_in_turns(pairs, turns, queue_pairs));
    };
    const double at_once = kept_share(1);
    if (at_once == 0)
      return say("Calibration got no reading of all rails in its time, so they do not take turns.");
    if (at_once >= full_share) return say("Calibration found that a host's rails can run at once.");
    std::uint32_t turns = 2;
    while (turns < grid_.rails() && kept_share(turns) < full_share)
      turns = std::min(2 * turns, grid_.rails());
    for (EndpointId id = 0; id < ports_.size(); ++id) {
      if (ports_[id].rail != no_rail) ports_[id].turn = grid_.rail_of(id) % turns;
    }
    say(
        fmt::format("No pair of hosts keeps more than {:.0f}% of its rails' rates with all at once. The PCIe "
                    "tree is hidden, as in a virtual machine, so they are taken to share links, and measure "
                    "bandwidth in {} turns; --turns overrides it.",
                    100 * at_once, turns));
  }

  void try_bond_members() {
    Batch pairs = all_neighbours();
    const auto can_show = [&](const Endpoint& port) {
      return is_bond(port) && (pcie_path_gbps(port) == 0 ||
                               pcie_path_gbps(port) * full_share > second_member_gain * payload_gbps(port));
    };
    std::erase_if(pairs, [&](const Pair& pair) {
      return !can_show(ports_[pair.first]) || !can_show(ports_[pair.second]);
    });
    // One rail at a time, since a host need not feed all members of all its bonds.
    const Readings readings = measure_in_turns(pairs, grid_.rails(), queue_pairs_for_bonds);
    if (readings.empty()) return;
    std::vector<std::string> lone;
    for (const Pair& pair : pairs) {
      if (readings.at(pair.first) < second_member_gain * expected_gbps(pair))
        lone.push_back(ports_[pair.first].name() + " to " + ports_[pair.second].name());
    }
    std::string sentence =
        fmt::format("With {} queue pairs, {} of {} of bonds carried more than one member can.",
                    queue_pairs_for_bonds, pairs.size() - lone.size(), counted(pairs.size(), "pair"));
    if (!lone.empty()) {
      lone.resize(std::min<std::size_t>(lone.size(), 3));
      sentence +=
          fmt::format(" Check the members and the hash policy of the others, such as {}.", join(lone, ", "));
    }
    say(std::move(sentence));
  }

  RunInfo& run_;
  std::vector<Endpoint>& ports_;
  EndpointGrid grid_;
  std::vector<Step> tests_;        // those that can fill a link, without flows
  std::vector<Batch> neighbours_;  // hosts that are next by name likely share a leaf; a pair for each rail
  RoundRunner* runner_ = nullptr;
  double began_seconds_ = 0;
};

}  // namespace
}  // namespace plan

void calibrate(RunInfo& run, RoundRunner* runner) { plan::Calibrator(run).run(runner); }

}  // namespace fabscope
