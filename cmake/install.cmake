# Each target is installed with files of its own, which the package's config file finds. So two builds that were
# configured apart, one for each flavour, can be installed in one place.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/asio_retry)
set(templates ${CMAKE_CURRENT_LIST_DIR}/package)

# asio_retry_install(TARGET NAME TEMPLATE <file in package/> [BASE <name>] [NEEDS <words>] [PACKAGES <arguments>...])
function(asio_retry_install target name)
    if(NOT ASIO_RETRY_INSTALL)
        return()
    endif()
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "TEMPLATE;BASE;NEEDS" PACKAGES)
    set(was_built OFF)
    if(TARGET ${target})
        set(was_built ON)
        install(TARGETS ${target} EXPORT ${target})
        install(EXPORT ${target} NAMESPACE asio_retry:: FILE ${name}.cmake DESTINATION ${package_dir}/targets/${name})
    endif()
    set(folder flavours)
    if(arg_BASE)
        set(folder optional)
    endif()
    configure_file(${templates}/${arg_TEMPLATE}.cmake.in package/${name}.cmake @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/package/${name}.cmake DESTINATION ${package_dir}/${folder})
endfunction()

# asio_retry_install_pkg_config(TARGET FLAGS INCLUDE-DIR...). The file names the library's paths relative to itself,
# so the installed tree can be moved.
function(asio_retry_install_pkg_config target flags)
    if(NOT ASIO_RETRY_INSTALL)
        return()
    endif()
    file(RELATIVE_PATH to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    foreach(dir IN LISTS ARGN)
        if(NOT dir IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
            string(APPEND flags " -isystem ${dir}")
        endif()
    endforeach()
    list(TRANSFORM socket_libraries PREPEND " -l")
    string(CONCAT libraries "" ${socket_libraries})
    configure_file(${templates}/library.pc.in ${target}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${target}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

if(ASIO_RETRY_INSTALL)
    install(DIRECTORY include/ TYPE INCLUDE)
    install(DIRECTORY src DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/asio_retry) # for src.hpp

    configure_file(${templates}/config.cmake.in asio_retry-config.cmake @ONLY)
    write_basic_package_version_file(asio_retry-config-version.cmake COMPATIBILITY SameMajorVersion)
    install(FILES ${PROJECT_BINARY_DIR}/asio_retry-config.cmake ${PROJECT_BINARY_DIR}/asio_retry-config-version.cmake
                  ${CMAKE_CURRENT_LIST_DIR}/find_asio.cmake ${CMAKE_CURRENT_LIST_DIR}/find_boost.cmake
                  ${CMAKE_CURRENT_LIST_DIR}/check_compiler.cmake
            DESTINATION ${package_dir})
endif()
