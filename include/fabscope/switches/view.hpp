#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "fabscope/fabric/survey.hpp"

// What a topology file and any number of surveys say of each cable and each switch port.
namespace fabscope::switches {

enum class Standing : std::uint8_t {
  up,          // or no survey says otherwise
  inactive,    // linked, in Init or Armed
  down,        // the topology or an earlier survey has it
  inferred,    // both ports are down, and like switches have a cable there
  unanswered,  // linked, and the far end is silent
  moved,       // one of its ports now leads elsewhere
};

struct CableRecord {
  Standing standing = Standing::up;
  PortRef seen_at;   // the switch port that told
  PortRef new_peer;  // of that port, if the cable moved
  bool surveyed = false;
};

// One counter of one port, over the surveys that read it.
struct Count {
  double last = unread;
  double rise = unread;  // once two have
  double seconds = 0;    // over which it rose; NaN if unknown
  double last_seconds = unread;
  bool old_total_counts = false;  // the only reading is not a sweep's baseline
  bool saturated = false;
  bool missed = false;  // the latest survey in band could not read it
};

struct PortRecord {
  const SurveyedPort* status = nullptr;  // the latest that has a state
  const SurveyedPort* ber = nullptr;     // the latest that has a bit error rate
  std::array<Count, switch_counter_count> counts;

  const Count& operator[](SwitchCounter counter) const { return counts[static_cast<std::size_t>(counter)]; }
};

// A switch with fewer uplinks than those that share its spines, or a spine that some of its leaves lack.
struct Shortage {
  NodeId node = no_node;
  std::size_t cables = 0;
  std::size_t like_cables = 0;
  std::vector<NodeId> lacking;  // spines, once for each cable that the like have to them; or leaves
  bool explained = false;       // each of those is now a cable of the view
  bool of_downlinks = false;
};

// The surveys must outlive it.
struct View {
  // `known` is the fabric that the runs are judged by, and `planned` a topology file given beside surveys.
  View(const Fabric* known, const Fabric* planned, const Surveys& given);

  // `known`, under the same ids, with what only the others have, and the latest rates, LIDs and routes. A
  // planned or earlier cable whose ports hold others is in `cables` without being connected.
  Fabric fabric;
  Surveys surveys;
  std::vector<CableRecord> cables;
  std::vector<double> best_gbps;  // by cable, in any of the surveys
  std::map<std::pair<NodeId, std::uint32_t>, PortRecord> ports;
  std::map<NodeId, PortRef> moved_adapters;  // where each is now
  std::set<NodeId> mute_switches;
  std::vector<std::uint32_t> tiers;
  std::vector<NodeId> pods;
  std::vector<Shortage> shortages;

  [[nodiscard]] bool has_cables() const { return fabric.format == FabricFormat::ibnetdiscover; }
  [[nodiscard]] bool is_linked(CableId cable) const { return cables[cable].standing <= Standing::inactive; }
  [[nodiscard]] bool is_connected(CableId cable) const {
    return fabric.peer(fabric.cables[cable].ends[0]) == fabric.cables[cable].ends[1];
  }
  // Empty where no survey lists the port.
  [[nodiscard]] const PortRecord& record(PortRef at) const;
  // The links that leave a switch for one of the next tier, linked or not.
  [[nodiscard]] std::vector<LinkId> uplinks(NodeId node) const;
};

}  // namespace fabscope::switches
