#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "fabscope/fabric/cabling.hpp"

// How a cabling plan's words name the parts of a fabric.
namespace fabscope {

// The number that ibnetdiscover gives a front-panel label. "17", "P17" and "IB1/17" are 17, and so are "9/1"
// and "1/9/1", the first of the two ports in cage 9.
std::optional<std::uint64_t> port_of_label(std::string_view label);
// Whether it reads as a switch's port, and as no host's device or interface.
bool is_switch_port_label(std::string_view label);
// As text where the fabric's ports have labels, and else by number.
bool is_port_named(const Fabric& fabric, PortRef at, std::string_view label);

// A plan's name or GUID for a switch, and all those that a switch answers to.
std::string switch_key(std::string_view name);
std::set<std::string> switch_keys(const FabricNode& node);
bool is_shared_switch_key(const Fabric& fabric, NodeId node, const std::string& key);

// By its device and port, its interface, or a member of its bond. The host is not compared.
bool names_endpoint(const PlannedCable& cable, const Endpoint& endpoint);

}  // namespace fabscope
