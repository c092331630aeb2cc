#include "fabscope/plan/pair_set.hpp"

#include <algorithm>
#include <utility>

namespace fabscope {

void PairSet::insert(EndpointId src, EndpointId dst) {
  Row& row = rows_[src];
  const auto set_bit = [&row](EndpointId id) { row.bits[id / 64] |= std::uint64_t{1} << (id % 64); };
  if (!row.bits.empty()) return set_bit(dst);

  const auto place = std::lower_bound(row.listed.begin(), row.listed.end(), dst);
  if (place != row.listed.end() && *place == dst) return;
  row.listed.insert(place, dst);
  const std::size_t words = rows_.size() / 64 + 1;
  if (row.listed.size() <= words) return;
  row.bits.resize(words);
  for (const EndpointId id : std::exchange(row.listed, {})) set_bit(id);
}

void PairSet::erase(EndpointId src, EndpointId dst) {
  Row& row = rows_[src];
  std::erase(row.listed, dst);
  if (!row.bits.empty()) row.bits[dst / 64] &= ~(std::uint64_t{1} << (dst % 64));
}

bool PairSet::contains(EndpointId src, EndpointId dst) const {
  const Row& row = rows_[src];
  if (row.bits.empty()) return std::binary_search(row.listed.begin(), row.listed.end(), dst);
  return (row.bits[dst / 64] >> (dst % 64) & 1) != 0;
}

std::vector<EndpointId> PairSet::take(EndpointId src) {
  if (!rows_[src].bits.empty()) {
    for (EndpointId dst = 0; dst < rows_.size(); ++dst) {
      if (contains(src, dst)) rows_[src].listed.push_back(dst);
    }
  }
  return std::exchange(rows_[src], {}).listed;
}

}  // namespace fabscope
