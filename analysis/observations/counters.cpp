#include "fabscope/observations/counters.hpp"

#include <algorithm>
#include <string_view>

#include "fabscope/core/ethernet.hpp"
#include "fabscope/observations/thresholds.hpp"

namespace fabscope::observed {
namespace {

struct CounterRule {
  std::string_view name;
  Meaning meaning;
  BitErrors bit_errors = BitErrors::none;
  int priority = -1;
};

constexpr auto counter_rules = std::to_array<CounterRule>({
    {"link_downed", Meaning::link_lost},
    {"link_error_recovery", Meaning::damaged},
    {"local_link_integrity_errors", Meaning::damaged},
    {"excessive_buffer_overrun_errors", Meaning::damaged},
    {"symbol_error", Meaning::damaged, BitErrors::on_the_link},
    {"port_rcv_errors", Meaning::damaged, BitErrors::in_packets},
    {"rx_icrc_encapsulated", Meaning::damaged, BitErrors::in_packets},
    {"rx_crc_errors", Meaning::damaged, BitErrors::in_packets},
    {"rx_frame_errors", Meaning::damaged, BitErrors::in_packets},
    {"packet_seq_err", Meaning::loss_sending},
    {"rcvd_seq_err", Meaning::loss_sending},
    {"seq_err_naks_rcvd", Meaning::loss_sending},
    {"RcSeqNak", Meaning::loss_sending},
    {"out_of_sequence", Meaning::loss_arriving},
    {"out_of_seq_request", Meaning::loss_arriving},
    {"oos_drop_count", Meaning::loss_arriving},
    {"duplicate_request", Meaning::dropped},
    {"implied_nak_seq_err", Meaning::dropped},
    {"local_ack_timeout_err", Meaning::dropped},
    {"completer_retry_err", Meaning::dropped},
    {"retry_exceeded_err", Meaning::dropped},
    {"roce_adp_retrans", Meaning::dropped},
    {"RcResend", Meaning::dropped},
    {"port_xmit_discards", Meaning::dropped},
    {"port_rcv_remote_physical_errors", Meaning::dropped},
    {"rx_errors", Meaning::dropped},
    {"tx_errors", Meaning::dropped},
    {"rx_dropped", Meaning::dropped},
    {"tx_dropped", Meaning::dropped},
    {"out_of_buffer", Meaning::congestion},
    {"port_xmit_wait", Meaning::congestion},
    {"np_cnp_sent", Meaning::congestion},
    {"rp_cnp_handled", Meaning::congestion},
    {"np_ecn_marked_roce_packets", Meaning::congestion},
    {"rcvd_rnr_err", Meaning::congestion},
    {"port_rcv_data", Meaning::received_words},
    {ethtool_counters_name, Meaning::dropped},
});

CounterRule rule_of(EthernetCounter counter) {
  const auto means = [&](Meaning meaning, BitErrors bit_errors = BitErrors::none) {
    return CounterRule{"", meaning, bit_errors, counter.priority};
  };
  switch (counter.counts) {
    case EthernetCount::bad_frames:
      return means(Meaning::damaged, BitErrors::in_packets);
    case EthernetCount::bad_symbols:
      return means(Meaning::damaged, BitErrors::on_the_link);
    case EthernetCount::link_downs:
      return means(Meaning::link_lost);
    case EthernetCount::discards:
      return means(Meaning::discarded);
    case EthernetCount::other_drops:
      return means(Meaning::dropped);
    case EthernetCount::pausing_us:
      return means(Meaning::pausing_us);
    case EthernetCount::paused_us:
      return means(Meaning::paused_us);
    case EthernetCount::pause_storms:
      return means(Meaning::pause_storm);
    case EthernetCount::sent_bytes:
      return means(Meaning::sent_bytes);
    case EthernetCount::received_bytes:
      return means(Meaning::received_bytes);
    case EthernetCount::corrected_bits:  // every fast link needs its FEC
    case EthernetCount::pause_frames:
      break;
  }
  return means(Meaning::congestion);
}

std::optional<CounterRule> rule_for(const Spec& spec, const std::string& stored_name) {
  const std::string name(without_member(stored_name));
  if (const auto ethernet = ethernet_counter(name)) return rule_of(*ethernet);
  const auto found = std::ranges::find(counter_rules, name, &CounterRule::name);
  if (found != counter_rules.end()) return *found;
  if (name.find("pause") != std::string::npos) return CounterRule{"", Meaning::congestion};
  const bool counts_errors = spec.counters.contains(name) || name.find("err") != std::string::npos ||
                             name.find("discard") != std::string::npos;
  return counts_errors ? std::optional(CounterRule{"", Meaning::dropped}) : std::nullopt;
}

void follow(Track& track, const Counter& counter, const CounterSnapshot& snapshot) {
  track.unreadable = track.unreadable || counter.state == CounterState::unreadable;
  track.saturated = track.saturated || counter.state == CounterState::saturated;
  if (counter.state == CounterState::unreadable) return;
  if (track.last && !snapshot.baseline) {
    // A counter that fell was cleared meanwhile.
    const std::uint64_t rise = counter.value >= *track.last ? counter.value - *track.last : counter.value;
    const double seconds = std::max(0.0, snapshot.seconds - track.last_seconds);
    if (track.rise == 0 && rise > 0) track.first_rise_seconds = snapshot.seconds;
    track.compared = true;
    track.rise += rise;
    track.watched_seconds += seconds;
    track.most_per_second =
        std::max(track.most_per_second, rise / std::max(seconds, threshold::pause_window_seconds));
  }
  track.last_seconds = snapshot.seconds;
  track.last = counter.value;
}

void note_reading(const CounterSnapshot& snapshot, Counters& counters) {
  std::optional<std::uint32_t>& last = counters.last_read_before[snapshot.endpoint];
  if (last && snapshot.baseline && snapshot.round > *last + 1)
    counters.unread_from.emplace(snapshot.endpoint, *last);
  last = snapshot.round;
}

}  // namespace

void RoundClock::add(std::uint32_t round, double seconds) { starts_[round] = seconds; }

double RoundClock::seconds_at(std::uint32_t round) const {
  if (starts_.size() < 2) return no_value;
  const auto after = starts_.upper_bound(round);
  if (after == starts_.begin()) return after->second;
  const auto before = std::prev(after);
  // Each job's clock starts anew.
  if (after == starts_.end() || after->second < before->second) return before->second;
  return before->second +
         (after->second - before->second) * (round - before->first) / (after->first - before->first);
}

Counters read_counters(const Context& context) {
  const std::size_t ports = context.info.endpoints.size();
  Counters counters;
  counters.of_port.resize(ports);
  counters.last_read_before.resize(ports);
  for (const Event& event : context.run.events()) {
    const bool ends_round = event.kind == EventKind::time_mark || event.kind == EventKind::soak_pass ||
                            event.kind == EventKind::missed_probe;
    if (ends_round && event.seconds > 0) counters.clock.add(event.round + 1, event.seconds);
  }
  std::map<std::string, std::optional<CounterRule>> rules;
  context.run.scan_counters([&](const CounterSnapshot& snapshot) {
    const EndpointId id = snapshot.endpoint;
    counters.clock.add(snapshot.round, snapshot.seconds);
    if (id >= ports || context.endpoint(id).rail == no_rail) return;
    // A job's last reading has the number of the next job's first round, and belongs to the round before.
    if (context.history.is_past(id, snapshot.baseline ? snapshot.round : std::max(snapshot.round, 1U) - 1))
      return;
    if (!snapshot.counters.empty()) note_reading(snapshot, counters);
    for (const Counter& counter : snapshot.counters) {
      auto rule = rules.find(counter.name);
      if (rule == rules.end()) rule = rules.emplace(counter.name, rule_for(context.spec, counter.name)).first;
      if (!rule->second) continue;
      const Track fresh{rule->second->meaning, rule->second->bit_errors, rule->second->priority};
      follow(counters.of_port[id].try_emplace(counter.name, fresh).first->second, counter, snapshot);
    }
  });
  return counters;
}

}  // namespace fabscope::observed
