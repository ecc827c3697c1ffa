include(${CMAKE_CURRENT_LIST_DIR}/blocks.cmake)

# Gives `target` the C++ blocks of docs/NAME.md as "page.hpp", or those of one section. For a page that needs an optional target.
function(include_page target name)
    set(page ${PROJECT_SOURCE_DIR}/docs/${name}.md)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
    code_blocks(${page} cpp code ${ARGN})
    write_if_changed(${CMAKE_CURRENT_BINARY_DIR}/page.hpp "// NOLINTBEGIN\nnamespace page {\n${code}}\n// NOLINTEND\n")
    target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
