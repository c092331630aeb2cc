fabscope_module(trend PUBLIC fabscope_verdict PRIVATE fabscope_diff nlohmann_json::nlohmann_json)
