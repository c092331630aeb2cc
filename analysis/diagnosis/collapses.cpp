#include <algorithm>
#include <utility>

#include "course.hpp"
#include "detectors.hpp"
#include "plateaus.hpp"

// A soak over time. A part collapsed if its poor readings came in a row more than chance would have it.
namespace fabscope::diagnosis {
namespace {

// Beside a port's two sides: the better of them in each round. Collisions seldom strike both for long.
constexpr int both_sides = 2;

struct Episode {
  Member member = 0;
  int side = 0;
  Streak streak;
  double expected = no_value;  // where the mean of its other rounds would mislead
};

// A part that is always bad would read as a collapse of each port whose turn it is to meet it.
std::vector<bool> cells_bad_throughout(const Localization& found) {
  std::vector<bool> bad(found.explained.size());
  for (const Blame& blame : found.blames) {
    for (const Cell cell : blame.cells) bad[cell] = bad[cell] || blame.extent == Extent::always;
  }
  return bad;
}

bool is_drawn(Pattern pattern) {
  return pattern == Pattern::bisection || pattern == Pattern::sample || pattern == Pattern::ring;
}

// What collisions leave to a quarter of the pairs, where those meet in a fixed company.
double crowded_gbps(const SpeedField& field, Pattern pattern) {
  if (is_drawn(pattern) || field.noisy || is_latency(field.series->test)) return no_value;
  Sample means;
  for (const Swept& swept : field.series->cells) means.add(swept.mean);
  return means.quantile(0.25);
}

class CollapseDetector {
 public:
  CollapseDetector(Inquiry& inquiry, const SpeedField& field, const Localization& found)
      : inquiry_(inquiry),
        domain_(inquiry.domain),
        field_(field),
        series_(*field.series),
        parts_(domain_),
        bad_throughout_(cells_bad_throughout(found)),
        crowded_gbps_(crowded_gbps(field, domain_.context.plan().pattern)),
        uncrowded_(series_.cells.size(), domain_.readings.members.size()),
        once_uncrowded_(uncrowded_) {
    find_uncrowded_cells();
    for (std::vector<Plateaus>& plateaus : plateaus_)
      plateaus.resize(shows_plateaus() ? domain_.readings.members.size() : 0);
    for (std::vector<Course>& courses : courses_) courses.resize(domain_.readings.members.size());
    struct Reading {
      std::int64_t round = -1;
      float level = 0;
      float value = 0;
    };
    std::vector<std::array<Reading, 2>> latest(domain_.readings.members.size());
    const PairTable& pairs = domain_.readings.pairs;
    // A path's best reading of each round counts, as one good reading clears it for that round.
    std::map<PartId, std::pair<float, float>> best;  // level and value
    std::uint32_t last_round = 0;
    std::pair<float, float> best_of_rail{INFINITY, 0};
    const auto close_round = [&] {
      if (const auto [level, value] = std::exchange(best_of_rail, {INFINITY, 0}); value > 0)
        rail_course_.add(last_round, 0, level, value);
      for (const auto& [part, reading] : best)
        path_courses_[part].add(last_round, 0, reading.first, reading.second);
      best.clear();
    };
    scan([&](Cell cell, std::uint32_t round, float level, float value) {
      for (const int side : {0, 1}) {
        const Member member = pairs.end(cell, side);
        const Member partner = pairs.end(cell, 1 - side);
        const float own_level = level + partner_handicap(cell, member);
        courses_[side][member].add(round, partner, own_level, value);
        latest[member][side] = {round, own_level, value};
        const Reading& better = *std::ranges::min_element(latest[member], {}, &Reading::level);
        const bool both = latest[member][1 - side].round == round;
        if (both) courses_[both_sides][member].add(round, partner, better.level, better.value);
        if (!shows_plateaus()) continue;
        const auto add_plateau = [&](int way, float gbps) {
          plateaus_[way][member].add(
              round, partner,
              shortfall(gbps, field_.port_gbps.empty() ? field_.best : field_.port_gbps[member]), gbps,
              is_within_a_leaf(cell) && field_.keeps_up(partner, member));
        };
        add_plateau(side, value);
        if (both) add_plateau(both_sides, std::max(value, latest[member][1 - side].value));
      }
      for (Uncrowded* some : {&uncrowded_, &once_uncrowded_}) some->add(pairs, cell, round, level, value);
      if (round != last_round) close_round();
      last_round = round;
      best_of_rail = std::min(best_of_rail, {shortfall(value, field_.expected(cell)), value});
      parts_.for_network_parts(cell, [&](PartId part, int) {
        if (parts_.kind(part) > Parts::Kind::group) return;
        auto& own = best.try_emplace(part, level, value).first->second;
        own = std::min(own, std::pair(level, value));
      });
    });
    close_round();
    uncrowded_.find_poor_shares();
    once_uncrowded_.find_poor_shares();
  }

