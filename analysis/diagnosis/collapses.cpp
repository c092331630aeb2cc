#include <algorithm>
#include <utility>

#include "detectors.hpp"

// A soak over time. A port collapsed if its poor readings came in a row more than chance would have it.
namespace fabscope::diagnosis {
namespace {

// Shortfalls, as logarithms. A streak beyond one rung is set against the port's rounds beyond a lower one, so
// that a slow drift across a rung makes no streak.
constexpr std::array<float, 14> rungs{0.08F, 0.18F, 0.3F, 0.45F, 0.6F, 0.8F, 1.0F,
                                      1.2F,  1.45F, 1.7F, 2.0F,  2.3F, 2.8F, 3.4F};

struct Streak {
  std::uint32_t length = 0;
  std::array<std::uint32_t, 2> rounds{};
  double value_sum = 0;
  Member partner = 0;
  bool one_partner = true;
};

// One direction of one port.
struct Course {
  struct Rung {
    Streak current;
    Streak longest;
    Streak all;  // not in a row
  };

  std::uint32_t readings = 0;
  std::int64_t last_round = -1;
  double value_sum = 0;
  std::array<Rung, rungs.size()> beyond;

  void add(std::uint32_t round, Member partner, float level, float value) {
    if (std::exchange(last_round, round) == round) return;
    ++readings;
    value_sum += value;
    for (std::size_t rung = 0; rung < rungs.size(); ++rung) {
      Rung& own = beyond[rung];
      if (level <= rungs[rung]) {
        if (own.current.length == 0) break;
        own.current = {};
        continue;
      }
      for (Streak* streak : {&own.current, &own.all}) {
        if (streak->length++ == 0) streak->rounds[0] = round, streak->partner = partner;
        streak->rounds[1] = round;
        streak->value_sum += value;
        streak->one_partner = streak->one_partner && partner == streak->partner;
      }
      if (own.current.length > own.longest.length) own.longest = own.current;
    }
  }
};

// That so many rounds in a row are all among the port's poor ones.
double streak_nats(double length, double poor, double rounds) {
  double nats = 0;
  for (double taken = 0; taken < length; ++taken) nats -= std::log((poor - taken) / (rounds - taken));
  return nats;
}

struct Episode {
  Member member = 0;
  int side = 0;
  Streak streak;
  double usual = 0;
};

class CollapseDetector {
 public:
  CollapseDetector(Inquiry& inquiry, const SpeedField& field)
      : inquiry_(inquiry), domain_(inquiry.domain), field_(field), series_(*field.series) {
    for (std::vector<Course>& side : courses_) side.resize(domain_.readings.members.size());
    // A pattern that repeats its pairs repeats their collisions, so each is held to its own best.
    const Pattern pattern = domain_.context.plan().pattern;
    const bool drawn =
        pattern == Pattern::bisection || pattern == Pattern::sample || pattern == Pattern::ring;
    const bool latency = is_latency(series_.test);
    const PairTable& pairs = domain_.readings.pairs;
    scan_series(domain_.context, domain_.readings, series_, [&](Cell cell, const Measurement& row) {
      if (!known(field.level[cell])) return;
      const auto value = static_cast<float>(row.value());
      const double standard =
          drawn || (latency && !field.noisy) ? field.expected(cell) : series_.cells[cell].best;
      const auto level = static_cast<float>(std::log(latency ? value / standard : standard / value));
      for (const int side : {0, 1})
        courses_[side][pairs.end(cell, side)].add(row.round, pairs.end(cell, 1 - side), level, value);
    });
  }

  void run() {
    std::vector<Episode> episodes;
    for (const int side : {0, 1}) {
      std::vector<float> shares;
      for (const Course& course : courses_[side]) {
        if (course.readings > 0)
          shares.push_back(1.0F * course.beyond[collapse_rung()].all.length / course.readings);
      }
      const double usual_share = quantile_of(shares, 0.5);
      for (Member member = 0; member < courses_[side].size(); ++member) {
        const Course& course = courses_[side][member];
        const Streak* streak = longest_streak(course);
        if (streak == nullptr) streak = recurring_collapses(course, usual_share);
        if (streak == nullptr) continue;
        episodes.push_back({member, side, *streak,
                            (course.value_sum - streak->value_sum) / (course.readings - streak->length)});
      }
    }
    report(episodes);
  }

