# The parts that need a further library. Each has a file in optional/, which calls
#
#   asio_retry_optional(NAME PACKAGES "<find_package's arguments>"... NEEDS <the dependency, in words>
#                       [PUBLIC <target>...] [PRIVATE <target>...] [HEADERS_OF <target>...] [DEFINITIONS <macro>...])
#
# Where the packages are found, that gives asio_retry::NAME and asio_retry::standalone_NAME, for the flavours being
# built. They are compiled from src/*/NAME, or are headers alone if there is no such folder. HEADERS_OF is for a
# dependency that is compiled in, and that users so do not need. DEFINITIONS are private.
function(asio_retry_optional name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" NEEDS "PACKAGES;PUBLIC;PRIVATE;HEADERS_OF;DEFINITIONS")
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.cpp)
    list(FILTER sources INCLUDE REGEX "/src/[a-z]+/${name}/[^/]+$")

    set(is_found ON)
    foreach(arguments IN LISTS arg_PACKAGES)
        separate_arguments(arguments)
        list(GET arguments 0 package)
        find_package(${arguments} QUIET)
        if(NOT ${package}_FOUND)
            set(is_found OFF)
        endif()
    endforeach()
    if(NOT is_found)
        message(STATUS "asio_retry::${name} is left out: it needs ${arg_NEEDS}")
        set_property(DIRECTORY APPEND PROPERTY asio_retry_left_out ${name})
    endif()
    if(NOT arg_PUBLIC AND NOT arg_PRIVATE)
        set(arg_PACKAGES "")
    endif()

    foreach(flavour IN LISTS flavours)
        set(target ${flavour}_${name})
        string(REGEX REPLACE "^asio_retry_" "" public_name ${target})
        if(NOT sources) # it is installed even so, since the user's machine may have the dependency
            add_library(${target} INTERFACE)
            set_target_properties(${target} PROPERTIES EXPORT_NAME ${public_name})
            target_link_libraries(${target} INTERFACE ${flavour} ${arg_PUBLIC})
            if(is_found)
                add_library(asio_retry::${public_name} ALIAS ${target})
            endif()
        elseif(is_found)
            get_target_property(type ${flavour} TYPE)
            string(REPLACE _LIBRARY "" type ${type})
            asio_retry_library(${target} ${public_name} ${type} ${sources})
            target_link_libraries(${target} PUBLIC ${flavour} ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
            target_compile_definitions(${target} PRIVATE ${arg_DEFINITIONS})
            foreach(dependency IN LISTS arg_HEADERS_OF)
                target_include_directories(${target} SYSTEM PRIVATE
                    $<TARGET_PROPERTY:${dependency},INTERFACE_INCLUDE_DIRECTORIES>)
            endforeach()
        endif()
        get_target_property(base ${flavour} EXPORT_NAME)
        asio_retry_install(${target} ${public_name} TEMPLATE optional BASE ${base} NEEDS "${arg_NEEDS}" PACKAGES ${arg_PACKAGES})
    endforeach()
endfunction()

file(GLOB parts CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/optional/*.cmake)
foreach(part IN LISTS parts)
    include(${part})
endforeach()
