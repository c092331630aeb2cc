#pragma once

#include <cstdint>
#include <string_view>

#include "fabscope/fabric/fabric.hpp"

namespace fabscope {

// Takes what a node says of itself: its name, an adapter's host and device, and whether it is a SHARP
// aggregation node.
void identify_node(FabricNode& node, std::string_view description, std::uint32_t device_id);

}  // namespace fabscope
