# Finds what each of the plugin's providers needs. One whose dependency is missing is left out of `rs_providers`.

option(RS_USDT "Build the USDT probes, given <sys/sdt.h>" ON)
option(RS_NVTX "Build the NVTX provider, given NVIDIA's headers" ON)
option(RS_LTTNG "Build the LTTng module, given LTTng-UST 2.13" ON)
set(RS_NVTX_INCLUDE "" CACHE PATH "The folder that holds nvtx3/, if not the CUDA toolkit's")

set(rs_providers "")

include(CheckIncludeFile)
if(RS_USDT)
    check_include_file(sys/sdt.h RS_FOUND_SDT)
    if(RS_FOUND_SDT)
        list(APPEND rs_providers usdt)
    endif()
endif()

if(RS_NVTX)
    # `make test` installs NVIDIA's Python package of the headers, for machines without a CUDA toolkit.
    file(GLOB packaged ${PROJECT_SOURCE_DIR}/build/venv/lib/python*/site-packages/nvidia/*/include)
    unset(rs_nvtx_headers CACHE)
    find_path(rs_nvtx_headers nvtx3/nvToolsExt.h HINTS ${RS_NVTX_INCLUDE} ${packaged} ENV CUDA_HOME ENV CUDA_PATH
              PATHS /usr/local/cuda PATH_SUFFIXES include)
    if(rs_nvtx_headers)
        list(APPEND rs_providers nvtx)
    endif()
endif()

find_package(PkgConfig QUIET)
if(RS_LTTNG AND PKG_CONFIG_FOUND AND NOT CMAKE_CROSSCOMPILING)
    pkg_check_modules(RS_LTTNG_UST QUIET IMPORTED_TARGET lttng-ust>=2.13)
    if(RS_LTTNG_UST_FOUND)
        list(APPEND rs_providers lttng)
        add_library(rs_lttng_module MODULE src/plugin/providers/lttng_module/module.c)
        set_target_properties(rs_lttng_module PROPERTIES OUTPUT_NAME rankscope-lttng)
        target_link_libraries(rs_lttng_module PRIVATE PkgConfig::RS_LTTNG_UST ${CMAKE_DL_LIBS})
        # Tracepoints are found through sections that nothing refers to.
        target_link_options(rs_lttng_module PRIVATE -Wl,--no-gc-sections -Wl,-z,nodelete)
        install(TARGETS rs_lttng_module LIBRARY DESTINATION lib/rankscope)
    endif()
endif()

message(STATUS "Providers: ${rs_providers}")

# rs_use_providers(TARGET PROVIDER...)
function(rs_use_providers target)
    foreach(provider usdt nvtx lttng)
        string(TOUPPER RS_HAS_${provider} macro)
        if(provider IN_LIST ARGN)
            target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src/plugin/providers/${provider}.c)
            target_compile_definitions(${target} PRIVATE ${macro}=1)
        else()
            target_compile_definitions(${target} PRIVATE ${macro}=0)
        endif()
    endforeach()
    if(nvtx IN_LIST ARGN)
        target_include_directories(${target} SYSTEM PRIVATE ${rs_nvtx_headers})
        # Asked of this folder alone, since another toolkit's copy would not fit its other headers.
        if(EXISTS ${rs_nvtx_headers}/nvtx3/nvToolsExtPayload.h)
            target_compile_definitions(${target} PRIVATE RS_HAS_NVTX_PAYLOADS)
        endif()
    endif()
endfunction()
