#include <algorithm>
#include <map>

#include "detectors.hpp"

// Pairs that fell silent and came back: missed probes, tests that stood still, and failures that were made
// up.
namespace fabscope::diagnosis {
namespace {

struct Mark {
  std::uint32_t round = 0;
  std::pair<Member, Member> ends;  // the lower first
  float seconds = 0;               // of silence, where that is known

  auto operator<=>(const Mark&) const = default;
  [[nodiscard]] bool touches(Member member) const { return ends.first == member || ends.second == member; }
};
using Marks = std::vector<Mark>;
using Owners = std::vector<std::pair<std::vector<Component>, Marks>>;

// For a pair that has no other reading to be held to.
double usual_of_slower_end(const PairTable& pairs, const Series& series, Cell cell) {
  std::array<Sample, 2> ends;
  for (const int side : {0, 1}) {
    for (const Cell other : pairs.of(pairs.end(cell, side), side)) ends[side].add(series.cells[other].peak);
  }
  return std::min(ends[0].median(), ends[1].median());
}

// A port that is slow throughout takes long over its messages, too.
bool stood_still(const Domain& domain, const Silence& silence) {
  return std::ranges::all_of(domain.readings.series, [&](const Series& series) {
    double best = series.cells[silence.cell].peak;
    if (series.cells[silence.cell].count == 1 && domain.context.plan().soak_seconds > 0)
      best = usual_of_slower_end(domain.readings.pairs, series, silence.cell);
    // Software is several times as fast alone.
    if (!domain.context.software) best = std::fmax(best, best_reading(series, silence.cell).any_label);
    return is_latency(series.test) || !(silence.value > threshold::stalled_share * best);
  });
}

Marks marks_of(const Inquiry& inquiry) {
  const auto& [context, readings, layout] = inquiry.domain;
  Marks marks;
  const auto add = [&](std::uint32_t round, Member one, Member other, double seconds) {
    if (!inquiry.link_trouble[one] && !inquiry.link_trouble[other])
      marks.push_back({round, std::minmax(one, other), static_cast<float>(seconds)});
  };
  for (const Silence& silence : readings.silences) {
    const auto failure = readings.failures.find(silence.cell);
    const bool failed = !known(silence.value);
    if (failed ? failure == readings.failures.end() || !failure->second.recovered
               : !stood_still(inquiry.domain, silence))
      continue;
    add(silence.round, readings.pairs.src[silence.cell], readings.pairs.dst[silence.cell],
        failed ? std::max(context.info.settings.measure.timeout_seconds, threshold::stall_seconds)
               : silence.seconds);
  }
  std::map<std::string, Member> by_name;
  std::map<EndpointId, Member> last_partner;
  for (const Event& event : context.run.events()) {
    // The silence lasted until a retry was answered.
    const bool ends_silence = event.kind == EventKind::fell_silent && last_partner.contains(event.endpoint);
    if ((event.kind != EventKind::missed_probe && !ends_silence) ||
        context.history.is_past(event.endpoint, event.round))
      continue;
    for (Member member = by_name.size(); member < readings.members.size(); ++member)
      by_name[context.endpoint(readings.members[member]).name()] = member;
    const auto own = std::ranges::lower_bound(readings.members, event.endpoint);
    const auto partner = by_name.find(event.detail);
    if (own == readings.members.end() || *own != event.endpoint ||
        (partner == by_name.end() && !ends_silence))
      continue;
    if (!ends_silence) last_partner[event.endpoint] = partner->second;
    add(event.round, own - readings.members.begin(), last_partner[event.endpoint], 0);
  }
  // One for each pair and round, the longest.
  std::ranges::sort(marks, {},
                    [](const Mark& mark) { return std::tuple(mark.round, mark.ends, -mark.seconds); });
  const auto same = [](const Mark& one, const Mark& other) {
    return one.round == other.round && one.ends == other.ends;
  };
  marks.erase(std::unique(marks.begin(), marks.end(), same), marks.end());
  return marks;
}

class OutageDetector {
 public:
  explicit OutageDetector(Inquiry& inquiry)
      : inquiry_(inquiry), domain_(inquiry.domain), soak_(domain_.context.plan().soak_seconds > 0) {}

