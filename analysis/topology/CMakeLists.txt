fabscope_module(topology PUBLIC fabscope_core PRIVATE nlohmann_json::nlohmann_json)
