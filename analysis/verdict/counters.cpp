#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string_view>

#include "fabscope/core/text.hpp"
#include "inquiry.hpp"
#include "wording.hpp"

namespace fabscope::verdict {
namespace {

enum class Meaning : std::uint8_t {
  link_lost,
  damaged,       // bits arrived wrong on this port's own cable
  loss_sending,  // what it sent did not arrive
  loss_arriving,
  dropped,     // an error, but one that does not say where the fault is
  congestion,  // a healthy fabric under load shows it
};

struct CounterRule {
  std::string_view name;
  Meaning meaning;
  std::uint64_t allowed = 0;  // for link_lost and damaged
};

// At the bit error rate that InfiniBand permits, 1e-12, a sweep may see a few damaged symbols.
constexpr std::array<CounterRule, 35> counter_rules{{
    {"link_downed", Meaning::link_lost},
    {"link_error_recovery", Meaning::damaged},
    {"local_link_integrity_errors", Meaning::damaged},
    {"excessive_buffer_overrun_errors", Meaning::damaged},
    {"symbol_error", Meaning::damaged, 10},
    {"port_rcv_errors", Meaning::damaged, 10},
    {"rx_icrc_encapsulated", Meaning::damaged, 10},
    {"rx_crc_errors", Meaning::damaged, 10},
    {"rx_frame_errors", Meaning::damaged, 10},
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
}};

std::optional<CounterRule> rule_for(const Spec& spec, const std::string& name) {
  const auto found = std::ranges::find(counter_rules, name, &CounterRule::name);
  if (found != counter_rules.end()) return *found;
  if (name.find("pause") != std::string::npos) return CounterRule{"", Meaning::congestion};
  const bool is_error = spec.counters.contains(name) || name.find("err") != std::string::npos ||
                        name.find("discard") != std::string::npos;
  return is_error ? std::optional(CounterRule{"", Meaning::dropped}) : std::nullopt;
}

struct Track {
  CounterRule rule;
  std::optional<std::uint64_t> last;
  std::uint64_t rise = 0;
  bool compared = false;  // a reading followed the baseline
  bool saturated = false;
  bool unreadable = false;
  std::size_t rising_intervals = 0;
  double first_rise_seconds = 0;
};

using Tracks = std::map<std::string, Track>;

void follow(Track& track, const Counter& counter, const CounterSnapshot& snapshot) {
  track.unreadable = track.unreadable || counter.state == CounterState::unreadable;
  track.saturated = track.saturated || counter.state == CounterState::saturated;
  if (counter.state == CounterState::unreadable) return;
  track.compared = track.compared || (track.last && !snapshot.baseline);
  if (track.last && !snapshot.baseline && counter.value != *track.last) {
    // A counter that fell was cleared meanwhile.
    const std::uint64_t rise = counter.value > *track.last ? counter.value - *track.last : counter.value;
    track.rise += rise;
    if (rise > 0 && track.rising_intervals++ == 0) track.first_rise_seconds = snapshot.seconds;
  }
  track.last = counter.value;
}

// Finds the ports for which a job ended, as a killed one does, with rounds after its last reading.
class OpenReadings {
 public:
  void add(const CounterSnapshot& snapshot) {
    const auto [last, is_first] = last_round_.try_emplace(snapshot.endpoint, snapshot.round);
    if (!is_first && snapshot.baseline && snapshot.round > last->second)
      open_.emplace(snapshot.endpoint, last->second);
    last->second = snapshot.round;
  }

  void note(Inquiry& inquiry) {
    for (const auto& [id, round] : last_round_) {
      if (inquiry.activity[id].last_ok_round >= round) open_.emplace(id, round);
    }
    if (open_.empty()) return;
    std::vector<EndpointId> ids;
    std::uint32_t first_round = UINT32_MAX;
    for (const auto& [id, round] : open_) {
      ids.push_back(id);
      first_round = std::min(first_round, round);
    }
    inquiry.notes.push_back(
        fmt::format("The counters of {} ({}) have no closing reading, so errors from round {} to the end of "
                    "that job went "
                    "unseen.",
                    counted(ids.size(), "port"), some_of(inquiry.context.names(ids), 3), first_round));
  }

