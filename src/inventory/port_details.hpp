#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/inventory/interfaces.hpp"

// What discovery through verbs and through sysfs have in common.
namespace fabscope {

// From the numbers of InfiniBand's PortInfo, which verbs and sysfs both use.
PortState port_state_from_code(unsigned code);
std::string physical_state_from_code(unsigned code);
// `speed_code` is 1 for SDR, 2 for DDR, and so on in powers of two.
void set_link_rate(Endpoint& port, std::uint32_t lanes, unsigned speed_code);
// Reads "400 Gb/sec (4X NDR)".
void set_link_rate(Endpoint& port, const std::string& sysfs_rate);
// A free entry of a GID table is all zero, or a bare prefix on older kernels.
bool is_empty_gid(const AddressBytes& value);
std::uint64_t big_endian_number(const std::uint8_t* eight_bytes);

// Completes a port whose link layer, state and tables are set: its board, interface, addresses and slot.
void complete_port(Endpoint& port, const Network& network);
// Among all ports of one host: finds split and internal cards, and excludes the functions that cannot do RDMA
// or would measure another's cable again.
void relate_ports(std::vector<Endpoint>& ports, const std::string& sysfs_root);

}  // namespace fabscope
