add_executable(fabscope_manual manual.cpp)
target_link_libraries(fabscope_manual PRIVATE fabscope_commands)
target_compile_options(fabscope_manual PRIVATE -O0)

set(generated ${PROJECT_BINARY_DIR}/manual)
add_custom_command(OUTPUT ${generated}/fabscope.1 ${generated}/fabscope.bash ${generated}/commands.md
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND fabscope_manual man ${generated}/fabscope.1
  COMMAND fabscope_manual bash ${generated}/fabscope.bash
  COMMAND fabscope_manual markdown ${generated}/commands.md
  DEPENDS fabscope_manual
  COMMENT "Writing the manual page and bash completion")
add_custom_target(manual ALL DEPENDS ${generated}/fabscope.1)

add_custom_target(commands_page
  COMMAND ${CMAKE_COMMAND} -E copy ${generated}/commands.md ${PROJECT_SOURCE_DIR}/docs/commands.md)
add_dependencies(commands_page manual)
