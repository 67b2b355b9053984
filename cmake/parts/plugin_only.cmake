# A build of the plugin alone, as for another processor, still has the drivers that its tests need.

if(RS_PLUGIN_ONLY AND RS_TESTS)
    add_executable(play tests/drivers/play.c)
    add_executable(load tests/drivers/load.c src/sim/nccl/library.c)
    foreach(driver play load)
        target_link_libraries(${driver} PRIVATE rs_format ${CMAKE_DL_LIBS})
        set_target_properties(${driver} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    endforeach()
endif()