  void run() {
    std::vector<Episode> episodes;
    for (const int side : {0, 1}) std::ranges::copy(episodes_of(side), std::back_inserter(episodes));
    for (Episode episode : episodes_of(both_sides)) {
      for (episode.side = 0; episode.side < both_sides; ++episode.side) {
        const auto is_it = [&](const Episode& one) {
          return one.member == episode.member && one.side == episode.side;
        };
        if (std::ranges::none_of(episodes, is_it)) episodes.push_back(episode);
      }
    }
    report_rail(episodes);
    drop_sufferers(episodes);
    drop_held_back(episodes);
    report_paths(episodes);
    report(episodes);
  }

 private:
  [[nodiscard]] bool may_be_crowding(const Streak& streak) const {
    return streak.value_sum / streak.length >= threshold::fraction_of_peers * crowded_gbps_;
  }

  // Those within a leaf; or that mostly had their full rate, in a company and on a path that are the same in
  // every pass.
  void find_uncrowded_cells() {
    for (Cell cell = 0; cell < series_.cells.size(); ++cell) uncrowded_.holds[cell] = is_within_a_leaf(cell);
    if (!known(crowded_gbps_) || domain_.layout.levels() > 0) return;
    std::vector<std::uint32_t> at_full_rate(series_.cells.size());
    scan([&](Cell cell, std::uint32_t, float, float gbps) {
      at_full_rate[cell] += gbps >= threshold::fraction_of_peers * field_.expected(cell) ? 1 : 0;
    });
    for (Cell cell = 0; cell < series_.cells.size(); ++cell) {
      const std::uint32_t readings = series_.cells[cell].count;
      uncrowded_.holds[cell] = readings > 1 && !domain_.is_hashed(domain_.readings.pairs.src[cell]) &&
                               2 * at_full_rate[cell] >= readings;
      once_uncrowded_.holds[cell] = at_full_rate[cell] > 0;
    }
  }

  // A port that is slow for most of the soak seldom has its full rate. So has a crowded pair, while a port of
  // its company is out; but then the pairs that always have it break the streak in every pass.
  [[nodiscard]] std::optional<Episode> uncrowded_episode(Member member, int side) const {
    if (side == both_sides) return std::nullopt;
    const auto among = [&](const Uncrowded& some) -> std::optional<Episode> {
      const Course& course = some.courses[side][member];
      const Streak* streak = longest_streak(
          course, 2 * courses_[side].size(),
          [&](const Streak& own, std::size_t rung) { return some.surprise_nats(member, side, own, rung); });
      if (streak == nullptr) return std::nullopt;
      return Episode{member, side, *streak, course.mean_beside(*streak)};
    };
    if (const std::optional<Episode> episode = among(uncrowded_)) return episode;
    const std::optional<Episode> episode = among(once_uncrowded_);
    if (!episode) return std::nullopt;
    const Cells& cells = domain_.readings.pairs.of(member, side);
    const auto of_a_pass =
        std::ranges::count_if(cells, [&](Cell cell) { return once_uncrowded_.holds[cell]; });
    // Each pass has its own order, so only so long a streak is sure to hold a whole one. Under hashed routes
    // any pair may have been lucky.
    const auto least_length = std::max(2 * of_a_pass - 1, domain_.is_hashed(member) ? std::ssize(cells) : 0);
    return episode->streak.length >= least_length ? episode : std::nullopt;
  }

  // Otherwise a pair can be held only to its own readings.
  [[nodiscard]] bool is_shuffled() const {
    return domain_.context.plan().soak_seconds > 0 && !domain_.context.info.soaked_in_order;
  }

