#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/core/finding.hpp"
#include "fabscope/fabric/fabric.hpp"
#include "fabscope/input/text_file.hpp"

namespace fabscope {

// One row of a cabling plan: where an adapter's cable should go.
struct PlannedCable {
  std::string host;
  std::string device;  // empty: the host's only adapter
  std::uint32_t port = 1;
  std::string switch_name;  // a name or a GUID
  std::string switch_port;  // as written: "17", "1/9/1"
  std::string location;
  std::size_t line = 0;

  // "leaf-03 port 17 (rack 12, U40)"
  [[nodiscard]] std::string whereabouts() const;
};

struct CablingPlan {
  std::vector<PlannedCable> cables;
  std::vector<std::string> notes;  // skipped lines

  // Null where the plan has no row for the endpoint.
  [[nodiscard]] const PlannedCable* find(const Endpoint& endpoint) const;
  // For a finding's advice: "leaf-03 port 17 (rack 12, U40)"; empty where the plan has no row.
  [[nodiscard]] std::string whereabouts(const Endpoint& endpoint) const;

  std::multimap<std::string, std::size_t> rows_by_host;  // filled by the reader
};

CablingPlan read_cabling_plan(const std::string& path);
CablingPlan parse_cabling_plan(const TextFile& file);

// A `miscabled` finding for each cable that is on another switch or port than planned, or is not in the
// fabric at all; notes for what could not be compared. The run's endpoints, which may be none, tie the plan's
// names to GUIDs where the fabric's own names do not. Throws InputError if not one row can be compared.
Assessment compare_cabling(const CablingPlan& plan, const Fabric& fabric,
                           std::span<const Endpoint> endpoints);

}  // namespace fabscope
