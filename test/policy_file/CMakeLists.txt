if(NOT TARGET asio_retry::policy_file)
    return()
endif()

add_suites(policy_file_tests reading.cpp reloading.cpp manual.cpp)
target_link_libraries(policy_file_tests PRIVATE asio_retry::policy_file)

include(../docs/page.cmake)
include_page(policy_file_tests settings)
foreach(language toml text)
    code_blocks(${PROJECT_SOURCE_DIR}/docs/settings.md ${language} block)
    write_if_changed(${CMAKE_CURRENT_BINARY_DIR}/page_${language}.inc "R\"block(${block})block\"\n")
endforeach()
