fabscope_module(fabric PUBLIC fabscope_core fabscope_input PRIVATE nlohmann_json::nlohmann_json)
