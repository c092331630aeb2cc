#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "fabscope/fabric/fabric.hpp"

namespace fabscope {

// "0x0002c90300080e84", "S-0002c90300080e84", "0002:c903:0008:0e84", or 16 hex digits.
std::optional<std::uint64_t> parse_node_guid(std::string_view text);

// Names a node by its own description, and takes an adapter's host and device from it unless it is the
// factory's ("MT4129 ConnectX7 Mellanox Technologies"). Recognizes SHARP aggregation nodes.
void set_description(FabricNode& node, std::string_view description);
// Names a node by a site's map, whose first word is an adapter's host.
void set_mapped_name(FabricNode& node, std::string_view name);

}  // namespace fabscope
