#include <algorithm>

#include "fabscope/observations/bit_errors.hpp"
#include "fabscope/observations/statistics.hpp"
#include "inspection.hpp"

// The errors that each end of a cable counted, and the bit error rates that it reports.
namespace fabscope::switches {
namespace {

using observed::known;

// The others tell of congestion, or of packets that were damaged or misrouted elsewhere.
constexpr std::array own_faults{SwitchCounter::symbol_error,
                                SwitchCounter::port_rcv_errors,
                                SwitchCounter::link_error_recovery,
                                SwitchCounter::local_link_integrity_errors,
                                SwitchCounter::excessive_buffer_overrun_errors,
                                SwitchCounter::link_downed};

double effective_ber_limit(Fec fec) {
  switch (fec) {
    case Fec::kp4:
    case Fec::low_latency:
      return threshold::effective_ber;
    case Fec::none:
    case Fec::fire_code:
    case Fec::rs528:
      return threshold::bit_error_rate;
    default:
      return threshold::retransmitted_ber;
  }
}

class CounterInspector {
 public:
  explicit CounterInspector(Inspection& inspection)
      : inspection_(inspection), view_(inspection.view), fabric_(view_.fabric), spec_(inspection.scope.spec) {
    std::array<std::vector<float>, 2> downs;
    for (CableId cable = 0; cable < fabric_.cables.size(); ++cable) {
      const double own = link_downs(cable);
      if (!known(own)) continue;
      downs[fabric_.joins_switches(cable)].push_back(own);
      if (const std::string& host = host_on(cable); !host.empty()) downs_of_host_[host].push_back(own);
    }
    for (const int kind : {0, 1}) usual_downs_[kind] = std::fmax(0, observed::median_of(downs[kind]));
  }

  void run() {
    bool any_judged = false;
    bool any_lost = false;
    for (const auto& [key, record] : view_.ports) {
      const PortRef at{key.first, key.second};
      const LinkId out = at.port < fabric_.nodes[at.node].ports.size() ? fabric_.port(at).out : no_link;
      const std::optional<CableId> cable = out == no_link ? std::nullopt : std::optional(cable_of(out));
      // A port without a cable keeps the errors of one that it once had.
      if (at.port == 0 || (!cable && view_.has_cables() && !fabric_.cables.empty())) continue;
      for (const SwitchCounter counter : own_faults)
        any_judged = hold_counter(at, cable, counter) || any_judged;
      const Count& errors = record[SwitchCounter::port_rcv_errors];
      any_lost = any_lost || (errors.missed && known(errors.last));
      if (record.ber != nullptr && (!cable || view_.is_linked(*cable))) hold_ber(at, cable, *record.ber);
      if (cable && !inspection_.is_used(*cable)) continue;
      if (record[SwitchCounter::port_xmit_discards].rise > 0) inspection_.found.discarding.push_back(at);
      const auto hides = [&, &own = record](SwitchCounter one) {
        return own[one].saturated && !own[one].old_total_counts;
      };
      if (std::ranges::any_of(own_faults, hides)) inspection_.found.saturated.push_back(at);
    }
    if (any_judged) inspection_.prove({Clause::switch_errors});
    if (known(worst_ber_.measured)) inspection_.prove(worst_ber_);
    for (CableId cable = 0; (any_judged || any_lost) && cable < fabric_.cables.size(); ++cable) {
      if (inspection_.is_used(cable) && view_.is_linked(cable) && !is_judged(cable))
        ++inspection_.found.unread_cables;
    }
  }

 private:
  // Each end counts what arrives there. A host's own end is read by the run.
  [[nodiscard]] bool is_judged(CableId cable) const {
    return std::ranges::all_of(fabric_.cables[cable].ends, [&](PortRef end) {
      const Count& errors = view_.record(end)[SwitchCounter::port_rcv_errors];
      return !fabric_.is_switch(end.node) ||
             (!errors.missed && (known(errors.rise) || errors.old_total_counts));
    });
  }

  [[nodiscard]] const std::string& host_on(CableId cable) const {
    const auto& ends = fabric_.cables[cable].ends;
    return fabric_.nodes[ends[fabric_.is_switch(ends[0].node) ? 1 : 0].node].host;
  }

