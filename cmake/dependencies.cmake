# Sets with_boost and with_standalone to whether each flavour is built, or stops with the reason.
find_package(Threads REQUIRED)

set(with_boost OFF)
if(ASIO_RETRY_BOOST)
    include(${CMAKE_CURRENT_LIST_DIR}/find_boost.cmake)
    if(NOT asio_retry_boost_problem)
        set(with_boost ON)
    endif()
endif()

set(with_standalone OFF)
if(ASIO_RETRY_STANDALONE)
    include(${CMAKE_CURRENT_LIST_DIR}/find_asio.cmake)
    if(TARGET asio_retry::asio)
        set(with_standalone ON)
    elseif(NOT ASIO_RETRY_STANDALONE STREQUAL "AUTO" OR NOT ASIO_RETRY_BOOST)
        message(FATAL_ERROR "asio_retry::standalone needs Asio 1.28 or later: ${asio_retry_asio_problem}. "
                            "Set ASIO_ROOT to one.")
    endif()
endif()

if(ASIO_RETRY_BOOST AND NOT with_boost AND NOT (ASIO_RETRY_BOOST STREQUAL "AUTO" AND with_standalone))
    message(FATAL_ERROR "asio-retry needs Boost 1.81 or later: ${asio_retry_boost_problem}. On Debian 12 install "
                        "libboost1.81-dev; elsewhere install a newer Boost, or set BOOST_ROOT to one. To use standalone "
                        "Asio 1.28 or later instead, set ASIO_ROOT.")
elseif(NOT with_boost AND NOT with_standalone)
    message(FATAL_ERROR "ASIO_RETRY_BOOST and ASIO_RETRY_STANDALONE are both off, which leaves nothing to build")
endif()
