#include "joining.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "device_census.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope {

void RunJoiner::add(Log log) {
  add_form(log.form);
  std::ranges::move(log.notes, std::back_inserter(builder_.notes()));
  std::ranges::move(log.gaps, std::back_inserter(gaps_));
  builder_.run().run_info.loopback |= log.loopback;
  for (const LoggedReading& reading : log.readings) {
    const ImportMetric metric = is_latency(reading.test) ? ImportMetric::latency : ImportMetric::bandwidth;
    if (options_.metric.value_or(metric) != metric) continue;
    Measurement row = builder_.blank_row(0, 0, metric);
    row.test = reading.test;
    if (!on_gpu(row.memory)) row.memory = reading.memory;
    if (reading.status != Status::ok) row.outcome = failure(reading.status, Stage::none);
    if (row.outcome.ok() && !builder_.set_value(reading.line, row, reading.value, {metric})) continue;
    logged_.push_back({reading.src, reading.dst, reading.device, reading.meaning,
                       builder_.add(reading.line, row, reading.size_bytes)});
  }
  const std::set<std::size_t> outsized = builder_.take_outsized_rows();
  if (!outsized.empty())
    std::erase_if(logged_, [&](const Logged& one) { return outsized.contains(one.row); });
}

void RunJoiner::add_logged() {
  DeviceCensus census;
  for (const Logged& one : logged_) census.see(one.src, one.dst, one.device);
  const Line place{.file = name_.name};
  for (const Logged& one : logged_) {
    Measurement& row = builder_.run().rows[one.row];
    const std::string device = census.shows_rails() && !one.device.empty() ? '/' + one.device : "";
    row.src = builder_.endpoint(place, one.src + device);
    row.dst = builder_.endpoint(place, one.dst + device);
    if (row.src != row.dst) sort_in(one.row, one.meaning);
  }
}

// A script does the same with every pair. One that has fewer rails or sizes than most lost a run, whatever
// the log says of it.
void RunJoiner::note_missing_readings() {
  struct Reach {
    std::map<std::pair<EndpointId, EndpointId>, std::uint32_t> largest_bytes;  // by pair of ports
    bool failed = false;
  };
  const std::vector<Endpoint>& ports = builder_.run().run_info.endpoints;
  using Hosts = std::pair<std::string, std::string>;
  std::map<std::tuple<Test, Memory, std::string>, std::map<Hosts, Reach>> kinds;
  for (const Logged& one : logged_) {
    const Measurement& row = builder_.run().rows[one.row];
    Reach& reach =
        kinds[{row.test, row.memory, one.meaning}][std::minmax(ports[row.src].host, ports[row.dst].host)];
    std::uint32_t& largest = reach.largest_bytes[std::minmax(row.src, row.dst)];
    largest = std::max(largest, row.size_bytes);
    reach.failed = reach.failed || !row.outcome.ok();
  }
  const auto figures_of = [](const Reach& reach) {
    const auto least =
        std::ranges::min_element(reach.largest_bytes, {}, [](const auto& one) { return one.second; });
    return std::pair(reach.largest_bytes.size(), least->second);
  };
  std::map<std::string, std::size_t> ports_of_host;
  for (const Endpoint& port : ports) ++ports_of_host[port.host];
  for (const auto& [kind, pairs] : kinds) {
    std::map<std::pair<std::size_t, std::uint32_t>, std::size_t> counts;
    for (const auto& [hosts, reach] : pairs) ++counts[figures_of(reach)];
    const auto [usual_rails, usual_bytes] = std::ranges::max_element(counts, {}, [](const auto& one) {
                                              return std::pair(one.second, one.first);
                                            })->first;
    for (const auto& [hosts, reach] : pairs) {
      const auto [rails, bytes] = figures_of(reach);
      // The verdict judges a host that has fewer ports.
      const bool lacks_a_rail =
          rails < std::min({usual_rails, ports_of_host[hosts.first], ports_of_host[hosts.second]});
      if (reach.failed || (!lacks_a_rail && bytes >= usual_bytes)) continue;
      return add_gap(fmt::format(
          "a run may have been lost: between {} and {}, {} {}", printable(hosts.first),
          printable(hosts.second), name_of(std::get<Test>(kind)),
          lacks_a_rail ? fmt::format("has {} where most have {}", counted(rails, "rail"), usual_rails)
                       : fmt::format("stops at {} where most reach {}", format_bytes(bytes),
                                     format_bytes(usual_bytes))));
    }
  }
}

