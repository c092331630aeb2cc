find_package(HDF5 1.10.3 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
fabscope_module(store PUBLIC fabscope_core fabscope_input PRIVATE fabscope_fabric HDF5::HDF5 ZLIB::ZLIB)
use_system_library(fabscope_store nettle/sha2.h "nettle-dev or nettle-devel" nettle libnettle.so.8 libnettle.so.6)

# Optional, since some systems lack it. It inflates twice as fast as zlib.
find_path(LIBDEFLATE_INCLUDE_DIR libdeflate.h)
find_library(LIBDEFLATE_LIBRARY deflate)
if(LIBDEFLATE_INCLUDE_DIR AND LIBDEFLATE_LIBRARY)
  target_include_directories(fabscope_store SYSTEM PRIVATE ${LIBDEFLATE_INCLUDE_DIR})
  target_link_libraries(fabscope_store PRIVATE ${LIBDEFLATE_LIBRARY})
  target_compile_definitions(fabscope_store PRIVATE FABSCOPE_LIBDEFLATE)
endif()
