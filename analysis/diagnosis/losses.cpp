#include <algorithm>
#include <utility>

#include "detectors.hpp"

// Lost packets, from the counters, and lost messages, from the rows of UC and UD. A loss counts at both ends.
namespace fabscope::diagnosis {
namespace {

struct Loss {
  Member member = 0;
  int side = 0;
  double lost = 0;
  double sent = 0;
  std::string counter;
  double tiers = 1;        // that its pairs climb, on average. A lossy fabric costs the far ones more
  double of_partners = 0;  // what blamed ports account for
  double of_paths = 0;     // the most that bad paths do
  bool on_bad_path = false;
  bool blamed = false;

  [[nodiscard]] double left() const { return lost - of_partners; }
  [[nodiscard]] double share_of(double part) const { return part / std::max({sent, lost, 1.0}); }
  [[nodiscard]] double share() const { return share_of(lost); }
};

struct LossTable {
  std::array<std::vector<Loss>, 2> sides;
  std::function<double(Cell)> weight;  // how a port's loss is spread over its pairs
  Basis basis = Basis::lost_packets;
  const Series* series = nullptr;
};

class LossDetector {
 public:
  LossDetector(Inquiry& inquiry, LossTable table)
      : inquiry_(inquiry),
        domain_(inquiry.domain),
        pairs_(domain_.readings.pairs),
        table_(std::move(table)),
        limit_(domain_.context.software ? threshold::noisy_loss_share : threshold::loss_share) {}

  void run() {
    discount_bad_paths();
    while (Loss* loss = next_to_blame()) blame_port(*loss);
    std::vector<const Loss*> left;
    Proof proof{{Clause::packet_loss, no_figure, limit_}};
    for (const std::vector<Loss>& side : table_.sides) {
      for (const Loss& loss : side) {
        if (is_unexplained(loss)) left.push_back(&loss);
        if (!is_heavy(loss) && loss.sent > 0) proof.met.push_back(domain_.readings.members[loss.member]);
        if (loss.share() < limit_) proof.figure.measured = std::fmax(proof.figure.measured, loss.share());
      }
    }
    inquiry_.diagnosis.proofs.push_back(std::move(proof));
    if (left.empty()) return;
    std::ranges::sort(left, {}, &Loss::share);
    add(whole_rail(domain_.context, domain_.readings.rail), *left[left.size() / 2], Direction::none);
  }

 private:
  [[nodiscard]] bool is_heavy(const Loss& loss) const {
    return loss.lost >= threshold::lost_packets && loss.share() >= limit_;
  }
  [[nodiscard]] bool exceeds(const Loss& loss, double explained) const {
    return !loss.blamed && is_heavy(loss) && loss.lost > threshold::loss_margin * explained;
  }
  [[nodiscard]] bool is_unexplained(const Loss& loss) const {
    return exceeds(loss, loss.of_partners + loss.of_paths);
  }

  // Of the ports that stand out by what is left of their loss, the one that has lost most.
  Loss* next_to_blame() {
    std::vector<Loss*> outstanding;
    for (std::vector<Loss>& side : table_.sides)
      std::ranges::copy(standing_out(side), std::back_inserter(outstanding));
    std::ranges::stable_sort(outstanding, std::greater{}, [&](const Loss* loss) {
      return table_.sides[0][loss->member].lost + table_.sides[1][loss->member].lost;
    });
    const auto own = std::ranges::find_if(outstanding, [&](const Loss* loss) {
      return is_unexplained(*loss) || shows_beyond_bad_paths(*loss);
    });
    return own == outstanding.end() ? nullptr : *own;
  }

  // On a path that is slow or broken, ports lose packets through no fault of their own.
  void discount_bad_paths() {
    if (std::ranges::count(inquiry_.on_bad_path, true) == 0) return;
    for (std::vector<Loss>& side : table_.sides) {
      // A path that loses packets does so for all that cross it.
      double least_per_cell = INFINITY;
      std::vector<double> cells;
      for (const Loss& loss : side) {
        cells.push_back(std::ranges::count_if(pairs_.of(loss.member, loss.side),
                                              [&](Cell cell) { return inquiry_.on_bad_path[cell]; }));
        if (cells.back() > 0) least_per_cell = std::min(least_per_cell, loss.lost / cells.back());
      }
      for (Loss& loss : side) {
        loss.on_bad_path = cells[loss.member] > 0;
        if (loss.on_bad_path) loss.of_paths = least_per_cell * cells[loss.member];
      }
    }
  }