 private:
  std::map<EndpointId, std::uint32_t> last_round_;
  std::map<EndpointId, std::uint32_t> open_;  // the first round that no reading covers
};

std::vector<Tracks> follow_counters(Inquiry& inquiry) {
  const Context& context = inquiry.context;
  std::vector<Tracks> tracks(context.info.endpoints.size());
  std::map<std::string, std::optional<CounterRule>> rules;
  OpenReadings open;
  context.run.scan_counters([&](const CounterSnapshot& snapshot) {
    const EndpointId id = snapshot.endpoint;
    if (id >= tracks.size() || context.endpoint(id).rail == no_rail) return;
    // A job's last reading has the number of the next job's first round, and belongs to the round before.
    const std::uint32_t round = snapshot.baseline ? snapshot.round : std::max(snapshot.round, 1U) - 1;
    if (context.superseded(id, round, inquiry.activity[id])) return;
    if (!snapshot.counters.empty()) open.add(snapshot);
    for (const Counter& counter : snapshot.counters) {
      auto rule = rules.find(counter.name);
      if (rule == rules.end()) rule = rules.emplace(counter.name, rule_for(context.spec, counter.name)).first;
      if (rule->second)
        follow(tracks[id].try_emplace(counter.name, Track{*rule->second}).first->second, counter, snapshot);
    }
  });
  open.note(inquiry);
  return tracks;
}

std::string rise_words(const std::string& name, const Track& track) {
  std::string words = fmt::format("{} rose by {}{}", name, track.saturated ? "at least " : "", track.rise);
  if (track.rising_intervals > 1)
    words += fmt::format(" (in {} intervals, first by {:.0f} s)", track.rising_intervals,
                         track.first_rise_seconds);
  return words;
}

void judge_own_errors(EndpointId id, const Tracks& tracks, Inquiry& inquiry) {
  const Spec& spec = inquiry.context.spec;
  std::vector<std::string> beyond;
  bool link_lost = false;
  bool damaged = false;
  for (const auto& [name, track] : tracks) {
    const auto asked = spec.counters.find(name);
    const bool own = track.rule.meaning == Meaning::link_lost || track.rule.meaning == Meaning::damaged;
    if (asked != spec.counters.end() && track.compared) inquiry.checked_limits.insert(name);
    if (asked == spec.counters.end() && !own) continue;
    const std::uint64_t allowed = asked != spec.counters.end() ? asked->second : track.rule.allowed;
    if (track.rise <= allowed) continue;
    beyond.push_back(fmt::format("{}, where {} is allowed", rise_words(name, track), allowed));
    link_lost = link_lost || track.rule.meaning == Meaning::link_lost;
    damaged = damaged || own;
  }
  if (beyond.empty()) return;
  Cause cause = port_cause(inquiry.context, id, link_lost ? Symptom::flapping : Symptom::errors,
                           join(beyond, "; ") + ".");
  cause.is_side_effect = !damaged;
  cause.link_went_down = link_lost;
  inquiry.causes.push_back(std::move(cause));
}

struct Loss {
  EndpointId id = 0;
  bool sending = false;
  double packets = 0;
  std::string words;
};

std::vector<Loss> losses_on(const Inquiry& inquiry, const std::vector<Tracks>& tracks, std::int32_t rail) {
  std::vector<Loss> losses;
  for (const EndpointId id : inquiry.context.endpoints_on(rail)) {
    for (const Meaning meaning : {Meaning::loss_sending, Meaning::loss_arriving}) {
      Loss loss{id, meaning == Meaning::loss_sending};
      for (const auto& [name, track] : tracks[id]) {
        if (track.rule.meaning != meaning || track.rise <= loss.packets ||
            inquiry.context.spec.counters.contains(name))
          continue;
        loss.packets = track.rise;
        loss.words = rise_words(name, track);
      }
      losses.push_back(std::move(loss));
    }
  }
  std::ranges::stable_sort(losses, std::greater{}, &Loss::packets);
  return losses;
}

bool is_heavy(const Inquiry& inquiry, const Loss& loss) {
  const Activity& activity = inquiry.activity[loss.id];
  const double mtu_bytes = std::max(1024U, inquiry.context.endpoint(loss.id).mtu_bytes);
  const double packets = (loss.sending ? activity.sent_bytes : activity.received_bytes) / mtu_bytes;
  return loss.packets >=
         std::max(least_lost_packets,
                  packets * (inquiry.context.software ? software_loss_share : hardware_loss_share));
}

// Each lost packet counts at both ends. The lossy port has all of the count, and each partner a share of it.
void judge_losses(const std::vector<Loss>& losses, std::int32_t rail, Inquiry& inquiry) {
  std::array<double, 2> explained{};  // by side, through the ports blamed on the other
  std::size_t heavy = 0;
  for (const Loss& loss : losses) {
    if (!is_heavy(inquiry, loss) || loss.packets <= 1.2 * explained[loss.sending ? 1 : 0]) continue;
    std::vector<float> others;
    for (const Loss& other : losses) {
      if (other.sending == loss.sending && other.id != loss.id) others.push_back(other.packets);
    }
    const double usual = quantile_of(others, others.size() <= 2 ? 1 : 0.6);
    if (others.size() < 2 || loss.packets < 5 * usual) {
      ++heavy;
      continue;
    }
    explained[loss.sending ? 0 : 1] += loss.packets;
    Cause cause =
        port_cause(inquiry.context, loss.id, Symptom::errors,
                   fmt::format("Packets {} it are lost: {}, against {:.0f} on the rail's other ports.",
                               loss.sending ? "from" : "to", loss.words, usual));
    cause.finding.direction = loss.sending ? Direction::tx : Direction::rx;
    // A slow port overflows the switch's queue towards it, whereas a slow sender just waits.
    cause.is_side_effect = !loss.sending;
    inquiry.causes.push_back(std::move(cause));
  }
  if (heavy == 0) return;
  const std::string words =
      fmt::format("packets are lost with no one port to blame; the most on {}, where {}.",
                  inquiry.context.endpoint(losses.front().id).name(), losses.front().words);
  if (inquiry.context.info.settings.plan.pattern == Pattern::incast && !inquiry.context.software) {
    inquiry.causes.push_back(whole_cause(inquiry.context, rail, Symptom::errors, "Under incast " + words));
  } else {
    inquiry.notes.push_back(fmt::format("On rail {} {}", rail, words));
  }
}

// On a path that is slow or broken, its ports lose packets through no fault of their own.
void drop_losses_on_bad_paths(std::size_t first_loss, Causes& causes) {
  std::set<EndpointId> on_bad_path;
  for (std::size_t index = 0; index < first_loss; ++index) {
    const Cause& cause = causes[index];
    if (cause.finding.kind == FindingKind::port || cause.finding.kind == FindingKind::pair) continue;
    for (const OrderedPair& pair : cause.scope.pairs) on_bad_path.insert({pair.src, pair.dst});
  }
  const auto is_victim = [&](const Cause& cause) {
    return cause.finding.kind == FindingKind::port && on_bad_path.contains(cause.scope.endpoints.front());
  };
  causes.erase(std::remove_if(causes.begin() + first_loss, causes.end(), is_victim), causes.end());
}

void list_counters(const std::vector<Tracks>& tracks, Inquiry& inquiry) {
  std::vector<RisenCounter>& risen = inquiry.analysis.risen_counters;
  std::vector<std::string> stuck;
  std::set<std::string> unreadable;
  bool compared = false;
  for (EndpointId id = 0; id < tracks.size(); ++id) {
    for (const auto& [name, track] : tracks[id]) {
      const bool is_error = track.rule.meaning != Meaning::congestion;
      compared = compared || track.compared;
      if (track.rise > 0) risen.push_back({id, name, track.rise, track.saturated, is_error});
      if (is_error && track.saturated)
        stuck.push_back(fmt::format("{} of {}", name, inquiry.context.endpoint(id).name()));
      if (is_error && track.unreadable) unreadable.insert(name);
    }
  }
  std::ranges::stable_sort(risen, std::greater{},
                           [](const RisenCounter& one) { return std::pair(one.is_error, one.rise); });
  if (!stuck.empty()) {
    inquiry.notes.push_back(
        fmt::format("Counters at their maximum hide new errors; clear them (perfquery -R) and run again: {}.",
                    some_of(stuck, 4)));
  }
  if (!unreadable.empty())
    inquiry.notes.push_back(fmt::format("Counters that could not be read: {}.",
                                        some_of({unreadable.begin(), unreadable.end()}, 4)));
  if (!compared) inquiry.analysis.coverage.not_covered.emplace_back("error counters");
}

}  // namespace

void judge_counters(Inquiry& inquiry) {
  const std::vector<Tracks> tracks = follow_counters(inquiry);
  for (EndpointId id = 0; id < tracks.size(); ++id) judge_own_errors(id, tracks[id], inquiry);
  const std::size_t first_loss = inquiry.causes.size();
  for (const std::int32_t rail : inquiry.context.rails)
    judge_losses(losses_on(inquiry, tracks, rail), rail, inquiry);
  drop_losses_on_bad_paths(first_loss, inquiry.causes);
  list_counters(tracks, inquiry);
}

}  // namespace fabscope::verdict
