fabscope_module(diff PUBLIC fabscope_core fabscope_verdict PRIVATE nlohmann_json::nlohmann_json)
