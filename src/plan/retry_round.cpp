#include "retry_round.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/text.hpp"

namespace fabscope::plan {
namespace {

constexpr std::size_t known_good_partner_count = 3;
// A fabric of three hosts has no more.
constexpr std::size_t least_partners = 2;
constexpr std::size_t neighbours_each_side = 4;

}  // namespace

RetryRound::RetryRound(Trouble trouble, bool closing, RetryLimits limits, const EndpointGrid& grid,
                       std::uint64_t seed)
    : trouble_(trouble),
      closing_(closing),
      limits_(limits),
      grid_(grid),
      random_(seed),
      connection_counts_(grid.endpoint_count()),
      is_suspect_(grid.endpoint_count()) {}

std::uint32_t RetryRound::connect(EndpointId one, EndpointId other) {
  if (const auto found = connection_of_.find(unordered_key(one, other)); found != connection_of_.end())
    return found->second;
  if (one == other || connections_.size() >= limits_.connections ||
      std::max(connection_counts_[one], connection_counts_[other]) >= limits_.connections_per_endpoint) {
    return no_connection;
  }
  ++connection_counts_[one];
  ++connection_counts_[other];
  connections_.push_back({one, other});
  return connection_of_[unordered_key(one, other)] = static_cast<std::uint32_t>(connections_.size() - 1);
}

std::vector<EndpointId> RetryRound::known_good_partners(EndpointId id, const Ports& ports) {
  const std::vector<EndpointId>& rail = grid_.members(grid_.rail_of(id));
  const std::size_t start = random_.below(rail.size());
  std::vector<EndpointId> partners;
  for (std::size_t step = 0; step < rail.size() && partners.size() < known_good_partner_count; ++step) {
    const EndpointId other = rail[(start + step) % rail.size()];
    const bool has_room =
        connection_counts_[other] + known_good_partner_count <= limits_.connections_per_endpoint;
    if (has_room && !is_suspect_[other] && !ports[other].aside) partners.push_back(other);
  }
  return partners;
}

// Under destination-based routing one dead spine cable cuts a port off from all but its own leaf. Its leaf
// most likely holds the hosts with the nearest names, and the partners that it last reached.
void RetryRound::connect_neighbours(EndpointId id, const Ports& ports) {
  for (const EndpointId partner : ports[id].good_partners) {
    if (partner != no_endpoint) connect(id, partner);
  }
  const std::vector<EndpointId>& rail = grid_.members(grid_.rail_of(id));
  for (std::size_t distance = 1; distance <= neighbours_each_side && distance < rail.size(); ++distance) {
    for (const std::size_t step : {distance, rail.size() - distance}) {
      const EndpointId other = rail[(grid_.position_of(id) + step) % rail.size()];
      if (!ports[other].missing) connect(id, other);
    }
  }
}

void RetryRound::add_suspects(const std::vector<EndpointId>& suspects, Ports& ports) {
  for (const EndpointId id : suspects) is_suspect_[id] = true;
  for (const EndpointId id : suspects) {
    if (connections_.size() + least_connections_per_endpoint > limits_.connections) return;
    const std::vector<EndpointId> partners = known_good_partners(id, ports);
    if (!ports[id].aside && partners.size() < least_partners) {
      ports.clear_suspicion(id, trouble_);
      continue;
    }
    if (closing_) ports[id].had_closing_test = true;
    if (!ports[id].aside) under_test_.push_back(id);
    for (std::size_t at = 0; at < partners.size(); ++at) {
      connect(id, partners[at]);
      if (at > 0) connect(partners[at - 1], partners[at]);
    }
    connect_neighbours(id, ports);
  }
}

void RetryRound::add_pairs(Batch& put_off) {
  std::vector<bool> taken;  // by connection and direction: a soak can put one pair off several times
  std::erase_if(put_off, [&](const Pair& pair) {
    const std::size_t connections_before = connections_.size();
    const std::uint32_t connection = connect(pair.first, pair.second);
    if (connection == no_connection) return false;
    // A stall in the other direction would end the connection before this one is tried.
    connections_[connection].both_ways = pair.both_ways || connection < connections_before;
    taken.resize(2 * connections_.size());
    const std::size_t forward = 2 * connection + (pair.first < pair.second ? 0 : 1);
    if (taken[forward] && (!pair.both_ways || taken[forward ^ 1])) return true;
    taken[forward] = true;
    if (pair.both_ways) taken[forward ^ 1] = true;
    retried_.push_back({pair, connection});
    return true;
  });
}

// Names need not follow the cabling, and more partners make the wait no longer.
void RetryRound::add_distant_partners(const Ports& ports) {
  for (const EndpointId id : under_test_) {
    std::vector<EndpointId> others = grid_.members(grid_.rail_of(id));
    random_.shuffle(others);
    others.resize(std::min(others.size(), limits_.connections / under_test_.size()));
    for (const EndpointId other : others) {
      if (!ports[other].aside && !is_suspect_[other]) connect(id, other);
    }
  }
}

bool RetryRound::update_ports(const std::vector<Outcome>& outcomes, Ports& ports) const {
  std::vector<bool> passed(ports.size());
  for (std::size_t connection = 0; connection < connections_.size(); ++connection) {
    if (!outcomes[connection].ok()) continue;
    passed[connections_[connection].first] = passed[connections_[connection].second] = true;
    ports.note_success(connections_[connection], trouble_);
  }

  std::vector<std::size_t> partners(ports.size());
  std::vector<Outcome> causes(ports.size());
  const auto count_failure = [&](EndpointId id, EndpointId partner, const Outcome& outcome) {
    if (!passed[partner] || outcome.status == Status::unsupported || outcome.end == End::destination) return;
    if (partners[id]++ == 0) causes[id] = outcome;
  };
  for (std::size_t connection = 0; connection < connections_.size(); ++connection) {
    count_failure(connections_[connection].first, connections_[connection].second, outcomes[connection]);
    count_failure(connections_[connection].second, connections_[connection].first,
                  outcomes[connection].reversed());
  }

  for (const EndpointId id : under_test_) {
    if (passed[id] || partners[id] < least_partners) {
      ports.clear_suspicion(id, trouble_);
    } else {
      ports.set_aside(
          id, trouble_, causes[id],
          fmt::format("failed against {}: {}", counted(partners[id], "good partner"), describe(causes[id])));
    }
  }
  return std::ranges::any_of(under_test_, [&ports](EndpointId id) { return ports[id].aside; });
}

}  // namespace fabscope::plan
