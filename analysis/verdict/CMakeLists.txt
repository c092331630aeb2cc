fabscope_module(verdict PUBLIC fabscope_core
  PRIVATE fabscope_fabric fabscope_input fabscope_spec fabscope_topology nlohmann_json::nlohmann_json)
# Many small files share the same headers: compiled together they take a quarter of the time.
set_target_properties(fabscope_verdict PROPERTIES UNITY_BUILD ON)
