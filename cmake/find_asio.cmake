# Provides asio_retry::asio, the headers of standalone Asio, or says in asio_retry_asio_problem why it cannot. It takes
# a package manager's target asio::asio if there is one, and otherwise looks in ASIO_ROOT and the usual places.
set(asio_retry_asio_problem "")
if(TARGET asio_retry::asio)
    return()
elseif(TARGET asio::asio)
    add_library(asio_retry::asio INTERFACE IMPORTED)
    target_link_libraries(asio_retry::asio INTERFACE asio::asio)
    return()
endif()

find_path(ASIO_INCLUDE_DIR asio/version.hpp HINTS ${ASIO_ROOT} ENV ASIO_ROOT PATH_SUFFIXES include asio/include)
if(NOT EXISTS "${ASIO_INCLUDE_DIR}/asio/version.hpp")
    set(asio_retry_asio_problem "none was found")
    return()
endif()

file(STRINGS ${ASIO_INCLUDE_DIR}/asio/version.hpp asio_retry_asio_version REGEX "^#define ASIO_VERSION [0-9]+")
string(REGEX MATCH "[0-9]+" asio_retry_asio_version "${asio_retry_asio_version}")
if(NOT asio_retry_asio_version GREATER_EQUAL 102800)
    math(EXPR asio_retry_asio_version "0${asio_retry_asio_version} / 100 % 1000")
    set(asio_retry_asio_problem "found 1.${asio_retry_asio_version} in ${ASIO_INCLUDE_DIR}")
    unset(ASIO_INCLUDE_DIR CACHE) # so that the next run looks again
    return()
endif()

add_library(asio_retry::asio INTERFACE IMPORTED)
target_include_directories(asio_retry::asio INTERFACE ${ASIO_INCLUDE_DIR})
