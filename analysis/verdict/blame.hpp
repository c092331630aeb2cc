#pragma once

#include <functional>
#include <vector>

#include "field.hpp"

// Finds the fewest causes for the bad cells of a field. Each step retires the cells that it explains.
namespace fabscope::verdict {

// Beyond this, the rounds of a file are not counted one by one.
inline constexpr std::uint32_t max_round_number = 1U << 22;

struct Culprit {
  FindingKind kind = FindingKind::port;
  std::vector<Member> members;  // of a port, a pair (from, to) or a group
  std::uint32_t id = 0;         // of a cable or a switch
  Direction direction = Direction::both;
  std::vector<CableId> uplinks;  // of a group that is one leaf
};

enum class Extent : std::uint8_t {
  always,          // every pair through it
  some_pairs,      // many more of its pairs than of others'
  under_load,      // its loaded throughput is below that of its like
  beside_others,   // a port, in some rounds; it counts only if another port of its host does the same
  below_declared,  // its loaded throughput is below what the spec's oversubscription allows
  one_reading,     // nothing confirms it
};

struct Blame {
  std::vector<Culprit> culprits;  // more than one: the data cannot choose
  Cells cells;                    // the bad ones
  std::size_t out_of = 0;
  double level = 0;  // against its like
  Extent extent = Extent::always;

  [[nodiscard]] const Culprit& culprit() const { return culprits.front(); }
};

struct Localization {
  std::vector<Blame> blames;
  std::vector<Member> doubtful_ports;             // they look bad, with too little evidence
  std::array<std::vector<float>, 2> port_levels;  // tx and rx, by member
  Cells unsettled;                                // bad in the sweep, with no cause and no retest
};

Localization localize(const Domain& domain, Field& field);

// The steps of localize().

enum class PortPass : std::uint8_t {
  proven_near,  // only ports with readings inside their own leaf, which no uplink can spoil
  rest,         // also ports that are fine alone
};
void blame_ports(const Domain& domain, Field& field, PortPass pass, Localization& result);

using Parts = std::vector<const Part*>;
// The badness, within its class, of each cell whose reading contention cannot explain; NaN for the others.
using Trusted = std::vector<float>;

// These two take the cells that they explain out of `trusted` and add them to `explained`.
std::vector<Blame> blame_whole_parts(const Domain& domain, const Field& field, const Parts& parts,
                                     Trusted& trusted, Cells& explained);
std::vector<Blame> blame_some_pairs(const Domain& domain, const Field& field, const Parts& parts,
                                    Trusted& trusted, Cells& explained);

// By cell: the most flows of its round, up to `most`, that cross one of these parts the same way as it does.
// Empty where the rounds do not say.
std::vector<std::uint8_t> flows_at_once(const Series& series, const Parts& parts, std::uint8_t most,
                                        const std::function<bool(Cell)>& counts);
// By cell: the most flows of its round on one of its links; 0 where routes or rounds do not say.
std::vector<std::uint8_t> flows_on_path(const Domain& domain, const Field& field);
void blame_crowded_links(const Domain& domain, Field& field, const std::vector<std::uint8_t>& flows,
                         std::vector<Blame>& blames);
void blame_loaded_throughput(const Domain& domain, Field& field, std::vector<Blame>& blames);
void blame_pairs(const Domain& domain, Field& field, Localization& result);

Direction direction_of(bool outgoing, bool incoming);
Culprit culprit_of(const Part& part, Direction direction);
// Keeps the most specific kind: a leaf's only uplink is that cable, and not the group or the spine.
void keep_most_specific(std::vector<Culprit>& culprits);
// So many bad cables of one switch or leaf have one cause.
inline bool are_most_cables(std::size_t bad, std::size_t all) { return bad >= 3 && bad * 4 >= all * 3; }
// Whether another group of its level is about as large, or larger, and so as crowded by design.
bool is_as_large(const Part& other, const Part& group);

}  // namespace fabscope::verdict
