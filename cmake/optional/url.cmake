# It needs the HTTP client, and the Boost.URL of the same Boost.
if(NOT with_boost OR (TARGET Boost::asio AND NOT TARGET Boost::beast))
    set_property(DIRECTORY APPEND PROPERTY asio_retry_left_out url)
    return()
endif()

block(SCOPE_FOR VARIABLES)
    set(flavours asio_retry)
    set(packages "OpenSSL 3")
    if(NOT TARGET boost_url) # which Boost's source tree defines
        list(APPEND packages "boost_url ${asio_retry_boost_version} EXACT CONFIG")
        list(TRANSFORM asio_retry_boost_include_dirs APPEND /.. OUTPUT_VARIABLE boost_prefixes)
        list(APPEND CMAKE_PREFIX_PATH ${boost_prefixes})
    endif()
    asio_retry_optional(url PACKAGES ${packages} NEEDS "Boost.URL and OpenSSL 3 (Debian: libboost-url1.81-dev, libssl-dev)"
                        PUBLIC OpenSSL::SSL PRIVATE Boost::url)
endblock()
