#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "inquiry.hpp"
#include "wording.hpp"

// What the inventory, the adapters' events and the scheduler say of each port.
namespace fabscope::verdict {
namespace {

struct PortStory {
  std::size_t downs = 0;
  bool came_up = false;
  bool is_down = false;
  bool was_set_aside = false;
  bool came_back = false;
  std::uint32_t first_round = UINT32_MAX;
  std::string aside_because;
  std::string device_error;

  void add(const Event& event) {
    if (event.kind == EventKind::port_down || event.kind == EventKind::port_up ||
        event.kind == EventKind::set_aside) {
      first_round = std::min(first_round, event.round);
    }
    switch (event.kind) {
      case EventKind::port_down:
        downs += is_down ? 0 : 1;
        is_down = true;
        break;
      case EventKind::port_up:
        came_up = true;
        is_down = false;
        break;
      case EventKind::set_aside:
        was_set_aside = true;
        came_back = false;
        aside_because = event.detail;
        break;
      case EventKind::reinstated:
        came_back = true;
        is_down = false;
        break;
      case EventKind::device_error:
        device_error = event.detail.empty() ? "a fatal error" : event.detail;
        break;
      default:
        break;
    }
  }
};

std::string state_words(const Endpoint& port) {
  if (port.state == PortState::missing) return "The port is missing: other hosts have one on this rail.";
  const std::string physical = port.physical_state.empty() ? "" : " (" + port.physical_state + ")";
  return fmt::format("The port's state was {}{} when the run began.", name_of(port.state), physical);
}

void judge_port(EndpointId id, const PortStory& story, bool is_blamed, Inquiry& inquiry) {
  const Endpoint& port = inquiry.context.endpoint(id);
  const Activity& activity = inquiry.activity[id];
  const auto add = [&](Symptom symptom, std::string evidence) {
    inquiry.causes.push_back(port_cause(inquiry.context, id, symptom, std::move(evidence)));
    inquiry.causes.back().link_went_down =
        port.state != PortState::active || story.downs > 0 || story.came_up;
  };
  if (port.state != PortState::active) {
    const bool woke =
        port.state != PortState::missing && (story.came_up || story.came_back) && !story.is_down;
    add(woke ? Symptom::flapping : Symptom::dead, state_words(port) + (woke ? " It came up later." : ""));
  } else if (story.is_down && activity.last_ok_round <= story.first_round + 1) {
    add(Symptom::dead, fmt::format("The port went down in round {} and stayed down.", story.first_round));
  } else if (story.downs > 0 || story.came_up) {
    // It may happen to be down when the run ends.
    for (Cause& cause : inquiry.causes) {
      if (cause.finding.symptom != Symptom::dead || cause.finding.subjects != std::vector{port.name()})
        continue;
      cause.finding.symptom = Symptom::flapping;
      cause.finding.advice = advice_for(FindingKind::port, Symptom::flapping);
    }
    add(Symptom::flapping,
        fmt::format("The port went down {} from round {} on, and came back.",
                    counted(std::max<std::size_t>(story.downs, 1), "time"), story.first_round));
  } else if (story.was_set_aside && !is_blamed && !activity.failures_explained) {
    const bool back = story.came_back || activity.last_ok_round > story.first_round + 1;
    add(back ? Symptom::flapping : Symptom::dead,
        fmt::format("It was set aside in round {} ({}){}.", story.first_round, story.aside_because,
                    back ? ", and answered again later" : ""));
  }
  if (!story.device_error.empty())
    add(Symptom::errors, fmt::format("The adapter reported: {}.", story.device_error));
}

void note_hosts(const std::set<std::string>& hosts, const std::string& words, Inquiry& inquiry) {
  if (!hosts.empty())
    inquiry.notes.push_back(fmt::format("{}: {}", compress_hostlist({hosts.begin(), hosts.end()}), words));
}

}  // namespace

void judge_events(Inquiry& inquiry) {
  const Context& context = inquiry.context;
  std::vector<PortStory> stories(context.info.endpoints.size());
  std::set<std::string> silent;
  std::set<std::string> silent_earlier;
  std::set<std::string> readdressed;
  std::set<std::string> replaced;
  std::set<std::string> fell_silent;
  for (const Event& event : context.run.events()) {
    if (event.endpoint >= stories.size()) continue;
    const std::string& host = context.endpoint(event.endpoint).host;
    if (event.kind == EventKind::replaced) replaced.insert(host);
    if (context.superseded(event.endpoint, event.round, inquiry.activity[event.endpoint])) continue;
    stories[event.endpoint].add(event);
    if (event.kind == EventKind::address_changed) readdressed.insert(host);
    if (event.kind == EventKind::fell_silent) fell_silent.insert(host);
    if (event.kind != EventKind::rank_silent) continue;
    (context.history.is_silent(event.endpoint) ? silent : silent_earlier).insert(host);
  }
  std::vector<bool> blamed(stories.size());
  for (const Cause& cause : inquiry.causes) {
    if (cause.finding.kind != FindingKind::port || cause.finding.symptom == Symptom::slow ||
        cause.finding.symptom == Symptom::latency)
      continue;
    for (const EndpointId id : cause.scope.endpoints) blamed[id] = true;
  }
  for (EndpointId id = 0; id < stories.size(); ++id) {
    if (context.endpoint(id).rail != no_rail) judge_port(id, stories[id], blamed[id], inquiry);
  }
  inquiry.analysis.doubted_hosts.assign(silent.begin(), silent.end());
  if (!silent.empty()) {
    inquiry.analysis.incomplete_because.push_back(
        fmt::format("a rank on {} stopped answering; check the host, then finish the run with --resume",
                    compress_hostlist(inquiry.analysis.doubted_hosts)));
  }
  note_hosts(silent_earlier, "a rank stopped answering in an earlier job of this run.", inquiry);
  note_hosts(fell_silent,
             "a port missed several probes and answered their retries: a short outage, or a host too busy "
             "to answer. A --soak shows whether it recurs.",
             inquiry);
  note_hosts(readdressed, "a LID, GID, P_Key or the subnet manager changed during the run.", inquiry);
  note_hosts(replaced,
             "an adapter is new since an earlier job of this run, whose results for it no longer count.",
             inquiry);
}

}  // namespace fabscope::verdict
