#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "memory.hpp"
#include "settings.hpp"

// What all processes see: a file in $STANDIN_DIR through which they find each other's ports, queue pairs and
// memory regions. A process may be killed at any moment, so the data path takes no lock in it.
namespace standin {

constexpr uint32_t max_hosts = 1024;
constexpr uint32_t max_ports_per_host = 16;
constexpr uint32_t pkey_table_length = 16;
constexpr uint32_t gid_table_length = 8;
constexpr uint32_t slot_count = 1U << 16;

struct Port {
  Quirks quirks;
  uint64_t guid;
  uint16_t lid;
  uint16_t rail;
  std::atomic<uint32_t> queue_pairs_made;
  std::atomic<uint32_t> unreliable_messages;
  mutable std::atomic<uint32_t> corruptible_messages;

  bool after(uint32_t count) const { return count != 0 && queue_pairs_made > count; }
  bool down() const { return quirks.down != 0 || after(quirks.down_after); }
  bool silent() const { return down() || quirks.no_sm != 0 || quirks.cut != 0 || after(quirks.cut_after); }
  uint16_t pkey(uint32_t index) const;
  ibv_gid gid() const;
};

struct RegionRecord {
  SharedRange memory;  // whole pages
  uint64_t address;
  uint64_t length;
  uint64_t iova;
  uint64_t domain;
  uint32_t access;
  bool on_gpu;  // `memory` is then the GPU's file, and `address` this process's own mapping of it
};

// Records found by a number of 24 bits that does not come back soon after it is released.
template <typename Record>
class Table {
 public:
  uint32_t add(const Record& record) {
    for (uint32_t tries = 0; tries < slot_count; ++tries) {
      const uint32_t number = first_number + next_++ % (0xffffff - first_number);
      Slot& slot = slots_[number % slot_count];
      if (uint32_t vacant = 0; !slot.number.compare_exchange_strong(vacant, being_filled)) continue;
      slot.record = record;
      slot.number = number;
      return number;
    }
    give_up("too many objects; start from an empty STANDIN_DIR");
  }
  const Record* find(uint32_t number) const {
    const Slot& slot = slots_[number % slot_count];
    return number >= first_number && slot.number == number ? &slot.record : nullptr;
  }
  void remove(uint32_t number) { slots_[number % slot_count].number = 0; }

 private:
  static constexpr uint32_t being_filled = 1;
  static constexpr uint32_t first_number = 0x10000;  // needs more than 16 bits from the start
  struct Slot {
    std::atomic<uint32_t> number;
    Record record;
  };
  std::atomic<uint32_t> next_;
  std::array<Slot, slot_count> slots_;
};

struct Fabric {
  std::array<std::array<char, 64>, max_hosts> host_names;
  std::array<Port, max_hosts * max_ports_per_host> ports;
  Table<SharedRange> queue_pairs;
  Table<RegionRecord> regions;
  std::atomic<uint64_t> domains_made;

  Port* port_with_lid(uint32_t lid);
};

Fabric& fabric();
// Gives the host's port number `rail` a LID and a GUID, and shows its quirks to the other processes.
Port& attach_port(const std::string& host, uint32_t rail, const Quirks& quirks);

}  // namespace standin
