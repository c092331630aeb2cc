#include <algorithm>
#include <map>

#include "detectors.hpp"

// Ports that are down, and pairs that did not work at all.
namespace fabscope::diagnosis {
namespace {

constexpr std::size_t retested_of_a_port = 8;
constexpr std::size_t retested_of_a_path = 2048;
constexpr std::size_t controls_of_a_port = 2;
constexpr std::size_t most_controlled_ports = 1024;

// What the events say of one port.
struct PortStory {
  std::size_t downs = 0;
  bool came_up = false;
  bool is_down = false;
  bool was_set_aside = false;
  bool came_back = false;
  std::array<std::uint32_t, 2> rounds{UINT32_MAX, 0};
  const Event* device_error = nullptr;

  void add(const Event& event) {
    if (event.kind == EventKind::device_error) device_error = &event;
    if (event.kind == EventKind::port_down) {
      downs += is_down ? 0 : 1;
      is_down = true;
    } else if (event.kind == EventKind::port_up) {
      came_up = true;
      is_down = false;
    } else if (event.kind == EventKind::set_aside) {
      was_set_aside = true;
      came_back = false;
    } else if (event.kind == EventKind::reinstated) {
      came_back = true;
      is_down = false;
    } else {
      return;
    }
    rounds = {std::min(rounds[0], event.round), std::max(rounds[1], event.round)};
  }
};

Symptom symptom_of(const Outcome& outcome) {
  switch (outcome.status) {
    case Status::corrupt:
      return Symptom::corrupt;
    case Status::mtu_mismatch:
    case Status::no_address:
    case Status::wrong_adapter:
    case Status::no_resources:
    case Status::no_gpu_memory:
      return Symptom::config;
    default:
      // Nothing had been sent yet, so the fault is in the host's own software.
      return outcome.status == Status::connect_failed && outcome.stage == Stage::setup ? Symptom::config
                                                                                       : Symptom::dead;
  }
}

Clause clause_of(Symptom symptom) {
  return symptom == Symptom::corrupt    ? Clause::payload
         : symptom == Symptom::flapping ? Clause::stability
                                        : Clause::connectivity;
}

class FailureDetector {
 public:
  explicit FailureDetector(Inquiry& inquiry)
      : inquiry_(inquiry),
        domain_(inquiry.domain),
        readings_(domain_.readings),
        pairs_(readings_.pairs),
        failed_of_(readings_.members.size()) {
    for (const auto& [cell, failure] : readings_.failures) {
      for (const int side : {0, 1}) failed_of_[pairs_.end(cell, side)].push_back(cell);
    }
  }

  void run() {
    std::map<EndpointId, PortStory> stories;
    for (const Event& event : domain_.context.run.events()) {
      if (event.endpoint != no_endpoint && !domain_.context.history.is_past(event.endpoint, event.round))
        stories[event.endpoint].add(event);
    }
    for (Member member = 0; member < readings_.members.size(); ++member)
      read_port_story(member, stories[readings_.members[member]]);
    for (const Symptom symptom : {Symptom::corrupt, Symptom::config, Symptom::dead})
      localize_failures(symptom);
    for (auto& entry : set_aside_) inquiry_.diagnosis.hypotheses.push_back(std::move(entry.second));
    add_proofs();
  }

 private:
  void describe(const Cells& cells, Hypothesis& hypothesis) const {
    std::map<Status, std::size_t> counts;
    const Failure* typical = nullptr;
    hypothesis.rounds = {UINT32_MAX, 0};
    for (const Cell cell : cells) {
      const Failure& failure = readings_.failures.at(cell);
      const std::size_t count = ++counts[failure.outcome.status];
      if (typical == nullptr || count > counts[typical->outcome.status]) typical = &failure;
      hypothesis.rounds = {std::min(hypothesis.rounds[0], failure.first_round),
                           std::max(hypothesis.rounds[1], failure.last_round)};
      hypothesis.retested += failure.retested && !failure.recovered ? 1 : 0;
    }
    hypothesis.count = cells.size();
    hypothesis.outcome = typical->outcome;
    if (typical->other_label_passed) hypothesis.flow_label = typical->flow_label;
    if (typical->of_connection() && typical->outcome.stage != Stage::none) return;
    hypothesis.test = typical->test;
    hypothesis.size_bytes = typical->size_bytes;
  }

  [[nodiscard]] Cells failures_of(Member member,
                                  const std::function<bool(Cell, const Failure&)>& counts) const {
    Cells cells;
    for (const Cell cell : failed_of_[member]) {
      const Failure& failure = readings_.failures.at(cell);
      if (failure.outcome.status != Status::corrupt && counts(cell, failure)) cells.push_back(cell);
    }
    return cells;
  }

