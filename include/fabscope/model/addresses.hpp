#pragma once

#include <string>
#include <vector>

#include "fabscope/fabric/fabric.hpp"

// Under ECMP the model's switches are routers, and each cable is a /31.
namespace fabscope::model {

std::string port_address(const Fabric& fabric, PortRef port);
// In rising order.
std::vector<std::string> cable_addresses(const Fabric& fabric, CableId cable);
// For each of these that is a router's address, all that the router has. Nothing crosses a dead cable, so
// traces know its ends only by those.
std::vector<std::vector<std::string>> routers_at(const Fabric& fabric,
                                                 const std::vector<std::string>& addresses);

}  // namespace fabscope::model
