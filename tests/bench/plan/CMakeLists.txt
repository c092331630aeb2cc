add_executable(plan_bench EXCLUDE_FROM_ALL plan_bench.cpp)
target_include_directories(plan_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(plan_bench PRIVATE fabscope_plan)