  // What a port, its adapter or the planner's retry round says of it needs no inference.
  void read_port_story(Member member, const PortStory& story) {
    const EndpointId id = readings_.members[member];
    const Endpoint& port = domain_.context.endpoint(id);
    if (story.device_error != nullptr) {
      inquiry_.diagnosis.hypotheses.push_back(
          port_hypothesis(id, Symptom::errors, Basis::device_error, {Clause::link_errors}));
      inquiry_.diagnosis.hypotheses.back().detail = story.device_error->detail;
    }
    const Cells named = failures_of(member, [&](Cell cell, const Failure& failure) {
      return failure.outcome.end == (pairs_.src[cell] == member ? End::source : End::destination);
    });
    const Cells all = failures_of(member, [](Cell, const Failure&) { return true; });
    const bool link_changed = story.downs > 0 || story.came_up;
    if (port.state == PortState::active && !link_changed && !story.was_set_aside && named.empty()) return;

    Hypothesis hypothesis = port_hypothesis(id, Symptom::dead, Basis::failures, {});
    if (!all.empty()) describe(named.empty() ? all : named, hypothesis);
    hypothesis.out_of = hypothesis.count;
    const std::int64_t last_ok = readings_.last_ok_round[member];
    bool returned = !all.empty() && last_ok > hypothesis.rounds[1];
    if (port.state != PortState::active) {
      hypothesis.basis = Basis::port_state;
      returned = port.state != PortState::missing && (story.came_up || story.came_back) && !story.is_down;
    } else if (link_changed) {
      hypothesis.basis = Basis::link_events;
      hypothesis.count = std::max<std::size_t>(story.downs, 1);
      hypothesis.rounds = story.rounds;
      returned = !story.is_down || story.came_up || last_ok > std::int64_t{story.rounds[0]} + 1;
    } else if (story.was_set_aside) {
      // A port that fails only in one test answers every probe.
      const bool still_fails = std::ranges::any_of(all, [&](Cell cell) {
        return !readings_.failures.at(cell).recovered &&
               readings_.failures.at(cell).last_round > story.rounds[1];
      });
      returned = !still_fails && (story.came_back || last_ok > std::int64_t{story.rounds[1]} + 1);
      if (all.empty() || returned) hypothesis.basis = Basis::set_aside, hypothesis.rounds = story.rounds;
    }
    const bool of_link = hypothesis.basis == Basis::port_state || hypothesis.basis == Basis::link_events;
    hypothesis.symptom = of_link || all.empty() ? Symptom::dead : symptom_of(hypothesis.outcome);
    if (returned && hypothesis.symptom == Symptom::dead) hypothesis.symptom = Symptom::flapping;
    if (returned) hypothesis.extent = Extent::for_a_while;
    for (const int end : {0, 1})
      hypothesis.seconds[end] = inquiry_.counters.clock.seconds_at(hypothesis.rounds[end]);
    hypothesis.self_evident = of_link || !named.empty();
    hypothesis.breaches = {{clause_of(hypothesis.symptom)}};
    if (hypothesis.self_evident || all.empty())
      inquiry_.diagnosis.hypotheses.push_back(std::move(hypothesis));
    else
      set_aside_.emplace(member, std::move(hypothesis));
    inquiry_.link_trouble[member] = true;
    if (port.state == PortState::active && !returned) recheck(all, retested_of_a_port);
  }

  // A pair that had worked failed after all that the port did well.
  [[nodiscard]] bool died(Member member, const Field& field) const {
    return std::ranges::any_of(failed_of_[member], [&](Cell cell) {
      return field.is_bad(cell) && readings_.states[cell].ok &&
             readings_.failures.at(cell).first_round > readings_.last_ok_round[member];
    });
  }

  [[nodiscard]] Field field_of(Symptom symptom) const {
    Field field{.level = std::vector<float>(pairs_.size(), no_value),
                .round_trip = symptom != Symptom::corrupt};
    for (Cell cell = 0; cell < pairs_.size(); ++cell) {
      if (readings_.states[cell].ok && !readings_.states[cell].old) field.level[cell] = 0;
    }
    for (const auto& [cell, failure] : readings_.failures) {
      if (failure.recovered) continue;
      const bool heard = inquiry_.link_trouble[pairs_.src[cell]] || inquiry_.link_trouble[pairs_.dst[cell]];
      const bool counts = symptom_of(failure.outcome) == symptom && (symptom == Symptom::corrupt || !heard);
      field.level[cell] = counts ? 1 : no_value;
    }
    level_ports(domain_, field.level, 0, field);
    for (Member member = 0; member < failed_of_.size(); ++member) {
      if (died(member, field)) field.port_level[0][member] = field.port_level[1][member] = 1;
    }
    return field;
  }

