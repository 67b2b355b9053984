# The libraries in tests/shims/special, which need more than their source compiled.

function(rs_add_special_shim name source)
    add_library(${name} MODULE tests/shims/special/${source})
    set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

if(RS_TESTS)
    foreach(abi RANGE 1 7)
        rs_add_special_shim(guest_v${abi} guest.c)
        target_compile_definitions(guest_v${abi} PRIVATE ABI=${abi} SYMBOL=ncclProfiler_v${abi})
    endforeach()
    if(nvtx IN_LIST rs_providers AND EXISTS ${rs_nvtx_headers}/nvtx3/nvToolsExtPayload.h)
        rs_add_special_shim(nvtx_tool nvtx_tool.c)
        target_include_directories(nvtx_tool SYSTEM PRIVATE ${rs_nvtx_headers})
    endif()

    file(GLOB packaged ${PROJECT_SOURCE_DIR}/build/venv/lib/python*/site-packages/nvidia/*/include)
    find_path(rs_nvml_headers nvml.h HINTS ${packaged} ENV CUDA_HOME PATH_SUFFIXES include)
    if(rs_nvml_headers)
        rs_add_special_shim(fake_nvml fake_nvml.c)
        target_include_directories(fake_nvml SYSTEM PRIVATE ${rs_nvml_headers})
    endif()

    file(GLOB python_reader CONFIGURE_DEPENDS src/plugin/evidence/python/*.c)
    rs_add_special_shim(stack_reader stack_reader.c)
    target_sources(stack_reader PRIVATE ${python_reader} src/plugin/host/descriptor.c)
    target_link_libraries(stack_reader PRIVATE rs_base ${CMAKE_DL_LIBS})
endif()
