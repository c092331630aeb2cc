#include "plan_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/routes_among.hpp"

namespace fabscope {
namespace {

// What the forecast assumes of a hardware fabric.
constexpr double round_overhead_seconds = 0.01;
constexpr double round_trip_seconds = 4e-6;
constexpr double unknown_rate_gbps = 10;
constexpr double least_timed_messages = 16;
constexpr double stored_row_bytes = 16;
constexpr double journal_row_bytes = 40;
constexpr double empty_file_bytes = 64 * 1024;

std::string lines(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += "  " + printable(item) + '\n';
  return text;
}

std::string place_of(const Endpoint& port) {
  std::string text = fmt::format("{}:{}  rail {}", port.device, port.port, port.rail);
  if (port.state != PortState::active) text += fmt::format(", {}", name_of(port.state));
  if (port.numa_node >= 0) text += fmt::format(", NUMA node {}", port.numa_node);
  if (port.cpu >= 0) text += fmt::format(", CPU {}{}", port.cpu, port.shares_cpu ? " (shared)" : "");
  return text;
}

// Hosts that are laid out alike share one block. Ranks count within their host.
std::string placement_text(const RunInfo& run) {
  std::map<std::string, std::vector<const Endpoint*>> ports_by_host;
  for (const Endpoint& port : run.endpoints) {
    if (port.rail != no_rail) ports_by_host[port.host].push_back(&port);
  }
  std::map<std::string, std::vector<std::string>> hosts_by_layout;
  for (const auto& [host, ports] : ports_by_host) {
    std::set<std::int32_t> ranks;
    for (const Endpoint* port : ports) {
      if (port->rank >= 0) ranks.insert(port->rank);
    }
    std::string layout;
    for (const Endpoint* port : ports) {
      layout += "    " + printable(place_of(*port));
      if (port->rank >= 0)
        layout += fmt::format(", local rank {}", std::distance(ranks.begin(), ranks.find(port->rank)));
      layout += '\n';
    }
    hosts_by_layout[layout].push_back(host);
  }
  std::string text;
  for (const auto& [layout, hosts] : hosts_by_layout) text += lines({compress_hostlist(hosts)}) + layout;
  return text;
}

std::string rails_text(const RunInfo& run) {
  std::map<std::int32_t, std::vector<const Endpoint*>> rails;
  std::map<std::string, std::vector<std::string>> excluded;
  for (const Endpoint& port : run.endpoints) {
    if (port.rail != no_rail) {
      rails[port.rail].push_back(&port);
    } else {
      excluded[fmt::format("{}:{} ({})", port.device, port.port, port.excluded_because)].push_back(port.host);
    }
  }
  std::vector<std::string> items;
  for (const auto& [rail, ports] : rails) {
    std::set<std::string> kinds;
    std::size_t inactive = 0;
    for (const Endpoint* port : ports) {
      if (port->state != PortState::active) {
        ++inactive;
        continue;
      }
      kinds.insert(std::string(name_of(port->link_layer)) +
                   (port->rate_gbps > 0 ? " " + format_gbps(port->rate_gbps) : ""));
    }
    std::vector<std::string> parts{counted(ports.size(), "endpoint")};
    parts.insert(parts.end(), kinds.begin(), kinds.end());
    if (inactive > 0) parts.push_back(fmt::format("{} down or missing", inactive));
    items.push_back(fmt::format("rail {}: {}", rail, join(parts, ", ")));
  }
  for (const auto& [port, hosts] : excluded)
    items.push_back(fmt::format("excluded on {}: {}", compress_hostlist(hosts), port));
  return lines(items);
}

double typical_rate_gbps(const RunInfo& run) {
  std::vector<double> rates;
  for (const Endpoint& port : run.endpoints) {
    if (port.rail != no_rail && port.rate_gbps > 0) rates.push_back(port.rate_gbps);
  }
  std::sort(rates.begin(), rates.end());
  return rates.empty() ? unknown_rate_gbps : rates[rates.size() / 2];
}

double step_seconds(Test test, double size_bytes, const MeasureSettings& measure, double rate_gbps) {
  const double wire_seconds = size_bytes * 8e-9 / rate_gbps;
  const double message_seconds = is_latency(test) ? round_trip_seconds + 2 * wire_seconds : wire_seconds;
  const double counted_seconds = measure.iterations * message_seconds;
  if (measure.duration_seconds == 0 && measure.iterations > 0) return counted_seconds;
  double seconds = measure.duration_seconds > 0 ? measure.duration_seconds : default_duration_seconds;
  if (measure.iterations > 0) seconds = std::min(seconds, counted_seconds);
  if (is_latency(test) && measure.duration_seconds == 0)
    seconds = std::min(seconds, default_latency_samples * message_seconds);
  return std::max(seconds, least_timed_messages * message_seconds);
}

double pass_seconds(const RunInfo& run, const PlanSize& size) {
  const double rate_gbps = typical_rate_gbps(run);
  std::array<double, 2> sums{};  // bandwidth, latency
  std::array<double, 2> counts{};
  for (const Test test : run.settings.plan.tests) {
    for (const std::uint32_t size_bytes : run.settings.plan.sizes_for(test)) {
      sums[is_latency(test) ? 1 : 0] += step_seconds(test, size_bytes, run.settings.measure, rate_gbps);
      ++counts[is_latency(test) ? 1 : 0];
    }
  }
  return size.rounds * round_overhead_seconds + size.bandwidth_steps * sums[0] / std::max(1.0, counts[0]) +
         size.latency_steps * sums[1] / std::max(1.0, counts[1]);
}

std::string forecast_text(const RunInfo& run, const PlanOptions& options, std::uint64_t most_soak_rows) {
  const PlanSize size = size_of_plan(run, options);
  const double one_pass_seconds = pass_seconds(run, size);
  const double seconds = std::max(one_pass_seconds, run.settings.plan.soak_seconds - options.soaked_seconds);
  const double rows = std::min<double>(size.rows * (one_pass_seconds > 0 ? seconds / one_pass_seconds : 1),
                                       size.rows + most_soak_rows);
  return fmt::format(
      "Rounds: {}{}, with {} and {}\n"
      "Expected time: {}, on healthy hardware at {}, without start-up and retest\n"
      "Expected file size: {}{}, and {} of journal beside it until the end\n",
      size.rounds, run.settings.plan.soak_seconds > 0 ? " in each pass of the soak" : "",
      counted(size.pairs, "pair"), counted(size.rows, "measurement"), format_seconds(seconds),
      format_gbps(typical_rate_gbps(run)),
      format_bytes(static_cast<std::uint64_t>(empty_file_bytes + rows * stored_row_bytes)),
      options.wanted ? " more" : "", format_bytes(static_cast<std::uint64_t>(rows * journal_row_bytes)));
}

std::string cables_text(const RunInfo& run, const PlanOptions& options) {
  if (run.settings.plan.pattern != Pattern::cover) return {};
  return "Cables:\n" + lines(describe_routed_cables(*options.routed_fabric, run)) + '\n';
}

}  // namespace

std::string plan_headline(const RunInfo& run) {
  std::set<std::string_view> hosts;
  std::set<std::int32_t> rails;
  std::size_t endpoints = 0;
  for (const Endpoint& port : run.endpoints) {
    if (port.rail == no_rail) continue;
    hosts.insert(port.host);
    rails.insert(port.rail);
    ++endpoints;
  }
  std::vector<std::string> tests;
  for (const Test test : run.settings.plan.tests) tests.emplace_back(name_of(test));
  const std::vector<std::string> labels = labels_of(run);
  return fmt::format(
      "{}{} of {} over {}: {}, {}, {}{}", run.settings.plan.rails == RailMode::cross ? "cross-rail " : "",
      name_of(run.settings.plan.pattern), join(tests, ","), name_of(run.settings.measure.transport),
      counted(hosts.size(), "host"), counted(rails.size(), "rail"), counted(endpoints, "endpoint"),
      labels.empty() ? "" : " (" + join(labels, ", ") + ")");
}

std::string plan_text(const RunInfo& run, const PlanOptions& options, std::uint64_t most_soak_rows) {
  return fmt::format("Dry run: {}\n\nPlacement:\n{}\nRails:\n{}\n{}{}{}", plan_headline(run),
                     placement_text(run), rails_text(run), cables_text(run, options),
                     run.calibration.empty() ? "" : "Calibration:\n" + lines(run.calibration) + '\n',
                     forecast_text(run, options, most_soak_rows));
}

}  // namespace fabscope