  // A port failed with all that it met in these rounds, and worked afterwards.
  [[nodiscard]] bool was_outage(const Blame& blame, std::array<std::uint32_t, 2> rounds) const {
    if (blame.candidates.size() > 1 || blame.candidates.front().kind != FindingKind::port) return false;
    const Member member = readings_.member_of(blame.candidates.front().ports.front());
    std::set<std::uint32_t> failed_in;
    for (const Cell cell : blame.cells) failed_in.insert(readings_.failures.at(cell).first_round);
    return failed_in.size() >= threshold::confirming_rounds && readings_.last_ok_round[member] > rounds[1] &&
           std::ranges::none_of(pairs_.from_member[member], [&](Cell cell) {
             const CellState& state = readings_.states[cell];
             return state.ok && state.last_ok_round >= rounds[0] && state.last_ok_round <= rounds[1];
           });
  }

  [[nodiscard]] bool is_alone(Member member) const {
    for (Member other = 0; other < failed_of_.size(); ++other) {
      if (other != member && readings_.last_ok_round[other] >= 0 &&
          domain_.layout.shared_level(member, other) == 0)
        return false;
    }
    return true;
  }

  // The planner also sets aside a sound port that has no neighbour on its side of a dead cable or switch.
  void excuse_ports_behind(const std::vector<Blame>& blames, const Parts& parts) {
    std::set<std::pair<FindingKind, std::uint32_t>> dead;
    for (const Blame& blame : blames) {
      for (const Component& part : blame.candidates) {
        if (blame.extent == Extent::always && part.ports.empty() && part.addresses.empty())
          dead.emplace(part.kind, part.id);
      }
    }
    const auto crosses_one = [&](Cell cell) {
      bool crosses = false;
      const auto visit = [&](PartId part, int) {
        if (parts.kind(part) > Parts::Kind::network_switch) return;
        const Component component = parts.component(part, Direction::both);
        crosses = crosses || dead.contains({component.kind, component.id});
      };
      parts.for_network_parts(cell, visit);
      parts.for_parts_of_way_back(cell, visit);
      return crosses;
    };
    std::erase_if(set_aside_, [&](const auto& entry) {
      return is_alone(entry.first) && std::ranges::all_of(failed_of_[entry.first], crosses_one);
    });
  }

  void localize_failures(Symptom symptom) {
    if (std::ranges::none_of(readings_.failures, [&](const auto& entry) {
          return !entry.second.recovered && symptom_of(entry.second.outcome) == symptom;
        }))
      return;
    const Field field = field_of(symptom);
    const Evidence evidence(domain_, field);
    Localization found = localize(domain_, field, evidence);
    if (symptom == Symptom::dead) found = trace_dead_paths(inquiry_, std::move(found));
    if (symptom == Symptom::dead) excuse_ports_behind(found.blames, evidence.parts());
    for (const Blame& blame : found.blames) {
      const bool separate = blame.kind == Parts::Kind::across_rails;
      Hypothesis hypothesis =
          hypothesis_of(domain_, blame, symptom, separate ? Basis::separate_rails : Basis::failures);
      describe(blame.cells, hypothesis);
      if (separate) hypothesis.extent = Extent::some_pairs;
      if (hypothesis.direction == Direction::both || symptom == Symptom::config)
        hypothesis.direction = Direction::none;
      if (symptom == Symptom::dead && was_outage(blame, hypothesis.rounds)) {
        hypothesis.symptom = Symptom::flapping;
        hypothesis.extent = Extent::for_a_while;
      }
      hypothesis.breaches = {{clause_of(hypothesis.symptom)}};
      inquiry_.diagnosis.hypotheses.push_back(std::move(hypothesis));
      const bool of_port =
          blame.candidates.front().kind == FindingKind::port && blame.extent == Extent::always;
      for (const Cell cell : of_port ? Cells{} : blame.cells) inquiry_.on_bad_path[cell] = true;
      if (symptom == Symptom::corrupt) continue;
      const bool is_new = recheck(blame.cells, retested_of_a_path);
      if (is_new || (inquiry_.for_retest && !of_port)) add_controls(blame.cells, is_new);
    }
  }