  // A path's loss stays with its ends. Where a port's other partners have their parts of it too, and from no
  // other port, the loss is the port's, and is what made the path look bad.
  [[nodiscard]] bool shows_beyond_bad_paths(const Loss& loss) const {
    if (!exceeds(loss, loss.of_partners) ||
        std::ranges::any_of(table_.sides[loss.side], [&](const Loss& one) { return is_unexplained(one); }))
      return false;
    double due = 0;
    double found = 0;
    for (const auto& [partner, part] : parts_of(loss)) {
      const Loss& other_end = table_.sides[1 - loss.side][partner];
      if (other_end.on_bad_path) continue;
      due += part;
      found += std::min(other_end.left(), part);
    }
    return found >= threshold::lost_packets && found * threshold::loss_margin >= due;
  }

  // How much of a port's loss falls to each partner, if the port is its cause.
  [[nodiscard]] std::vector<std::pair<Member, double>> parts_of(const Loss& loss) const {
    double all = 0;
    for (const Cell cell : pairs_.of(loss.member, loss.side)) all += table_.weight(cell);
    std::vector<std::pair<Member, double>> parts;
    for (const Cell cell : pairs_.of(loss.member, loss.side))
      parts.emplace_back(pairs_.end(cell, 1 - loss.side),
                         all > 0 ? loss.lost * table_.weight(cell) / all : 0);
    return parts;
  }

  // Every lost packet counts at some partner. A loss that lasted a while fell unevenly on them, so what some
  // cannot have had goes to the others.
  [[nodiscard]] std::vector<std::pair<Member, double>> laid_to_partners(const Loss& loss) const {
    const std::vector<Loss>& partners = table_.sides[1 - loss.side];
    std::vector<std::pair<Member, double>> parts = parts_of(loss);
    std::erase_if(parts, [](const auto& part) { return !(part.second > 0); });
    std::ranges::sort(parts, {}, [&](const auto& part) { return partners[part.first].left() / part.second; });
    double weight = loss.lost;
    double to_lay = loss.left();
    for (auto& [member, part] : parts) {
      const double taken = std::min(partners[member].left(), to_lay * part / std::max(weight, part));
      to_lay -= taken;
      weight -= std::exchange(part, taken);
    }
    return parts;
  }

  // Those above the lowest wide gap among the ports' shares. It takes no majority to be sound.
  [[nodiscard]] std::vector<Loss*> standing_out(std::vector<Loss>& side) const {
    std::vector<Loss*> sorted;
    for (Loss& loss : side) {
      if (!loss.blamed && (loss.sent > 0 || loss.lost > 0)) sorted.push_back(&loss);
    }
    // A blamed port's partner may have had less of that loss than was laid to it.
    const auto share_left = [](const Loss* loss) {
      return loss->share_of(loss->left() + loss->of_partners / threshold::loss_margin) / loss->tiers;
    };
    std::ranges::sort(sorted, {}, share_left);
    const auto gap = std::ranges::adjacent_find(sorted, [&](const Loss* lower, const Loss* upper) {
      return is_heavy(*upper) && share_left(upper) > threshold::loss_contrast * share_left(lower);
    });
    return {gap == sorted.end() ? gap : gap + 1, sorted.end()};
  }

  void blame_port(Loss& loss) {
    std::vector<Component> candidates{{.ports = {domain_.readings.members[loss.member]}}};
    const Loss& other_way = table_.sides[1 - loss.side][loss.member];
    for (const auto& [member, part] : laid_to_partners(loss)) {
      Loss& partner = table_.sides[1 - loss.side][member];
      // All of it with one partner, which has no other.
      const bool mutual =
          part >= threshold::alike_figures * std::max(loss.lost, partner.lost) &&
          other_way.lost <= table_.sides[loss.side][partner.member].lost / threshold::alike_figures;
      if (mutual && is_unexplained(partner))
        candidates.push_back({.ports = {domain_.readings.members[partner.member]}});
      partner.of_partners += part;
    }
    loss.of_partners = loss.lost;
    loss.blamed = true;
    // A round trip does not say on which way a message was lost.
    const bool directed =
        candidates.size() == 1 && (table_.series == nullptr || !is_latency(table_.series->test));
    add(std::move(candidates), loss,
        !directed        ? Direction::none
        : loss.side == 0 ? Direction::tx
                         : Direction::rx);
    // A slow port overflows the switch's queue towards it, whereas a slow sender just waits.
    inquiry_.diagnosis.hypotheses.back().side_effect = loss.side == 1 && table_.series == nullptr;
  }

