#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Slurm's notation for many hosts: "cn[001-016,020],gpu[1-2]-ib".
namespace fabscope {

inline constexpr std::size_t max_hostlist_hosts = 262144;
inline constexpr std::size_t max_host_name_bytes = 255;

// In the order written, repeats included. Commas and blanks separate names, and a name may hold several
// bracket groups. Throws InputError for bad syntax, nested brackets, or more than the limits allow, which it
// works out before it expands anything.
std::vector<std::string> expand_hostlist(std::string_view hostlist,
                                         std::size_t max_hosts = max_hostlist_hosts);

// Sorted and without repeats. Names must not hold commas, blanks or brackets if Slurm is to read the result.
std::string compress_hostlist(std::vector<std::string> hosts);

// Sites write a host with or without its domain, and in either case.
std::string short_host_name(const std::string& host);

// A job that gets most of the hosts lacks the rest because they are down; one this small was asked for.
constexpr bool is_chosen_part(std::size_t hosts, std::size_t of_cluster) { return 2 * hosts <= of_cluster; }

}  // namespace fabscope
