#include <algorithm>

#include "detectors.hpp"

// A pair's best reading clears it, but an import does not say what else changed between its repeats. They may
// be of different adapters. So a port is at fault if it alone has a poor repeat with nearly every partner.
namespace fabscope::diagnosis {
namespace {

struct Repeats {
  std::size_t pairs = 0;
  Cells uneven;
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
  std::vector<std::array<Repeats, 2>> ports(domain.readings.members.size());
  double all_pairs = 0;
  double all_uneven = 0;
  for (Cell cell = 0; cell < worst.size(); ++cell) {
    if (series.cells[cell].count < 2 || !known(worst[cell]) || !(field.level[cell] <= field.cut)) continue;
    const bool uneven = (worst[cell] > limit_of_cell(field, cell)) == is_latency(series.test);
    ++all_pairs;
    all_uneven += uneven ? 1 : 0;
    for (const int side : {0, 1}) {
      // A list may have each pair in one order only, and a round trip has no direction.
      Repeats& own = ports[pairs.end(cell, side)][field.round_trip ? 0 : side];
      ++own.pairs;
      if (uneven) own.uneven.push_back(cell);
    }
  }
  for (Member member = 0; member < ports.size(); ++member) {
    const auto is_uneven = [](const Repeats& own) {
      return own.pairs > 0 && own.uneven.size() >= threshold::covered_share * own.pairs;
    };
    const std::array sides{is_uneven(ports[member][0]), is_uneven(ports[member][1])};
    Repeats own;
    for (const int side : {0, 1}) {
      if (!sides[side]) continue;
      own.pairs += ports[member][side].pairs;
      std::ranges::copy(ports[member][side].uneven, std::back_inserter(own.uneven));
    }
    const double cost = std::log(ports.size()) + threshold::surprise_nats;
    if (own.pairs == 0 || concentration_nats(own.uneven.size(), own.pairs, all_uneven, all_pairs) < cost)
      continue;
    Hypothesis hypothesis = hypothesis_of(domain, series, member, own, worst);
    if (!field.round_trip)
      hypothesis.direction = sides[0] == sides[1] ? Direction::both
                             : sides[0]           ? Direction::tx
                                                  : Direction::rx;
    inquiry.diagnosis.hypotheses.push_back(std::move(hypothesis));
  }
}

}  // namespace fabscope::diagnosis
