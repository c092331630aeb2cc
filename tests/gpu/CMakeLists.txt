if(NOT FABSCOPE_MEASURE)
  return()
endif()
pkg_check_modules(stub_verbs REQUIRED IMPORTED_TARGET libibverbs)

# Each is in a folder of its own under build/stubs, for LD_LIBRARY_PATH or LD_PRELOAD. No sanitizers, as for the stand-in.
function(gpu_stub target source folder file)
  add_library(${target} MODULE ${source})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${FABSCOPE_WERROR}>:-Werror>)
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stubs/${folder})
endfunction()

gpu_stub(stub_cuda stub_cuda.cpp cuda libcuda.so.1)
gpu_stub(stub_hip stub_hip.cpp rocm libamdhip64.so)
gpu_stub(dma_buf_on_rxe dma_buf_on_rxe.cpp rxe libdma_buf_on_rxe.so)
target_link_libraries(dma_buf_on_rxe PRIVATE PkgConfig::stub_verbs)
