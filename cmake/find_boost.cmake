# Provides asio_retry::boost, the headers of Boost, and sets asio_retry_boost_version and asio_retry_boost_include_dirs.
# Otherwise it sets asio_retry_boost_problem to the reason. The first of these that exists is used:
#
# 1. Boost's targets, if the enclosing project has them, from find_package or FetchContent.
# 2. The headers in Boost_INCLUDE_DIR, Boost_ROOT or BOOST_ROOT. It is an error if they are not there.
# 3. The headers in CMAKE_PREFIX_PATH, unless Boost_DIR is set.
# 4. Boost's CMake package.
# 5. The headers in the system's directories.
#
# Headers come before the package, because a Boost that is headers alone has none, and the system's would be taken.
block(SCOPE_FOR VARIABLES PROPAGATE asio_retry_boost_problem asio_retry_boost_version asio_retry_boost_include_dirs)
    set(asio_retry_boost_problem "")
    unset(include_dirs)
    set(roots "")
    if(NOT TARGET Boost::headers AND NOT TARGET Boost::asio)
        foreach(root IN ITEMS "${Boost_INCLUDE_DIR}" "${Boost_ROOT}" "${BOOST_ROOT}" "$ENV{Boost_ROOT}" "$ENV{BOOST_ROOT}")
            if(root AND NOT roots)
                set(roots "${root}")
            endif()
        endforeach()
        if(roots)
            file(GLOB versioned_dirs "${roots}/include/boost-*")
            find_path(include_dirs boost/version.hpp PATHS ${roots} ${versioned_dirs} PATH_SUFFIXES include
                      NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
        else()
            if(NOT Boost_DIR)
                find_path(include_dirs boost/version.hpp NO_SYSTEM_ENVIRONMENT_PATH NO_CMAKE_SYSTEM_PATH NO_CACHE)
            endif()
            if(NOT include_dirs)
                find_package(Boost 1.81 CONFIG QUIET)
                find_path(include_dirs boost/version.hpp NO_CACHE)
            endif()
        endif()
    endif()

    # In Boost's source tree each library has its own headers and target, and Boost::headers is empty.
    set(targets "")
    if(TARGET Boost::asio)
        get_target_property(is_installed Boost::asio IMPORTED)
    endif()
    if(TARGET Boost::asio AND NOT is_installed)
        set(targets Boost::asio $<TARGET_NAME_IF_EXISTS:Boost::beast>)
        get_target_property(include_dirs Boost::config SOURCE_DIR)
        string(APPEND include_dirs /include)
    elseif(TARGET Boost::headers)
        set(targets Boost::headers)
        get_target_property(include_dirs Boost::headers INTERFACE_INCLUDE_DIRECTORIES)
        list(TRANSFORM include_dirs REPLACE "^\\$<.*:([A-Z]:/.*|/.*)>$" "\\1") # as Conan writes them
    endif()

    unset(version_header)
    find_file(version_header boost/version.hpp PATHS ${include_dirs} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
    if(version_header)
        file(STRINGS "${version_header}" version REGEX "^#define BOOST_VERSION [0-9]+")
        string(REGEX MATCH "[0-9]+" version "${version}")
        math(EXPR major "0${version} / 100000")
        math(EXPR minor "0${version} / 100 % 1000")
        math(EXPR patch "0${version} % 100")
        set(asio_retry_boost_version ${major}.${minor}.${patch})
        set(asio_retry_boost_include_dirs ${include_dirs})
    endif()

    if(NOT version_header AND targets)
        set(asio_retry_boost_problem "this project's Boost::headers has no headers, and there is no Boost::asio")
    elseif(NOT version_header AND roots)
        set(asio_retry_boost_problem "there is no boost/version.hpp in ${roots}")
    elseif(NOT version_header)
        set(asio_retry_boost_problem "none was found")
    elseif(asio_retry_boost_version VERSION_LESS 1.81)
        set(asio_retry_boost_problem "found ${asio_retry_boost_version} in ${include_dirs}")
    elseif(NOT TARGET asio_retry::boost)
        add_library(asio_retry::boost INTERFACE IMPORTED)
        if(targets)
            target_link_libraries(asio_retry::boost INTERFACE ${targets})
        else()
            target_include_directories(asio_retry::boost INTERFACE ${include_dirs})
        endif()
    endif()
endblock()
