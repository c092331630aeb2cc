#pragma once

#include "fabscope/store/run_inputs.hpp"
#include "hdf5_handle.hpp"

// The group /inputs. Both throw StoreError.
namespace fabscope::store {

void write_inputs(hid_t file, const RunInputs& inputs);
RunInputs read_inputs(hid_t file);

}  // namespace fabscope::store
