fabscope_module(diff PUBLIC fabscope_core PRIVATE nlohmann_json::nlohmann_json)
