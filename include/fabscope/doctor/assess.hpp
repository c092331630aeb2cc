#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/core/finding.hpp"
#include "fabscope/core/settings.hpp"
#include "fabscope/doctor/facts.hpp"
#include "fabscope/inventory/rails.hpp"
#include "fabscope/spec/spec.hpp"

namespace fabscope {

// Whether GPU memory was asked for: of the doctor alone, or of a sweep.
enum class GpuUse : std::uint8_t { none, checked, measured };

struct CheckSettings {
  Transport transport = Transport::verbs;  // iWARP ports count as cm under verbs too
  AddressSettings address;
  std::uint64_t locked_bytes_per_port = 0;
  bool ports_named = false;  // by --device or --rail-map, so other adapters are of no concern
  GpuUse gpu_use = GpuUse::none;
  const Spec* spec = nullptr;
};

// What harms the chosen transport is a finding, and the rest a note; under TCP all are notes. The notes
// include those of `rails`, and every excluded port.
Assessment assess_hosts(const std::vector<HostFacts>& hosts, const Rails& rails,
                        const CheckSettings& settings);

// False if the spec lists its hosts, and this is none of them.
bool spec_covers(const Spec& spec, const std::string& host);

// For Rails::count == 0: why there is nothing to measure with, and what to do. Safe on a terminal.
std::string explain_no_device(const std::vector<HostFacts>& hosts, const Rails& rails, Transport transport);

// One host's ports, each with its addresses and GID table, the entry chosen, and why. Safe on a terminal.
std::string port_table(const std::string& host, const Rails& rails, const CheckSettings& settings);

}  // namespace fabscope
