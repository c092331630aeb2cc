#pragma once

// Phrases in the evidence of stored checks that the analysis looks for.
namespace fabscope {

// Explains why sound ports do not answer each other.
inline constexpr const char* misdirected_traffic_words = "traffic can land on the wrong adapter";
inline constexpr const char* misdirected_traffic_check = "misdirected-traffic";

}  // namespace fabscope
