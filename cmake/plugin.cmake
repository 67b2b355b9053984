# The plugin. It needs libc alone, exports only its entry points, and stays loaded because it has threads.

include(${CMAKE_CURRENT_LIST_DIR}/providers.cmake)

file(GLOB_RECURSE plugin_sources CONFIGURE_DEPENDS src/plugin/*.c)
list(FILTER plugin_sources EXCLUDE REGEX "/providers/(usdt\\.c|nvtx\\.c|lttng)")

# rs_add_plugin(TARGET FILE_NAME PROVIDER...)
function(rs_add_plugin target name)
    add_library(${target} MODULE ${plugin_sources})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                                               LINK_DEPENDS ${PROJECT_SOURCE_DIR}/src/plugin/exports.map)
    rs_use_providers(${target} ${ARGN})
    target_link_libraries(${target} PRIVATE rs_format ${CMAKE_DL_LIBS})
    # Another profiler in the process has the same seven names, hence -Bsymbolic.
    target_link_options(${target} PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/plugin/exports.map
                                          -Wl,-Bsymbolic -Wl,-z,nodelete -Wl,-z,now -Wl,--as-needed)
    if(NOT RS_SANITIZE)
        target_link_options(${target} PRIVATE -Wl,--no-undefined)
        # A callback crosses several files, and is cheapest as one function.
        set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
    endif()
endfunction()

rs_add_plugin(rs_plugin nccl-profiler-rankscope ${rs_providers})
install(TARGETS rs_plugin LIBRARY DESTINATION lib/rankscope)

if(RS_BENCH)
    # Built on demand, as the baseline for what the providers cost.
    rs_add_plugin(rs_plugin_without_providers without-providers)
    set_target_properties(rs_plugin_without_providers PROPERTIES
        EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

    add_library(rs_lagging MODULE bench/shims/lagging.c)
    target_include_directories(rs_lagging PRIVATE src)
    target_link_libraries(rs_lagging PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(rs_lagging PROPERTIES
        OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endif()
