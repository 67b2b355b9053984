# tests/unit holds cmocka programs that ctest runs; tests/drivers holds programs that pytest runs.

enable_testing()

if(NOT RS_PLUGIN_ONLY)
    rs_add_programs(tests/drivers tests)
    rs_add_programs(tests/unit tests cmocka)
    foreach(program ${rs_programs})
        add_test(NAME ${program} COMMAND ${program} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    endforeach()
endif()

# tests/shims holds libraries that stand in for a vendor's, or for a bad disk.
file(GLOB shims CONFIGURE_DEPENDS tests/shims/*.c)
foreach(source ${shims})
    get_filename_component(name ${source} NAME_WE)
    add_library(${name} MODULE ${source})
    set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
