# The libraries that the command needs. The plugin uses none of them.

find_library(RS_ISAL_LIBRARY isal REQUIRED)
find_library(RS_ZSTD_LIBRARY zstd REQUIRED)
add_library(rs_compression INTERFACE)
target_link_libraries(rs_compression INTERFACE ${RS_ISAL_LIBRARY} ${RS_ZSTD_LIBRARY})
