# The scorecard, which is a benchmark program of several files.

if(RS_BENCH AND NOT RS_PLUGIN_ONLY)
    file(GLOB scorecard_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/scorecard/*.c)
    add_executable(scorecard ${scorecard_sources})
    target_link_libraries(scorecard PRIVATE rs_analyse rs_sim)
    set_target_properties(scorecard PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endif()
