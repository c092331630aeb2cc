#include "fabscope/observations/readings.hpp"

#include <algorithm>
#include <bit>

#include "fabscope/core/capabilities.hpp"

namespace fabscope::observed {
namespace {

constexpr Member no_member = UINT32_MAX;
constexpr std::size_t max_soak_stretches = 12;
constexpr std::size_t max_silences = 1U << 16;

std::vector<Member> members_by_endpoint(const Context& context, const std::vector<EndpointId>& members) {
  std::vector<Member> member_of(context.info.endpoints.size(), no_member);
  for (Member member = 0; member < members.size(); ++member) member_of[members[member]] = member;
  return member_of;
}

// Corruption is never made up for, and what lasts is graver than what passed.
bool is_graver(const Failure& one, const Failure& other) {
  const auto gravity = [](const Failure& failure) {
    return std::tuple(failure.outcome.status == Status::corrupt, !failure.recovered, failure.retested,
                      failure.last_round);
  };
  return gravity(one) > gravity(other);
}

// Gathers the rows of one test.
class TestScan {
 public:
  TestScan(const Context& context, Readings& readings, Test test)
      : context_(context), readings_(readings), series_{.test = test} {
    resize(readings.pairs.src.capacity());
  }

  void add(const Measurement& row, Cell cell) {
    if (cell >= states_.size()) resize(std::bit_ceil(cell + std::size_t{1}));
    const std::uint16_t epoch = context_.history.epoch(row.round);
    const bool old = epoch < context_.history.last_epoch();
    // What an earlier job's retest saw may have been repaired since.
    if (row.phase == Phase::retest && old) return;
    if (epoch > epochs_[cell] && row.phase == Phase::sweep) forget_earlier_jobs(cell, epoch);
    CellState& state = states_[cell];
    const Status status = row.outcome.status;
    if (status == Status::skipped || status == Status::unsupported) {
      if (row.phase == Phase::retest) return;
      state.skipped = state.skipped || status == Status::skipped;
      state.unsupported = state.unsupported || status == Status::unsupported;
      if (status == Status::unsupported) note_unsupported(row);
      return;
    }
    state.swept = state.swept || row.phase == Phase::sweep;
    state.retested = state.retested || row.phase == Phase::retest;
    state.old = old;
    row.outcome.ok() ? add_success(row, cell) : add_failure(row, cell);
  }

  void finish() {
    resize(readings_.pairs.size());
    std::erase_if(series_.incasts, [&](const auto& incast) {
      const std::uint16_t epoch = context_.history.epoch(incast.first.first);
      return std::ranges::any_of(incast.second, [&](const Sender& one) { return epochs_[one.cell] > epoch; });
    });
    readings_.states.resize(readings_.pairs.size());
    for (Cell cell = 0; cell < states_.size(); ++cell) {
      CellState& state = readings_.states[cell];
      const CellState& own = states_[cell];
      state.bytes += own.bytes;
      state.last_ok_round = std::max(state.last_ok_round, own.last_ok_round);
      state.old = own.swept ? own.old : state.old;
      state.ok = state.ok || own.ok;
      state.skipped = state.skipped || own.skipped;
      state.unsupported = state.unsupported || own.unsupported;
      state.swept = state.swept || own.swept;
      state.retested = state.retested || own.retested;
    }
    for (const auto& [cell, failure] : failures_) keep_failure(cell, failure);
    sort_retests();
    if (has_size_) readings_.series.push_back(std::move(series_));
  }

 private:
  void resize(std::size_t cells) {
    states_.resize(cells);
    epochs_.resize(cells);
    series_.cells.resize(cells);
  }

  void forget_earlier_jobs(Cell cell, std::uint16_t epoch) {
    epochs_[cell] = epoch;
    states_[cell] = {};
    series_.cells[cell] = {};
    failures_.erase(cell);
  }

