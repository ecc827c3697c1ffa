# cpack makes a .tar.gz that can be unpacked anywhere, and a .deb.
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME asio-retry)
set(CPACK_PACKAGE_CONTACT "The asio-retry maintainers")
set(CPACK_PACKAGE_DESCRIPTION "The headers, the compiled library, and its CMake and pkg-config files.")
set(CPACK_PACKAGE_FILE_NAME asio-retry-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})

set(CPACK_DEBIAN_PACKAGE_NAME libasio-retry-dev)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
# A program must use the Boost that the library was built with.
string(REGEX REPLACE "^([0-9]+\\.[0-9]+).*" "libboost\\1-dev" CPACK_DEBIAN_PACKAGE_DEPENDS "${asio_retry_boost_version}")

include(CPack)
