fabscope_module(input PUBLIC fabscope_core)
