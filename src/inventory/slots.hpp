#pragma once

#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"

namespace fabscope {

// One host's candidate ports, in the order of their position.
using HostPorts = std::vector<Endpoint*>;
// The matching port of every host, by host; null where a host has none. A slot that is kept becomes a rail.
using Slot = std::vector<Endpoint*>;

// By PCI address, so that it does not depend on the order in which devices were named.
bool position_less(const Endpoint& left, const Endpoint& right);

// Matches ports by position, then corrects that by subnet and says so in `notes`.
std::vector<Slot> match_slots(const std::vector<HostPorts>& hosts, std::vector<std::string>& notes);

// For each slot, why it is no part of the fabric, or "".
std::vector<std::string> reasons_to_exclude(const std::vector<Slot>& slots);

// For TCP: takes loopback, virtual and management interfaces out of `hosts` where there are better ones.
void exclude_lesser_interfaces(std::vector<HostPorts>& hosts);

}  // namespace fabscope
