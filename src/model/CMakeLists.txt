fabscope_module(model PUBLIC fabscope_core fabscope_fabric PRIVATE nlohmann_json::nlohmann_json)
