#include "trial.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/text.hpp"

namespace fabscope::plan {
namespace {

constexpr std::size_t trusted_witness_count = 3;
// A fabric of three hosts has no more.
constexpr std::size_t least_witnesses = 2;
constexpr std::size_t neighbours_each_side = 4;

}  // namespace

Trial::Trial(Trouble trouble, bool closing, TrialLimits limits, const Seating& seating, std::uint64_t seed)
    : trouble_(trouble),
      closing_(closing),
      limits_(limits),
      seating_(seating),
      random_(seed),
      link_counts_(seating.endpoint_count()),
      is_accused_(seating.endpoint_count()) {}

std::uint32_t Trial::connect(EndpointId one, EndpointId other) {
  if (const auto found = link_of_.find(unordered_key(one, other)); found != link_of_.end())
    return found->second;
  if (one == other || links_.size() >= limits_.links ||
      std::max(link_counts_[one], link_counts_[other]) >= limits_.links_per_endpoint) {
    return no_link;
  }
  ++link_counts_[one];
  ++link_counts_[other];
  links_.push_back({one, other});
  return link_of_[unordered_key(one, other)] = static_cast<std::uint32_t>(links_.size() - 1);
}

std::vector<EndpointId> Trial::trusted_witnesses(EndpointId id, const Ports& ports) {
  const std::vector<EndpointId>& rail = seating_.members(seating_.rail_of(id));
  const std::size_t start = random_.below(rail.size());
  std::vector<EndpointId> witnesses;
  for (std::size_t step = 0; step < rail.size() && witnesses.size() < trusted_witness_count; ++step) {
    const EndpointId other = rail[(start + step) % rail.size()];
    const bool has_room = link_counts_[other] + trusted_witness_count <= limits_.links_per_endpoint;
    if (has_room && !is_accused_[other] && !ports[other].aside) witnesses.push_back(other);
  }
  return witnesses;
}

// Under destination-based routing one dead spine cable cuts a port off from all but its own leaf. Its leaf
// most likely holds the hosts with the nearest names, and the partners that it last reached.
void Trial::connect_neighbours(EndpointId id, const Ports& ports) {
  for (const EndpointId partner : ports[id].good_partners) {
    if (partner != no_endpoint) connect(id, partner);
  }
  const std::vector<EndpointId>& rail = seating_.members(seating_.rail_of(id));
  for (std::size_t distance = 1; distance <= neighbours_each_side && distance < rail.size(); ++distance) {
    for (const std::size_t step : {distance, rail.size() - distance}) {
      const EndpointId other = rail[(seating_.position_of(id) + step) % rail.size()];
      if (!ports[other].missing) connect(id, other);
    }
  }
}

void Trial::hear(const std::vector<EndpointId>& accused, Ports& ports) {
  for (const EndpointId id : accused) is_accused_[id] = true;
  for (const EndpointId id : accused) {
    if (links_.size() + least_links_per_endpoint > limits_.links) return;
    const std::vector<EndpointId> witnesses = trusted_witnesses(id, ports);
    if (!ports[id].aside && witnesses.size() < least_witnesses) {
      ports.acquit(id, trouble_);
      continue;
    }
    if (closing_) ports[id].had_last_hearing = true;
    if (!ports[id].aside) defendants_.push_back(id);
    for (std::size_t at = 0; at < witnesses.size(); ++at) {
      connect(id, witnesses[at]);
      if (at > 0) connect(witnesses[at - 1], witnesses[at]);
    }
    connect_neighbours(id, ports);
  }
}

void Trial::retry(Batch& put_off) {
  std::vector<bool> taken;  // by link and direction: a soak can put one pair off several times
  std::erase_if(put_off, [&](const Pair& pair) {
    const std::size_t links_before = links_.size();
    const std::uint32_t link = connect(pair.first, pair.second);
    if (link == no_link) return false;
    // A stall in the other direction would end the connection before this one is tried.
    links_[link].both_ways = pair.both_ways || link < links_before;
    taken.resize(2 * links_.size());
    const std::size_t forward = 2 * link + (pair.first < pair.second ? 0 : 1);
    if (taken[forward] && (!pair.both_ways || taken[forward ^ 1])) return true;
    taken[forward] = true;
    if (pair.both_ways) taken[forward ^ 1] = true;
    retried_.push_back({pair, link});
    return true;
  });
}

// Names need not follow the cabling, and more witnesses make the wait no longer.
void Trial::add_distant_witnesses(const Ports& ports) {
  for (const EndpointId id : defendants_) {
    std::vector<EndpointId> others = seating_.members(seating_.rail_of(id));
    random_.shuffle(others);
    others.resize(std::min(others.size(), limits_.links / defendants_.size()));
    for (const EndpointId other : others) {
      if (!ports[other].aside && !is_accused_[other]) connect(id, other);
    }
  }
}

bool Trial::judge(const std::vector<Outcome>& outcomes, Ports& ports) const {
  std::vector<bool> passed(ports.size());
  for (std::size_t link = 0; link < links_.size(); ++link) {
    if (!outcomes[link].ok()) continue;
    passed[links_[link].first] = passed[links_[link].second] = true;
    ports.note_success(links_[link], trouble_);
  }

  std::vector<std::size_t> witnesses(ports.size());
  std::vector<Outcome> causes(ports.size());
  const auto testify = [&](EndpointId id, EndpointId witness, const Outcome& outcome) {
    if (!passed[witness] || outcome.status == Status::unsupported || outcome.end == End::destination) return;
    if (witnesses[id]++ == 0) causes[id] = outcome;
  };
  for (std::size_t link = 0; link < links_.size(); ++link) {
    testify(links_[link].first, links_[link].second, outcomes[link]);
    testify(links_[link].second, links_[link].first, outcomes[link].reversed());
  }

  for (const EndpointId id : defendants_) {
    if (passed[id] || witnesses[id] < least_witnesses) {
      ports.acquit(id, trouble_);
    } else {
      ports.set_aside(
          id, trouble_, causes[id],
          fmt::format("failed against {}: {}", counted(witnesses[id], "good partner"), describe(causes[id])));
    }
  }
  return std::ranges::any_of(defendants_, [&ports](EndpointId id) { return ports[id].aside; });
}

}  // namespace fabscope::plan
