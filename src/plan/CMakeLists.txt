fabscope_module(plan PUBLIC fabscope_core PRIVATE fabscope_fabric)
