fabscope_module(report PUBLIC fabscope_diff fabscope_trend fabscope_verdict PRIVATE fabscope_store nlohmann_json::nlohmann_json)

# The page's HTML, CSS and JavaScript become string literals.
foreach(asset page.html page.css cells.js map_view.js explorer.js findings.js)
  string(MAKE_C_IDENTIFIER ${asset} variable)
  file(READ assets/${asset} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS assets/${asset})
endforeach()
configure_file(assets.cpp.in assets.cpp @ONLY)
target_sources(fabscope_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
