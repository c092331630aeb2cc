find_package(GTest REQUIRED)

# The folder unit/NAME holds the tests of the module NAME and becomes the program NAME_test.
get_property(modules GLOBAL PROPERTY fabscope_modules)
foreach(module IN LISTS modules)
  string(REGEX REPLACE "^fabscope_" "" name ${module})
  file(GLOB sources CONFIGURE_DEPENDS unit/${name}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE ${module} GTest::gmock GTest::gtest_main)
  target_include_directories(${name}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  # Optimizing test bodies costs far more time than it saves.
  target_compile_options(${name}_test PRIVATE -O0)
  target_compile_definitions(${name}_test PRIVATE $<$<BOOL:${FABSCOPE_SANITIZE}>:FABSCOPE_SANITIZED>)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 600)
endforeach()

# A campaign is tested with the judge that the commands give it.
target_link_libraries(campaign_test PRIVATE fabscope_commands)
target_link_libraries(plan_test PRIVATE fabscope_fabric)
target_link_libraries(store_test PRIVATE fabscope_fabric)

file(GLOB test_lists CONFIGURE_DEPENDS */CMakeLists.txt bench/*/CMakeLists.txt)
foreach(test_list IN LISTS test_lists)
  cmake_path(GET test_list PARENT_PATH test_folder)
  add_subdirectory(${test_folder})
endforeach()
