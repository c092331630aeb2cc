fabscope_module(core PUBLIC fmt::fmt Threads::Threads PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS FABSCOPE_VERSION="${PROJECT_VERSION}" SKIP_UNITY_BUILD_INCLUSION ON)
