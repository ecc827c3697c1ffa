add_library(bench_cases OBJECT cases.cpp http_cases.cpp interface_cases.cpp tcp_cases.cpp)
target_link_libraries(bench_cases PUBLIC asio_retry)
if(TARGET asio_retry::prometheus)
    target_link_libraries(bench_cases PUBLIC asio_retry::prometheus)
    target_compile_definitions(bench_cases PRIVATE WITH_PROMETHEUS)
endif()

find_package(benchmark QUIET)
if(benchmark_FOUND)
    add_executable(bench_speed speed.cpp)
    target_link_libraries(bench_speed PRIVATE bench_cases benchmark::benchmark)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux) # it asks glibc about the heap
    add_executable(bench_memory memory.cpp)
    target_link_libraries(bench_memory PRIVATE bench_cases)
    add_executable(bench_stages stages.cpp)
    target_link_libraries(bench_stages PRIVATE asio_retry)
endif()

find_package(CURL QUIET)
if(CURL_FOUND AND CMAKE_SYSTEM_NAME STREQUAL Linux)
    add_executable(bench_curl against_curl.cpp)
    target_link_libraries(bench_curl PRIVATE asio_retry CURL::libcurl)
endif()

add_subdirectory(storm)

# Compiled for real by report.py. Named here so that the linter sees it.
add_library(compile_time OBJECT EXCLUDE_FROM_ALL compile_time.cpp)
target_compile_definitions(compile_time PRIVATE WITH_LIBRARY)
target_link_libraries(compile_time PRIVATE asio_retry)
