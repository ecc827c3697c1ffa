# Writes the README's programs and their CMakeLists.txt into the folder CLIENT. Also a script: cmake -DCLIENT=DIR -P readme.cmake
cmake_policy(VERSION 4.4)
include(${CMAKE_CURRENT_LIST_DIR}/blocks.cmake)
cmake_path(SET readme NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../README.md)

# The program is the first block. The one change: it connects to the port of readme_server.cpp.
code_blocks(${readme} cpp readme_blocks)
string(FIND "${readme_blocks}" "\n#line " end)
string(SUBSTRING "${readme_blocks}" 0 ${end} program)
string(REGEX MATCHALL "connect_tcp\\([^)]*\\)" connections "${program}")
list(LENGTH connections count)
if(NOT count EQUAL 1)
    message(FATAL_ERROR "the README's program must call connect_tcp once, for the test to redirect it")
endif()
string(REPLACE "${connections}" "connect_tcp(\"127.0.0.1\", readme_port())" program "${program}")
write_if_changed(${CLIENT}/client.cpp "const char* readme_port();\n${program}\n")
file(COPY ${CMAKE_CURRENT_LIST_DIR}/readme_server.cpp DESTINATION ${CLIENT})

# The blocks for the three uses follow that program, and readme_uses.cpp runs them.
string(REPLACE "int main(" "int first_program(" uses "${readme_blocks}")
string(REPLACE "\"prices.svc\", \"7000\"" "\"127.0.0.1\", prices_port()" uses "${uses}")
write_if_changed(${CLIENT}/readme_uses.hpp "const char* prices_port();\n// NOLINTBEGIN\n${uses}// NOLINTEND\n")
file(COPY ${CMAKE_CURRENT_LIST_DIR}/readme_uses.cpp DESTINATION ${CLIENT})

code_blocks(${readme} cmake project)
write_if_changed(${CLIENT}/CMakeLists.txt "${project}target_sources(client PRIVATE readme_server.cpp)
add_executable(uses readme_uses.cpp)
target_link_libraries(uses PRIVATE asio_retry::asio_retry)
")
