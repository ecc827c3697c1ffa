include(../docs/blocks.cmake)

# The recipes of docs/public-api.md, and the HTTP test of docs/testing.md.
find_package(ZLIB QUIET)
if(TARGET asio_retry::url AND ZLIB_FOUND)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
                 ${PROJECT_SOURCE_DIR}/docs/public-api.md ${PROJECT_SOURCE_DIR}/docs/testing.md)
    code_blocks(${PROJECT_SOURCE_DIR}/docs/public-api.md cpp recipes)
    code_blocks(${PROJECT_SOURCE_DIR}/docs/testing.md cpp unit_test "HTTP without sockets")
    write_if_changed(${CMAKE_CURRENT_BINARY_DIR}/api_recipes.hpp "// NOLINTBEGIN\n${recipes}${unit_test}// NOLINTEND\n")
    add_executable(api_recipes EXCLUDE_FROM_ALL api_recipes.cpp)
    set_target_properties(api_recipes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/example)
    target_include_directories(api_recipes PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(api_recipes PRIVATE asio_retry::url Boost::url ZLIB::ZLIB)
endif()

# The server of docs/servers.md. The tests find it beside the examples.
if(TARGET asio_retry::opentelemetry)
    find_package(opentelemetry-cpp QUIET COMPONENTS sdk)
endif()
if(NOT TARGET opentelemetry-cpp::trace)
    return()
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/servers.md)
code_blocks(${PROJECT_SOURCE_DIR}/docs/servers.md cpp code)
# So that the tests can also run it with Asio's operators: see order_operators.hpp.
foreach(call "retry::when_all(look_up" "pay(shop.bank, incoming.body(), price)")
    string(FIND "${code}" "co_await ${call}" offset)
    if(offset EQUAL -1)
        message(FATAL_ERROR "docs/servers.md must contain: co_await ${call}")
    endif()
endforeach()
string(REPLACE "retry::when_all(look_up" "join_lookups(look_up" code "${code}")
string(REPLACE "pay(shop.bank, incoming.body(), price)" "race_payment(pay(shop.bank, incoming.body(), price))" code "${code}")
write_if_changed(${CMAKE_CURRENT_BINARY_DIR}/servers.hpp "// NOLINTBEGIN\n${code}// NOLINTEND\n")

add_executable(order_service EXCLUDE_FROM_ALL order_service.cpp)
set_target_properties(order_service PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/example)
target_include_directories(order_service PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(order_service PRIVATE asio_retry::opentelemetry opentelemetry-cpp::trace)