  void run(const Marks& marks) {
    note_working_rounds(marks);
    Marks passing;
    for (auto first = marks.begin(); first != marks.end();) {
      auto last = std::adjacent_find(first, marks.end(), [](const Mark& one, const Mark& next) {
        return next.round > one.round + threshold::confirming_rounds;
      });
      if (last != marks.end()) ++last;
      std::ranges::copy_if(find_owners({first, last}, true), std::back_inserter(passing),
                           [](const Mark& mark) { return mark.seconds > 0; });
      first = last;
    }
    // What is too little each time may still keep happening to one port, or to the rail.
    for (const Mark& mark : find_owners(passing, false)) {
      inquiry_.diagnosis.recovered.push_back(
          {domain_.readings.members[mark.ends.first], domain_.readings.members[mark.ends.second]});
    }
  }

 private:
  void note_working_rounds(const Marks& marks) {
    if (domain_.readings.series.empty()) return;
    const PairTable& pairs = domain_.readings.pairs;
    scan_series(domain_.context, domain_.readings, domain_.readings.series.back(),
                [&](Cell cell, const Measurement& row) {
                  const Mark own{row.round, std::minmax(pairs.src[cell], pairs.dst[cell])};
                  const auto next = std::ranges::lower_bound(marks, own);
                  if (next == marks.end() || next->round > row.round + threshold::confirming_rounds) return;
                  if (next->round == own.round && next->ends == own.ends) return;
                  working_rounds_.insert(row.round);
                  for (const Member end : {pairs.src[cell], pairs.dst[cell]})
                    working_ports_.emplace(end, row.round);
                });
  }

  [[nodiscard]] std::array<double, 2> seconds_of(const Marks& marks) const {
    const RoundClock& clock = inquiry_.counters.clock;
    return {clock.seconds_at(marks.front().round), clock.seconds_at(marks.back().round + 1)};
  }

  [[nodiscard]] bool is_outage(const Marks& marks, bool at_once) const {
    std::set<std::uint32_t> rounds;
    for (const Mark& mark : marks) rounds.insert(mark.round);
    const auto long_ones = std::ranges::count_if(marks, [](const Mark& mark) { return mark.seconds > 0; });
    if (!at_once) return rounds.size() >= threshold::confirming_rounds;
    // Outside a soak, one connection in thousands may time out on a busy host, and prove nothing.
    if (long_ones > 0 && (soak_ || marks.size() > 1)) return true;
    const auto [from, to] = seconds_of(marks);
    return rounds.size() >= threshold::confirming_rounds && to - from >= threshold::episode_seconds &&
           (soak_ || !domain_.context.software);
  }

  void add(std::vector<Component> candidates, const Marks& marks) {
    Hypothesis hypothesis{std::move(candidates), Symptom::flapping, Direction::none,
                          Extent::for_a_while,   Basis::outage,     {{Clause::stability}}};
    std::set<OrderedPair> pairs;
    for (const Mark& mark : marks) {
      const EndpointId one = domain_.readings.members[mark.ends.first];
      const EndpointId other = domain_.readings.members[mark.ends.second];
      if (pairs.size() + 2 <= max_listed_pairs) pairs.insert({{one, other}, {other, one}});
    }
    hypothesis.pairs.assign(pairs.begin(), pairs.end());
    hypothesis.count = marks.size();
    hypothesis.rounds = {marks.front().round, marks.back().round};
    hypothesis.seconds = seconds_of(marks);
    inquiry_.diagnosis.hypotheses.push_back(std::move(hypothesis));
  }

  [[nodiscard]] bool worked_meanwhile(Member member, const Marks& own) const {
    const auto worked = working_ports_.upper_bound({member, own.front().round});
    return worked != working_ports_.end() && *worked < std::pair(member, own.back().round);
  }

  // Routes go by destination, so a dead path strikes the far pairs of a few ports. It shows by their working
  // with others meanwhile, or by striking several at once.
  void lay_to_paths(Owners& owners) const {
    Marks far;
    std::size_t ports = 0;
    bool any_port_worked = false;
    const auto has_only_far_pairs = [&](const Owners::value_type& owner) {
      return owner.first.size() == 1 && std::ranges::all_of(owner.second, [&](const Mark& mark) {
               return domain_.layout.shared_level(mark.ends.first, mark.ends.second) > 0;
             });
    };
    for (const auto& owner : owners) {
      if (!has_only_far_pairs(owner)) continue;
      ++ports;
      any_port_worked = any_port_worked ||
                        worked_meanwhile(domain_.readings.member_of(owner.first[0].ports[0]), owner.second);
      far.insert(far.end(), owner.second.begin(), owner.second.end());
    }
    if (ports < 2 && !any_port_worked) return;
    std::vector<Component> candidates = common_parts(far);
    if (candidates.empty() && !any_port_worked) return;
    std::erase_if(owners, has_only_far_pairs);
    // Single pairs that cross the same part.
    std::erase_if(owners, [&](const Owners::value_type& owner) {
      if (owner.first.size() == 1 || candidates.empty()) return false;
      Marks more = far;
      more.insert(more.end(), owner.second.begin(), owner.second.end());
      std::vector<Component> narrowed = common_parts(more);
      if (narrowed.empty() || narrowed.front().kind != candidates.front().kind) return false;
      far = std::move(more);
      candidates = std::move(narrowed);
      return true;
    });
    std::ranges::sort(far);
    owners.emplace_back(candidates.empty() ? whole_rail(domain_.context, domain_.readings.rail) : candidates,
                        far);
  }

