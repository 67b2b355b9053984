# tests/unit holds cmocka programs that ctest runs; tests/drivers holds programs that pytest runs.

enable_testing()

if(NOT RS_PLUGIN_ONLY)
    rs_add_programs(tests/drivers tests)
    rs_add_programs(tests/unit tests cmocka)
    foreach(program ${rs_programs})
        add_test(NAME ${program} COMMAND ${program} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    endforeach()
endif()
