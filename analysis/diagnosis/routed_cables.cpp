#include <algorithm>
#include <set>

#include "detectors.hpp"
#include "fabscope/core/random.hpp"
#include "fabscope/fabric/routes_among.hpp"

// A cover owes a good reading over every link that a route uses. It has few flows over each, and a fault
// elsewhere can spoil them all, so the retest sends others.
namespace fabscope::diagnosis {
namespace {

constexpr std::size_t routes_to_choose_from = 16;
// Where every way to a link passes another that is unproven, more pairs tell nothing.
constexpr std::size_t most_pairs_over_a_link = 3 * threshold::confirming_rounds;

class RoutedCables {
 public:
  RoutedCables(Inquiry& inquiry, const SpeedField& field, const Localization& found)
      : inquiry_(inquiry),
        context_(inquiry.domain.context),
        readings_(inquiry.domain.readings),
        layout_(inquiry.domain.layout),
        field_(field),
        found_(found),
        links_(context_.map->fabric().link_count()),
        best_(best_readings(inquiry.domain, *field.series)) {
    for (Cell cell = 0; cell < best_.size(); ++cell) note(cell);
  }

  void prove() {
    std::vector<RoutesAmong::Port> ports;
    float most_gbps = 0;
    for (Member member = 0; member < readings_.members.size(); ++member) {
      if (!is_sound(member)) continue;
      ports.push_back({readings_.members[member], field_.port_gbps.empty() ? 0 : field_.port_gbps[member]});
      most_gbps = std::max(most_gbps, ports.back().gbps);
    }
    const RoutesAmong among(*context_.map, context_.info.endpoints, std::move(ports));
    const std::vector<std::vector<RoutesAmong::Route>> routes = among.best_by_link(
        routes_to_choose_from, context_.plan().seed,
        [&](LinkId link, const RoutesAmong::Route& /*route*/, std::span<const LinkId> links) {
          return is_proven(link, most_gbps) ? std::nullopt : std::optional(unproven_beside(link, links));
        });
    Doubts doubts{field_.series->test, field_.series->size_bytes};
    for (LinkId link = 0; link < routes.size(); ++link) {
      if (routes[link].empty() || is_proven(link, routes[link].front().gbps)) continue;
      if (inquiry_.for_retest) {
        recheck(link, routes[link]);
      } else if (!links_[link].explained) {
        const Choice best = choices(link, routes[link]).front();
        doubts.listed.push_back({best.pair, limit_of(best), true});
        inquiry_.diagnosis.unproven_cables.insert(cable_of(link));
      }
    }
    if (!doubts.listed.empty()) inquiry_.diagnosis.doubts.push_back(std::move(doubts));
  }

 private:
  struct Link {
    float good_gbps = no_value;  // what the fastest pair with a good reading can do
    bool explained = false;      // a finding accounts for a poor reading
    Cells spoilt;                // poor or failed, between sound ports
  };

  struct Choice {
    float gbps = 0;
    std::uint32_t unproven = 0;
    OrderedPair pair;
  };

  [[nodiscard]] bool is_sound(Member member) const {
    return !layout_.off_route[member] && !inquiry_.link_trouble[member] && field_.is_cleared(member, 0) &&
           field_.is_cleared(member, 1);
  }

  [[nodiscard]] bool was_tried(Cell cell) const {
    return cell != no_cell && (known(best_[cell]) || readings_.has_failed(cell));
  }

  void note(Cell cell) {
    const Member src = readings_.pairs.src[cell];
    const Member dst = readings_.pairs.dst[cell];
    if (layout_.off_route[dst] || !was_tried(cell)) return;
    for (const LinkId id : layout_.links(src, dst)) {
      Link& link = links_[id];
      link.explained = link.explained || found_.is_explained(cell);
      if (known(best_[cell]) && !field_.is_bad(cell)) {
        link.good_gbps = std::fmax(link.good_gbps, field_.gbps_of(readings_.pairs, cell));
      } else if (is_sound(src) && is_sound(dst)) {
        link.spoilt.push_back(cell);
      }
    }
  }

  // A slower pair cannot show what a link does for one of `gbps`.
  [[nodiscard]] bool is_proven(LinkId link, float gbps) const {
    return links_[link].good_gbps >= threshold::fraction_of_link * gbps;
  }

