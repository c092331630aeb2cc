#include "fabscope/fabric/node_identity.hpp"

#include "discovery.hpp"
#include "node_names.hpp"

namespace fabscope {

void identify_node(FabricNode& node, std::string_view description, std::uint32_t device_id) {
  set_description(node, description);
  set_device_id(node, device_id);
}

}  // namespace fabscope
