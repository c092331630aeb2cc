# Compiler settings that every target of the project shares.
add_library(fabscope_options INTERFACE)
target_include_directories(fabscope_options INTERFACE ${PROJECT_SOURCE_DIR}/include)
# Designated initializers leave fields to their defaults on purpose.
target_compile_options(fabscope_options INTERFACE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# GCC 12 reports overlapping copies inside std::string that cannot happen (GCC bug 105329).
target_compile_options(fabscope_options INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# Unity files include by absolute path, which would reach the objects, and keep ccache from serving another checkout.
if(CMAKE_UNITY_BUILD)
  target_compile_options(fabscope_options INTERFACE -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
endif()
if(FABSCOPE_WERROR)
  target_compile_options(fabscope_options INTERFACE -Werror)
endif()
if(FABSCOPE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(fabscope_options INTERFACE ${sanitizers})
  target_link_options(fabscope_options INTERFACE ${sanitizers})
endif()

# fabscope_module(NAME [PUBLIC libraries...] [PRIVATE libraries...])
# Makes the static library fabscope_NAME from the .cpp files of the current folder.
function(fabscope_module name)
  cmake_parse_arguments(module "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(fabscope_${name} STATIC ${sources})
  target_link_libraries(fabscope_${name} PUBLIC fabscope_options ${module_PUBLIC} PRIVATE ${module_PRIVATE})
  set_property(GLOBAL APPEND PROPERTY fabscope_modules fabscope_${name})
endfunction()