  [[nodiscard]] bool shows_plateaus() const {
    return is_shuffled() && !field_.noisy && !is_latency(series_.test);
  }

  [[nodiscard]] std::vector<Episode> episodes_of(int side) const {
    const std::vector<Course>& courses = courses_[side];
    const std::size_t crowded = deepest_crowding(courses);
    std::vector<Episode> episodes;
    for (Member member = 0; member < courses.size(); ++member) {
      const Streak* streak = longest_streak(courses[member], 2 * courses.size());
      if (streak == nullptr && side != both_sides) streak = recurring_collapses(courses[member], crowded);
      if (streak != nullptr && !may_be_crowding(*streak))
        episodes.push_back({member, side, *streak});
      else if (const std::optional<Episode> uncrowded = uncrowded_episode(member, side))
        episodes.push_back(*uncrowded);
      else if (const std::optional<Episode> plateau = plateau_of(member, side))
        episodes.push_back(*plateau);
    }
    return episodes;
  }

  [[nodiscard]] std::optional<Episode> plateau_of(Member member, int side) const {
    if (!shows_plateaus()) return std::nullopt;
    const auto [streak, nats, better_gbps] = plateaus_[side][member].most_surprising();
    const double tried =
        1.0 * plateaus_.size() * plateaus_[side].size() * Plateaus::steps * courses_[side][member].readings;
    if (streak == nullptr || nats <= std::log(tried) + threshold::surprise_nats || is_brief(*streak) ||
        streak->value_sum / streak->length >= threshold::relapse_share * better_gbps)
      return std::nullopt;
    return Episode{member, side, *streak, better_gbps};
  }

  [[nodiscard]] bool is_brief(const Streak& streak) const {
    const RoundClock& clock = inquiry_.counters.clock;
    return streak.length < threshold::confirming_rounds ||
           clock.seconds_at(streak.rounds[1] + 1) - clock.seconds_at(streak.rounds[0]) <
               threshold::episode_seconds;
  }

  // A slow port holds all its pairs to one rate, which is a smaller shortfall of a pair with a slower
  // partner. Where partners come at random, such a one counts like a collision, and does not break a streak.
  [[nodiscard]] float partner_handicap(Cell cell, Member member) const {
    if (field_.port_gbps.empty() || !is_drawn(domain_.context.plan().pattern)) return 0;
    return std::log(field_.port_gbps[member] / field_.gbps_of(domain_.readings.pairs, cell));
  }

  [[nodiscard]] bool is_within_a_leaf(Cell cell) const {
    return !field_.noisy && domain_.layout.levels() > 0 && domain_.layout.class_of[cell] == 0;
  }

  [[nodiscard]] float shortfall(double value, double standard) const {
    return static_cast<float>(std::log(is_latency(series_.test) ? value / standard : standard / value));
  }

  void scan(const std::function<void(Cell, std::uint32_t round, float level, float value)>& visit) const {
    const bool drawn = is_drawn(domain_.context.plan().pattern);
    const bool latency = is_latency(series_.test);
    scan_series(domain_.context, domain_.readings, series_, [&](Cell cell, const Measurement& row) {
      if (!known(field_.level[cell]) || bad_throughout_[cell]) return;
      const auto value = static_cast<float>(row.value());
      // A pair that had its only turn during a collapse has no peak of its own to fall from.
      const double standard =
          drawn || (latency && !field_.noisy) || is_within_a_leaf(cell)
              ? field_.expected(cell)
              : std::fmax(series_.cells[cell].peak, known(crowded_gbps_) && is_shuffled()
                                                        ? std::min(crowded_gbps_, field_.expected(cell))
                                                        : 0);
      visit(cell, row.round, shortfall(value, standard), value);
    });
  }

