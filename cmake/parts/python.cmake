# The Python package and the start-up module that attaches the PyTorch recorder, in a folder beside the plugin.

file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src/python src/python/*.py
     src/python/py.typed)
foreach(file ${python_files})
    configure_file(src/python/${file} lib/python/${file} COPYONLY)
    get_filename_component(folder ${file} DIRECTORY)
    install(FILES src/python/${file} DESTINATION lib/rankscope/python/${folder})
endforeach()

# The library that the package calls for verdicts and records.
if(NOT RS_PLUGIN_ONLY)
    file(GLOB api_sources CONFIGURE_DEPENDS src/api/*.c)
    add_library(rs_api MODULE ${api_sources})
    set_target_properties(rs_api PROPERTIES OUTPUT_NAME rankscope INSTALL_RPATH "$ORIGIN/bundled"
                                            INSTALL_RPATH_USE_LINK_PATH ON)
    target_link_libraries(rs_api PRIVATE rs_library)
    target_link_options(rs_api PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/api/exports.map)
    install(TARGETS rs_api LIBRARY DESTINATION lib/rankscope)
endif()
