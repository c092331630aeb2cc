find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT FABSCOPE_MEASURE)
  list(FILTER sources EXCLUDE REGEX "/(sweep|doctor)_[a-z_]+\\.cpp$")
endif()

# Lists every NAME_command.cpp in all_commands().
foreach(source IN LISTS sources)
  if(source MATCHES "/([a-z_]+_command)\\.cpp$")
    string(APPEND command_declarations "Command ${CMAKE_MATCH_1}();\n")
    string(APPEND command_calls "${CMAKE_MATCH_1}(), ")
  endif()
endforeach()
configure_file(all_commands.cpp.in all_commands.cpp @ONLY)

add_executable(fabscope ${sources} ${CMAKE_CURRENT_BINARY_DIR}/all_commands.cpp)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
set_target_properties(fabscope PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(fabscope PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
