# The plugin. It needs libc alone, exports only NCCL's seven entry points, and stays loaded because it has threads.

file(GLOB_RECURSE plugin_sources CONFIGURE_DEPENDS src/plugin/*.c)
add_library(rs_plugin MODULE ${plugin_sources})
set_target_properties(rs_plugin PROPERTIES OUTPUT_NAME nccl-profiler-rankscope
                                           LINK_DEPENDS ${PROJECT_SOURCE_DIR}/src/plugin/exports.map)
target_link_libraries(rs_plugin PRIVATE rs_format ${CMAKE_DL_LIBS})
target_link_options(rs_plugin PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/plugin/exports.map
                                      -Wl,-z,nodelete -Wl,-z,now -Wl,--as-needed)
if(NOT RS_SANITIZE)
    target_link_options(rs_plugin PRIVATE -Wl,--no-undefined)
    # A callback crosses several files, and is cheapest as one function.
    set_target_properties(rs_plugin PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
endif()
install(TARGETS rs_plugin LIBRARY DESTINATION lib)
