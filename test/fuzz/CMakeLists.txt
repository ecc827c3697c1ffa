if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    return()
endif()

# add_fuzzer(NAME PATTERN...): fuzz_NAME, from NAME.cpp and the library's sources that it needs, instrumented.
function(add_fuzzer name)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/platform/build.cpp ${ARGN})
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp ${sources})
    set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY .. UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(fuzz_${name} PRIVATE asio_retry::boost)
    target_compile_options(fuzz_${name} PRIVATE -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined)
endfunction()

add_fuzzer(retry_after http/retry_after.cpp support/words.cpp)
add_fuzzer(examples)
if(TARGET asio_retry::url)
    add_fuzzer(url http/url/parse_url.cpp net/address_text.cpp support/escape.cpp support/words.cpp)
    target_link_libraries(fuzz_url PRIVATE Boost::url)
endif()

# Only the parsers are instrumented. The rest comes from the library, whose own copies of them come second and are dropped.
add_fuzzer(settings config/*.cpp support/setting_formats.cpp support/escape.cpp support/quantity_text.cpp support/words.cpp)
target_link_libraries(fuzz_settings PRIVATE asio_retry)
target_link_options(fuzz_settings PRIVATE LINKER:--allow-multiple-definition)
