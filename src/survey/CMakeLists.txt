fabscope_module(survey PUBLIC fabscope_core fabscope_input fabscope_fabric)

# Without libibumad the command is still there, and says what it lacks.
if(FABSCOPE_SURVEY)
  find_path(UMAD_INCLUDE_DIR infiniband/umad.h)
  find_library(UMAD_LIBRARY ibumad)
  if(UMAD_INCLUDE_DIR AND UMAD_LIBRARY)
    target_include_directories(fabscope_survey SYSTEM PRIVATE ${UMAD_INCLUDE_DIR})
    target_link_libraries(fabscope_survey PRIVATE ${UMAD_LIBRARY})
    target_compile_definitions(fabscope_survey PRIVATE FABSCOPE_UMAD)
  elseif(FABSCOPE_MEASURE)
    message(WARNING "libibumad was not found, so this build cannot survey a subnet: install libibumad-dev "
      "(Debian, Ubuntu) or rdma-core-devel (RHEL, SUSE), or configure with -DFABSCOPE_SURVEY=OFF")
  endif()
endif()
