if(NOT FABSCOPE_MEASURE)
  return()
endif()
fabscope_module(gpu PUBLIC fabscope_core PRIVATE ${CMAKE_DL_LIBS})
