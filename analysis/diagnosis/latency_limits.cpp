#include <algorithm>

#include "detectors.hpp"

// The spec's absolute limits on latency. Cells beyond one get their causes as slow ones do.
namespace fabscope::diagnosis {
namespace {

struct LatencyLimit {
  Clause clause;
  FigureOf figure;
  std::function<double(Cell)> bound;  // NaN: none for this pair
};

std::vector<LatencyLimit> latency_limits(const Domain& domain) {
  const Context& context = domain.context;
  std::vector<LatencyLimit> limits;
  if (std::ranges::any_of(context.host_terms,
                          [](const HostTerms& terms) { return terms.max_us.has_value(); })) {
    // A pair between two groups of hosts has the laxer limit.
    limits.push_back({Clause::max_us, plain_figure, [&domain](Cell cell) {
                        const auto from = domain.context.terms(domain.readings.src(cell)).max_us;
                        const auto to = domain.context.terms(domain.readings.dst(cell)).max_us;
                        return from && to ? std::max(*from, *to) : no_figure;
                      }});
  }
  if (const auto us = context.spec.tail.max_p99_us)
    limits.push_back(
        {Clause::max_p99_us, [](float, float p99_us) { return p99_us; }, [us](Cell) { return *us; }});
  if (const auto ratio = context.spec.tail.max_ratio_to_median) {
    limits.push_back({Clause::tail_ratio, [](float median_us, float p99_us) { return p99_us / median_us; },
                      [ratio](Cell) { return *ratio; }});
  }
  return limits;
}

void hold_to_limit(Inquiry& inquiry, const SpeedField& speed, const Localization& slow,
                   const LatencyLimit& limit) {
  const Domain& domain = inquiry.domain;
  const Series& series = *speed.series;
  const std::vector<float> figures = best_readings(domain, series, limit.figure);
  Field field{.series = &series,
              .level = std::vector<float>(figures.size(), no_value),
              .poor_in_sweep = std::vector<bool>(figures.size()),
              .cut = 0,
              .port_cut = 0,
              .tolerance = static_cast<float>(threshold::latency_excess),
              .round_trip = true,
              .noisy = speed.noisy};
  Proof proof{{limit.clause}};
  for (Cell cell = 0; cell < figures.size(); ++cell) {
    const double bound = limit.bound(cell);
    if (slow.is_explained(cell) && figures[cell] > bound) continue;
    field.level[cell] = figures[cell] / bound - 1;
    field.poor_in_sweep[cell] = field.is_bad(cell);
    if (field.level[cell] <= 0 && !(figures[cell] / bound <= proof.figure.measured / proof.figure.limit))
      proof.figure = {limit.clause, figures[cell], bound};
  }
  level_ports(domain, field.level, 0, field);
  for (Member member = 0; member < domain.readings.members.size(); ++member) {
    const float level = std::fmin(field.port_level[0][member], field.port_level[1][member]);
    field.port_level[0][member] = field.port_level[1][member] = level;
    if (level <= 0) proof.met.push_back(domain.readings.members[member]);
  }
  inquiry.diagnosis.proofs.push_back(std::move(proof));

  const Evidence evidence(domain, field);
  if (evidence.bad_cells().empty()) return;
  const Localization found = localize(domain, field, evidence);
  for (const Blame& blame : found.blames) {
    Hypothesis hypothesis = hypothesis_of(domain, blame, Symptom::latency, Basis::limit);
    std::vector<float> values;
    for (const Cell cell : blame.cells) values.push_back(figures[cell]);
    hypothesis.direction = Direction::none;
    hypothesis.test = series.test;
    hypothesis.size_bytes = series.size_bytes;
    hypothesis.measured = median_of(values);
    hypothesis.expected = limit.bound(blame.cells.front());
    hypothesis.breaches = {{limit.clause, hypothesis.measured, hypothesis.expected}};
    inquiry.diagnosis.hypotheses.push_back(std::move(hypothesis));
  }
  // Another file's medians say nothing of a tail.
  add_doubts(inquiry, field, evidence, found,
             [&](Cell cell) { return limit.clause == Clause::max_us ? limit.bound(cell) : no_figure; });
  if (inquiry.for_retest) recheck_field(inquiry, field, evidence, found);
}

}  // namespace

void detect_latency_limits(Inquiry& inquiry, const SpeedField& speed, const Localization& found) {
  // A read or an atomic is timed over the whole round trip, so a limit on one way does not fit it.
  if (!is_ping_pong(speed.series->test) || speed.series->size_bytes > threshold::small_message_bytes) return;
  for (const LatencyLimit& limit : latency_limits(inquiry.domain))
    hold_to_limit(inquiry, speed, found, limit);
}

}  // namespace fabscope::diagnosis
