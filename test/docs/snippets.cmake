include(${CMAKE_CURRENT_LIST_DIR}/blocks.cmake)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/docs)

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} ${PROJECT_SOURCE_DIR}/README.md)
# These need other libraries, and are compiled by the tests of those.
list(FILTER pages EXCLUDE REGEX "/(companions|public-api|servers)\\.md$")
list(FILTER pages EXCLUDE REGEX "/(settings|monitoring)\\.md$") # each is run with its optional target's tests

set(CLIENT ${generated}/readme)
include(${CMAKE_CURRENT_LIST_DIR}/readme.cmake)
add_executable(readme ${CLIENT}/client.cpp ${CMAKE_CURRENT_LIST_DIR}/readme_server.cpp)
add_output_test(readme "attempt 1 failed.*succeeded after.*connected to 127.0.0.1:")
add_executable(readme_uses ${CMAKE_CURRENT_LIST_DIR}/readme_uses.cpp)
target_include_directories(readme_uses PRIVATE ${CLIENT})
add_output_test(readme_uses "sockets: passed.*servers: passed.*pipelines: passed")

# The tutorial is compiled with nothing but its own text, so the includes that it lists must suffice.
list(REMOVE_ITEM pages ${PROJECT_SOURCE_DIR}/docs/tutorial.md)
code_blocks(${PROJECT_SOURCE_DIR}/docs/tutorial.md cpp code)
write_if_changed(${generated}/tutorial.cpp "${code}")
add_library(tutorial OBJECT ${generated}/tutorial.cpp)

# The other pages follow prelude.hpp, in one namespace for each page. recipes.cpp includes and runs them.
set(all "")
foreach(page IN LISTS pages)
    code_blocks(${page} cpp code)
    cmake_path(GET page STEM name)
    string(MAKE_C_IDENTIFIER page_${name} name)
    if(code MATCHES "struct asio_retry::result_traits") # a specialisation must be outside other namespaces
        string(APPEND all "${code}")
    else()
        string(APPEND all "namespace ${name} {\n${code}}\n")
    endif()
endforeach()
foreach(name circuit_breaker replicas) # for worked_examples.hpp
    code_blocks(${PROJECT_SOURCE_DIR}/docs/${name}.md text output "Worked example")
    string(APPEND all "namespace page_${name} {\nconstexpr std::string_view documented_output = R\"(${output})\";\n}\n")
endforeach()
write_if_changed(${generated}/pages.hpp "#pragma once\n// NOLINTBEGIN\n${all}// NOLINTEND\n")
add_executable(snippets ${CMAKE_CURRENT_LIST_DIR}/recipes.cpp $<TARGET_OBJECTS:test_main>)
target_include_directories(snippets PRIVATE ${generated})
target_link_libraries(snippets PRIVATE OpenSSL::SSL)
use_precompiled_headers(snippets)
add_test(NAME snippets COMMAND snippets --report_level=short --no_color_output)
set_tests_properties(snippets PROPERTIES TIMEOUT 120)

foreach(target readme readme_uses tutorial snippets)
    target_link_libraries(${target} PRIVATE asio_retry)
    add_dependencies(tests ${target})
endforeach()
set_target_properties(readme tutorial PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