void RunJoiner::add(const TextFile& file, ImportedRun table) {
  add_form(table.form);
  std::ranges::move(table.notes, std::back_inserter(builder_.notes()));
  RunInfo& own = table.run.run_info;
  RunInfo& all = builder_.run().run_info;
  if (table.run.run_end.state != RunState::complete)
    add_gap(fmt::format("{}: {}", printable(file.name), table.run.run_end.reason));
  const auto figures = own.requested.extract("source-figures");
  all.requested.merge(own.requested);
  all.loopback |= own.loopback;
  if (own.settings.measure.transport == Transport::tcp) all.settings.measure.transport = Transport::tcp;
  const Line place{.file = file.name};
  std::vector<EndpointId> ids;
  for (const Endpoint& port : own.endpoints) {
    ids.push_back(builder_.endpoint(place, port.name()));
    all.endpoints[ids.back()].software |= port.software;
  }
  for (Measurement row : table.run.rows) {
    row.src = ids[row.src];
    row.dst = ids[row.dst];
    sort_in(builder_.add(place, row), figures.empty() ? "" : figures.mapped());
  }
}

void RunJoiner::sort_in(std::size_t index, const std::string& meaning) {
  const Measurement& row = builder_.run().rows[index];
  (is_latency(row.test) || !row.outcome.ok() ? taken_ : bandwidths_[meaning]).push_back(index);
}

void RunJoiner::add_form(const std::string& form) {
  if (std::ranges::count(forms_, form) == 0) forms_.push_back(form);
}

// That of the most pairs; among those plain bandwidth, and then the collective that is nearest to it.
void RunJoiner::take_one_meaning() {
  if (bandwidths_.empty()) return;
  std::map<std::string, std::set<std::pair<EndpointId, EndpointId>>> pairs;
  const std::vector<Measurement>& rows = builder_.run().rows;
  for (const auto& [meaning, indices] : bandwidths_) {
    for (const std::size_t at : indices) pairs[meaning].insert(std::minmax(rows[at].src, rows[at].dst));
  }
  const auto& [chosen, covered] = *std::ranges::max_element(pairs, {}, [](const auto& entry) {
    return std::tuple(entry.second.size(), entry.first.empty(),
                      entry.first.find("sendrecv") != std::string::npos);
  });
  std::ranges::copy(bandwidths_.at(chosen), std::back_inserter(taken_));
  RunInfo& info = builder_.run().run_info;
  info.settings.plan.bidirectional = chosen == both_ways_at_once;
  if (chosen.starts_with(bus_bandwidth)) info.requested["source-figures"] = bus_bandwidth;
  if (!chosen.empty()) forms_.back() += ", as " + chosen;
  for (const auto& [meaning, own] : pairs) {
    if (meaning == chosen) continue;
    const std::string words =
        fmt::format("left out the figures of another kind: {}", meaning.empty() ? "one way" : meaning);
    std::ranges::includes(covered, own) ? builder_.notes().push_back(words)
                                        : add_gap(words + ", which some pairs have alone");
  }
}

ImportedRun RunJoiner::finish() {
  add_logged();
  note_missing_readings();
  take_one_meaning();
  std::vector<Measurement>& rows = builder_.run().rows;
  const std::vector<Measurement> read = std::exchange(rows, {});
  for (const std::size_t index : taken_) rows.push_back(read[index]);
  if (rows.empty()) {
    std::vector<std::string> reasons = gaps_;
    reasons.insert(reasons.end(), builder_.notes().begin(), builder_.notes().end());
    if (!reasons.empty()) throw InputError("there is no measurement between two hosts: " + reasons.front());
  }
  // A run that died has no size of its own, and failed at that which is judged.
  std::map<Test, std::set<std::uint32_t>> sizes;
  for (const Measurement& row : rows) {
    if (row.outcome.ok()) sizes[row.test].insert(row.size_bytes);
  }
  for (Measurement& row : rows) {
    if (row.outcome.ok() || row.size_bytes != 0 || !sizes.contains(row.test)) continue;
    row.size_bytes = is_latency(row.test) ? *sizes[row.test].begin() : *sizes[row.test].rbegin();
  }
  builder_.notes().insert(builder_.notes().end(), gaps_.begin(), gaps_.end());
  if (!gaps_.empty()) builder_.run().run_end = {RunState::stopped, gaps_.front()};
  return builder_.finish(join(forms_, " and "));
}

}  // namespace fabscope
