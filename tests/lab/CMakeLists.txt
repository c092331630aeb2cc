if(FABSCOPE_MEASURE)
  add_executable(trace_flows trace_flows.cpp)
  target_link_libraries(trace_flows PRIVATE fabscope_transport fabscope_inventory)
endif()
