#include "tracing.hpp"

#include <algorithm>
#include <map>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/random.hpp"

namespace fabscope::diagnosis {
namespace {

// These bound a rail's tracing, however many of its pairs are bad.
constexpr std::size_t most_suspect_flows = 96;
constexpr std::size_t most_foci = 3;
constexpr std::uint32_t labels_of_a_glance = 3;
constexpr std::uint32_t labels_of_a_batch = 64;
constexpr std::uint32_t most_labels_of_a_pair = 4 * labels_of_a_batch;
constexpr std::size_t most_trials = 400;
constexpr std::uint32_t flow_labels = 1U << 20;

bool names_a_port(const Blame& blame) {
  return blame.candidates.size() == 1 && blame.candidates.front().kind == FindingKind::port &&
         blame.extent == Extent::always;
}

}  // namespace

SuspectFlows::SuspectFlows(Inquiry& inquiry, Localization found,
                           const std::function<std::uint32_t(Cell)>& label_of)
    : inquiry_(inquiry),
      readings_(inquiry.domain.readings),
      queue_pairs_(std::max<std::uint32_t>(1, inquiry.domain.context.plan().queue_pairs)),
      found_(std::move(found)),
      blamed_(inquiry.link_trouble) {
  const Context& context = inquiry.domain.context;
  if (context.imported() || context.info.loopback || inquiry.domain.layout.routed()) return;
  const Capabilities can = capabilities_of(context.info.settings.measure);
  // What is traced stays in the sample as blames grow. Then each blame has its turn.
  std::vector<std::tuple<std::size_t, std::size_t, FlowKey>> ranked;
  for (std::size_t index = 0; index < found_.blames.size(); ++index) {
    const Blame& blame = found_.blames[index];
    if (names_a_port(blame)) {
      blamed_[readings_.member_of(blame.candidates.front().ports.front())] = true;
      continue;
    }
    if (blame.kind == Parts::Kind::across_rails ||
        context.endpoint(readings_.src(blame.cells.front())).link_layer != LinkLayer::roce)
      continue;
    // rxe gives a UD queue pair one source port, whatever its labels.
    if (!can.chooses_path || can.datagrams) {
      inquiry.diagnosis.tracing.insert(Tracing::unknown_ports);
      return;
    }
    std::vector<std::tuple<bool, std::uint64_t, FlowKey>> own;
    for (const Cell cell : blame.cells) {
      const FlowKey flow{readings_.pairs.src[cell], readings_.pairs.dst[cell], label_of(cell)};
      if (flow.flow_label != 0) own.emplace_back(!readings_.traced.contains(flow), mix_bits(cell), flow);
    }
    const std::size_t count = std::min(own.size(), most_suspect_flows);
    std::ranges::partial_sort(own, own.begin() + count);
    for (std::size_t turn = 0; turn < count; ++turn) ranked.emplace_back(turn, index, std::get<2>(own[turn]));
  }
  std::ranges::sort(ranked);
  for (const auto& [turn, index, flow] : ranked) {
    if (sample_.size() == most_suspect_flows || !has_sound_ends(flow)) continue;
    sample_.push_back(flow);
    blame_of_.push_back(index);
  }
  paths_vary_ = std::ranges::any_of(readings_.traced, [](const auto& entry) { return entry.second.varies; });
}

std::vector<const TracedFlow*> SuspectFlows::paths_of(const FlowKey& flow) const {
  std::vector<const TracedFlow*> paths;
  for (std::uint32_t index = 0; index < queue_pairs_; ++index) {
    const auto path = readings_.traced.find({flow.src, flow.dst, flow.flow_label + index});
    if (path == readings_.traced.end()) return {};
    paths.push_back(&path->second);
  }
  return paths;
}

bool SuspectFlows::has_trials_left() const {
  return std::cmp_less(
      std::ranges::count_if(
          readings_.traced,
          [](const auto& entry) { return !entry.second.measured_before && !entry.second.rows.empty(); }),
      most_trials);
}

void SuspectFlows::ask(const FlowKey& path) {
  inquiry_.diagnosis.rechecks.push_back(
      {.purpose = Recheck::Purpose::trace,
       .flows = {{readings_.members[path.src], readings_.members[path.dst], path.flow_label}}});
}

void SuspectFlows::trace(const FlowKey& flow, std::uint32_t times) {
  for (std::uint32_t index = 0; index < queue_pairs_; ++index) {
    const FlowKey path{flow.src, flow.dst, flow.flow_label + index};
    const auto known = readings_.traced.find(path);
    if (known == readings_.traced.end() || (known->second.traces < times && known->second.length > 1))
      ask(path);
  }
}

// They follow one another, as the labels of a flow's queue pairs do.
FlowKey SuspectFlows::other_label(Member one, Member other, std::uint32_t index) const {
  const std::uint64_t pair = std::uint64_t{std::min(one, other)} << 32 | std::max(one, other);
  const std::uint32_t first = 1 + mix_bits(pair ^ mix_bits(inquiry_.domain.context.history.last_epoch())) %
                                      (flow_labels - 2 * most_labels_of_a_pair);
  return {one, other, first + index};
}

void SuspectFlows::glance(Member one, Member other) {
  for (std::uint32_t index = 0; index < labels_of_a_glance; ++index) {
    if (const FlowKey path = other_label(one, other, index); !readings_.traced.contains(path)) ask(path);
  }
}

void SuspectFlows::explore(Member one, Member other) {
  std::uint32_t asked = 0;
  for (std::uint32_t index = 0; index < most_labels_of_a_pair && asked < labels_of_a_batch; ++index) {
    const FlowKey path = other_label(one, other, index);
    const auto known = readings_.traced.find(path);
    if (known == readings_.traced.end())
      ask(path), ++asked;
    else if (known->second.length < 2)
      return;
  }
}

std::vector<FlowKey> SuspectFlows::foci(const std::function<bool(const FlowKey&)>& is_open) const {
  std::vector<FlowKey> open;
  std::set<std::pair<Member, Member>> pairs;
  for (const FlowKey& flow : sample_) {
    const std::vector<const TracedFlow*> paths = paths_of(flow);
    if ((paths.empty() || (paths.front()->length > 1 && is_open(flow))) &&
        pairs.insert(std::minmax(flow.src, flow.dst)).second)
      open.push_back(flow);
  }
  std::stable_partition(open.begin(), open.end(), [&](const FlowKey& flow) {
    return readings_.traced.contains(other_label(flow.src, flow.dst, labels_of_a_glance));
  });
  open.resize(std::min(open.size(), most_foci));
  return open;
}

void SuspectFlows::note_failure() {
  std::optional<std::size_t> longest;
  for (const FlowKey& flow : sample_) {
    for (const TracedFlow* path : paths_of(flow)) longest = std::max(longest.value_or(0), path->length);
  }
  if (!longest) return;
  inquiry_.diagnosis.tracing.insert(paths_vary_     ? Tracing::paths_vary
                                    : *longest == 0 ? Tracing::no_router
                                    : *longest == 1 ? Tracing::one_router
                                                    : Tracing::no_cable);
}

Localization SuspectFlows::settle(const std::vector<TracedCause>& causes, Tracing kind,
                                  const std::function<bool(const FlowKey&)>& can_tell) && {
  struct Share {
    double told = 0;
    std::map<std::size_t, Cells> by_cause;
  };
  std::map<std::size_t, Share> shares;  // by blame
  for (std::size_t place = 0; place < sample_.size(); ++place) {
    const FlowKey& flow = sample_[place];
    Share& share = shares[blame_of_[place]];
    if (!can_tell || !can_tell(flow)) continue;
    ++share.told;
    const auto cause =
        std::ranges::find_if(causes, [&](const TracedCause& one) { return one.explains(flow); });
    if (cause != causes.end())
      share.by_cause[cause - causes.begin()].push_back(readings_.pairs.find(flow.src, flow.dst));
  }
  std::map<std::size_t, Blame> cables;
  bool any_left = false;
  for (const auto& [index, share] : shares) {
    Blame& vague = found_.blames[index];
    std::set<Cell> explained;
    std::pair<std::size_t, std::size_t> largest;  // flows, and their cause
    for (const auto& [cause, cells] : share.by_cause) {
      const Blame blank{causes[cause].candidates, Parts::Kind::cable, Extent::always, {}, 0, vague.level};
      std::ranges::copy(cells, std::back_inserter(cables.try_emplace(cause, blank).first->second.cells));
      explained.insert(cells.begin(), cells.end());
      largest = std::max(largest, {cells.size(), cause});
    }
    if (explained.empty() || explained.size() < threshold::covered_share * share.told) {
      any_left = true;
      continue;
    }
    // The sample speaks for the pairs that were not traced.
    std::ranges::copy_if(std::exchange(vague.cells, {}), std::back_inserter(cables[largest.second].cells),
                         [&](Cell cell) { return !explained.contains(cell); });
  }
  std::erase_if(found_.blames, [](const Blame& blame) { return blame.cells.empty(); });
  for (auto& [cause, blame] : cables) {
    blame.out_of = blame.cells.size();
    found_.blames.push_back(std::move(blame));
    inquiry_.diagnosis.tracing.insert(kind);
  }
  if (any_left) note_failure();
  return std::move(found_);
}

}  // namespace fabscope::diagnosis
