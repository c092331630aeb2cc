#include "counter_words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabscope/core/ethernet.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/observations/bit_errors.hpp"
#include "wording.hpp"

namespace fabscope::verdict {
namespace {

void note_bit_error_rate(const Study& study, std::vector<std::string>& notes) {
  std::vector<bool> faulty(study.counters.of_port.size());
  for (EndpointId id = 0; id < faulty.size(); ++id) {
    faulty[id] = std::ranges::any_of(study.counters.of_port[id], [&](const auto& entry) {
      const Track& track = entry.second;
      return track.bit_errors != BitErrors::none &&
             track.rise > allowed_bit_errors(study.context.spec, study.context.endpoint(id).rate_gbps,
                                             track.watched_seconds);
    });
  }
  double worst = 0;
  std::size_t ports = 0;
  for (EndpointId id = 0; id < faulty.size(); ++id) {
    const auto rate = supported_bit_error_rate(study.context, id, study.counters.of_port[id]);
    if (!rate || faulty[id]) continue;
    worst = std::max(worst, *rate);
    ++ports;
  }
  if (ports == 0) return;
  notes.push_back(
      fmt::format("The counters of {} support a bit error rate below {:.1e}, with 95% confidence. A lower "
                  "one takes a longer --soak.",
                  counted(ports, "port"), worst));
}

// The priority on which a port sent the most, or -1.
int busiest_priority(const PortCounters& port) {
  std::array<std::uint64_t, ethernet_priorities> bytes{};
  for (const auto& [name, track] : port) {
    if (track.meaning == Meaning::sent_bytes) bytes.at(track.priority) += track.rise;
  }
  const auto* most = std::ranges::max_element(bytes);
  // A driver that counts by queue shows the same bytes under several priorities.
  return std::ranges::count(bytes, *most) > 1 ? -1 : static_cast<int>(most - bytes.data());
}

void note_priorities(const Study& study, std::vector<std::string>& notes) {
  std::map<std::string, std::size_t> ports_on;
  for (EndpointId id = 0; id < study.counters.of_port.size(); ++id) {
    const int priority = busiest_priority(study.counters.of_port[id]);
    const std::int32_t pfc = study.context.endpoint(id).pfc_priorities;
    if (priority >= 0)
      ++ports_on[fmt::format("priority {}{}", priority,
                             pfc < 0                  ? ""
                             : has_pfc(pfc, priority) ? " (with PFC)"
                                                      : " (without PFC)")];
  }
  std::vector<std::string> parts;
  for (const auto& [priority, ports] : ports_on)
    parts.push_back(fmt::format("{} on {}", priority, counted(ports, "port")));
  if (!parts.empty())
    notes.push_back(fmt::format("By the adapters' counters, most bytes took {}.", join(parts, ", and ")));
}

void note_paused_ports(const Study& study, std::vector<std::string>& notes) {
  if (study.context.plan().pattern == Pattern::incast ||
      study.context.plan().background == Background::incast)
    return;
  std::vector<std::string> names;
  for (EndpointId id = 0; id < study.counters.of_port.size(); ++id) {
    const bool held = std::ranges::any_of(study.counters.of_port[id], [](const auto& entry) {
      return entry.second.meaning == Meaning::paused_us &&
             entry.second.most_per_second * 1e-6 > threshold::pause_storm_share;
    });
    if (held) names.push_back(study.context.endpoint(id).name());
  }
  if (names.empty()) return;
  notes.push_back(
      fmt::format("The switches paused {} ({}) for over {} of the time between two readings: look for a "
                  "pause storm or a deadlock beyond.",
                  counted(names.size(), "port"), some_of(names, 3), percent(threshold::pause_storm_share)));
}

}  // namespace

std::string flow_control_words(const Hypothesis& one) {
  if (one.basis == Basis::priority) {
    return fmt::format(
        "The traffic {} on priority {}, which has no PFC, and not on priority {}, which its class should "
        "take.",
        one.direction == Direction::tx ? "left" : "arrived", one.priorities[1], one.priorities[0]);
  }
  if (one.basis == Basis::discards) {
    return fmt::format(
        "The adapter discarded {} ({}), {:.1e} of those that arrived, {}.", counted(one.count, "packet"),
        one.detail, one.measured,
        one.expected > 0 ? fmt::format("where {:.0e} is allowed", one.expected) : "on a priority with PFC");
  }
  return known(one.measured)
             ? fmt::format(
                   "A pause storm: the port paused its switch for {} of the time between two readings ({}).",
                   percent(one.measured), one.detail)
             : fmt::format("A pause storm: {} rose by {}.", one.detail, one.count);
}

void note_links(const Study& study, std::vector<std::string>& notes) {
  note_bit_error_rate(study, notes);
  note_priorities(study, notes);
  note_paused_ports(study, notes);
}

void list_link_gaps(const Study& study, std::vector<std::string>& gaps) {
  const RunInfo& info = study.context.info;
  if (std::ranges::any_of(study.counters.of_port, hides_link_errors))
    gaps.emplace_back("link errors where a counter is at its maximum");
  const auto is_lossy = [&](const Endpoint& port) {
    return misses_lossless_class(port, info.settings.address);
  };
  if (info.origin == Origin::measured && std::ranges::any_of(info.endpoints, is_lossy))
    gaps.emplace_back("RoCE's lossless class (see --tclass)");
}

}  // namespace fabscope::verdict