  [[nodiscard]] double link_downs(CableId cable) const {
    const auto& ends = fabric_.cables[cable].ends;
    return std::fmax(view_.record(ends[0])[SwitchCounter::link_downed].last,
                     view_.record(ends[1])[SwitchCounter::link_downed].last);
  }

  // A host's restarts take all of its ports down.
  [[nodiscard]] double usual_downs(std::optional<CableId> cable) const {
    if (!cable) return 0;
    const auto host = downs_of_host_.find(host_on(*cable));
    const bool has_others = host != downs_of_host_.end() && host->second.size() > 1;
    return std::fmax(usual_downs_[fabric_.joins_switches(*cable)],
                     has_others ? std::ranges::min(host->second) : 0);
  }

  [[nodiscard]] double allowed(const Count& count, std::optional<CableId> cable,
                               SwitchCounter counter) const {
    const bool of_bits = counter == SwitchCounter::symbol_error || counter == SwitchCounter::port_rcv_errors;
    if (count.old_total_counts) {
      return counter == SwitchCounter::link_downed ? usual_downs(cable) + threshold::old_link_downs - 1
                                                   : threshold::old_errors - 1;
    }
    if (const auto asked = spec_.counters.find(std::string(name_of(counter))); asked != spec_.counters.end())
      return static_cast<double>(asked->second);
    if (!of_bits) return 0;
    if (!known(count.seconds)) return threshold::old_errors - 1;
    return static_cast<double>(
        observed::allowed_bit_errors(spec_, cable ? fabric_.cables[*cable].rate_gbps() : 0, count.seconds));
  }

  bool hold_counter(PortRef at, std::optional<CableId> cable, SwitchCounter counter) {
    const Count& count = view_.record(at)[counter];
    const double value = count.old_total_counts ? count.last : count.rise;
    if (!known(value)) return false;
    const double most = allowed(count, cable, counter);
    if (value <= most) return true;
    Hypothesis hypothesis = seen(counter == SwitchCounter::link_downed ? Symptom::flapping : Symptom::errors,
                                 Basis::switch_counter, {Clause::switch_errors}, {at});
    hypothesis.measured = value;
    hypothesis.expected = most;
    hypothesis.detail = name_of(counter);
    blame(at, cable, std::move(hypothesis));
    return true;
  }

  void hold_ber(PortRef at, std::optional<CableId> cable, const SurveyedPort& port) {
    const double after_fec = effective_ber_limit(port.fec);
    const double delivered = spec_.max_bit_error_rate.value_or(
        after_fec == threshold::bit_error_rate ? threshold::bit_error_rate : threshold::symbol_ber);
    for (const auto& [name, rate, limit] : {std::tuple("symbol", port.symbol_ber, delivered),
                                            std::tuple("effective", port.effective_ber, after_fec)}) {
      const Figure figure{Clause::switch_ber, rate, limit};
      if (!known(rate)) continue;
      if (rate <= limit) {
        if (!(rate / limit <= worst_ber_.measured / worst_ber_.limit)) worst_ber_ = figure;
        continue;
      }
      Hypothesis hypothesis = seen(Symptom::errors, Basis::switch_ber, figure, {at});
      hypothesis.measured = rate;
      hypothesis.expected = limit;
      hypothesis.detail = name;
      blame(at, cable, std::move(hypothesis));
    }
  }

  void blame(PortRef at, std::optional<CableId> cable, Hypothesis hypothesis) {
    if (cable) return inspection_.blame_cable(*cable, std::move(hypothesis));
    inspection_.blame_ends(FindingKind::link, {at}, std::move(hypothesis));
  }

  Inspection& inspection_;
  const View& view_;
  const Fabric& fabric_;
  const Spec& spec_;
  std::array<double, 2> usual_downs_{};  // of hosts' cables, and of those between switches
  std::map<std::string, std::vector<double>> downs_of_host_;
  Figure worst_ber_{Clause::switch_ber};
};

}  // namespace

void inspect_counters(Inspection& inspection) {
  if (!inspection.view.ports.empty()) CounterInspector(inspection).run();
}

bool is_clean(const View& view, CableId cable) {
  const PortRef at = view.cables[cable].seen_at;
  if (view.cables[cable].standing != Standing::up || !at.known()) return false;
  return std::ranges::all_of(own_faults, [&](SwitchCounter counter) {
    return view.record(at)[counter].rise == 0 && !view.record(at)[counter].saturated;
  });
}

}  // namespace fabscope::switches
