#pragma once

#include <array>
#include <vector>

#include "parts.hpp"

namespace fabscope::diagnosis {

// What the readings of a field prove: which parts a good one clears, and which poor ones count against a
// part. This alone decides whether a poor reading may have been a collision.
class Evidence {
 public:
  struct Side {
    std::uint32_t good = 0;
    float best = no_value;
    Cells bad;
    Cells bad_back;  // bad round trips that were tried one way only, and come back through it
    bool cleared = false;
  };

  Evidence(const Domain& domain, const Field& field);

  [[nodiscard]] const Parts& parts() const { return parts_; }
  [[nodiscard]] const Cells& bad_cells() const { return bad_; }
  [[nodiscard]] const Side& side(PartId part, int side) const { return sides_[part][side]; }
  // It has readings that way, and none is good.
  [[nodiscard]] bool is_doubted(PartId part, int side) const;
  [[nodiscard]] bool on_doubted_part(Cell cell) const;

  [[nodiscard]] std::size_t witnesses_needed() const { return needed_; }
  // The rounds, or in an import the readings, that show these pairs bad beyond a collision. It stops counting
  // at the number needed.
  [[nodiscard]] std::size_t witnesses(const Cells& cells) const;
  // The rounds in which the retest measured one of them alone.
  [[nodiscard]] std::size_t quiet_rounds(const Cells& cells) const;
  // A port that met its whole rail cannot have collided every time, if other ports seldom did.
  [[nodiscard]] bool too_many_for_chance(const Cells& port_cells) const;
  // Flows of this pair's class do not collide in the sweep.
  [[nodiscard]] bool is_idle(Cell cell) const { return classes_[layout_.class_of[cell]].idle; }
  // Its class collides, and a sample of the class was sound alone.
  [[nodiscard]] bool is_contention(Cell cell) const;
  [[nodiscard]] bool collides() const;
  // The way back is the same reading: a ping-pong's other row, or a pair listed both ways.
  [[nodiscard]] bool is_twin(Cell cell, Cell reverse) const;
  // Whether a bad pair's way back is bad too, by a reading of its own, and chance would hardly do that.
  [[nodiscard]] bool is_bad_both_ways(Cell cell) const;

 private:
  struct HopClass {
    double read = 0;  // between cleared ports
    double poor = 0;
    double background = 0;  // of those, on no doubted part
    double background_poor = 0;
    double poor_one_way = 0;
    double sound_alone = 0;  // of the poor
    bool idle = false;
    bool calm = false;  // it has not even a few collisions
  };

  void tally_parts();
  void tally_classes();
  [[nodiscard]] bool may_be_idle(std::size_t hops) const;

  const Domain& domain_;
  const PairTable& pairs_;
  const Layout& layout_;
  const Field& field_;
  Parts parts_;
  Cells bad_;
  std::vector<std::array<Side, 2>> sides_;
  std::array<HopClass, max_classes> classes_{};
  std::size_t needed_ = 1;
};

}  // namespace fabscope::diagnosis
