#include "fabscope/observations/pair_table.hpp"

#include <utility>

namespace fabscope::observed {
namespace {

constexpr std::size_t max_dense_members = 2048;

}  // namespace

PairTable::PairTable(std::size_t members) : from_member(members), to_member(members), members_(members) {
  if (members > max_dense_members) return;
  dense_.assign(members * members, no_cell);
  src.reserve(dense_.size());
  dst.reserve(dense_.size());
}

Cell PairTable::add(Member from, Member to) {
  const std::uint64_t key = from * members_ + to;
  Cell& cell = dense_.empty() ? sparse_.try_emplace(key, no_cell).first->second : dense_[key];
  if (cell != no_cell) return cell;
  cell = size();
  src.push_back(from);
  dst.push_back(to);
  return cell;
}

void PairTable::list_by_member() {
  for (const auto& [ends, lists] : {std::pair{&src, &from_member}, std::pair{&dst, &to_member}}) {
    std::vector<std::uint32_t> counts(members_);
    for (const Member member : *ends) ++counts[member];
    for (Member member = 0; member < members_; ++member) (*lists)[member].reserve(counts[member]);
    for (Cell cell = 0; cell < size(); ++cell) (*lists)[(*ends)[cell]].push_back(cell);
  }
}

Cell PairTable::find(Member from, Member to) const {
  const std::uint64_t key = from * members_ + to;
  if (!dense_.empty()) return dense_[key];
  const auto found = sparse_.find(key);
  return found == sparse_.end() ? no_cell : found->second;
}

}  // namespace fabscope::observed
