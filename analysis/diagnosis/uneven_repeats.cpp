#include <algorithm>

#include "detectors.hpp"

// A pair's best reading clears it, but an import does not say what else changed between its repeats. They may
// be of different adapters. So a port is at fault if it has a poor repeat with nearly every partner.
namespace fabscope::diagnosis {
namespace {

struct Repeats {
  double pairs = 0;
  Cells uneven;

  void add(Cell cell, bool is_uneven) {
    ++pairs;
    if (is_uneven) uneven.push_back(cell);
  }
  [[nodiscard]] bool is_doubted() const {
    return pairs > 0 && uneven.size() >= threshold::covered_share * pairs;
  }
};

std::vector<float> worst_readings(const Domain& domain, const Series& series) {
  std::vector<float> worst(series.cells.size(), no_value);
  scan_series(domain.context, domain.readings, series, [&](Cell cell, const Measurement& row) {
    const auto value = static_cast<float>(row.value());
    worst[cell] = is_latency(series.test) ? std::fmax(worst[cell], value) : std::fmin(worst[cell], value);
  });
  return worst;
}

Hypothesis hypothesis_of(const Domain& domain, const Series& series, Member member, const Repeats& own,
                         const std::vector<float>& worst) {
  Hypothesis hypothesis = port_hypothesis(domain.readings.members[member],
                                          is_latency(series.test) ? Symptom::latency : Symptom::slow,
                                          Basis::uneven_repeats, {Clause::stability});
  Sample poor;
  Sample good;
  for (const Cell cell : own.uneven) poor.add(worst[cell]), good.add(series.cells[cell].peak);
  hypothesis.extent = Extent::for_a_while;
  hypothesis.test = series.test;
  hypothesis.size_bytes = series.size_bytes;
  hypothesis.measured = poor.median();
  hypothesis.expected = good.median();
  hypothesis.count = own.uneven.size();
  hypothesis.out_of = own.pairs;
  return hypothesis;
}

}  // namespace

void detect_uneven_repeats(Inquiry& inquiry, const SpeedField& field) {
  const Domain& domain = inquiry.domain;
  const Series& series = *field.series;
  if (!domain.context.imported() || series.most_readings < 2) return;
  const PairTable& pairs = domain.readings.pairs;
  const std::vector<float> worst = worst_readings(domain, series);
  // A round trip has no direction.
  const auto side_of = [&](auto& ports, Cell cell, int side) -> Repeats& {
    return ports[pairs.end(cell, side)][field.round_trip ? 0 : side];
  };
  const auto for_repeated_pairs = [&](auto visit) {
    for (Cell cell = 0; cell < worst.size(); ++cell) {
      if (series.cells[cell].count < 2 || !known(worst[cell]) || !(field.level[cell] <= field.cut)) continue;
      // Held to its own best, since a port that is steady near its limit is not uneven.
      const double limit = series.cells[cell].peak * limit_of_cell(field, cell) / field.expected(cell);
      visit(cell, (worst[cell] > limit) == is_latency(series.test));
    }
  };
  std::vector<std::array<Repeats, 2>> with_all(domain.readings.members.size());
  for_repeated_pairs([&](Cell cell, bool uneven) {
    for (const int side : {0, 1}) side_of(with_all, cell, side).add(cell, uneven);
  });
  // It takes no majority to be sound: a port is set against the pairs that have no doubted end.
  std::vector<std::array<Repeats, 2>> with_sound(with_all.size());
  Repeats background;
  for_repeated_pairs([&](Cell cell, bool uneven) {
    const std::array doubted{side_of(with_all, cell, 0).is_doubted(),
                             side_of(with_all, cell, 1).is_doubted()};
    if (doubted[0] != doubted[1]) side_of(with_sound, cell, doubted[0] ? 0 : 1).add(cell, uneven);
    if (!doubted[0] && !doubted[1]) background.add(cell, uneven);
  });
  const double nats_each = std::log((background.pairs + 1) / (background.uneven.size() + 1));
  for (Member member = 0; member < with_sound.size(); ++member) {
    const auto& [out, in] = with_sound[member];
    Repeats own{out.pairs + in.pairs, out.uneven};
    std::ranges::copy(in.uneven, std::back_inserter(own.uneven));
    if (own.uneven.size() * nats_each < std::log(with_sound.size()) + threshold::surprise_nats) continue;
    Hypothesis hypothesis = hypothesis_of(domain, series, member, own, worst);
    if (!field.round_trip)
      hypothesis.direction = in.pairs == 0 ? Direction::tx : out.pairs == 0 ? Direction::rx : Direction::both;
    inquiry.diagnosis.hypotheses.push_back(std::move(hypothesis));
  }
}

}  // namespace fabscope::diagnosis
