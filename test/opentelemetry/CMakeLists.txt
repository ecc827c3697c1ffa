if(TARGET asio_retry::opentelemetry)
    find_package(opentelemetry-cpp QUIET COMPONENTS sdk exporters_in_memory)
endif()
if(NOT TARGET opentelemetry-cpp::in_memory_span_exporter)
    return()
endif()

add_suites(opentelemetry_tests repeated_fields.cpp spans.cpp)
target_link_libraries(opentelemetry_tests PRIVATE asio_retry::opentelemetry opentelemetry-cpp::in_memory_span_exporter)

include(../docs/page.cmake)
include_page(opentelemetry_tests monitoring Traces)
