#pragma once

#include <cstdint>
#include <vector>

#include "fabscope/core/run.hpp"

namespace fabscope::plan {

// The endpoints that take part, by host and rail. Hosts are numbered in natural order of their names; one
// with several endpoints on one rail (loopback) counts once for each. Rails count from 0 without gaps.
class EndpointGrid {
 public:
  explicit EndpointGrid(const std::vector<Endpoint>& endpoints);

  [[nodiscard]] std::uint32_t hosts() const { return hosts_; }
  [[nodiscard]] std::uint32_t rails() const { return static_cast<std::uint32_t>(members_.size()); }
  [[nodiscard]] std::size_t endpoint_count() const { return places_.size(); }
  // no_endpoint where the host has none.
  [[nodiscard]] EndpointId at(std::uint32_t host, std::uint32_t rail) const {
    return table_[host * rails() + rail];
  }
  // In the order of the hosts.
  [[nodiscard]] const std::vector<EndpointId>& members(std::uint32_t rail) const { return members_[rail]; }

  // The rails of the fabric that `rail` is part of, in order.
  [[nodiscard]] const std::vector<std::uint32_t>& fabric_of(std::uint32_t rail) const {
    return fabrics_[rail];
  }
  // The rail that comes `shift` after it in its fabric, counting round.
  [[nodiscard]] std::uint32_t rail_after(std::uint32_t rail, std::uint32_t shift) const;
  [[nodiscard]] std::uint32_t most_rails_of_a_fabric() const { return most_rails_of_a_fabric_; }

  [[nodiscard]] std::uint32_t host_of(EndpointId endpoint) const { return places_[endpoint].host; }
  [[nodiscard]] std::uint32_t rail_of(EndpointId endpoint) const { return places_[endpoint].rail; }
  // Within members(rail_of(endpoint)).
  [[nodiscard]] std::uint32_t position_of(EndpointId endpoint) const { return places_[endpoint].position; }

 private:
  struct Place {
    std::uint32_t host = 0;
    std::uint32_t rail = 0;
    std::uint32_t position = 0;
  };

  std::uint32_t hosts_ = 0;
  std::vector<Place> places_;
  std::vector<std::vector<EndpointId>> members_;
  std::vector<EndpointId> table_;
  std::vector<std::vector<std::uint32_t>> fabrics_;  // by rail
  std::uint32_t most_rails_of_a_fabric_ = 0;
};

}  // namespace fabscope::plan
