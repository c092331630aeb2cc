find_package(tomlplusplus REQUIRED)
fabscope_module(spec PUBLIC fabscope_core fabscope_input PRIVATE tomlplusplus::tomlplusplus)
