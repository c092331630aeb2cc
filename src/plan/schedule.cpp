#include "schedule.hpp"

#include <algorithm>
#include <numeric>

#include "cover.hpp"
#include "fabscope/core/random.hpp"

namespace fabscope::plan {
namespace {

constexpr std::uint32_t default_random_rounds = 16;

std::size_t incast_groups(std::size_t members) {
  return (members + max_incast_senders) / (max_incast_senders + 1);
}

// After this many rounds every member has been a target.
std::size_t incast_cycle(const EndpointGrid& grid) {
  std::size_t largest = 1;
  for (std::uint32_t rail = 0; rail < grid.rails(); ++rail) {
    const std::size_t members = grid.members(rail).size();
    largest = std::max(largest, (members + incast_groups(members) - 1) / incast_groups(members));
  }
  return largest;
}

}  // namespace

void add_incasts(const std::vector<EndpointId>& members, std::uint64_t turn, Batch& batch) {
  const std::size_t groups = incast_groups(members.size());
  for (std::size_t group = 0; group < groups; ++group) {
    const std::size_t begin = members.size() * group / groups;
    const std::size_t end = members.size() * (group + 1) / groups;
    const std::size_t target = begin + turn % (end - begin);
    for (std::size_t sender = begin; sender < end; ++sender) {
      if (sender != target) batch.push_back({members[sender], members[target], false});
    }
  }
}

Schedule::Schedule(const RunInfo& run, const EndpointGrid& grid, const PlanOptions& options)
    : settings_(run.settings.plan), grid_(grid), generated_(generated_count()), order_(grid.hosts()) {
  std::iota(order_.begin(), order_.end(), 0);
  if (settings_.pattern == Pattern::pairs) stored_ = into_matchings(resolve_listed_pairs(run));
  if (settings_.pattern == Pattern::cover) stored_ = cover_rounds(run, grid, options);
  begin_pass(0);
}

void Schedule::begin_pass(std::uint64_t pass) {
  seed_ = settings_.seed + mix_bits(pass);
  turns_.resize(circle_rounds());
  std::iota(turns_.begin(), turns_.end(), 0);
  // In their own order, the turns make a port's flows collide many rounds in a row, as a collapse would.
  if (settings_.pattern == Pattern::sample || settings_.soak_seconds > 0) Random(~seed_).shuffle(turns_);
  // Planning a cover anew would leave the fabric idle for longer than a pass takes.
  if (settings_.pattern == Pattern::cover && pass > 0) Random(seed_).shuffle(stored_);
  if (settings_.pattern != Pattern::sample) return;
  // An order crowds the same ports in all its rounds, so a new one in each pass would read as their collapse.
  if (pass == 0) order_ = shuffled_hosts(0);
  stored_ = into_matchings(pairs_for_unsampled());
}

std::uint64_t Schedule::generated_count() const {
  if (grid_.hosts() < 2) return 0;
  const std::uint64_t all_pairs = std::uint64_t{circle_rounds()} * shifts();
  const auto given_or = [this](std::uint64_t rounds) {
    return settings_.rounds != 0 ? settings_.rounds : rounds;
  };
  switch (settings_.pattern) {
    case Pattern::all_pairs:
    case Pattern::serial:
      return all_pairs;
    case Pattern::sample:
      return std::min(all_pairs, given_or(std::max(default_random_rounds, shifts())));
    case Pattern::ring:
      return given_or(shifts());
    case Pattern::bisection:
      return given_or(std::max(default_random_rounds, shifts()));
    case Pattern::incast:
      return given_or(std::max<std::uint64_t>(incast_cycle(grid_), shifts()));
    case Pattern::pairs:
    case Pattern::cover:
      break;
  }
  return 0;
}

Batch Schedule::batch(std::uint64_t index) const {
  if (index >= generated_) return stored_[index - generated_];
  switch (settings_.pattern) {
    case Pattern::sample:
      return sample(index);
    case Pattern::ring:
      return ring(index);
    case Pattern::bisection:
      return bisection(index);
    case Pattern::incast:
      return incast(index);
    default:
      return circle(turns_[index % circle_rounds()], index / circle_rounds());
  }
}

std::uint32_t Schedule::circle_rounds() const {
  return grid_.hosts() < 2 ? 0 : grid_.hosts() - 1 + grid_.hosts() % 2;
}

// With a shift of s, rail r of one host meets rail r + s of the other, within their fabric.
std::uint32_t Schedule::shifts() const {
  return settings_.rails == RailMode::cross ? grid_.most_rails_of_a_fabric() : 1;
}

// A rail meets itself last, so that a few rounds do cross the rails.
std::uint32_t Schedule::sampled_shift(std::uint64_t index) const { return (index + 1) % shifts(); }

Schedule::HostOrder Schedule::shuffled_hosts(std::uint64_t draw) const {
  HostOrder order(grid_.hosts());
  std::iota(order.begin(), order.end(), 0);
  Random(mix_bits(seed_) + mix_bits(draw)).shuffle(order);
  return order;
}

std::vector<EndpointId> Schedule::rail_in_order(std::uint32_t rail, const HostOrder& order) const {
  std::vector<EndpointId> members;
  for (const std::uint32_t host : order) {
    if (grid_.at(host, rail) != no_endpoint) members.push_back(grid_.at(host, rail));
  }
  return members;
}

EndpointId Schedule::shifted(EndpointId endpoint, std::uint32_t shift) const {
  return grid_.at(grid_.host_of(endpoint), grid_.rail_after(grid_.rail_of(endpoint), shift));
}

void Schedule::join_hosts(std::uint32_t one, std::uint32_t other, std::uint32_t shift, Batch& batch) const {
  for (std::uint32_t rail = 0; rail < grid_.rails(); ++rail) {
    // A smaller fabric would meet its pairs again, which only a load may.
    if (shift >= grid_.fabric_of(rail).size() && !is_load_pattern(settings_.pattern)) continue;
    const EndpointId first = grid_.at(one, rail);
    const EndpointId second = grid_.at(other, grid_.rail_after(rail, shift));
    if (first != no_endpoint && second != no_endpoint) batch.push_back({first, second});
  }
}

// The circle method of round-robin tournaments: an odd number of hosts form a circle, and each meets its
// mirror image about host `turn`. That one meets the host outside the circle, if there is one.
Batch Schedule::circle(std::uint32_t turn, std::uint32_t shift) const {
  const std::uint32_t around = circle_rounds();
  Batch batch;
  batch.reserve(grid_.endpoint_count() / 2);
  if (around < grid_.hosts()) join_hosts(order_[turn], order_[around], shift, batch);
  for (std::uint32_t step = 1; step <= around / 2; ++step) {
    join_hosts(order_[(turn + step) % around], order_[(turn + around - step) % around], shift, batch);
  }
  return batch;
}

// Distinct rounds of all-pairs over shuffled hosts, so no pair comes twice.
Batch Schedule::sample(std::uint64_t index) const {
  const std::uint32_t shift = sampled_shift(index);
  const std::uint64_t stride = std::max(1U, circle_rounds() / shifts());
  return circle(turns_[(index / shifts() + shift * stride) % circle_rounds()], shift);
}

Batch Schedule::pairs_for_unsampled() const {
  std::vector<bool> covered(grid_.endpoint_count());
  const auto cover = [&covered](const Pair& pair) { covered[pair.first] = covered[pair.second] = true; };
  for (std::uint64_t index = 0; index < generated_; ++index) {
    for (const Pair& pair : sample(index)) cover(pair);
  }
  Batch pairs;
  for (std::uint32_t rail = 0; rail < grid_.rails(); ++rail) {
    for (const EndpointId endpoint : grid_.members(rail)) {
      for (std::uint64_t step = 0; !covered[endpoint] && step < (grid_.hosts() - 1ULL) * shifts(); ++step) {
        const std::uint32_t host = (grid_.host_of(endpoint) + 1 + step / shifts()) % grid_.hosts();
        const EndpointId partner = grid_.at(host, grid_.rail_after(rail, sampled_shift(step)));
        if (partner != no_endpoint) cover(pairs.emplace_back(Pair{endpoint, partner}));
      }
    }
  }
  return pairs;
}

// The first rings follow the hosts' names; later ones are shuffled.
Batch Schedule::ring(std::uint64_t index) const {
  const HostOrder order = index < shifts() ? order_ : shuffled_hosts(index);
  const std::uint32_t shift = sampled_shift(index);
  std::vector<EndpointId> successors(grid_.endpoint_count(), no_endpoint);
  Batch batch;
  for (std::uint32_t rail = 0; rail < grid_.rails(); ++rail) {
    const std::vector<EndpointId> members = rail_in_order(rail, order);
    for (std::size_t at = 0; members.size() > 1 && at < members.size(); ++at) {
      const EndpointId next = shifted(members[(at + 1) % members.size()], shift);
      // A ring of two has only one connection.
      if (next == no_endpoint || successors[next] == members[at]) continue;
      successors[members[at]] = next;
      batch.push_back({members[at], next});
    }
  }
  return batch;
}

Batch Schedule::bisection(std::uint64_t index) const {
  const HostOrder order = shuffled_hosts(index);
  Batch batch;
  for (std::size_t at = 0; at + 1 < order.size(); at += 2) {
    join_hosts(order[at], order[at + 1], sampled_shift(index), batch);
  }
  return batch;
}

Batch Schedule::incast(std::uint64_t index) const {
  const HostOrder order = shuffled_hosts(index / incast_cycle(grid_));
  Batch batch;
  for (std::uint32_t rail = 0; rail < grid_.rails(); ++rail)
    add_incasts(rail_in_order(rail, order), index, batch);
  for (Pair& pair : batch) pair.second = shifted(pair.second, sampled_shift(index));
  std::erase_if(batch, [](const Pair& pair) { return pair.second == no_endpoint; });
  return batch;
}

}  // namespace fabscope::plan
