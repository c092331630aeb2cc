fabscope_module(fabric PUBLIC fabscope_core fabscope_input PRIVATE nlohmann_json::nlohmann_json)
# Static where possible, since compute nodes may lack it.
use_system_library(fabscope_fabric yaml.h "libyaml-dev or libyaml-devel" libyaml.a yaml libyaml-0.so.2)
