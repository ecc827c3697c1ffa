# The tests run on the first flavour that is built: `library`. Boost.Test comes from Boost's headers for either.
if(NOT with_boost)
    include(../cmake/find_boost.cmake)
    if(asio_retry_boost_problem)
        message(FATAL_ERROR "the tests need Boost.Test from Boost 1.81 or later: ${asio_retry_boost_problem}")
    endif()
endif()

file(GLOB harness_sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER harness_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(harness STATIC ${harness_sources})
target_include_directories(harness PUBLIC support)
target_link_libraries(harness PUBLIC ${library} asio_retry::boost)

add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC harness)

include(precompiled.cmake)

add_custom_target(suites) # the Boost.Test programs
add_custom_target(adapter_suites) # those of them that use real sockets
add_custom_target(tests) # what ./run test builds
add_custom_target(further_tests) # what its --all adds; their tests have the label "further"
add_dependencies(tests installed_libraries)

# One program, and one CTest entry for each of its suites.
function(add_suites program)
    add_executable(${program} ${ARGN})
    target_link_libraries(${program} PRIVATE test_main)
    set_target_properties(${program} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16) # a batch shares Asio's cost
    use_precompiled_headers(${program})
    add_dependencies(suites ${program})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
    set(labels suite ${program})
    if(program MATCHES "policy_file|prometheus|opentelemetry")
        add_dependencies(further_tests ${program})
        list(APPEND labels further)
    else()
        add_dependencies(tests ${program})
    endif()
    if(program MATCHES "network|tls|sweep")
        add_dependencies(adapter_suites ${program})
        list(APPEND labels adapter)
    endif()
    set(suites "")
    foreach(source IN LISTS ARGN)
        file(STRINGS ${source} declarations REGEX "^BOOST_(AUTO|FIXTURE)_TEST_SUITE\\(")
        list(TRANSFORM declarations REPLACE "^[A-Z_]+\\(([a-z0-9_]+).*" "\\1")
        list(APPEND suites ${declarations})
    endforeach()
    list(REMOVE_DUPLICATES suites) # a suite may span files
    foreach(suite IN LISTS suites)
        add_test(NAME ${suite} COMMAND ${program} --run_test=${suite} --report_level=short --log_level=message --no_color_output)
        set_tests_properties(${suite} PROPERTIES LABELS "${labels}" TIMEOUT 600)
    endforeach()
endfunction()

# A program that must exit with 0, and print something that matches the pattern.
function(add_output_test program pattern)
    set(command ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${program}>)
    add_test(NAME ${program} COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${command}" "-DPATTERN=${pattern}"
             -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/expect_output.cmake)
    set_tests_properties(${program} PROPERTIES TIMEOUT 60)
    add_dependencies(tests ${program})
endfunction()

foreach(folder unit explorer threads network sweep)
    file(GLOB_RECURSE ${folder}_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
    if(NOT with_boost)
        list(FILTER ${folder}_sources EXCLUDE REGEX "http|websocket|beast|cobalt|boost|network/(retry_after|nested_requests)")
    endif()
endforeach()
file(GLOB tls_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} network/tls*.cpp)
list(REMOVE_ITEM network_sources ${tls_sources})
if(NOT TARGET asio_retry::url)
    list(REMOVE_ITEM tls_sources network/tls_url.cpp)
endif()
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    list(FILTER network_sources EXCLUDE REGEX threads) # it asks glibc about the heap, and /proc about descriptors
endif()

add_suites(unit_tests ${unit_sources})
add_suites(network_tests ${network_sources})
if(WIN32)
    set_tests_properties(descriptor_exhaustion PROPERTIES DISABLED ON) # there is no limit to lower
endif()
if(NOT TARGET quickstart)
    add_executable(quickstart ../example/quickstart.cpp)
    target_link_libraries(quickstart PRIVATE ${library})
endif()
add_output_test(quickstart "warning:.*reply: hello to you.*deadline_exceeded.*outcome: cancelled.*ticked")
set_tests_properties(quickstart PROPERTIES LABELS quickstart)

# The rest needs Boost.Asio, or Linux.
if(NOT with_boost OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    return()
endif()

if(TARGET asio_retry::policy_file) # without it, the seeded fleets never reload
    target_link_libraries(unit_tests PRIVATE asio_retry::policy_file)
    target_compile_definitions(unit_tests PRIVATE HAS_POLICY_FILE)
endif()

add_suites(explorer ${explorer_sources})
add_suites(thread_tests ${threads_sources})
if(CMAKE_CXX_FLAGS MATCHES "sanitize=.*undefined") # UBSan needs a descriptor to check a virtual call
    set_tests_properties(descriptor_exhaustion PROPERTIES DISABLED ON)
endif()
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread") # it cannot start a thread in the child of a multithreaded process
    set_tests_properties(forked_process PROPERTIES DISABLED ON)
endif()
if(OpenSSL_FOUND)
    add_suites(tls_tests ${tls_sources})
    target_link_libraries(tls_tests PRIVATE OpenSSL::SSL $<TARGET_NAME_IF_EXISTS:asio_retry::url>)
    if(sweep_sources)
        add_suites(sweep ${sweep_sources})
        target_link_libraries(sweep PRIVATE OpenSSL::SSL)
    endif()
    include(docs/snippets.cmake)
else()
    message(WARNING "OpenSSL 3 was not found, so the TLS, manual and interface tests are left out")
endif()

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt" "")
list(REMOVE_ITEM folders consumer) # a project of its own
foreach(folder IN LISTS folders)
    add_subdirectory(${folder})
endforeach()

# The cases that build the library again, or many programs, are in the packages stage of .ci/run.
if(ASIO_RETRY_INSTALL)
    foreach(case find_package pkg_config old_boost old_asio old_compiler boost_root boost_source_tree)
        add_test(NAME consumer/${case}
                 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/consumer/check.sh ${case} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}
                         -DBOOST_ROOT=${asio_retry_boost_include_dirs})
        set_tests_properties(consumer/${case} PROPERTIES LABELS consumer
            ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS};LDFLAGS=${CMAKE_EXE_LINKER_FLAGS}")
    endforeach()
endif()

# Built for real by other tests. Named here so that the linter sees them.
foreach(source consumer/consumer.cpp consumer/one_function.cpp consumer/boundary.cpp consumer/boundary_main.cpp
               consumer/entry_points.cpp docs/readme_server.cpp)
    cmake_path(GET source STEM name)
    add_library(${name}_source OBJECT EXCLUDE_FROM_ALL ${source})
    target_link_libraries(${name}_source PRIVATE asio_retry)
endforeach()
