include(GNUInstallDirs)

# Keeps the site's MPI and HDF5 in reach where they lie outside the loader's path.
set_target_properties(fabscope PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS fabscope)
install(FILES ${PROJECT_BINARY_DIR}/manual/fabscope.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/manual/fabscope.bash RENAME fabscope
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
if(FABSCOPE_MEASURE)
  install(DIRECTORY jobs DESTINATION ${CMAKE_INSTALL_DATADIR}/fabscope USE_SOURCE_PERMISSIONS
    PATTERN quickstart.sh EXCLUDE PATTERN packages.sh EXCLUDE)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "mpi-default-bin, ibverbs-providers")
endif()
if(EXISTS ${PROJECT_SOURCE_DIR}/bundled/licenses)
  install(DIRECTORY bundled/licenses DESTINATION ${CMAKE_INSTALL_DOCDIR})
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The fabscope project")
set(CPACK_PACKAGE_VENDOR "The fabscope project")
set(CPACK_PACKAGE_FILE_NAME fabscope-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
string(CONCAT CPACK_PACKAGE_DESCRIPTION "fabscope measures every pair of ports of a cluster with raw RDMA,\n"
  "and ends with a verdict and a repair list.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_SOURCE_IGNORE_FILES "/build[^/]*/" "/[.]git/")
include(CPack)
