#include "fabscope/model/fair_share.hpp"

#include <algorithm>
#include <functional>
#include <queue>

namespace fabscope::model {
namespace {

constexpr double still_rising = -1;
constexpr double negligible_share = 1e-6;  // what rounding leaves of a sum of shares

}  // namespace

void FairShare::clear() {
  for (const std::uint32_t resource : used_) resources_[resource] = {};
  used_.clear();
  limits_.clear();
  usages_end_.clear();
  usages_.clear();
}

void FairShare::add_stream(double limit, std::span<const Usage> usages) {
  limits_.push_back(limit);
  usages_.insert(usages_.end(), usages.begin(), usages.end());
  usages_end_.push_back(usages_.size());
}

std::span<const Usage> FairShare::usages_of(std::uint32_t stream) const {
  const std::uint32_t begin = stream == 0 ? 0 : usages_end_[stream - 1];
  return {usages_.data() + begin, usages_end_[stream] - begin};
}

void FairShare::index_users(const std::vector<double>& capacities) {
  resources_.resize(capacities.size());
  for (const Usage& usage : usages_) {
    Resource& resource = resources_[usage.resource];
    if (resource.users++ == 0) used_.push_back(usage.resource);
    resource.rising_share += usage.share;
  }
  std::uint32_t filled = 0;
  for (const std::uint32_t id : used_) {
    Resource& resource = resources_[id];
    resource.capacity = resource.spare = capacities[id];
    resource.users_end = filled;
    filled += resource.users;
  }
  users_.resize(filled);
  for (std::uint32_t stream = 0; stream < limits_.size(); ++stream) {
    for (const Usage& usage : usages_of(stream)) {
      Resource& resource = resources_[usage.resource];
      users_[resource.users_end++] = stream;
      if (resource.users > 1 || resource.spare / usage.share >= limits_[stream]) continue;
      limits_[stream] = resource.spare / usage.share;
      bottlenecks_[stream] = usage.resource;
    }
  }
}

void FairShare::stop(std::uint32_t stream, double rate) {
  if (rates_[stream] != still_rising) return;
  rates_[stream] = rate;
  for (const Usage& usage : usages_of(stream)) {
    resources_[usage.resource].spare -= rate * usage.share;
    resources_[usage.resource].rising_share -= usage.share;
  }
}

const std::vector<double>& FairShare::solve(const std::vector<double>& capacities) {
  bottlenecks_.assign(limits_.size(), std::nullopt);
  index_users(capacities);
  rates_.assign(limits_.size(), still_rising);

  using Bound = std::pair<double, std::uint32_t>;  // the rate at which a stream or a resource stops
  std::vector<Bound> by_limit;
  for (std::uint32_t stream = 0; stream < limits_.size(); ++stream)
    by_limit.emplace_back(limits_[stream], stream);
  std::sort(by_limit.begin(), by_limit.end(), std::greater<>());
  const auto full_at = [](const Resource& resource) {
    return std::max(0.0, resource.spare / resource.rising_share);
  };
  std::priority_queue<Bound, std::vector<Bound>, std::greater<>> shared;
  for (const std::uint32_t id : used_) {
    if (resources_[id].users > 1) shared.emplace(full_at(resources_[id]), id);
  }

  while (!by_limit.empty()) {
    if (shared.empty() || by_limit.back().first <= shared.top().first) {
      stop(by_limit.back().second, by_limit.back().first);
      by_limit.pop_back();
      continue;
    }
    const auto [queued_rate, id] = shared.top();
    shared.pop();
    const Resource& resource = resources_[id];
    if (resource.rising_share < negligible_share) continue;
    // A bound only rises as other streams stop, so a stale one is queued again.
    if (full_at(resource) > queued_rate * (1 + 1e-9)) {
      shared.emplace(full_at(resource), id);
      continue;
    }
    for (std::uint32_t at = resource.users_end - resource.users; at < resource.users_end; ++at) {
      if (rates_[users_[at]] == still_rising) bottlenecks_[users_[at]] = id;
      stop(users_[at], queued_rate);
    }
  }
  return rates_;
}

double FairShare::utilization(std::uint32_t resource) const {
  if (resource >= resources_.size() || resources_[resource].capacity <= 0) return 0;
  return 1 - resources_[resource].spare / resources_[resource].capacity;
}

}  // namespace fabscope::model
