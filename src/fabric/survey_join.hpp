#pragma once

#include <string>

#include "readers.hpp"

namespace fabscope {

// Whether both hold the same kind of reading, and so are of two moments.
bool overlap(const Listing& one, const Listing& other);
// The cables and their states, for another moment's readings to join.
Listing cabling_of(const Listing& listing);
// Adds the readings of the file `name`, which has no cables.
void join_readings(const std::string& name, const Listing& readings, Listing& listing);
bool have_same_cables(const Fabric& one, const Fabric& other);

}  // namespace fabscope