  void note_unsupported(const Measurement& row) {
    Unsupported& kept = readings_.unsupported.try_emplace(row.test, Unsupported{row.outcome}).first->second;
    if (row.outcome.end != End::unknown)
      kept.lacking.insert(row.outcome.end == End::source ? row.src : row.dst);
  }

  void note_silence(const Silence& silence) {
    const bool current = context_.history.epoch(silence.round) == context_.history.last_epoch();
    if (current && readings_.silences.size() < max_silences) readings_.silences.push_back(silence);
  }

  void add_failure(const Measurement& row, Cell cell) {
    // Queues or buffers that only the retest asked for are no fault of the fabric.
    if (row.phase == Phase::retest && row.outcome.status == Status::no_resources) return;
    const Failure now{row.outcome, row.test,  row.size_bytes,  row.flow_label,
                      row.round,   row.round, states_[cell].ok};
    Failure& failure = failures_.try_emplace(cell, now).first->second;
    if (failure.recovered || (row.outcome.status == Status::corrupt && failure.outcome != row.outcome))
      failure = now;
    failure.last_round = std::max(failure.last_round, row.round);
    // A pair that had worked and first fails in the retest is owed a second try like any other.
    const bool is_first = failure.had_worked && row.round == failure.first_round;
    failure.retested = failure.retested || (row.phase == Phase::retest && !is_first);
    note_silence({cell, row.round});
  }

  // Only the test, the size and the flow label that failed can make up for it.
  void weigh_against_failure(const Measurement& row, Failure& failure) {
    // Without round numbers, only a retest is known to have come later.
    const bool later = row.round > failure.last_round || (row.phase == Phase::retest && !failure.retested);
    if (!later || failure.outcome.status == Status::corrupt) return;
    if (!failure.of_connection() && row.size_bytes < failure.size_bytes) return;
    const bool same_path = failure.flow_label == 0 || failure.flow_label == row.flow_label;
    (same_path ? failure.recovered : failure.other_label_passed) = true;
  }

  void keep_failure(Cell cell, const Failure& failure) {
    ++readings_.tallies[{context_.endpoint(readings_.src(cell)).rail, series_.test, failure.size_bytes}]
          .failed;
    Failure& kept = readings_.failures.try_emplace(cell, failure).first->second;
    // A connection that failed left a row for every test, and any one of them can show that it works again.
    if (kept.of_connection() && failure.of_connection() && kept.recovered != failure.recovered) {
      const bool recovered_last =
          (kept.recovered ? kept : failure).last_round >= (kept.recovered ? failure : kept).last_round;
      if (failure.recovered == recovered_last) kept = failure;
    } else if (is_graver(failure, kept)) {
      kept = failure;
    }
  }

  void add_success(const Measurement& row, Cell cell) {
    const auto value = static_cast<float>(row.value());
    if (!(value > 0) || std::isinf(value)) {
      if (value == 0 && !is_latency(row.test)) return add_failure(nothing_arrived(row), cell);
      ++readings_.unusable_rows;
      return;
    }
    if (const auto failure = failures_.empty() ? failures_.end() : failures_.find(cell);
        failure != failures_.end())
      weigh_against_failure(row, failure->second);
    CellState& state = states_[cell];
    state.ok = true;
    state.last_ok_round = std::max(state.last_ok_round, row.round);
    if (!state.old) state.bytes += row.transfer.bytes;
    if (row.phase == Phase::retest) return retests_.emplace_back(cell, row), void();
    if (row.load == Load::background) {
      if (judged_size(row.size_bytes)) series_.beside_background.add(value);
      return;
    }
    tally(row, value);
    const bool judged = judged_size(row.size_bytes);
    if (judged) keep(row, cell, value);
    if (!state.old)
      count_delivery(row, cell, judged ? series_.deliveries : series_.deliveries_at_other_sizes);
    note_stall(row, cell, value);
  }

