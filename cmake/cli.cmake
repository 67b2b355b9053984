# The rankscope command. Each src/cli/commands/NAME.c defines rs_command_NAME, and the list is derived from the folder.

file(GLOB commands CONFIGURE_DEPENDS src/cli/commands/*.c)
set(command_list "")
foreach(command ${commands})
    get_filename_component(name ${command} NAME_WE)
    string(APPEND command_list "RS_COMMAND(${name})\n")
endforeach()
file(CONFIGURE OUTPUT generated/command_list.inc CONTENT "${command_list}")

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(rankscope ${cli_sources})
target_link_libraries(rankscope PRIVATE rs_assemble rs_write rs_sim rs_net)
install(TARGETS rankscope)

# Builds each FOLDER/NAME.c into OUTPUT/NAME, linked with every layer.
function(rs_add_programs folder output)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.c)
    set(programs "")
    foreach(source ${sources})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE rs_assemble rs_write rs_sim rs_net ${ARGN})
        set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${output})
        list(APPEND programs ${name})
    endforeach()
    set(rs_programs ${programs} PARENT_SCOPE)
endfunction()
