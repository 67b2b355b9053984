cmake_minimum_required(VERSION 3.18)
file(STRINGS VERSION RS_VERSION)
project(rankscope VERSION ${RS_VERSION} LANGUAGES C)

option(RS_PLUGIN_ONLY "Build only the plugin, which needs nothing but libc" OFF)
option(RS_TESTS "Build the unit tests and the test drivers" OFF)
option(RS_BENCH "Build the benchmark programs" OFF)

include(cmake/compiler.cmake)

# One static library for each folder of src/, which may use only the layers named after it.
function(rs_add_layer layer)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${layer}/*.c)
    if(sources)
        add_library(rs_${layer} STATIC ${sources})
        target_link_libraries(rs_${layer} PUBLIC ${ARGN})
    else()
        add_library(rs_${layer} INTERFACE)
        target_link_libraries(rs_${layer} INTERFACE ${ARGN})
    endif()
endfunction()

rs_add_layer(base Threads::Threads m)
rs_add_layer(format rs_base)
include(cmake/plugin.cmake)

if(NOT RS_PLUGIN_ONLY)
    include(cmake/libraries.cmake)
    rs_add_layer(model rs_format)
    rs_add_layer(read rs_model rs_compression)
    rs_add_layer(analyse rs_model)
    rs_add_layer(write rs_analyse rs_compression)
    rs_add_layer(sim rs_model ${CMAKE_DL_LIBS})
    include(cmake/cli.cmake)
endif()

# Each part that needs more than its sources compiled has a file of its own.
file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part ${parts})
    include(${part})
endforeach()

if(RS_TESTS)
    include(cmake/tests.cmake)
endif()
if(RS_BENCH)
    rs_add_programs(bench bench)
endif()
