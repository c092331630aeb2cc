# The fuzzer shares the sanitizer build's objects, so that CI compiles nothing twice.
if(NOT FABSCOPE_SANITIZE OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT FABSCOPE_MEASURE)
  return()
endif()

find_package(ZLIB REQUIRED)
add_executable(fabscope_fuzz EXCLUDE_FROM_ALL fuzz_targets.cpp survey_targets.cpp)
target_link_libraries(fabscope_fuzz PRIVATE ZLIB::ZLIB)
target_link_options(fabscope_fuzz PRIVATE -fsanitize=fuzzer)
foreach(module core input fabric spec import campaign inventory model store survey verdict)
  target_link_libraries(fabscope_fuzz PRIVATE fabscope_${module})
  # Counters alone: tracing every comparison would slow the unit tests severalfold.
  target_compile_options(fabscope_${module} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
endforeach()
