find_package(HDF5 1.10.3 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
fabscope_module(store PUBLIC fabscope_core fabscope_input PRIVATE fabscope_fabric HDF5::HDF5 ZLIB::ZLIB)
