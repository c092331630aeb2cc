fabscope_module(campaign PUBLIC fabscope_plan fabscope_input
  PRIVATE fabscope_store fabscope_fabric fabscope_spec)
