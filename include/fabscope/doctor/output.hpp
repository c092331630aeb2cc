#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "fabscope/doctor/assess.hpp"

namespace fabscope {

enum class DoctorFormat : std::uint8_t { text, json, reason, host_reason, spare_ports };
constexpr auto enum_names(DoctorFormat /*unused*/) {
  return std::array{"text", "json", "reason", "host-reason", "spare-ports"};
}

// The text has the ports of `host`.
std::string doctor_output(DoctorFormat format, const std::string& host, const Assessment& assessment,
                          const Rails& rails, const CheckSettings& settings);

}  // namespace fabscope