  [[nodiscard]] Recheck failure_recheck(Member src, Member dst, const Failure& failure) const {
    Recheck recheck{Recheck::Purpose::failure, failure.test, failure.size_bytes, Load::concurrent};
    recheck.flows = {{readings_.members[src], readings_.members[dst], failure.flow_label}};
    if (!failure.of_connection()) return recheck;
    // Any test shows whether it connects, and one for all of them shares a single timeout.
    recheck.test = domain_.context.plan().tests.back();
    recheck.size_bytes = domain_.context.plan().sizes_for(recheck.test).back();
    return recheck;
  }

  // False if the retest has already seen them fail.
  bool recheck(const Cells& cells, std::size_t most) {
    const auto failed_again = [&](Cell cell) {
      return readings_.failures.at(cell).retested && !readings_.failures.at(cell).recovered;
    };
    const auto again = static_cast<std::size_t>(std::ranges::count_if(cells, failed_again));
    if (!inquiry_.for_retest || cells.empty() ||
        again >= std::min<std::size_t>(cells.size(), 2 * threshold::confirming_rounds))
      return false;
    for (std::size_t index = 0; index < cells.size(); index += 1 + (cells.size() - 1) / most) {
      const Cell cell = cells[index];
      const Failure& failure = readings_.failures.at(cell);
      if (!failure.recovered)
        inquiry_.diagnosis.rechecks.push_back(failure_recheck(pairs_.src[cell], pairs_.dst[cell], failure));
    }
    return true;
  }

  // Beside its failed pairs, a port meets neighbours that it has not failed with: it may have died meanwhile.
  // Where the retest itself met the failures, only a port does that has not worked since.
  void add_controls(const Cells& cells, bool of_all) {
    for (const Cell cell : cells) {
      for (const int side : {0, 1}) {
        const Member member = pairs_.end(cell, side);
        if (!of_all && readings_.last_ok_round[member] >= readings_.failures.at(cell).first_round) continue;
        if (controlled_.size() >= most_controlled_ports || !controlled_.insert(member).second) continue;
        Failure like = readings_.failures.at(cell);
        like.flow_label = 0;
        const auto is_up = [&](Member other) { return !inquiry_.link_trouble[other]; };
        for (const Member partner : partners_for(domain_, member, controls_of_a_port, is_up))
          inquiry_.diagnosis.rechecks.push_back(failure_recheck(member, partner, like));
      }
    }
  }

  void add_proofs() {
    const Context& context = domain_.context;
    std::vector<bool> left_out(readings_.members.size());
    std::vector<bool> listed(left_out.size());
    std::vector<bool> screened(left_out.size());
    const bool has_cause = !readings_.failures.empty();
    for (Cell cell = 0; cell < pairs_.size(); ++cell) {
      const CellState& state = readings_.states[cell];
      for (const int side : {0, 1}) {
        const Member member = pairs_.end(cell, side);
        listed[member] = listed[member] || state.swept || state.skipped || state.unsupported;
        screened[member] = screened[member] || (state.ok && !state.old);
        if (state.skipped && !state.ok && !has_cause && !inquiry_.link_trouble[pairs_.end(cell, 1 - side)])
          left_out[member] = true;
      }
    }
    Proof works{{Clause::connectivity}};
    Proof afresh{{Clause::screened}};
    for (Member member = 0; member < left_out.size(); ++member) {
      const EndpointId id = readings_.members[member];
      if (context.plan().pattern == Pattern::pairs && !listed[member] && context.finished()) continue;
      (readings_.last_ok_round[member] >= 0 && !left_out[member] ? works.met : works.open).push_back(id);
      (screened[member] ? afresh.met : afresh.open).push_back(id);
    }
    std::vector<Proof>& proofs = inquiry_.diagnosis.proofs;
    if (context.history.last_epoch() > 0) proofs.push_back(std::move(afresh));
    if (context.plan().soak_seconds > 0) {
      proofs.push_back({{Clause::soaked}});
      (context.history.last_epoch() > 0 ? proofs.back().open : proofs.back().met) = works.met;
    }
    if (!context.imported()) proofs.push_back({.figure = {Clause::stability}, .met = works.met});
    if (context.info.settings.measure.verify)
      proofs.push_back({.figure = {Clause::payload}, .met = works.met});
    proofs.push_back(std::move(works));
  }

  Inquiry& inquiry_;
  const Domain& domain_;
  const Readings& readings_;
  const PairTable& pairs_;
  std::vector<Cells> failed_of_;  // by member
  std::set<Member> controlled_;
  std::map<Member, Hypothesis> set_aside_;  // with nothing but failed pairs against them
};

}  // namespace

void detect_failures(Inquiry& inquiry) { FailureDetector(inquiry).run(); }

}  // namespace fabscope::diagnosis
