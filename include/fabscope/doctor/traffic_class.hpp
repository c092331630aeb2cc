#pragma once

#include <string>
#include <vector>

#include "fabscope/doctor/assess.hpp"

// The traffic class in which RoCE is measured.
namespace fabscope {

// Takes the class that most RoCE ports on a rail are set up for, unless one was given.
void choose_traffic_class(const std::vector<HostFacts>& hosts, const Rails& rails, AddressSettings& settings);

// Notes on each port where PFC is on, and the priority that its traffic should take.
void record_priorities(const std::vector<HostFacts>& hosts, const Settings& settings, Rails& rails);

// For before measuring. Both are empty without RoCE, and are among the notes of assess_hosts().
struct TrafficClassReport {
  std::string choice;
  std::vector<std::string> warnings;
};
TrafficClassReport report_traffic_class(const std::vector<HostFacts>& hosts, const Rails& rails,
                                        const CheckSettings& settings);

}  // namespace fabscope
