#include "measuring.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/units.hpp"
#include "time_marks.hpp"

namespace fabscope {
namespace {

// Each reading is some dozens of counters for every port, so a soak of any length takes a fixed number.
constexpr double soak_readings = 24;
constexpr double least_reading_interval_seconds = 1;
// Outside a soak they are read now and then too, or a job that is killed would lose all that they counted.
constexpr double first_reading_seconds = 30;
constexpr std::size_t most_announcements = 20;

}  // namespace

Measuring::Measuring(const RunInfo& run, RoundRunner& runner, RunWriter& writer, Progress& progress,
                     Limits limits, std::uint32_t first_round, StoredCells stored)
    : run_(run),
      gpu_memory_(gpu_memory_of(run)),
      runner_(runner),
      writer_(writer),
      progress_(progress),
      limits_(std::move(limits)),
      stored_(std::move(stored)) {
  loop_.next_index = first_round;
}

void Measuring::run(Planner& planner, Phase phase) {
  const double soak_seconds = phase == Phase::sweep ? run_.settings.plan.soak_seconds : 0;
  loop_.should_pause = [&] {
    const double interval_seconds =
        soak_seconds > 0 ? std::max(least_reading_interval_seconds, soak_seconds / soak_readings)
                         : std::max(first_reading_seconds, counted_seconds_ / 4);
    const bool counters_due = counted_round_ != loop_.next_index &&
                              runner_.elapsed_seconds() >= counted_seconds_ + interval_seconds;
    return must_stop() || counters_due;
  };
  loop_.store_interim = [this](RoundResult& result) { store_round(result); };
  TimeMarks marks;
  loop_.store = [&](RoundResult& result) {
    if (soak_seconds > 0) {
      if (auto mark = marks.note(result.index, runner_.elapsed_seconds())) result.events.push_back(*mark);
    }
    store_round(result);
    progress_.count_round(planner.rounds_left());
  };

  progress_.begin(name_of(phase));
  store_counters();
  if (soak_seconds > 0)
    thinning_.emplace(run_, limits_.most_soak_rows, soak_seconds - limits_.soaked_seconds);
  try {
    for (bool finished = false; !finished && stop_reason_.empty();) {
      finished = run_rounds(planner, runner_, loop_);
      store_counters();
    }
  } catch (const RunInterrupted&) {
    end_thinning();
    throw;
  }
  end_thinning();
}

void Measuring::end_thinning() {
  if (thinning_) store_rows(thinning_->release_all());
  thinning_.reset();
}

bool Measuring::must_stop() {
  if (stop_reason_.empty() && limits_.stop_reason) stop_reason_ = limits_.stop_reason().value_or("");
  const double limit_seconds = limits_.time_limit_seconds;
  if (stop_reason_.empty() && limit_seconds > 0 && runner_.elapsed_seconds() >= limit_seconds) {
    stop_reason_ = fmt::format("the time limit of {} was reached", format_seconds(limit_seconds));
  }
  return !stop_reason_.empty();
}

void Measuring::guarded(const std::function<void()>& write) {
  if (!write_error_.empty()) return;
  try {
    write();
  } catch (const std::exception& error) {
    stop_reason_ = write_error_ = error.what();
  }
}

void Measuring::store_counters() {
  if (counted_round_ == loop_.next_index || !write_error_.empty()) return;
  std::vector<CounterSnapshot> snapshots = runner_.read_counters();
  counted_seconds_ = runner_.elapsed_seconds();
  for (CounterSnapshot& snapshot : snapshots) {
    snapshot.round = loop_.next_index;
    snapshot.seconds = counted_seconds_;
    snapshot.baseline = !counted_round_;
  }
  counted_round_ = loop_.next_index;
  guarded([&] { writer_.append(std::move(snapshots)); });
}

void Measuring::store_round(RoundResult& result) {
  std::erase_if(result.measurements, [this](const Measurement& row) { return stored_.take(row); });
  // rdma_cm derives a label of its own from the two port numbers.
  const bool labels_used = capabilities_of(run_.settings.measure).chooses_path;
  for (Measurement& row : result.measurements) {
    if (!labels_used || run_.endpoints[row.src].link_layer != LinkLayer::roce) row.flow_label = 0;
    if (const GpuPath& gpu = run_.endpoints[row.src].gpu; on_gpu(row.memory))
      row.memory = gpu.is_present() ? gpu.vendor : gpu_memory_;
  }
  if (thinning_) thinning_->thin(result, runner_.elapsed_seconds());
  store_rows(std::move(result.measurements));
  store(std::move(result.events));
}

void Measuring::store_rows(std::vector<Measurement> rows) {
  if (!rows.empty()) guarded([&] { writer_.append(std::move(rows)); });
}

void Measuring::store(std::vector<Event> events) {
  for (const Event& event : events) announce(event);
  if (!events.empty()) guarded([&] { writer_.append(std::move(events)); });
}

void Measuring::announce(const Event& event) {
  if (event.kind == EventKind::thinned) progress_.say(fmt::format("From here on {}.", event.detail));
  const bool aside = event.kind == EventKind::set_aside;
  if (!aside && event.kind != EventKind::reinstated && event.kind != EventKind::replaced) return;
  if (++announced_ <= most_announcements) {
    progress_.say(fmt::format("{}{}: {}", run_.endpoints[event.endpoint].name(), aside ? " is set aside" : "",
                              event.detail));
  } else if (announced_ == most_announcements + 1) {
    progress_.say("More ports follow; the verdict lists them.");
  }
}

}  // namespace fabscope
