#include <algorithm>
#include <map>
#include <numeric>

#include "detectors.hpp"

// Senders share the target's link on purpose. What counts is that the link is full and fairly shared.
namespace fabscope::diagnosis {
namespace {

Hypothesis incast_hypothesis(std::vector<Component> candidates, const Series& series, Basis basis,
                             Direction direction, double measured, double limit) {
  return {std::move(candidates),
          Symptom::slow,
          direction,
          Extent::under_load,
          basis,
          {{Clause::incast, measured, limit}},
          series.test,
          series.size_bytes,
          measured,
          limit};
}

// Targets side by side may share the cable down to their leaf, so only the best of them show what can be
// done.
void detect_low_intake(Inquiry& inquiry, const SpeedField& field) {
  const Domain& domain = inquiry.domain;
  std::vector<float> intakes;
  for (const auto& [key, incast] : field.series->incasts) {
    const double rate = domain.context.rates[domain.readings.members[key.second]].gbps;
    const std::vector<float> rates = rates_of(incast);
    if (incast.size() > 1 && rate > 0)
      intakes.push_back(std::accumulate(rates.begin(), rates.end(), 0.0) / rate);
  }
  if (intakes.size() < threshold::confirming_rounds || !domain.context.finished()) return;
  if (const double best = std::ranges::max(intakes); best < field.fraction_of_link) {
    inquiry.diagnosis.hypotheses.push_back(incast_hypothesis(whole_rail(domain.context, domain.readings.rail),
                                                             *field.series, Basis::incast_intake,
                                                             Direction::both, best, field.fraction_of_link));
  }
}

}  // namespace

void detect_incast(Inquiry& inquiry, const SpeedField& field) {
  const Domain& domain = inquiry.domain;
  const Series& series = *field.series;
  if (field.noisy) return;
  detect_low_intake(inquiry, field);
  // Switches share a link among their ports and not among flows, so only senders as far away are alike.
  std::map<Member, std::vector<float>> shares;
  Sample fairness;
  for (const auto& entry : series.incasts) {
    std::map<std::uint8_t, Incast> by_class;
    for (const Sender& sender : entry.second) by_class[domain.layout.class_of[sender.cell]].push_back(sender);
    for (const auto& [hops, like] : by_class) {
      if (like.size() < threshold::several_parts) continue;
      fairness.add(fairness_of(rates_of(like)));
      const double usual = median_of(rates_of(like));
      for (const Sender& sender : like)
        shares[domain.readings.pairs.src[sender.cell]].push_back(sender.gbps / usual);
    }
  }
  for (const auto& [member, own] : shares) {
    const double share = std::ranges::max(own);
    if (own.size() < threshold::confirming_rounds || share >= threshold::incast_starved_share) continue;
    inquiry.diagnosis.hypotheses.push_back(incast_hypothesis({{.ports = {domain.readings.members[member]}}},
                                                             series, Basis::incast_sender, Direction::tx,
                                                             share, threshold::incast_starved_share));
  }
  if (fairness.count() < threshold::confirming_rounds) return;
  const Figure figure{Clause::incast, fairness.median(), threshold::incast_fairness};
  const bool fair = figure.measured >= figure.limit;
  // Without the leaves, near senders may merely get more than far ones.
  if (fair || domain.layout.may_hide_leaves || !domain.context.finished()) {
    Proof proof{figure};
    (fair ? proof.met : proof.open) = domain.readings.members;
    return inquiry.diagnosis.proofs.push_back(std::move(proof));
  }
  inquiry.diagnosis.hypotheses.push_back(incast_hypothesis(whole_rail(domain.context, domain.readings.rail),
                                                           series, Basis::incast_fairness, Direction::both,
                                                           figure.measured, figure.limit));
}

}  // namespace fabscope::diagnosis
