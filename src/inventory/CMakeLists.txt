if(NOT FABSCOPE_MEASURE)
  return()
endif()
# libibverbs 1.11 (rdma-core 32) has ibv_query_gid_ex; hwloc 2.1 has HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED.
pkg_check_modules(inventory_libraries REQUIRED IMPORTED_TARGET libibverbs>=1.11 hwloc>=2.1)
fabscope_module(inventory PUBLIC fabscope_core fabscope_input PRIVATE PkgConfig::inventory_libraries)

# libibverbs needs libnl, so a cluster has the library. The source bundle carries its headers, which it may lack.
pkg_check_modules(libnl IMPORTED_TARGET libnl-3.0)
if(libnl_FOUND)
  target_link_libraries(fabscope_inventory PRIVATE PkgConfig::libnl)
elseif(EXISTS ${PROJECT_SOURCE_DIR}/bundled/libnl3)
  find_library(LIBNL_LIBRARY libnl-3.so.200 REQUIRED)
  target_include_directories(fabscope_inventory SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/bundled/libnl3)
  target_link_libraries(fabscope_inventory PRIVATE ${LIBNL_LIBRARY})
else()
  message(FATAL_ERROR "libnl 3 was not found: install libnl-3-dev (Debian, Ubuntu) or libnl3-devel (RHEL, SUSE)")
endif()