 private:
  static std::size_t collapse_rung() {
    return std::ranges::lower_bound(rungs, -std::log(threshold::collapse_share) - 0.01) - rungs.begin();
  }

  [[nodiscard]] const Streak* longest_streak(const Course& course) const {
    const double least_step = field_.noisy ? std::log(threshold::noisy_latency_ratio)
                              : is_latency(series_.test)
                                  ? std::log1p(field_.port_cut / field_.reference_us) / 2
                                  : 0;
    const RoundClock& clock = inquiry_.counters.clock;
    double best_nats =
        std::log(2.0 * courses_[0].size() * rungs.size() * course.readings) + threshold::surprise_nats;
    const Streak* best = nullptr;
    for (std::size_t rung = 1, lower = 0; rung < rungs.size(); ++rung) {
      while (lower + 1 < rung && rungs[rung] - rungs[lower + 1] >= least_step) ++lower;
      const Streak& streak = course.beyond[rung].longest;
      const double seconds = clock.seconds_at(streak.rounds[1] + 1) - clock.seconds_at(streak.rounds[0]);
      if (rungs[rung] - rungs[lower] < least_step || streak.length < threshold::witnesses ||
          seconds < threshold::episode_seconds)
        continue;
      const double nats = streak_nats(streak.length, course.beyond[lower].all.length, course.readings);
      if (nats > best_nats) best_nats = nats, best = &streak;
    }
    return best;
  }

  [[nodiscard]] static const Streak* recurring_collapses(const Course& course, double usual_share) {
    const Streak& all = course.beyond[collapse_rung()].all;
    const double share = 1.0 * all.length / std::max(course.readings, 1U);
    // Not for a port that is this slow, or this crowded, as a rule.
    const bool as_a_rule =
        course.beyond[collapse_rung() - 3].all.length > 2 * all.length || 2 * all.length > course.readings;
    return all.length >= threshold::noisy_witnesses && share >= threshold::recurring_share && !as_a_rule &&
                   share >= threshold::concentration * usual_share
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
      const bool latency = is_latency(series_.test);
      Hypothesis hypothesis =
          port_hypothesis(domain_.readings.members[member], latency ? Symptom::latency : Symptom::slow,
                          Basis::collapse, {Clause::stability});
      if (shared) hypothesis.candidates.push_back({.ports = {domain_.readings.members[partner]}});
      hypothesis.direction = sides[0] == nullptr   ? Direction::rx
                             : sides[1] == nullptr ? Direction::tx
                                                   : Direction::both;
      if (latency || shared) hypothesis.direction = Direction::none;
      hypothesis.extent = Extent::for_a_while;
      hypothesis.test = series_.test;
      hypothesis.size_bytes = series_.size_bytes;
      hypothesis.measured = episode.streak.value_sum / episode.streak.length;
      hypothesis.expected = episode.usual;
      hypothesis.count = episode.streak.length;
      hypothesis.out_of = courses_[episode.side][member].readings;
      hypothesis.rounds = episode.streak.rounds;
      hypothesis.seconds = {inquiry_.counters.clock.seconds_at(hypothesis.rounds[0]),
                            inquiry_.counters.clock.seconds_at(hypothesis.rounds[1] + 1)};
      inquiry_.diagnosis.hypotheses.push_back(std::move(hypothesis));
    }
  }

  Inquiry& inquiry_;
  const Domain& domain_;
  const SpeedField& field_;
  const Series& series_;
  std::array<std::vector<Course>, 2> courses_;
};

}  // namespace

void detect_collapses(Inquiry& inquiry, const SpeedField& field) {
  const Context& context = inquiry.domain.context;
  const bool over_time =
      context.plan().soak_seconds > 0 || field.series->most_readings >= threshold::noisy_witnesses;
  if (over_time && field.series->incasts.empty()) CollapseDetector(inquiry, field).run();
}

}  // namespace fabscope::diagnosis
