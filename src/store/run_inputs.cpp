#include "fabscope/store/run_inputs.hpp"

#include "fabscope/fabric/fabric_map.hpp"
#include "fabscope/fabric/survey.hpp"

namespace fabscope {

std::shared_ptr<const Fabric> RunInputs::known_fabric() const {
  const std::shared_ptr<Fabric> surveyed = topology_of(surveys);
  if (!surveyed) return fabric;
  if (!surveyed->has_routes() && fabric && fabric->has_routes()) carry_routes_over(*fabric, *surveyed);
  return surveyed;
}

}  // namespace fabscope
