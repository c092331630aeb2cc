find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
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

add_library(fabscope_commands STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/all_commands.cpp)
target_link_libraries(fabscope_commands PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(fabscope_commands PRIVATE $<$<BOOL:${FABSCOPE_MEASURE}>:FABSCOPE_MEASURE>)

add_executable(fabscope main.cpp)
# CLI11 is slow to optimize and runs once.
target_compile_options(fabscope PRIVATE -O0)
set_target_properties(fabscope PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(fabscope PRIVATE fabscope_commands CLI11::CLI11)

add_subdirectory(manual)
