#include "agenda.hpp"

#include <algorithm>
#include <utility>

#include "screen.hpp"

namespace fabscope::plan {

Agenda::Agenda(const RunInfo& run, const EndpointGrid& grid, PlanOptions options)
    : settings_(run.settings.plan),
      grid_(grid),
      options_(std::move(options)),
      schedule_(run, grid, options_),
      late_counts_(run.endpoints.size()) {
  for (Batch& batch : take_screen(run, grid, options_)) enqueue(std::move(batch));
}

bool Agenda::has_batch(double now_seconds) {
  // Late pairs wait for the end, where they pack best, unless a long soak has gathered this many.
  constexpr std::size_t most_late_in_soak = 1U << 16;
  if (ready_.empty() && pass_ > 0 && late_.size() > most_late_in_soak) draw_late_pairs();
  while (ready_.empty() && draw_from_schedule(now_seconds)) {
  }
  if (ready_.empty()) draw_late_pairs();
  return !ready_.empty();
}

Batch Agenda::take() {
  Batch batch = std::move(ready_.front());
  ready_.pop_front();
  return batch;
}

void Agenda::add_late(const Pair& pair) {
  late_.push_back(pair);
  most_late_ = std::max({most_late_, ++late_counts_[pair.first], ++late_counts_[pair.second]});
}

// The first pass always runs to its end, so that every pair has a row.
bool Agenda::draw_from_schedule(double now_seconds) {
  const bool soaking = options_.soaked_seconds + now_seconds < settings_.soak_seconds;
  if (!soaking && (pass_ > 0 || next_index_ == schedule_.size())) return false;
  if (next_index_ == schedule_.size()) {
    if (next_index_ == 0 || (pass_ > 0 && enqueued_ == 0)) return false;
    schedule_.begin_pass(++pass_);
    next_index_ = 0;
  }
  Batch batch = schedule_.batch(next_index_++);
  if (pass_ == 0) keep_wanted(batch, settings_, options_);
  if (!batch.empty()) enqueue(std::move(batch));
  return true;
}

// Vouched pairs get the full timeout, so they share no round with pairs that may well be dead.
void Agenda::draw_late_pairs() {
  if (late_.empty()) return;
  Batch others = std::exchange(late_, {});
  const auto split =
      std::stable_partition(others.begin(), others.end(), [](const Pair& pair) { return !pair.vouched; });
  const Batch vouched(split, others.end());
  others.erase(split, others.end());
  for (Batch& batch : into_matchings(vouched)) enqueue(std::move(batch));
  for (Batch& batch : into_matchings(others)) enqueue(std::move(batch));
  std::fill(late_counts_.begin(), late_counts_.end(), 0);
  most_late_ = 0;
}

void Agenda::enqueue(Batch batch) {
  ++drawn_;
  for (Batch& part : split_batch(std::move(batch), settings_, grid_, options_.route)) {
    ready_.push_back(std::move(part));
    ++enqueued_;
  }
}

std::uint64_t Agenda::batches_left(double now_seconds) const {
  const double parts = drawn_ == 0 ? 1 : static_cast<double>(enqueued_) / drawn_;
  double scheduled = pass_ == 0 ? parts * (schedule_.size() - next_index_) : 0;
  const double soak_left_seconds = settings_.soak_seconds - options_.soaked_seconds - now_seconds;
  if (soak_left_seconds > 0 && now_seconds > 0) {
    scheduled = std::max(scheduled, soak_left_seconds * enqueued_ / now_seconds);
  }
  return ready_.size() + most_late_ + static_cast<std::uint64_t>(scheduled);
}

}  // namespace fabscope::plan
