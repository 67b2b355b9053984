# What is installed besides the command and the plugin.

# The plugin has a folder to itself, because that folder joins the library path of jobs.
set(plugin_folder lib/rankscope)

# Copies a shared library under the name that the loader will ask for.
function(rs_bundle_library library folder)
    get_filename_component(file ${library} REALPATH)
    string(REGEX MATCH "[^/]+\\.so(\\.[0-9]+)?" soname ${file})
    install(PROGRAMS ${file} DESTINATION ${folder} RENAME ${soname})
endfunction()

# Installs what the command prints for the arguments.
function(rs_install_printed path)
    set(output ${PROJECT_BINARY_DIR}/${path})
    get_filename_component(folder ${path} DIRECTORY)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
    add_custom_command(OUTPUT ${output} COMMAND rankscope ${ARGN} > ${output} DEPENDS rankscope VERBATIM)
    string(MAKE_C_IDENTIFIER ${path} target)
    add_custom_target(${target} ALL DEPENDS ${output})
    install(FILES ${output} DESTINATION ${folder})
endfunction()

if(RS_SELF_CONTAINED)
    # Apart from the plugin, so that jobs never see them.
    set(bundled ${plugin_folder}/bundled)
    list(FILTER rs_required_libraries EXCLUDE REGEX "\\.a$")
    foreach(library ${rs_required_libraries})
        rs_bundle_library(${library} ${bundled})
    endforeach()
    # The second is where they lie inside the wheel, for tools that audit it without installing it.
    set_target_properties(rankscope PROPERTIES INSTALL_RPATH "$ORIGIN/../${bundled};$ORIGIN/../data/${bundled}")
    # LLVM's linker would discard .stapsdt.base, without which gdb and perf see no probes.
    target_link_options(rs_plugin PRIVATE -Wl,--no-gc-sections)
else()
    # Where the loader looks by itself, so that NCCL_PROFILER_PLUGIN is all that a job needs.
    set(plugin_file libnccl-profiler-rankscope.so)
    file(RELATIVE_PATH link_target /lib /${plugin_folder}/${plugin_file})
    install(CODE "set(link \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/${plugin_file}\")
                  file(CREATE_LINK ${link_target} \"\${link}\" SYMBOLIC)
                  list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${CMAKE_INSTALL_PREFIX}/lib/${plugin_file}\")")
    if(TARGET rankscope)
        # Libraries from outside the system's folders, such as conda's, are still found after installing.
        set_target_properties(rankscope PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    endif()
endif()

if(TARGET rankscope AND NOT CMAKE_CROSSCOMPILING AND NOT RS_SANITIZE)
    rs_install_printed(share/man/man1/rankscope.1 man)
    rs_install_printed(share/bash-completion/completions/rankscope completion bash)
    rs_install_printed(share/zsh/site-functions/_rankscope completion zsh)
endif()

if(TARGET rankscope)
    install(DIRECTORY deploy/ DESTINATION share/rankscope USE_SOURCE_PERMISSIONS)
    install(DIRECTORY docs/ examples DESTINATION share/doc/rankscope PATTERN __pycache__ EXCLUDE)
endif()
