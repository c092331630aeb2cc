cmake_minimum_required(VERSION 3.20)
project(fabscope VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Measures an RDMA fabric and says what to repair")

option(FABSCOPE_MEASURE "Build sweep and doctor, which need MPI, rdma-core and hwloc" ON)
option(FABSCOPE_SURVEY "Let survey read a subnet, where libibumad is found" ON)
option(FABSCOPE_TESTS "Build the tests" OFF)
option(FABSCOPE_WERROR "Treat warnings as errors" OFF)
option(FABSCOPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# In a unity build each target is one file.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(CCACHE ccache)
if(CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

include(src/cmake/modules.cmake)
include(src/cmake/layout.cmake)
include(src/cmake/bundled.cmake)

find_package(Threads REQUIRED)
if(FABSCOPE_MEASURE)
  find_package(PkgConfig REQUIRED)
endif()
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# Each module's folder has a CMakeLists.txt that names what it depends on.
file(GLOB module_lists CONFIGURE_DEPENDS src/*/CMakeLists.txt analysis/*/CMakeLists.txt)
foreach(module_list IN LISTS module_lists)
  cmake_path(GET module_list PARENT_PATH module_folder)
  add_subdirectory(${module_folder})
endforeach()
fabscope_enforce_layout()
get_property(modules GLOBAL PROPERTY fabscope_modules)
target_link_libraries(fabscope_commands PUBLIC ${modules})

include(src/cmake/install.cmake)

if(FABSCOPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
