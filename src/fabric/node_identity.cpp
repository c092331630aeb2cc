#include "fabscope/fabric/node_identity.hpp"

#include "node_names.hpp"

namespace fabscope {

void identify_node(FabricNode& node, std::string_view description, std::uint32_t device_id) {
  constexpr std::uint32_t sharp_device_id = 0xcf09;
  node.device_id = device_id;
  if (node.kind == NodeKind::adapter && device_id == sharp_device_id) node.kind = NodeKind::aggregation_node;
  set_description(node, description);
}

}  // namespace fabscope
