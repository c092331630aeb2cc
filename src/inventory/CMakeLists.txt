if(NOT FABSCOPE_MEASURE)
  return()
endif()
# libibverbs 1.11 (rdma-core 32) has ibv_query_gid_ex; hwloc 2.1 has HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED.
pkg_check_modules(inventory_libraries REQUIRED IMPORTED_TARGET libibverbs>=1.11 hwloc>=2.1)
fabscope_module(inventory PUBLIC fabscope_core fabscope_input PRIVATE PkgConfig::inventory_libraries)