  // The most specific parts that all these pairs cross, one way or the other.
  [[nodiscard]] std::vector<Component> common_parts(const Marks& marks) const {
    const Parts parts(domain_);
    std::map<PartId, std::size_t> crossings;
    for (const Mark& mark : marks) {
      std::set<PartId> crossed;
      const auto [one, other] = mark.ends;
      for (const Cell cell :
           {domain_.readings.pairs.find(one, other), domain_.readings.pairs.find(other, one)}) {
        if (cell != no_cell) parts.for_network_parts(cell, [&](PartId part, int) { crossed.insert(part); });
      }
      for (const PartId part : crossed) ++crossings[part];
    }
    std::erase_if(crossings, [&](const auto& entry) {
      return entry.second < marks.size() || parts.kind(entry.first) > Parts::Kind::group;
    });
    std::vector<Component> candidates;
    for (const auto& entry : crossings) {
      if (parts.are_peers(entry.first, crossings.begin()->first))
        candidates.push_back(parts.component(entry.first, Direction::both));
    }
    return candidates;
  }

  // Returns the marks that amount to nothing.
  Marks find_owners(Marks marks, bool at_once) {
    if (marks.empty()) return marks;
    const Marks all = marks;
    const bool others_worked = !at_once || working_rounds_.lower_bound(all.front().round) !=
                                               working_rounds_.upper_bound(all.back().round);
    Owners owners;
    std::set<Member> struck;

    while (!marks.empty()) {
      std::map<Member, std::size_t> counts;
      for (const Mark& mark : marks) ++counts[mark.ends.first], ++counts[mark.ends.second];
      for (const auto& entry : counts) struck.insert(entry.first);
      const Member member =
          std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
      const auto touches = [&](const Mark& mark) { return mark.touches(member); };
      Marks own;
      std::ranges::copy_if(marks, std::back_inserter(own), touches);
      std::erase_if(marks, touches);
      std::vector<Component> candidates{{.ports = {domain_.readings.members[member]}}};
      const auto ends = own.front().ends;
      if (std::ranges::all_of(own, [&](const Mark& mark) { return mark.ends == ends; }))
        candidates = {{.ports = {domain_.readings.members[ends.first]}},
                      {.ports = {domain_.readings.members[ends.second]}}};
      owners.emplace_back(std::move(candidates), std::move(own));
    }
    // A port owns an outage only if the rest of its rail went on working.
    const bool one_pair = owners.size() == 1 && owners.front().first.size() == 2;
    const bool widespread = owners.size() > 1 && owners.size() * 2 >= domain_.readings.members.size() / 2 &&
                            struck.size() * 2 > domain_.readings.members.size();
    if ((widespread || (!others_worked && !one_pair)) && is_outage(all, at_once)) {
      add(whole_rail(domain_.context, domain_.readings.rail), all);
      return {};
    }
    if (at_once) lay_to_paths(owners);
    Marks passing;
    for (auto& [candidates, own] : owners) {
      if (is_outage(own, at_once))
        add(std::move(candidates), own);
      else
        passing.insert(passing.end(), own.begin(), own.end());
    }
    std::ranges::sort(passing);
    return passing;
  }

  Inquiry& inquiry_;
  const Domain& domain_;
  bool soak_;
  std::set<std::uint32_t> working_rounds_;  // near marks, those in which some other pair worked
  std::set<std::pair<Member, std::uint32_t>> working_ports_;  // and its ends
};

}  // namespace

void detect_outages(Inquiry& inquiry) {
  if (inquiry.for_retest) return;
  if (const Marks marks = marks_of(inquiry); !marks.empty()) OutageDetector(inquiry).run(marks);
}

}  // namespace fabscope::diagnosis