  void add(std::vector<Component> candidates, const Loss& loss, Direction direction) {
    Hypothesis hypothesis{
        std::move(candidates), Symptom::errors, direction,
        Extent::always,        table_.basis,    {{Clause::packet_loss, loss.share(), limit_}}};
    hypothesis.measured = loss.share();
    hypothesis.expected = limit_;
    hypothesis.count = static_cast<std::size_t>(loss.lost);
    hypothesis.detail = loss.counter;
    if (table_.series != nullptr) hypothesis.test = table_.series->test;
    inquiry_.diagnosis.hypotheses.push_back(std::move(hypothesis));
  }

  Inquiry& inquiry_;
  const Domain& domain_;
  const PairTable& pairs_;
  LossTable table_;
  double limit_;
};

LossTable blank_table(const Domain& domain) {
  LossTable table;
  for (const int side : {0, 1}) {
    for (Member member = 0; member < domain.readings.members.size(); ++member) {
      Loss& loss = table.sides[side].emplace_back(Loss{member, side});
      const Cells& cells = domain.readings.pairs.of(member, side);
      for (const Cell cell : cells) loss.tiers += 1.0 * domain.layout.class_of[cell] / cells.size();
    }
  }
  return table;
}

void detect_lost_packets(Inquiry& inquiry) {
  const auto& [context, readings, layout] = inquiry.domain;
  LossTable table = blank_table(inquiry.domain);
  bool counted = false;
  for (std::vector<Loss>& side : table.sides) {
    for (Loss& loss : side) {
      for (const auto& [name, track] : inquiry.counters.of_port[readings.members[loss.member]]) {
        // The spec's own limit replaces this.
        if (track.meaning != (loss.side == 0 ? Meaning::loss_sending : Meaning::loss_arriving) ||
            !track.compared || context.spec.counters.contains(name))
          continue;
        counted = true;
        if (track.rise > loss.lost) loss.lost = track.rise, loss.counter = name;
      }
    }
  }
  if (!counted) return;
  for (Cell cell = 0; cell < readings.pairs.size(); ++cell) {
    const double packets =
        readings.states[cell].bytes / std::max(1024U, context.endpoint(readings.src(cell)).mtu_bytes);
    for (const int side : {0, 1}) table.sides[side][readings.pairs.end(cell, side)].sent += packets;
  }
  table.weight = [&states = readings.states](Cell cell) { return states[cell].bytes; };
  LossDetector(inquiry, std::move(table)).run();
}

void detect_lost_messages(Inquiry& inquiry, const Series& series, const std::vector<Delivery>& deliveries) {
  const Context& context = inquiry.domain.context;
  // The kernel drops datagrams whenever a receiver's CPU is late.
  const bool in_kernel = std::ranges::any_of(
      inquiry.domain.readings.members, [&](EndpointId id) { return context.endpoint(id).runs_in_kernel(); });
  const bool any_lost = std::ranges::any_of(deliveries, [](const Delivery& one) { return one.lost > 0; });
  if (deliveries.empty() || in_kernel || (context.imported() && !any_lost)) return;
  LossTable table = blank_table(inquiry.domain);
  for (Cell cell = 0; cell < deliveries.size(); ++cell) {
    for (const int side : {0, 1}) {
      Loss& loss = table.sides[side][inquiry.domain.readings.pairs.end(cell, side)];
      loss.sent += deliveries[cell].sent;
      loss.lost += deliveries[cell].lost;
    }
  }
  table.weight = [&](Cell cell) { return deliveries[cell].lost; };
  table.basis = Basis::lost_messages;
  table.series = &series;
  LossDetector(inquiry, std::move(table)).run();
}

}  // namespace

void detect_losses(Inquiry& inquiry) {
  if (inquiry.for_retest) return;
  detect_lost_packets(inquiry);
  for (const Series& series : inquiry.domain.readings.series) {
    detect_lost_messages(inquiry, series, series.deliveries);
    detect_lost_messages(inquiry, series, series.deliveries_at_other_sizes);
  }
}

}  // namespace fabscope::diagnosis
