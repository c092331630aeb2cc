#pragma once

#include <cstdint>
#include <optional>

#include "fabscope/observations/counters.hpp"

// Link errors as a rate. Each error that a counter shows is taken for one wrong bit.
namespace fabscope::observed {

// The most that a counter of bit errors rises by chance in `seconds`, on a link at the permitted rate.
std::uint64_t allowed_bit_errors(const Spec& spec, double link_gbps, double seconds);

// A counter of the link's own errors is at its maximum.
bool hides_link_errors(const PortCounters& port);

// The port's bit error rate is below this, with 95% confidence. None where its counters cannot tell.
std::optional<double> supported_bit_error_rate(const Context& context, EndpointId id,
                                               const PortCounters& port);

}  // namespace fabscope::observed
