#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "fabscope/input/text_file.hpp"

namespace fabscope::survey {

// The keys of subnet management. They are secrets: no message quotes a line of their file.
//
// A protected node tells its GUID only to one who has its key, and each wrong key raises a trap. So keys are
// never tried in turn: the subnet manager's list of neighbours says whom to expect behind a port.
class MKeys {
 public:
  MKeys() = default;
  // One key, or a port's GUID and its key on each line. These throw InputError.
  explicit MKeys(const TextFile& keys);
  // OpenSM's `neighbors`: "GUID:port GUID:port" on each line.
  void add_neighbors(const TextFile& neighbors);

  // For a port that is not listed, the commonest key.
  [[nodiscard]] std::uint64_t of(std::uint64_t port_guid) const;
  [[nodiscard]] std::uint64_t behind(std::uint64_t port_guid, std::uint32_t port) const;
  // Ports have different keys, and nothing says which port is where.
  [[nodiscard]] bool lacks_neighbors() const { return differ_ && neighbors_.empty(); }

 private:
  std::uint64_t commonest_ = 0;
  bool differ_ = false;
  std::unordered_map<std::uint64_t, std::uint64_t> by_guid_;
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::uint64_t> neighbors_;
};

// With the file `neighbors` of the same folder, if the keys differ. No keys for an empty path.
MKeys read_m_keys(const std::string& path);

}  // namespace fabscope::survey
