if(NOT FABSCOPE_MEASURE)
  return()
endif()
pkg_check_modules(standin_verbs REQUIRED libibverbs)

# Takes only the declarations from libibverbs. No sanitizers, so that it can be preloaded into any program.
file(GLOB sources CONFIGURE_DEPENDS device/*.cpp)
add_library(standin SHARED ${sources})
target_include_directories(standin SYSTEM PUBLIC ${standin_verbs_INCLUDE_DIRS})
target_compile_options(standin PRIVATE -O2 -Wall -Wextra -Wshadow -Wno-missing-field-initializers
  $<$<BOOL:${FABSCOPE_WERROR}>:-Werror>)
set_target_properties(standin PROPERTIES UNITY_BUILD ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(standin_test standin_test.cpp)
target_link_libraries(standin_test PRIVATE fabscope_options standin GTest::gtest_main)
target_compile_options(standin_test PRIVATE -O0)
add_test(NAME standin COMMAND standin_test)
set_tests_properties(standin PROPERTIES LABELS standin TIMEOUT 120)
