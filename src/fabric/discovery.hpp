#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "fabscope/fabric/files.hpp"

namespace fabscope {

struct LinkRate {
  std::uint32_t lanes = 0;
  std::string speed;
};

// "4xHDR" or "4x HDR", anywhere in the text.
LinkRate find_link_rate(std::string_view text);

// Call it after set_description: a SHARP aggregation node is known by its chip too.
void set_device_id(FabricNode& node, std::uint64_t device_id);

// Builds a fabric from the output of ibnetdiscover and its like. They list every cable from each of its ends,
// which shows a file that is cut short or contradicts itself.
class Discovery {
 public:
  // `key` is the file's own word for the node.
  NodeId node(const Line& line, const std::string& key, NodeKind kind, std::uint64_t guid);
  PortRef port(const Line& line, NodeId node, std::uint64_t number);
  // An adapter's LID is its port's; a switch's goes to port 0.
  void set_address(const Line& line, PortRef at, std::optional<std::uint64_t> guid,
                   std::optional<std::uint64_t> lid);
  void add_cable(const Line& line, PortRef from, PortRef to, LinkRate rate);

  FabricNode& operator[](NodeId id) { return fabric_.nodes[id]; }
  // For a list of ports without their cables.
  Fabric take() { return std::move(fabric_); }
  Fabric finish(const TextFile& file, const SkippedLines& skipped);

 private:
  Fabric fabric_;
  std::unordered_map<std::string, NodeId> ids_;
  std::vector<std::size_t> line_of_link_;  // 0 until that direction is listed
  std::size_t switches_ = 0;
};

}  // namespace fabscope