  [[nodiscard]] std::uint32_t unproven_beside(LinkId link, std::span<const LinkId> links) const {
    return std::ranges::count_if(
        links, [&](LinkId other) { return cable_of(other) != cable_of(link) && !is_proven(other, 0); });
  }

  // Acknowledgements take the way back.
  [[nodiscard]] std::uint32_t unproven_beside(LinkId link, OrderedPair pair) const {
    Path path;
    const std::uint32_t out = unproven_beside(link, switch_links(*context_.map, pair.src, pair.dst, path));
    return out + unproven_beside(link, switch_links(*context_.map, pair.dst, pair.src, path));
  }

  // The pairs of these routes, the most telling first.
  [[nodiscard]] std::vector<Choice> choices(LinkId link,
                                            const std::vector<RoutesAmong::Route>& routes) const {
    std::vector<Choice> all;
    for (const RoutesAmong::Route& route : routes) {
      for (const RoutesAmong::Port& src : route.sources) {
        const OrderedPair pair{src.id, route.dst.id};
        if (context_.host_of[pair.src] != context_.host_of[pair.dst])
          all.push_back({std::min(src.gbps, route.dst.gbps), unproven_beside(link, pair), pair});
      }
    }
    std::ranges::sort(all, {}, [](const Choice& one) {
      return std::tuple(-one.gbps, one.unproven, mix_bits(std::uint64_t{one.pair.src} << 32 | one.pair.dst));
    });
    return all;
  }

  // Until enough pairs have nothing but this link to blame, or no pair would have less beside it.
  void recheck(LinkId link, const std::vector<RoutesAmong::Route>& routes) {
    const Cells& spoilt = links_[link].spoilt;
    if (spoilt.size() >= most_pairs_over_a_link) return;
    const std::vector<Choice> all = choices(link, routes);
    std::size_t telling = std::ranges::count_if(spoilt, [&](Cell cell) {
      return unproven_beside(link, {readings_.src(cell), readings_.dst(cell)}) <= all.front().unproven;
    });
    for (const Choice& choice : all) {
      if (telling >= threshold::confirming_rounds) return;
      const Member src = readings_.member_of(choice.pair.src);
      const Member dst = readings_.member_of(choice.pair.dst);
      if (was_tried(readings_.pairs.find(src, dst))) continue;
      ++telling;
      if (!asked_.insert(choice.pair).second) continue;
      inquiry_.diagnosis.rechecks.push_back(recheck_of(inquiry_.domain, *field_.series, src, dst));
      inquiry_.diagnosis.rechecks.back().alone = field_.noisy;
    }
  }

  // The pair may have no reading, so its limit is that of the strictest like one.
  [[nodiscard]] double limit_of(const Choice& choice) {
    const std::uint32_t switches = context_.map->switches_between(choice.pair.src, choice.pair.dst);
    const auto [entry, is_new] = limits_.try_emplace({choice.gbps, switches}, no_figure);
    const bool latency = is_latency(field_.series->test);
    for (Cell cell = 0; is_new && cell < best_.size(); ++cell) {
      if (!known(best_[cell])) continue;
      if (!latency && field_.gbps_of(readings_.pairs, cell) <= choice.gbps)
        entry->second = std::fmax(entry->second, limit_of_cell(field_, cell));
      if (latency && context_.map->switches_between(readings_.src(cell), readings_.dst(cell)) <= switches)
        entry->second = std::fmax(entry->second, limit_of_cell(field_, cell));
    }
    return entry->second;
  }

  Inquiry& inquiry_;
  const Context& context_;
  const Readings& readings_;
  const Layout& layout_;
  const SpeedField& field_;
  const Localization& found_;
  std::vector<Link> links_;
  std::vector<float> best_;  // by cell
  std::set<OrderedPair> asked_;
  std::map<std::pair<float, std::uint32_t>, double> limits_;  // by rate and number of switches
};

}  // namespace

void prove_routed_cables(Inquiry& inquiry, const SpeedField& field, const Localization& found) {
  const auto& [context, readings, layout] = inquiry.domain;
  // A run that did not finish is unproven as it is.
  if (context.plan().pattern == Pattern::cover && layout.routed() && context.finished())
    RoutedCables(inquiry, field, found).prove();
}

}  // namespace fabscope::diagnosis
