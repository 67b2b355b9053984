# Builds the report's page into the command.

if(TARGET rs_write)
    set(page_folder ${PROJECT_SOURCE_DIR}/src/write/report/page)
    set(page_parts ${PROJECT_BINARY_DIR}/generated/report_before_data.inc
                   ${PROJECT_BINARY_DIR}/generated/report_after_data.inc)
    file(GLOB page_sources CONFIGURE_DEPENDS ${page_folder}/*)
    add_custom_command(
        OUTPUT ${page_parts}
        COMMAND ${CMAKE_COMMAND} -DPAGE=${page_folder} -DOUTPUT=${PROJECT_BINARY_DIR}/generated
                -P ${PROJECT_SOURCE_DIR}/cmake/embed_report.cmake
        DEPENDS ${page_sources} ${PROJECT_SOURCE_DIR}/cmake/embed_report.cmake
        COMMENT "Embedding the report's page"
        VERBATIM)
    target_sources(rs_write PRIVATE ${page_parts})
endif()
