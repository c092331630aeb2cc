#pragma once

#include "hardware.hpp"

// What lies between a host's ports and its memories.
namespace fabscope::model {

// What the port can put on the wire from host memory.
double port_wire_gbps(const Endpoint& port);
// And from its GPU.
double gpu_wire_gbps(const Endpoint& port);

// Holds each port to its PCIe paths, and to the links that it shares. `captured`: the hosts are a real
// tree's.
void build_insides_of_hosts(bool captured, Hardware& hardware);

}  // namespace fabscope::model