  void note_stall(const Measurement& row, Cell cell, float value) {
    const MeasureSettings& measure = context_.info.settings.measure;
    const double seconds =
        is_latency(row.test) ? row.latency.max_us * 1e-6 : row.transfer.seconds - measure.duration_seconds;
    if (!(seconds >= threshold::stall_seconds) || context_.imported()) return;
    // However crowded it was, a timed test runs on only until what is in flight has arrived.
    const double draining_seconds = 8e-9 * measure.send_depth * row.queue_pairs * row.size_bytes / value;
    const bool stood_still = is_latency(row.test) || (measure.duration_seconds > 0 && !context_.software &&
                                                      seconds - draining_seconds >= threshold::stall_seconds);
    note_silence({cell, row.round, static_cast<float>(seconds), stood_still ? 0 : value});
  }

  // Other tools write a bandwidth of 0 for a pair that did not work.
  static Measurement nothing_arrived(Measurement row) {
    row.outcome = failure(Status::completion_error, Stage::measure, Reason::all_messages_lost);
    return row;
  }

  void tally(const Measurement& row, float value) {
    const TallyKey key{readings_.rail ? *readings_.rail : context_.endpoint(row.src).rail, row.test,
                       row.size_bytes};
    if (tally_ == nullptr || key != tally_key_) tally_ = &readings_.tallies[key];
    tally_key_ = key;
    tally_->values.add(value);
    if (!is_latency(row.test)) return;
    tally_->p99_us.add(row.latency.p99_us);
    tally_->p999_us.add(row.latency.p999_us);
  }

  // Starts over when a more telling size turns up.
  bool judged_size(std::uint32_t size_bytes) {
    if (has_size_ && size_bytes == series_.size_bytes) return true;
    if (has_size_ && is_latency(series_.test) == (size_bytes > series_.size_bytes)) return false;
    if (has_size_) std::ranges::fill(series_.cells, Swept{});
    std::vector<Delivery>& others = series_.deliveries_at_other_sizes;
    others.resize(std::max(others.size(), series_.deliveries.size()));
    for (Cell cell = 0; cell < series_.deliveries.size(); ++cell) {
      others[cell].sent += series_.deliveries[cell].sent;
      others[cell].lost += series_.deliveries[cell].lost;
    }
    series_ = {.test = series_.test,
               .size_bytes = size_bytes,
               .cells = std::move(series_.cells),
               .deliveries_at_other_sizes = std::move(others)};
    has_size_ = true;
    return true;
  }

  void keep(const Measurement& row, Cell cell, float value) {
    Swept& swept = series_.cells[cell];
    if (swept.count < UINT16_MAX) ++swept.count;
    series_.most_readings = std::max<std::uint32_t>(series_.most_readings, swept.count);
    swept.mean = swept.count == 1 ? value : swept.mean + (value - swept.mean) / swept.count;
    if (!(row.latency.p99_us > swept.p99_us) && known(row.latency.p99_us)) swept.p99_us = row.latency.p99_us;
    const auto beats = [&](float other) { return !known(other) || (value < other) == is_latency(row.test); };
    // What went bad in a soak is not cleared by its good start. Software varies too much to tell.
    const bool was_below = swept.below_peak > 0;
    if (beats(swept.peak)) swept.peak = value;
    const bool below = !context_.software && !context_.history.soak_rounds().empty() &&
                       std::min(value, swept.peak) < threshold::relapse_share * std::max(value, swept.peak);
    swept.below_peak = below ? std::min(swept.below_peak + 1, UINT8_MAX) : 0;
    if (below != was_below || beats(swept.best)) {
      swept.best = value;
      swept.round = row.round;
      swept.flow_label = row.flow_label;
    }
    queue_pairs_ = row.queue_pairs;
    series_.swept_alone = series_.swept_alone && row.load == Load::quiet;
    if (context_.plan().pattern == Pattern::incast && !is_latency(row.test))
      series_.incasts[{row.round, readings_.pairs.dst[cell]}].push_back({cell, value});
    const std::vector<std::uint32_t>& starts = context_.history.soak_rounds();
    if (starts.empty()) return;
    const std::size_t pass = std::ranges::upper_bound(starts, row.round) - starts.begin();
    series_.passes.resize(std::min(starts.size() + 1, max_soak_stretches));
    series_.passes[pass * series_.passes.size() / (starts.size() + 1)].add(value);
  }

