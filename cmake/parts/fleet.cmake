# Prometheus, ClickHouse and HTTP. Only the headers of libcurl and libmicrohttpd are used here, and only if they are installed:
# the libraries are loaded by the commands that need them.

if(NOT RS_PLUGIN_ONLY)
    rs_add_layer(net rs_base)
    rs_add_layer(clickhouse rs_net rs_assemble rs_write)
    rs_add_layer(metrics rs_assemble rs_write)
    rs_add_layer(library rs_clickhouse rs_write)
    target_link_libraries(rankscope PRIVATE rs_library rs_metrics)

    include(CheckIncludeFile)
    check_include_file(curl/curl.h RS_HAS_CURL)
    check_include_file(microhttpd.h RS_HAS_MICROHTTPD)
    target_compile_definitions(rs_net PRIVATE RS_HAS_CURL=$<BOOL:${RS_HAS_CURL}>
                                              RS_HAS_MICROHTTPD=$<BOOL:${RS_HAS_MICROHTTPD}>)
endif()