  // A reading with a partner in a longer collapse is no witness against a port.
  void drop_sufferers(std::vector<Episode>& episodes) const {
    if (episodes.size() < 2) return;
    std::vector<std::array<const Streak*, 2>> streaks(courses_[0].size());
    for (const Episode& episode : episodes) streaks[episode.member][episode.side] = &episode.streak;
    std::vector<std::array<std::uint32_t, 2>> suffered(streaks.size());
    const PairTable& pairs = domain_.readings.pairs;
    scan([&](Cell cell, std::uint32_t round, float, float) {
      for (const int side : {0, 1}) {
        const Streak* own = streaks[pairs.end(cell, side)][side];
        const Streak* other = streaks[pairs.end(cell, 1 - side)][1 - side];
        if (own != nullptr && other != nullptr && own->covers(round) && other->covers(round) &&
            other->length > own->length)
          ++suffered[pairs.end(cell, side)][side];
      }
    });
    std::erase_if(episodes, [&](const Episode& episode) {
      return episode.streak.length < suffered[episode.member][episode.side] + threshold::confirming_rounds;
    });
  }

  // A slow receiver holds back the flows that share its way in, though less than its own.
  void drop_held_back(std::vector<Episode>& episodes) const {
    if (is_latency(series_.test)) return;
    const std::vector<Episode> all = episodes;
    const auto mean_of = [](const Episode& one) { return one.streak.value_sum / one.streak.length; };
    std::erase_if(episodes, [&](const Episode& own) {
      const auto sends_slowly = [&](const Episode& one) { return one.member == own.member && one.side == 0; };
      const auto holds_it_back = [&](const Episode& one) {
        return one.side == 1 && one.streak.covers(own.streak.rounds[0]) &&
               one.streak.covers(own.streak.rounds[1]) &&
               mean_of(one) <= threshold::path_collapse_share * mean_of(own) &&
               (domain_.layout.levels() == 0 || domain_.layout.shared_level(one.member, own.member) == 0);
      };
      return std::ranges::none_of(all, sends_slowly) && std::ranges::any_of(all, holds_it_back);
    });
  }

  // What a shared part gives each flow also changes with its load.
  [[nodiscard]] const Streak* collapse_of_shared_part(const Course& course, std::size_t courses) const {
    const Streak* streak = longest_streak(course, courses);
    if (streak == nullptr || streak->rounds[0] == course.first_round) return nullptr;
    const Hypothesis figures = hypothesis_of(*streak, course);
    const auto [lower, higher] = std::minmax(figures.measured, figures.expected);
    return lower <= threshold::path_collapse_share * higher ? streak : nullptr;
  }

  // Even its best pair was slow. Where collisions cost as much, few of its ports show that by themselves.
  void report_rail(std::vector<Episode>& of_ports) {
    const Streak* streak = field_.noisy ? nullptr : collapse_of_shared_part(rail_course_, 1);
    if (streak == nullptr || domain_.readings.members.size() <= threshold::several_parts) return;
    Hypothesis hypothesis = hypothesis_of(*streak, rail_course_);
    hypothesis.candidates = whole_rail(domain_.context, domain_.readings.rail);
    inquiry_.diagnosis.hypotheses.push_back(std::move(hypothesis));
    const auto is_within = [&](const Streak& own) {
      return streak->covers((own.rounds[0] + own.rounds[1]) / 2);
    };
    std::erase_if(of_ports, [&](const Episode& episode) { return is_within(episode.streak); });
    std::erase_if(path_courses_, [&](const auto& entry) {
      const Streak* own = collapse_of_shared_part(entry.second, 1);
      return own != nullptr && is_within(*own);
    });
  }

