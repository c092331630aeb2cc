#include "fabscope/survey/subnet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "counters.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "starts.hpp"
#include "walk.hpp"

namespace fabscope::survey {
namespace {

// Before anything is sent. A port that cannot be opened would leave a rail unseen, so it fails the whole.
std::vector<Start> open_starts(Host& host, const SurveyOptions& options) {
  std::vector<Start> starts = choose_starts(host.ports(), options.devices);
  for (const Start& start : starts) {
    host.open(start.subnet, Service::subnet);
    if (start.performance.state == LinkState::active) host.open(start.performance, Service::performance);
  }
  return starts;
}

std::string key_advice(const SurveyOptions& options, const MKeys& keys) {
  if (options.m_keys_path.empty()) return "if the subnet is protected by M_Keys, give them with --m-keys";
  if (!keys.lacks_neighbors()) return "a port that is protected by another M_Key does not answer";
  return "ports have different M_Keys, so put the subnet manager's file 'neighbors' beside the file of keys";
}

}  // namespace

std::vector<std::string> check_access_from(Host& host, const SurveyOptions& options) {
  read_m_keys(options.m_keys_path);
  std::vector<std::string> names;
  for (const Start& start : open_starts(host, options)) names.push_back(start.subnet.name());
  return names;
}

Survey survey_from(Host& host, const SurveyOptions& options) {
  const MKeys keys = read_m_keys(options.m_keys_path);
  const std::vector<Start> starts = open_starts(host, options);
  const double deadline = host.steady_seconds() + options.deadline_seconds;
  const std::string too_late = "it reached its deadline of " + format_seconds(options.deadline_seconds);

  Chart chart;
  std::vector<std::vector<PortRef>> found;
  for (const Start& start : starts) {
    Window window(host, start.subnet, Service::subnet, deadline);
    Walk walk(chart, window, keys);
    const Walk::End end = walk.run(start.subnet.guid);
    if (end == Walk::End::deadline) chart.cut_short(too_late);
    if (end == Walk::End::own_port_silent) {
      chart.cut_short(fmt::format("this host's own port {} did not answer; {}", start.subnet.name(),
                                  key_advice(options, keys)));
    }
    found.push_back(walk.found());
  }

  // Counters come last and together, so that they are of one moment.
  const std::string taken_utc = utc_now();
  const std::chrono::duration<double> taken = std::chrono::system_clock::now().time_since_epoch();
  for (std::size_t walk = 0; walk < starts.size(); ++walk) {
    if (starts[walk].performance.state != LinkState::active || found[walk].empty()) continue;
    Window window(host, starts[walk].performance, Service::performance, deadline);
    if (!read_counters(chart, window, found[walk])) chart.cut_short(too_late);
  }

  Survey survey = std::move(chart).finish();
  if (survey.fabric.nodes.empty()) throw InputError("the survey saw nothing: " + survey.cut_short);
  survey.taken_utc = taken_utc;
  survey.taken_seconds = taken.count();
  const bool keys_in_doubt = survey.fabric.cables.empty() || keys.lacks_neighbors();
  if (keys_in_doubt && std::ranges::any_of(survey.ports, &SurveyedPort::unanswered))
    survey.fabric.notes.push_back("some nodes did not answer; " + key_advice(options, keys));
  return survey;
}

}  // namespace fabscope::survey

namespace fabscope {

Survey survey_subnets(const SurveyOptions& options) {
  return survey::survey_from(*survey::this_host(), options);
}

std::vector<std::string> check_survey_access(const SurveyOptions& options) {
  return survey::check_access_from(*survey::this_host(), options);
}

}  // namespace fabscope
