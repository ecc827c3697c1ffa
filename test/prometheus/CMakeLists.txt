if(NOT TARGET asio_retry::prometheus OR NOT TARGET prometheus-cpp::pull)
    return()
endif()

add_suites(prometheus_tests metrics.cpp manual.cpp)
target_link_libraries(prometheus_tests PRIVATE asio_retry::prometheus prometheus-cpp::pull)

include(../docs/page.cmake)
include_page(prometheus_tests monitoring Metrics)