  // Names the cables, switches and groups that collapsed, and drops the episodes of ports that only suffered.
  void report_paths(std::vector<Episode>& of_ports) {
    std::map<PartId, Streak> streaks;
    for (const auto& [part, course] : path_courses_) {
      if (const Streak* streak = collapse_of_shared_part(course, path_courses_.size()))
        streaks[part] = *streak;
    }
    if (streaks.empty()) return;
    const PairTable& pairs = domain_.readings.pairs;
    std::map<PartId, std::set<Cell>> struck;
    std::vector<std::array<std::set<std::uint32_t>, 2>> good_rounds(courses_[0].size());
    for (const Episode& episode : of_ports) good_rounds[episode.member][episode.side].insert(0);
    scan([&](Cell cell, std::uint32_t round, float level, float) {
      parts_.for_network_parts(cell, [&](PartId part, int) {
        const auto found = streaks.find(part);
        if (found != streaks.end() && found->second.covers(round)) struck[part].insert(cell);
      });
      for (const int side : {0, 1}) {
        std::set<std::uint32_t>& rounds = good_rounds[pairs.end(cell, side)][side];
        if (!rounds.empty() && level <= rungs[1]) rounds.insert(round);
      }
    });
    // A port is at fault itself unless it had a good reading while its path had none.
    const auto only_suffered = [&](const Episode& episode, PartId part) {
      const std::set<std::uint32_t>& good = good_rounds[episode.member][episode.side];
      const auto round = good.upper_bound(streaks.at(part).rounds[0]);
      return round != good.end() && *round < streaks.at(part).rounds[1] &&
             streaks.at(part).covers((episode.streak.rounds[0] + episode.streak.rounds[1]) / 2) &&
             std::ranges::any_of(struck[part],
                                 [&](Cell cell) { return pairs.end(cell, episode.side) == episode.member; });
    };
    std::vector<PartId> order;
    for (const auto& entry : streaks) order.push_back(entry.first);
    std::ranges::stable_sort(order, std::greater{}, [&](PartId part) { return struck[part].size(); });
    std::set<Cell> explained;
    for (const PartId part : order) {
      const auto open = std::ranges::count_if(struck[part], [&](Cell cell) {
        return !explained.contains(cell) && std::ranges::none_of(of_ports, [&](const Episode& episode) {
          return pairs.end(cell, episode.side) == episode.member && !only_suffered(episode, part);
        });
      });
      if (2 * open <= std::ssize(struck[part]) || open < threshold::several_parts) continue;
      Hypothesis hypothesis = hypothesis_of(streaks[part], path_courses_[part]);
      for (const PartId other : order) {
        if (struck[other] == struck[part] && parts_.are_peers(other, part))
          hypothesis.candidates.push_back(parts_.component(other, Direction::both));
      }
      for (const Cell cell : struck[part]) {
        if (hypothesis.pairs.size() < max_listed_pairs)
          hypothesis.pairs.push_back({domain_.readings.src(cell), domain_.readings.dst(cell)});
      }
      inquiry_.diagnosis.hypotheses.push_back(std::move(hypothesis));
      explained.insert(struck[part].begin(), struck[part].end());
      std::erase_if(of_ports, [&](const Episode& episode) { return only_suffered(episode, part); });
    }
  }

  [[nodiscard]] Hypothesis hypothesis_of(const Streak& streak, const Course& course) const {
    const bool latency = is_latency(series_.test);
    Hypothesis hypothesis{{},
                          latency ? Symptom::latency : Symptom::slow,
                          latency ? Direction::none : Direction::both,
                          Extent::for_a_while,
                          Basis::collapse,
                          {{Clause::stability}},
                          series_.test,
                          series_.size_bytes};
    hypothesis.measured = streak.value_sum / streak.length;
    hypothesis.expected = course.mean_beside(streak);
    hypothesis.count = streak.length;
    hypothesis.out_of = course.readings;
    hypothesis.rounds = streak.rounds;
    const RoundClock& clock = inquiry_.counters.clock;
    hypothesis.seconds = {clock.seconds_at(streak.rounds[0]), clock.seconds_at(streak.rounds[1] + 1)};
    return hypothesis;
  }

  [[nodiscard]] const Streak* longest_streak(
      const Course& course, std::size_t courses,
      const std::function<double(const Streak&, std::size_t rung)>& more_nats = {}) const {
    const double least_step = field_.noisy ? std::log(threshold::noisy_latency_ratio)
                              : is_latency(series_.test)
                                  ? std::log1p(field_.port_cut / field_.reference_us) / 2
                                  : 0;
    double best_nats = std::log(1.0 * courses * rungs.size() * course.readings) + threshold::surprise_nats;
    const Streak* best = nullptr;
    for (std::size_t rung = 1, lower = 0; rung < rungs.size(); ++rung) {
      while (lower + 1 < rung && rungs[rung] - rungs[lower + 1] >= least_step) ++lower;
      const Streak& streak = course.beyond[rung].longest;
      if (rungs[rung] - rungs[lower] < least_step || is_brief(streak)) continue;
      const double nats = streak_nats(streak.length, course.beyond[lower].all.length, course.readings) +
                          (more_nats ? more_nats(streak, lower) : 0);
      if (nats > best_nats) best_nats = nats, best = &streak;
    }
    return best;
  }

