#include <algorithm>
#include <map>

#include "fabscope/observations/layout.hpp"

namespace fabscope::observed {
namespace {

struct LeafDistance {
  NodeId leaf = no_node;
  double latency_us = 0;  // without the partners' offsets
  double read_us = 0;
  std::size_t partners = 0;
};

class StrayFinder {
 public:
  StrayFinder(const Context& context, const Readings& readings, const Series& latency)
      : readings_(readings), latency_(latency) {
    for (const EndpointId id : readings.members) leaf_of_.push_back(context.map->leaf(id));
    measure_offsets();
    measure_step();
  }

  [[nodiscard]] std::optional<Stray> check(Member member) const {
    if (leaf_of_[member] == no_node || !(step_us_ > 0)) return std::nullopt;
    // Nearly every port is a step closer to its own leaf than to the rest, and needs no closer look.
    if (!(median_to(member, true) - offset_us_[member] > far_us_ - 0.75 * step_us_)) return std::nullopt;
    std::vector<LeafDistance> leaves = distances(member);
    const auto own = std::ranges::find(leaves, leaf_of_[member], &LeafDistance::leaf);
    if (own == leaves.end() || leaves.size() < 2) return std::nullopt;
    const LeafDistance declared = *own;
    std::ranges::sort(leaves, {}, &LeafDistance::latency_us);
    const LeafDistance& nearest = leaves.front();
    const double error_us = 1.25 * noise_us_ * std::sqrt(1.0 / nearest.partners + 1.0 / declared.partners);
    const double gain_us = declared.latency_us - nearest.latency_us;
    // Where ports have few partners, the offsets may be wrong, so the readings as they are must agree.
    if (nearest.read_us >= declared.read_us) return std::nullopt;
    const bool stands_out = leaves[1].latency_us - nearest.latency_us > 0.4 * step_us_;
    // A reading that a stall spoilt makes its own leaf seem far, but no other leaf near.
    const bool is_near = nearest.latency_us - std::max(0.0F, offset_us_[member]) < far_us_ - step_us_ / 2;
    if (nearest.partners < 2 || !stands_out || !is_near || gain_us < std::max(step_us_ / 2, 4 * error_us))
      return std::nullopt;
    return Stray{member, declared.leaf, nearest.leaf, declared.latency_us, nearest.latency_us};
  }

 private:
  template <class Visit>
  void for_partners(Member member, Visit visit) const {
    const PairTable& pairs = readings_.pairs;
    const bool sends = !pairs.from_member[member].empty();
    for (const Cell cell : sends ? pairs.from_member[member] : pairs.to_member[member]) {
      const Member partner = sends ? pairs.dst[cell] : pairs.src[cell];
      if (leaf_of_[partner] != no_node && known(latency_.cells[cell].best))
        visit(partner, latency_.cells[cell].best);
    }
  }

  // Without the partners' offsets.
  [[nodiscard]] double median_to(Member member, bool own_leaf) const {
    std::vector<float> values;
    for_partners(member, [&](Member partner, float value) {
      if ((leaf_of_[partner] == leaf_of_[member]) == own_leaf) values.push_back(value - offset_us_[partner]);
    });
    return median_of(std::move(values));
  }

  // Against the members of its own leaf, so that the length of the leaf's uplinks is no part of it.
  void measure_offsets() {
    offset_us_.resize(leaf_of_.size());
    std::vector<float> far(leaf_of_.size());
    std::map<NodeId, std::vector<float>> far_by_leaf;
    for (Member member = 0; member < far.size(); ++member) {
      far[member] = median_to(member, false);
      if (known(far[member])) far_by_leaf[leaf_of_[member]].push_back(far[member]);
    }
    for (Member member = 0; member < far.size(); ++member) {
      // Faults only add latency, so of two ports the faster is the standard.
      if (known(far[member]))
        offset_us_[member] = far[member] - quantile_of(far_by_leaf[leaf_of_[member]], 0.5);
    }
  }

  // What leaving a leaf for the next one costs.
  void measure_step() {
    std::vector<float> near;
    std::vector<float> steps;
    std::vector<float> residuals;
    for (Member member = 0; member < leaf_of_.size(); member += 1 + leaf_of_.size() / 128) {
      const double own_us = median_to(member, true);
      std::vector<float> others;
      for (const LeafDistance& leaf : distances(member)) {
        if (leaf.leaf != leaf_of_[member]) others.push_back(leaf.latency_us);
      }
      if (!known(own_us) || others.empty()) continue;
      near.push_back(own_us - offset_us_[member]);
      steps.push_back(std::ranges::min(others) - own_us);
      for_partners(member, [&](Member partner, float value) {
        if (leaf_of_[partner] == leaf_of_[member]) residuals.push_back(value - offset_us_[partner] - own_us);
      });
    }
    step_us_ = median_of(steps);
    far_us_ = median_of(near) + step_us_;
    noise_us_ = spread_of(residuals, 0);
    if (step_us_ < noise_us_) step_us_ = 0;
  }

  [[nodiscard]] std::vector<LeafDistance> distances(Member member) const {
    std::map<NodeId, std::array<std::vector<float>, 2>> by_leaf;
    for_partners(member, [&](Member partner, float value) {
      auto& [corrected, read] = by_leaf[leaf_of_[partner]];
      corrected.push_back(value - offset_us_[partner]);
      read.push_back(value);
    });
    std::vector<LeafDistance> leaves;
    for (const auto& [leaf, values] : by_leaf)
      leaves.push_back({leaf, median_of(values[0]), median_of(values[1]), values[0].size()});
    return leaves;
  }

  const Readings& readings_;
  const Series& latency_;
  std::vector<NodeId> leaf_of_;
  std::vector<float> offset_us_;
  double step_us_ = 0;
  double far_us_ = 0;
  double noise_us_ = 0;
};

}  // namespace

std::vector<Stray> find_strays(const Context& context, const Readings& readings, const Series& latency) {
  const StrayFinder finder(context, readings, latency);
  std::vector<Stray> strays;
  for (Member member = 0; member < readings.members.size(); ++member) {
    if (const std::optional<Stray> stray = finder.check(member)) strays.push_back(*stray);
  }
  return strays;
}

}  // namespace fabscope::observed
