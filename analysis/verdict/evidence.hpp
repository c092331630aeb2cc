#pragma once

#include "field.hpp"

// The tests that a set of cells must pass before what they have in common is blamed.
namespace fabscope::verdict {

struct Ceiling {
  double level = no_value;
  double expected_good = 0;  // of its cells, how many would be good if it were healthy
  std::size_t cells = 0;
};

// The median of the readings that contention has presumably left alone: of all of them on an idle fabric,
// and of the best few on a crowded one. `in_class` measures from the best of each cell's own class.
Ceiling ceiling_of(const Field& field, const Cells& cells, bool in_class = false);

// A part that caps or delays at `level` does so for every pair through it. So it is innocent if some of these
// are clearly better, by a good part of the `effect` in question. `level` is on the scale of Field::alone.
bool has_alibi(const Field& field, const Cells& cells, double level, double effect, bool with_retests = true);

// How unlikely it is, in nats, that so few of these cells are better than `threshold` by chance, given the
// other cells of their classes.
double rarity_nats(const Field& field, const Cells& cells, double threshold, bool in_class = false);

// The least difference that is beyond the noise seen outside `own`, for a level from so many readings.
double beyond_noise(const Field& field, const Cells& own, std::size_t readings, bool alone);

// A half, a third or a quarter: what flows get that share a link.
bool is_whole_fraction(double level);
// Flows that collide get a whole fraction, and so does another flow of the same round from or to the same
// leaf.
bool look_like_collisions(const Domain& domain, const Field& field, const Cells& cells);

// Both directions of a pair count once.
std::size_t distinct_pairs(const PairTable& pairs, const Cells& cells);

Cells joined(const Cells& first, const Cells& second);

}  // namespace fabscope::verdict