  [[nodiscard]] static std::size_t collapse_rung(std::size_t crowded) {
    return std::min(crowded + rung_of(threshold::collapse_share) - rung_of(threshold::crowded_share),
                    rungs.size() - 1);
  }

  // The first rung from which the usual port has hardly a reading short of a collapse. Those that are one
  // may be its partner's.
  [[nodiscard]] static std::size_t deepest_crowding(const std::vector<Course>& courses) {
    const auto is_crowded = [&](std::size_t rung) {
      std::vector<float> shares;
      for (const Course& course : courses) {
        const float readings = course.beyond[rung].all.length - course.beyond[collapse_rung(rung)].all.length;
        if (course.readings > 0) shares.push_back(readings / course.readings);
      }
      return quantile_of(shares, 0.5) > threshold::disturbed_share;
    };
    std::size_t rung = rung_of(threshold::crowded_share);
    while (collapse_rung(rung) + 1 < rungs.size() && is_crowded(rung)) ++rung;
    return rung;
  }

  // Routes crowd some ports more than others, so a collapse must lie well below all crowding.
  [[nodiscard]] static const Streak* recurring_collapses(const Course& course, std::size_t crowded) {
    const Streak& all = course.beyond[collapse_rung(crowded)].all;
    // Not for a port that is this slow, or this crowded, as a rule.
    const bool as_a_rule =
        course.beyond[crowded].all.length > 2 * all.length || 2 * all.length > course.readings;
    return all.length >= std::max(threshold::noisy_confirmations,
                                  threshold::recurring_share * course.readings) &&
                   !as_a_rule
               ? &all
               : nullptr;
  }

  void report(const std::vector<Episode>& episodes) {
    std::map<Member, std::array<const Episode*, 2>> by_port;
    for (const Episode& episode : episodes) by_port[episode.member][episode.side] = &episode;
    // A port that met one partner throughout may only have suffered from it.
    const auto breadth = [&](Member member) {
      std::set<Member> partners;
      for (const Episode* episode :
           by_port.contains(member) ? by_port[member] : std::array<const Episode*, 2>{}) {
        if (episode != nullptr)
          partners.insert(
              {episode->streak.partner, episode->streak.one_partner ? episode->streak.partner : member});
      }
      return partners.size();
    };
    for (const auto& [member, sides] : by_port) {
      const Episode& episode = *(sides[0] != nullptr ? sides[0] : sides[1]);
      const Member partner = episode.streak.partner;
      const bool shared = breadth(member) == 1 && breadth(partner) > 0;
      if (shared && (breadth(partner) > 1 || partner < member)) continue;
      Hypothesis hypothesis = hypothesis_of(episode.streak, courses_[episode.side][member]);
      if (known(episode.expected)) hypothesis.expected = episode.expected;
      hypothesis.candidates = {{.ports = {domain_.readings.members[member]}}};
      if (shared) hypothesis.candidates.push_back({.ports = {domain_.readings.members[partner]}});
      if (sides[0] == nullptr || sides[1] == nullptr)
        hypothesis.direction = sides[0] == nullptr ? Direction::rx : Direction::tx;
      if (is_latency(series_.test) || shared) hypothesis.direction = Direction::none;
      inquiry_.diagnosis.hypotheses.push_back(std::move(hypothesis));
    }
  }

  Inquiry& inquiry_;
  const Domain& domain_;
  const SpeedField& field_;
  const Series& series_;
  Parts parts_;
  std::vector<bool> bad_throughout_;  // by cell
  double crowded_gbps_;
  Uncrowded uncrowded_;
  Uncrowded once_uncrowded_;                       // with those that had their full rate at all
  std::array<std::vector<Course>, 3> courses_;     // by side and member
  std::array<std::vector<Plateaus>, 3> plateaus_;  // likewise
  std::map<PartId, Course> path_courses_;
  Course rail_course_;
};

}  // namespace

void detect_collapses(Inquiry& inquiry, const SpeedField& field, const Localization& found) {
  const Context& context = inquiry.domain.context;
  const bool over_time =
      context.plan().soak_seconds > 0 || field.series->most_readings >= threshold::noisy_confirmations;
  if (over_time && field.series->incasts.empty()) CollapseDetector(inquiry, field, found).run();
}

}  // namespace fabscope::diagnosis
