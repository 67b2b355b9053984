# A build of the plugin alone, as for another processor, still has the drivers that its tests need.

if(RS_PLUGIN_ONLY AND RS_TESTS)
    foreach(driver play load renaming)
        add_executable(${driver} tests/drivers/${driver}.c src/sim/nccl/library.c)
        target_link_libraries(${driver} PRIVATE rs_format ${CMAKE_DL_LIBS})
        set_target_properties(${driver} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    endforeach()
endif()
