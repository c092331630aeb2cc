#include "evidence.hpp"

#include <algorithm>
#include <set>

namespace fabscope::diagnosis {

Evidence::Evidence(const Domain& domain, const Field& field)
    : domain_(domain), pairs_(domain.readings.pairs), layout_(domain.layout), field_(field), parts_(domain) {
  for (Cell cell = 0; cell < pairs_.size(); ++cell) {
    if (field.is_bad(cell)) bad_.push_back(cell);
  }
  if (field.series != nullptr) {
    needed_ = static_cast<std::size_t>(domain.context.imported() ? threshold::imported_confirmations
                                       : field.noisy             ? threshold::noisy_confirmations
                                                                 : threshold::confirming_rounds);
  }
  // A few bad pairs cannot cut a group off.
  if (bad_.size() >= pairs_.from_member.size()) parts_.find_islands(field);
  sides_.resize(parts_.size());
  if (!bad_.empty()) tally_parts();
  if (field.series != nullptr) tally_classes();
}

void Evidence::tally_parts() {
  // Only a pair as fast as its bad ones can clear a part.
  std::vector<std::array<float, 2>> needed_gbps(sides_.size());
  for (const Cell cell : bad_) {
    const float level = field_.level[cell];
    const float gbps = field_.gbps_of(pairs_, cell);
    parts_.for_parts(cell, [&, level, gbps](PartId part, int way) {
      Side& side = sides_[part][way];
      side.bad.push_back(cell);
      if (!(side.best <= level)) side.best = level;
      needed_gbps[part][way] = std::max(needed_gbps[part][way], gbps);
    });
    const Cell reverse = field_.round_trip ? pairs_.reverse(cell) : cell;
    if (reverse != no_cell && known(field_.level[reverse])) continue;
    parts_.for_parts_of_way_back(cell,
                                 [&](PartId part, int way) { sides_[part][way].bad_back.push_back(cell); });
  }
  for (Cell cell = 0; cell < pairs_.size(); ++cell) {
    if (!(field_.level[cell] <= field_.cut)) continue;
    const float gbps = field_.gbps_of(pairs_, cell);
    parts_.for_parts(cell, [&](PartId part, int way) {
      Side& side = sides_[part][way];
      ++side.good;
      side.cleared = side.cleared || gbps >= threshold::fraction_of_link * needed_gbps[part][way];
    });
  }
}

bool Evidence::is_doubted(PartId part, int side) const {
  if (parts_.kind(part) == Parts::Kind::port) return field_.is_doubted(part, side);
  return !sides_[part][side].cleared && !sides_[part][side].bad.empty();
}

bool Evidence::on_doubted_part(Cell cell) const {
  bool doubted = field_.is_doubted(pairs_.src[cell], 0) || field_.is_doubted(pairs_.dst[cell], 1);
  parts_.for_network_parts(cell,
                           [&](PartId part, int way) { doubted = doubted || !sides_[part][way].cleared; });
  return doubted;
}

// A sweep that has not met most pairs may have met only those that never collide.
bool Evidence::may_be_idle(std::size_t hops) const {
  const Context& context = domain_.context;
  if (field_.noisy || context.plan().pattern == Pattern::incast) return false;
  if (hops == 0 && !layout_.may_hide_leaves && (!layout_.inferred || context.finished())) return true;
  if (context.info.flows_kept_apart && !is_load_pattern(context.plan().pattern)) return true;
  return context.finished() && domain_.readings.is_dense(field_.series->measured) &&
         (context.imported() || !layout_.may_hide_leaves);
}

void Evidence::tally_classes() {
  const Series& series = *field_.series;
  for (Cell cell = 0; cell < pairs_.size(); ++cell) {
    if (series.cells[cell].count == 0 || !known(field_.level[cell]) ||
        !field_.is_cleared(pairs_.src[cell], 0) || !field_.is_cleared(pairs_.dst[cell], 1))
      continue;
    HopClass& own = classes_[layout_.class_of[cell]];
    ++own.read;
    const bool poor = field_.poor_in_sweep[cell];
    own.poor += poor ? 1 : 0;
    own.sound_alone += poor && !field_.is_bad(cell) ? 1 : 0;
    if (field_.is_bad(cell) && on_doubted_part(cell)) continue;
    ++own.background;
    own.background_poor += poor ? 1 : 0;
    if (!poor || !domain_.context.imported()) continue;
    const Cell reverse = pairs_.reverse(cell);
    own.poor_one_way +=
        reverse == no_cell || !field_.poor_in_sweep[reverse] || is_twin(cell, reverse) ? 1 : 0;
  }
  for (std::size_t hops = 0; hops < max_classes; ++hops) {
    HopClass& own = classes_[hops];
    const bool shown =
        own.background >= threshold::background_share * own.read && (own.background > 0 || hops == 0);
    own.idle = !field_.may_collide || (may_be_idle(hops) && shown &&
                                       own.background_poor <= threshold::contended_share * own.background);
    own.calm = !field_.may_collide || hops == 0 ||
               own.background_poor <= threshold::disturbed_share * own.background;
  }
}

bool Evidence::is_twin(Cell cell, Cell reverse) const {
  if (field_.series == nullptr) return true;
  return field_.series->cells[cell].best == field_.series->cells[reverse].best;
}

std::size_t Evidence::witnesses(const Cells& cells) const {
  if (field_.series == nullptr) return std::min(cells.size(), needed_);
  const bool by_reading = domain_.context.imported();
  std::set<std::pair<std::uint64_t, std::uint32_t>> seen;  // a pair or 0, and a number
  for (const Cell cell : cells) {
    const Swept& swept = field_.series->cells[cell];
    if (field_.series->repeats_of(cell).empty() && !is_idle(cell)) continue;
    const Cell reverse = pairs_.reverse(cell);
    const bool shared = reverse != no_cell && (!by_reading || is_twin(cell, reverse));
    const std::uint64_t pair = 1 + (shared ? std::min(cell, reverse) : cell);
    if (swept.count > 0 && !swept.stale && is_idle(cell)) {
      seen.emplace(by_reading ? pair : 0, by_reading ? 0 : swept.round);
      // A soak repeats its few collisions in every pass.
      const std::size_t readings =
          classes_[layout_.class_of[cell]].calm ? (swept.below_peak > 0 ? swept.below_peak : swept.count) : 1;
      for (std::uint32_t again = 1; again < std::min(readings, needed_); ++again) seen.emplace(pair, again);
    }
    std::uint32_t number = needed_;
    for (const Repeat& repeat : field_.series->repeats_of(cell)) {
      if (repeat.load == Load::quiet && repeat.flow_label == flow_label_of(*field_.series, cell))
        seen.emplace(by_reading ? pair : 0, by_reading ? number++ : repeat.round);
    }
    if (seen.size() >= needed_) return needed_;
  }
  return seen.size();
}

std::size_t Evidence::quiet_rounds(const Cells& cells) const {
  if (field_.series == nullptr || field_.series->repeats.empty()) return 0;
  std::set<std::uint32_t> rounds;
  for (const Cell cell : cells) {
    for (const Repeat& repeat : field_.series->repeats_of(cell)) {
      if (repeat.load == Load::quiet) rounds.insert(repeat.round);
    }
  }
  return rounds.size();
}

bool Evidence::too_many_for_chance(const Cells& port_cells) const {
  const Context& context = domain_.context;
  const double ports = pairs_.from_member.size();
  if (field_.series == nullptr || field_.noisy || !context.finished() ||
      is_load_pattern(context.plan().pattern) || !domain_.readings.is_dense(field_.series->measured))
    return false;
  double nats = 0;
  std::set<std::pair<Member, Member>> counted;
  for (const Cell cell : port_cells) {
    const HopClass& own = classes_[layout_.class_of[cell]];
    // A pair's two directions are not independent.
    if (counted.insert(std::minmax(pairs_.src[cell], pairs_.dst[cell])).second)
      nats -= std::log((own.poor + 1) / (own.read + 1));
  }
  return nats >= std::log(ports) + threshold::surprise_nats;
}

bool Evidence::is_contention(Cell cell) const {
  if (!field_.may_collide) return false;
  if (domain_.context.plan().pattern == Pattern::incast && !is_latency(field_.series->test)) return true;
  const HopClass& own = classes_[layout_.class_of[cell]];
  return own.poor > threshold::disturbed_share * own.read && own.sound_alone >= threshold::contention_sample;
}

bool Evidence::collides() const {
  return std::ranges::any_of(
      classes_, [](const HopClass& own) { return own.poor > threshold::contended_share * own.read; });
}

bool Evidence::is_bad_both_ways(Cell cell) const {
  const Cell reverse = pairs_.reverse(cell);
  if (reverse == no_cell || !field_.is_bad(reverse) || is_twin(cell, reverse) || !is_idle(cell)) return false;
  const HopClass& own = classes_[layout_.class_of[cell]];
  return std::pow(own.poor_one_way, 2) <= 2 * threshold::coincidences * own.background;
}

}  // namespace fabscope::diagnosis
