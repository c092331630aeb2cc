#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fabscope/core/run.hpp"
#include "fabscope/fabric/fabric_map.hpp"

namespace fabscope {

// The routes between ports that may meet. Routes go by destination, so the ports of a leaf share their way to
// it, and looking at all routes costs no more than reading the leaves' tables.
class RoutesAmong {
 public:
  struct Port {
    EndpointId id = 0;
    float gbps = 0;
  };

  struct Route {
    std::span<const Port> sources;  // a leaf's, fastest first; at least one is not on the destination's host
    Port dst;
    float gbps = 0;  // of its fastest pair
    std::uint32_t cost = 0;
    std::uint32_t lot = 0;  // decides between equals
  };

  // Of taking this route over `link`, which is one of `links`. None: it is of no use for that link.
  using Cost =
      std::function<std::optional<std::uint32_t>(LinkId link, const Route&, std::span<const LinkId> links)>;

  // Leaves out the ports that are on no leaf. `map` and `endpoints` must outlive it, and it its routes.
  RoutesAmong(const FabricMap& map, std::span<const Endpoint> endpoints, std::vector<Port> ports);

  // By link between switches: up to `most` routes over it, the fastest first and of those the cheapest.
  [[nodiscard]] std::vector<std::vector<Route>> best_by_link(std::size_t most, std::uint64_t seed,
                                                             const Cost& cost) const;

 private:
  const FabricMap& map_;
  std::span<const Endpoint> endpoints_;
  std::vector<std::vector<Port>> leaves_;
};

// The links between switches from src to dst, within `path`. None where the tables do not lead there.
std::span<const LinkId> switch_links(const FabricMap& map, EndpointId src, EndpointId dst, Path& path);

// The active ports of each rail, or with --rails cross of each fabric, at their links' rates.
std::vector<std::vector<RoutesAmong::Port>> ports_that_meet(const RunInfo& run);

// "leaf-03 port 17 - spine-01 port 3", for the first few.
std::string some_cables(const Fabric& fabric, const std::vector<CableId>& cables);

// Sentences on which cables between switches the routes between the run's ports use, and which not.
std::vector<std::string> describe_routed_cables(const FabricMap& map, const RunInfo& run);

}  // namespace fabscope
