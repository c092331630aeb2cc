#include <algorithm>

#include "detectors.hpp"
#include "fabscope/core/ethernet.hpp"
#include "fabscope/observations/bit_errors.hpp"

// What the inventory and the counters say of each port by itself.
namespace fabscope::diagnosis {
namespace {

float best_gbps(const Readings& readings, Member member) {
  float best = no_value;
  for (const Series& series : readings.series) {
    for (const int side : {0, 1}) {
      for (const Cell cell : is_latency(series.test) ? Cells{} : readings.pairs.of(member, side))
        best = std::fmax(best, best_reading(series, cell).any_label);
    }
  }
  return best;
}

void hold_counter(const Context& context, EndpointId id, const std::string& name, const Track& track,
                  Diagnosis& diagnosis) {
  const auto asked = context.spec.counters.find(std::string(without_member(name)));
  const bool in_spec = asked != context.spec.counters.end();
  const bool own = track.meaning == Meaning::link_lost || track.meaning == Meaning::damaged;
  const bool by_rate = !in_spec && track.bit_errors != BitErrors::none;
  const std::uint64_t allowed =
      in_spec   ? asked->second
      : by_rate ? allowed_bit_errors(context.spec, context.endpoint(id).rate_gbps, track.watched_seconds)
                : 0;
  if ((!in_spec && !own) || track.rise <= allowed) return;
  const bool link_lost = track.meaning == Meaning::link_lost;
  Hypothesis hypothesis = port_hypothesis(id, link_lost ? Symptom::flapping : Symptom::errors, Basis::counter,
                                          {Clause::link_errors});
  hypothesis.measured = track.rise;
  hypothesis.expected = allowed;
  if (in_spec)
    hypothesis.breaches = {{Clause::counter, hypothesis.measured, hypothesis.expected, asked->first}};
  if (by_rate && context.spec.max_bit_error_rate) hypothesis.breaches.push_back({Clause::bit_error_rate});
  hypothesis.detail = name;
  hypothesis.seconds[0] = track.first_rise_seconds;
  hypothesis.self_evident = own;
  hypothesis.side_effect = !own;
  diagnosis.hypotheses.push_back(std::move(hypothesis));
}

void prove_bit_error_rate(const Context& context, const Counters& counters, Diagnosis& diagnosis) {
  if (!context.spec.max_bit_error_rate) return;
  Proof proof{{Clause::bit_error_rate, no_figure, *context.spec.max_bit_error_rate}};
  for (EndpointId id = 0; id < counters.of_port.size(); ++id) {
    const std::optional<double> rate = supported_bit_error_rate(context, id, counters.of_port[id]);
    if (!rate || *rate > proof.figure.limit) continue;
    proof.met.push_back(id);
    proof.figure.measured = std::fmax(proof.figure.measured, *rate);
  }
  diagnosis.proofs.push_back(std::move(proof));
}

}  // namespace

void detect_attachments(Inquiry& inquiry) {
  const auto& [context, readings, layout] = inquiry.domain;
  Proof attached{{Clause::attachment}};
  Proof linked{{Clause::link_rate}};
  for (Member member = 0; member < readings.members.size(); ++member) {
    const EndpointId id = readings.members[member];
    const PortRate& rate = context.rates[id];
    const double link_gbps = context.endpoint(id).rate_gbps;
    const std::optional<double> declared = context.terms(id).ports.link_gbps;
    if (rate.gbps <= 0) continue;
    const bool below_declared = link_gbps < declared.value_or(0);
    const bool below_like = rate.gbps < threshold::fraction_of_link * rate.expected_gbps;
    const float gbps = below_declared || below_like ? best_gbps(readings, member) : no_value;
    // A port that beats what its inventory allows shows the inventory wrong.
    if (!below_declared && (!below_like || gbps * threshold::fraction_of_link > rate.gbps)) {
      attached.met.push_back(id);
      linked.met.push_back(id);
      if (declared) linked.figure = {Clause::link_rate, link_gbps, *declared};
      continue;
    }
    Hypothesis hypothesis = port_hypothesis(
        id, Symptom::slow, Basis::attachment,
        below_declared
            ? Figure{Clause::link_rate, link_gbps, *declared}
            : Figure{Clause::attachment, rate.gbps / rate.expected_gbps, threshold::fraction_of_link});
    hypothesis.direction = Direction::both;
    hypothesis.measured = gbps > threshold::fraction_of_link * rate.gbps ? gbps : rate.gbps;
    hypothesis.expected = rate.expected_gbps;
    hypothesis.self_evident = true;
    inquiry.diagnosis.hypotheses.push_back(std::move(hypothesis));
  }
  if (!attached.met.empty()) inquiry.diagnosis.proofs.push_back(std::move(attached));
  if (known(linked.figure.limit)) inquiry.diagnosis.proofs.push_back(std::move(linked));
}

void detect_counters(const Context& context, const Counters& counters, Diagnosis& diagnosis) {
  Proof clean{{Clause::link_errors}};
  std::map<std::string, Proof> of_spec;
  for (const auto& [name, most] : context.spec.counters)
    of_spec[name] = {{Clause::counter, no_figure, static_cast<double>(most), name}};
  for (EndpointId id = 0; id < counters.of_port.size(); ++id) {
    bool compared = false;
    for (const auto& [name, track] : counters.of_port[id]) {
      hold_counter(context, id, name, track, diagnosis);
      compared = compared || (track.compared && is_error(track.meaning));
      const auto proof = of_spec.find(std::string(without_member(name)));
      // At its maximum a counter hides new errors.
      if (proof == of_spec.end() || !track.compared || track.saturated ||
          track.rise > proof->second.figure.limit)
        continue;
      proof->second.met.push_back(id);
      proof->second.figure.measured = std::fmax(proof->second.figure.measured, track.rise);
    }
    if (compared && !hides_link_errors(counters.of_port[id])) clean.met.push_back(id);
  }
  if (!clean.met.empty()) diagnosis.proofs.push_back(std::move(clean));
  for (auto& entry : of_spec) diagnosis.proofs.push_back(std::move(entry.second));
  prove_bit_error_rate(context, counters, diagnosis);
}

void detect_firmware(const Context& context, Diagnosis& diagnosis) {
  Proof proof{{Clause::firmware}};
  for (EndpointId id = 0; id < context.info.endpoints.size(); ++id) {
    const Endpoint& port = context.endpoint(id);
    const std::vector<std::string>& allowed = context.terms(id).ports.firmware;
    if (allowed.empty() || port.rail == no_rail || port.firmware.empty()) continue;
    if (std::ranges::count(allowed, port.firmware) > 0) {
      proof.met.push_back(id);
      continue;
    }
    diagnosis.hypotheses.push_back(port_hypothesis(id, Symptom::config, Basis::firmware, {Clause::firmware}));
    diagnosis.hypotheses.back().detail = port.firmware;
    diagnosis.hypotheses.back().self_evident = diagnosis.hypotheses.back().side_effect = true;
  }
  if (!proof.met.empty()) diagnosis.proofs.push_back(std::move(proof));
}

}  // namespace fabscope::diagnosis
