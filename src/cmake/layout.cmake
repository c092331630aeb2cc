# Keeps the layout one-way. What a module may include follows from what it links, as declared to fabscope_module().

# linked_modules(RESULT TARGET FIRST FURTHER): the modules in the target's property FIRST, and all that these reach
# through their property FURTHER.
function(linked_modules result target first further)
  get_property(modules GLOBAL PROPERTY fabscope_modules)
  get_property(pending TARGET ${target} PROPERTY ${first})
  set(found "")
  while(pending)
    list(POP_FRONT pending library)
    if(library IN_LIST modules AND NOT library IN_LIST found)
      list(APPEND found ${library})
      get_property(more TARGET ${library} PROPERTY ${further})
      list(APPEND pending ${more})
    endif()
  endwhile()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

function(module_folder result module)
  get_property(folder TARGET ${module} PROPERTY SOURCE_DIR)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

function(refuse_backward_dependencies module)
  module_folder(folder ${module})
  linked_modules(used ${module} LINK_LIBRARIES LINK_LIBRARIES)
  if(module IN_LIST used)
    message(SEND_ERROR "${folder} depends on itself, through other modules")
  endif()
  foreach(other IN LISTS used)
    module_folder(other_folder ${other})
    if(folder MATCHES "^src/" AND other_folder MATCHES "^analysis/")
      message(SEND_ERROR "${folder} depends on ${other_folder}, and of src/ only the commands may use analysis/")
    endif()
  endforeach()
endfunction()

# Before the module is compiled, checks that the files in `folder` include only what its property `links` declares.
function(check_includes_first module folder links)
  linked_modules(allowed ${module} ${links} INTERFACE_LINK_LIBRARIES)
  list(APPEND allowed ${module})
  list(TRANSFORM allowed REPLACE "^fabscope_" "")
  list(JOIN allowed "|" allowed)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*pp)
  string(TOLOWER ${module}_${links} check)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_includes.cmake)
  set(stamp ${PROJECT_BINARY_DIR}/CMakeFiles/${check}.checked)
  add_custom_command(OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DALLOWED=${allowed} -DSTAMP=${stamp} -P ${script}
    DEPENDS ${files} ${script} COMMENT "Checking the includes of ${folder}" VERBATIM)
  add_custom_target(${check} DEPENDS ${stamp})
  add_dependencies(${module} ${check})
endfunction()

# Call it once every module is declared.
function(fabscope_enforce_layout)
  get_property(modules GLOBAL PROPERTY fabscope_modules)
  foreach(module IN LISTS modules)
    refuse_backward_dependencies(${module})
    string(REGEX REPLACE "^fabscope_" "" name ${module})
    get_property(sources TARGET ${module} PROPERTY SOURCE_DIR)
    check_includes_first(${module} ${sources} LINK_LIBRARIES)
    # Others include its public headers, so these may use only its PUBLIC dependencies.
    check_includes_first(${module} ${PROJECT_SOURCE_DIR}/include/fabscope/${name} INTERFACE_LINK_LIBRARIES)
  endforeach()
endfunction()
