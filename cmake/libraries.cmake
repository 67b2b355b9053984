# The libraries that the command needs. The plugin uses none of them.

option(RS_SELF_CONTAINED "For the wheel: link libraries statically where possible, and install copies of the rest" OFF)

if(RS_SELF_CONTAINED)
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a .so)
endif()

add_library(rs_compression INTERFACE)
set(rs_required_libraries "")

function(rs_require_library title name header)
    string(TOUPPER RS_${name} prefix)
    find_library(${prefix}_LIBRARY ${name})
    find_path(${prefix}_INCLUDE ${header})
    if(NOT ${prefix}_LIBRARY OR NOT ${prefix}_INCLUDE)
        message(FATAL_ERROR "Building rankscope needs ${title} with its headers (${header}). Install one of:\n"
                            "  apt-get install libisal-dev libzstd-dev\n"
                            "  dnf install isa-l-devel libzstd-devel\n"
                            "  conda install -c conda-forge isa-l zstd, then set CMAKE_PREFIX_PATH=$CONDA_PREFIX\n"
                            "The wheel needs neither, and nor does the plugin alone: make plugin.")
    endif()
    target_include_directories(rs_compression SYSTEM INTERFACE ${${prefix}_INCLUDE})
    target_link_libraries(rs_compression INTERFACE ${${prefix}_LIBRARY})
    set(rs_required_libraries ${rs_required_libraries} ${${prefix}_LIBRARY} PARENT_SCOPE)
endfunction()

rs_require_library(ISA-L isal isa-l/igzip_lib.h)
rs_require_library(zstd zstd zstd.h)

# Of these only the headers are used, and only if they are installed: each is loaded when a file needs it.
add_library(rs_optional_readers INTERFACE)

function(rs_use_headers name header)
    find_path(RS_${name}_INCLUDE ${header})
    if(RS_${name}_INCLUDE)
        target_include_directories(rs_optional_readers SYSTEM INTERFACE ${RS_${name}_INCLUDE})
    endif()
    target_compile_definitions(rs_optional_readers INTERFACE RS_HAS_${name}=$<BOOL:${RS_${name}_INCLUDE}>)
endfunction()

rs_use_headers(LIBARCHIVE archive.h)
rs_use_headers(SQLITE sqlite3.h)
