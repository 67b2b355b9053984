# The fuzz targets, in one program: under libFuzzer with RS_FUZZ, and with a seeded engine among the tests.
# They run the real commands, so they take all of the command but its main().

option(RS_FUZZ "Build the fuzz targets with libFuzzer, which needs clang" OFF)

function(rs_add_fuzzer name engine)
    file(GLOB sources CONFIGURE_DEPENDS tests/fuzz/*.c tests/fuzz/targets/*.c)
    add_executable(${name} ${sources} tests/fuzz/engines/${engine}.c
                           "$<FILTER:$<TARGET_OBJECTS:rankscope>,EXCLUDE,/main\\.c\\.o$>")
    target_link_libraries(${name} PRIVATE $<TARGET_PROPERTY:rankscope,LINK_LIBRARIES>)
    target_compile_definitions(${name} PRIVATE RS_PLUGIN_PATH="$<TARGET_FILE:rs_plugin>")
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_dependencies(${name} rs_plugin)
endfunction()

if(RS_FUZZ)
    rs_add_fuzzer(fuzz libfuzzer)
    target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
    add_compile_definitions(RS_MAX_RANKS=4096 RS_ZSTD_WINDOW_LOG=27)
    # Watching comparisons finds a format's words and markers. After the readers it only takes time.
    foreach(layer rs_model rs_analyse rs_write)
        target_compile_options(${layer} PRIVATE -fno-sanitize-coverage=trace-cmp)
    endforeach()
elseif(RS_TESTS AND TARGET rankscope)
    rs_add_fuzzer(fuzz_seeded seeded)
endif()
