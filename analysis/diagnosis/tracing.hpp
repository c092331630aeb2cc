#pragma once

#include <optional>

#include "detectors.hpp"

// What the tracing of slow paths and of dead ones has in common. The Localizer takes a pair to have one path.
// Under ECMP each flow label has its own, so here the unit is the flow.
namespace fabscope::diagnosis {

// A cable, or several that the flows cannot tell apart.
struct TracedCause {
  std::vector<Component> candidates;
  std::function<bool(const FlowKey&)> explains;
};

// The flows of the blames that name no port, and the requests for more traces.
class SuspectFlows {
 public:
  // `label_of` gives a bad cell's flow label.
  SuspectFlows(Inquiry& inquiry, Localization found, const std::function<std::uint32_t(Cell)>& label_of);

  // False if there is nothing to trace, or no way to.
  [[nodiscard]] bool can_be_traced() const { return !sample_.empty() && !paths_vary_; }
  // Some flows of each blame, in an order that stays the same from wave to wave.
  [[nodiscard]] const std::vector<FlowKey>& sample() const { return sample_; }
  [[nodiscard]] bool has_sound_ends(const FlowKey& flow) const {
    return !blamed_[flow.src] && !blamed_[flow.dst];
  }
  // One for each queue pair; none unless all are traced.
  [[nodiscard]] std::vector<const TracedFlow*> paths_of(const FlowKey& flow) const;
  // The retest may measure more flows.
  [[nodiscard]] bool has_trials_left() const;

  // Asks for the flow's paths, unless they were traced so many times.
  void trace(const FlowKey& flow, std::uint32_t times);
  // Asks for a few other labels of the pair, or for its next batch of them.
  void glance(Member one, Member other);
  void explore(Member one, Member other);
  // The first flows of the sample that need a cause, each of a pair of its own. Only these are explored.
  [[nodiscard]] std::vector<FlowKey> foci(const std::function<bool(const FlowKey&)>& is_open) const;

  // Puts the causes in place of the blames that they explain, as far as the flows that `can_tell` show.
  Localization settle(const std::vector<TracedCause>& causes, Tracing kind,
                      const std::function<bool(const FlowKey&)>& can_tell = {}) &&;

 private:
  [[nodiscard]] FlowKey other_label(Member one, Member other, std::uint32_t index) const;
  void ask(const FlowKey& path);
  void note_failure();

  Inquiry& inquiry_;
  const Readings& readings_;
  std::uint32_t queue_pairs_;
  Localization found_;
  std::vector<bool> blamed_;  // by member
  std::vector<FlowKey> sample_;
  std::vector<std::size_t> blame_of_;  // by place in the sample
  bool paths_vary_ = false;
};

}  // namespace fabscope::diagnosis
