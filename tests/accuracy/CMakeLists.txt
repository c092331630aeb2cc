# Thousands of sweeps are too slow under the sanitizers.
if(FABSCOPE_SANITIZE)
  return()
endif()

add_library(accuracy STATIC fabrics.cpp harness.cpp scenario.cpp scoring.cpp suites.cpp visibility.cpp)
target_link_libraries(accuracy
  PUBLIC fabscope_diff fabscope_model fabscope_plan fabscope_retest fabscope_topology fabscope_verdict)
# The harness marks a soak's times as the campaign does.
target_sources(accuracy PRIVATE ${PROJECT_SOURCE_DIR}/src/campaign/time_marks.cpp)
target_include_directories(accuracy PRIVATE ${PROJECT_SOURCE_DIR}/src/campaign)

add_executable(accuracy_bench accuracy_bench.cpp)
target_link_libraries(accuracy_bench PRIVATE accuracy)

add_executable(cover_bench cover_bench.cpp)
target_link_libraries(cover_bench PRIVATE accuracy)

add_executable(tracing_bench tracing_bench.cpp)
target_link_libraries(tracing_bench PRIVATE accuracy)

add_executable(properties_test properties_test.cpp renaming.cpp)
target_link_libraries(properties_test PRIVATE accuracy fabscope_import fabscope_spec GTest::gmock GTest::gtest_main)
target_compile_options(properties_test PRIVATE -O0)

add_test(NAME properties COMMAND properties_test)
add_test(NAME accuracy_plain COMMAND accuracy_bench all 1000 280 -128 --gate)
add_test(NAME accuracy_rough COMMAND accuracy_bench all 2000 280 -128 --gate --rough)
add_test(NAME cover_plain COMMAND cover_bench healthy,faulty,other 3000 200 -128 --gate)
add_test(NAME cover_rough COMMAND cover_bench healthy,faulty,other 4000 200 -128 --gate --rough)
add_test(NAME accuracy_tracing COMMAND tracing_bench 3000 60 64 --gate)
set_tests_properties(properties accuracy_plain accuracy_rough cover_plain cover_rough accuracy_tracing
  PROPERTIES LABELS accuracy TIMEOUT 900)
