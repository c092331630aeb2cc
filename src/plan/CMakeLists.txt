fabscope_module(plan PUBLIC fabscope_core)
