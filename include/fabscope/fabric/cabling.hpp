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

// One row of a cabling plan: where the cable of an adapter, or of a switch's port, should go.
struct PlannedCable {
  std::string host;
  std::string device;  // empty: the host's only adapter
  std::uint32_t port = 1;
  std::string switch_name;  // a name or a GUID
  std::string switch_port;  // as written: "17", "1/9/1"
  std::string location;     // of `host`
  std::size_t line = 0;
  std::string own_port;  // where `host` is a switch: its port as written; may be empty
  std::string switch_location;

  // "leaf-03 port 17 (rack 12, U40; cn07 is at rack 3)"
  [[nodiscard]] std::string whereabouts() const;
};

struct CablingPlan {
  std::vector<PlannedCable> cables;
  std::vector<std::string> notes;  // skipped lines

  // Null where the plan has no row for the endpoint.
  [[nodiscard]] const PlannedCable* find(const Endpoint& endpoint) const;
  // For a finding's advice: "leaf-03 port 17 (rack 12, U40)"; empty where the plan has no row.
  [[nodiscard]] std::string whereabouts(const Endpoint& endpoint) const;
  // Of a switch's port: from that port's row, else what all the switch's rows agree on, else empty.
  [[nodiscard]] std::string location_of(const Fabric& fabric, PortRef at) const;

  // Filled by the reader. A row is under the switch at each of its ends.
  std::multimap<std::string, std::size_t> rows_by_host;
  std::multimap<std::string, std::size_t> rows_by_switch;
};

CablingPlan read_cabling_plan(const std::string& path);
CablingPlan parse_cabling_plan(const TextFile& file);

// A `miscabled` finding for each host's cable that is on another switch or port than planned, or is not in
// the fabric at all, and a `link` finding for each such cable between switches; notes for what could not be
// compared. The run's endpoints, which may be none, tie the plan's names to GUIDs where the fabric's own
// names do not. Throws InputError if not one row can be compared.
Assessment compare_cabling(const CablingPlan& plan, const Fabric& fabric,
                           std::span<const Endpoint> endpoints);

}  // namespace fabscope
