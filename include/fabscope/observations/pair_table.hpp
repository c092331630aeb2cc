#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace fabscope::observed {

using Member = std::uint32_t;  // index into Readings::members
using Cell = std::uint32_t;    // an ordered pair that has rows; index into PairTable
inline constexpr Cell no_cell = UINT32_MAX;
using Cells = std::vector<Cell>;

// The ordered pairs that have rows: a matrix for a rail of usual size, else a hash table.
class PairTable {
 public:
  explicit PairTable(std::size_t members);

  Cell add(Member from, Member to);
  // Fills from_member and to_member, once all pairs are added.
  void list_by_member();
  [[nodiscard]] Cell find(Member from, Member to) const;
  [[nodiscard]] Cell reverse(Cell cell) const { return find(dst[cell], src[cell]); }
  [[nodiscard]] std::size_t size() const { return src.size(); }

  // Side 0 of a member sends, and side 1 receives.
  [[nodiscard]] const Cells& of(Member member, int side) const {
    return side == 0 ? from_member[member] : to_member[member];
  }
  [[nodiscard]] Member end(Cell cell, int side) const { return side == 0 ? src[cell] : dst[cell]; }

  std::vector<Member> src;
  std::vector<Member> dst;
  std::vector<Cells> from_member;
  std::vector<Cells> to_member;

 private:
  std::size_t members_;
  std::vector<Cell> dense_;
  std::unordered_map<std::uint64_t, Cell> sparse_;
};

}  // namespace fabscope::observed
