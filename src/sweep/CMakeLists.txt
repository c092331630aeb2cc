if(NOT FABSCOPE_MEASURE)
  return()
endif()
find_package(MPI REQUIRED COMPONENTS C)
fabscope_module(sweep
  PUBLIC fabscope_core fabscope_campaign fabscope_inventory fabscope_transport fabscope_doctor
  PRIVATE fabscope_gpu MPI::MPI_C)
target_compile_definitions(fabscope_sweep PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
pkg_check_modules(VERBS REQUIRED libibverbs)
target_compile_definitions(fabscope_sweep PRIVATE FABSCOPE_VERBS_VERSION="${VERBS_VERSION}")