  void count_delivery(const Measurement& row, Cell cell, std::vector<Delivery>& deliveries) const {
    if (capabilities_of(context_.info.settings.measure).reliable && !context_.imported()) return;
    if (cell >= deliveries.size()) deliveries.resize(states_.size());
    const double arrived = is_latency(row.test) ? row.latency.samples : row.transfer.messages;
    deliveries[cell].sent += arrived + row.transfer.lost_messages;
    deliveries[cell].lost += row.transfer.lost_messages;
  }

  void sort_retests() {
    for (const auto& [cell, row] : retests_) {
      if (row.load == Load::uplinks) {
        series_.uplink_flows.push_back(row);
      } else if (row.size_bytes == series_.size_bytes && row.queue_pairs == queue_pairs_) {
        series_.repeats[cell].push_back(
            {static_cast<float>(row.value()), row.latency.p99_us, row.round, row.flow_label, row.load});
      } else if (row.load == Load::quiet && row.size_bytes >= series_.size_bytes) {
        series_.variations.push_back(row);
      }
    }
  }

  const Context& context_;
  Readings& readings_;
  Series series_;
  bool has_size_ = false;
  std::uint16_t queue_pairs_ = 1;
  std::vector<CellState> states_;
  std::vector<std::uint16_t> epochs_;
  std::unordered_map<Cell, Failure> failures_;
  std::vector<std::pair<Cell, Measurement>> retests_;
  Tally* tally_ = nullptr;
  TallyKey tally_key_;
};

// Half a matrix gives each pair once, and means it both ways.
void mirror_half_matrix(Readings& readings) {
  PairTable& pairs = readings.pairs;
  const Cell given = pairs.size();
  if (!readings.is_dense(2 * std::size_t{given})) return;
  for (Cell cell = 0; cell < given; ++cell) {
    if (pairs.reverse(cell) != no_cell) return;
  }
  for (Cell cell = 0; cell < given; ++cell) {
    const Cell mirror = pairs.add(pairs.dst[cell], pairs.src[cell]);
    readings.states.push_back(readings.states[cell]);
    for (Series& series : readings.series) {
      series.cells.push_back(series.cells[cell]);
      if (series.repeats.contains(cell)) series.repeats[mirror] = std::vector(series.repeats[cell]);
    }
    if (!readings.failures.contains(cell)) continue;
    Failure failure = readings.failures[cell];
    failure.outcome = failure.outcome.reversed();
    readings.failures[mirror] = failure;
  }
}

void settle(const Context& context, Readings& readings) {
  const PairTable& pairs = readings.pairs;
  readings.states.resize(pairs.size());
  for (Series& series : readings.series) series.cells.resize(pairs.size());
  if (context.imported()) mirror_half_matrix(readings);
  for (const auto& [key, flow] : readings.traced) {
    if (const Cell cell = pairs.find(key.src, key.dst); cell != no_cell)
      readings.states[cell].bytes += flow.trial_bytes;
  }
  readings.pairs.list_by_member();
  readings.last_ok_round.assign(readings.members.size(), -1);
  std::vector<bool> screened(readings.members.size());
  for (Cell cell = 0; cell < pairs.size(); ++cell) {
    const CellState& state = readings.states[cell];
    for (const Member end : {pairs.src[cell], pairs.dst[cell]}) {
      if (state.ok)
        readings.last_ok_round[end] =
            std::max<std::int64_t>(readings.last_ok_round[end], state.last_ok_round);
      if (context.history.last_epoch() > 0 && state.swept && !state.old) screened[end] = true;
    }
  }
  for (Series& series : readings.series) {
    for (std::vector<Delivery>* deliveries : {&series.deliveries, &series.deliveries_at_other_sizes}) {
      if (!deliveries->empty()) deliveries->resize(pairs.size());
    }
    for (const auto& [cell, repeats] : series.repeats) series.cells[cell].repeated = true;
    for (Cell cell = 0; cell < pairs.size(); ++cell) {
      Swept& swept = series.cells[cell];
      swept.stale = readings.states[cell].old && (screened[pairs.src[cell]] || screened[pairs.dst[cell]]);
      series.measured += swept.count > 0 && !swept.stale ? 1 : 0;
    }
  }
}

}  // namespace

std::vector<float> rates_of(const Incast& incast) {
  std::vector<float> rates;
  for (const Sender& sender : incast) rates.push_back(sender.gbps);
  return rates;
}

std::optional<Readings> read_rows(const Context& context, std::optional<std::int32_t> rail,
                                  std::optional<std::uint16_t> fabric) {
  std::vector<EndpointId> members;
  for (EndpointId id = 0; id < context.info.endpoints.size(); ++id) {
    const Endpoint& port = context.endpoint(id);
    if (port.rail != no_rail && port.rail == rail.value_or(port.rail) &&
        port.fabric == fabric.value_or(port.fabric))
      members.push_back(id);
  }
  const std::vector<Member> member_of = members_by_endpoint(context, members);
  Readings readings{.rail = rail, .members = members, .pairs = PairTable(members.size())};
  if (!context.is_beside_host()) readings.traced = read_traces(context, members);
  bool leaves_rail = false;
  for (const Test test : context.run.tests()) {
    TestScan scan(context, readings, test);
    const RowFilter filter{.test = test, .rail = rail, .every_statistic = context.plan().soak_seconds > 0};
    context.run.scan(filter, [&](std::span<const Measurement> rows) {
      for (const Measurement& row : rows) {
        if (row.src >= member_of.size() || row.dst >= member_of.size() || row.src == row.dst ||
            !context.counts(row))
          continue;
        if (member_of[row.src] == no_member || member_of[row.dst] == no_member) {
          leaves_rail = leaves_rail || ((rail || (fabric && member_of[row.src] != no_member)) &&
                                        context.endpoint(row.dst).rail != no_rail);
        } else if (!context.history.replaced_since(row.src, row.round) &&
                   !context.history.replaced_since(row.dst, row.round)) {
          const Member src = member_of[row.src];
          const Member dst = member_of[row.dst];
          if (readings.traced.empty() ||
              !take_trial(context, row, {src, dst, row.flow_label}, readings.traced))
            scan.add(row, readings.pairs.add(src, dst));
        }
      }
    });
    if (leaves_rail) return std::nullopt;
    scan.finish();
  }
  settle(context, readings);
  return readings;
}

void scan_series(const Context& context, const Readings& readings, const Series& series,
                 const std::function<void(Cell, const Measurement&)>& visit) {
  const std::vector<Member> member_of = members_by_endpoint(context, readings.members);
  const RowFilter filter{.test = series.test, .rail = readings.rail, .every_statistic = false};
  context.run.scan(filter, [&](std::span<const Measurement> rows) {
    for (const Measurement& row : rows) {
      if (row.phase != Phase::sweep || row.load == Load::background || row.size_bytes != series.size_bytes ||
          !row.outcome.ok() || !(row.value() > 0) || row.src == row.dst || !context.counts(row))
        continue;
      if (member_of[row.src] == no_member || member_of[row.dst] == no_member ||
          context.history.is_past(row.src, row.round) || context.history.is_past(row.dst, row.round))
        continue;
      visit(readings.pairs.find(member_of[row.src], member_of[row.dst]), row);
    }
  });
}

}  // namespace fabscope::observed
