separate_arguments(build_flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
set(compiler ${CMAKE_CXX_COMPILER} ${build_flags} -std=c++20 -I${PROJECT_SOURCE_DIR}/include -I${asio_retry_boost_include_dirs})
set(compile ${compiler} -fsyntax-only ${CMAKE_CURRENT_SOURCE_DIR}/cases.cpp)

# Parsing the library is most of what a case costs, so it is done once. GCC and Clang both look for HEADER.gch.
set(header ${CMAKE_CURRENT_BINARY_DIR}/library.hpp)
file(CONFIGURE OUTPUT ${header} CONTENT "#include <asio_retry.hpp>\n")
add_test(NAME compile/precompile COMMAND ${compiler} -x c++-header ${header} -o ${header}.gch)
set_tests_properties(compile/precompile PROPERTIES LABELS compile FIXTURES_SETUP precompiled)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cases.cpp)
file(STRINGS cases.cpp cases REGEX "CASE_.* // ")
foreach(line IN LISTS cases)
    string(REGEX MATCH "CASE_([a-z_]+).* // (error|first error|silent):? ?(.*)" _ "${line}")
    set(name ${CMAKE_MATCH_1})
    set(kind ${CMAKE_MATCH_2})
    set(text "${CMAKE_MATCH_3}")
    set(flags -DCASE_${name})
    if(NOT name STREQUAL asio_differs AND NOT kind STREQUAL silent)
        # Those left out act on the header itself, or need its pragmas, which GCC forgets once it is precompiled.
        list(APPEND flags -include ${header})
    endif()
    add_test(NAME compile/${name} COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${compile};${flags}" "-DKIND=${kind}"
             "-DTEXT=${text}" -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
    set_tests_properties(compile/${name} PROPERTIES LABELS compile FIXTURES_REQUIRED precompiled)
endforeach()
