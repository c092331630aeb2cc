#include "contention.hpp"

#include <algorithm>

namespace fabscope::model {

void Contention::clear() {
  sharing_.clear();
  weights_.clear();
}

// Fair shares of rate / weight are weighted shares of the rate.
void Contention::add_stream(EndpointId src, double limit_gbps, std::vector<Usage>& usages) {
  if (roughness_ == nullptr) return sharing_.add_stream(limit_gbps, usages);
  const auto weight = static_cast<float>(roughness_->weight(src));
  for (Usage& usage : usages) usage.share *= weight;
  sharing_.add_stream(limit_gbps / weight, usages);
  weights_.push_back(weight);
}

const std::vector<double>& Contention::solve(const std::vector<double>& capacity_gbps) {
  if (roughness_ == nullptr) return sharing_.solve(capacity_gbps);
  rates_gbps_ = sharing_.solve(capacity_gbps);
  for (std::size_t stream = 0; stream < rates_gbps_.size(); ++stream) rates_gbps_[stream] *= weights_[stream];
  backlogs_.resize(capacity_gbps.size());
  find_backlogs();
  slow_victims();
  return rates_gbps_;
}

std::vector<Usage> Contention::usages_of(std::uint32_t stream) const {
  std::vector<Usage> usages(sharing_.usages_of(stream).begin(), sharing_.usages_of(stream).end());
  for (Usage& usage : usages) usage.share /= roughness_ != nullptr ? weights_[stream] : 1;
  return usages;
}

void Contention::find_backlogs() {
  for (const std::uint32_t resource : backed_up_) backlogs_[resource] = {};
  backed_up_.clear();
  for (std::uint32_t stream = 0; stream < rates_gbps_.size(); ++stream) {
    const std::optional<std::uint32_t> bottleneck = sharing_.bottleneck(stream);
    if (!bottleneck) continue;
    const std::span<const Usage> usages = sharing_.usages_of(stream);
    const std::uint32_t hop = std::ranges::find(usages, *bottleneck, &Usage::resource)->hop;
    for (const Usage& usage : usages) {
      Backlog& backlog = backlogs_[usage.resource];
      if (usage.hop >= hop || backlog.gbps <= rates_gbps_[stream]) continue;
      backlog = {rates_gbps_[stream], usage.share / weights_[stream], *bottleneck};
      backed_up_.push_back(usage.resource);
    }
  }
}

// A lossless link pauses for all its flows. A flow that is spread thinly blocks, and is blocked, that much
// less.
void Contention::slow_victims() {
  for (std::uint32_t stream = 0; stream < rates_gbps_.size(); ++stream) {
    double& gbps = rates_gbps_[stream];
    double lost_gbps = 0;
    double widest_gap_gbps = 0;
    for (const Usage& usage : sharing_.usages_of(stream)) {
      const Backlog& backlog = backlogs_[usage.resource];
      if (backlog.gbps >= gbps || backlog.bottleneck == sharing_.bottleneck(stream)) continue;
      lost_gbps += usage.share / weights_[stream] * backlog.share * (gbps - backlog.gbps);
      widest_gap_gbps = std::max(widest_gap_gbps, gbps - backlog.gbps);
    }
    if (lost_gbps > 0) gbps -= roughness_->blocking() * std::min(lost_gbps, widest_gap_gbps);
  }
}

}  // namespace fabscope::model
