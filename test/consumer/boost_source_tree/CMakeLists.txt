# A project that has Boost from FetchContent. Boost is a stand-in with the targets of its source tree: Boost::headers
# is empty, each library has an include directory of its own, and none is in an export set.
cmake_minimum_required(VERSION 4.4)
project(consumer CXX)

set(boost ${PROJECT_BINARY_DIR}/boost)
foreach(name headers config asio beast)
    file(MAKE_DIRECTORY ${boost}/libs/${name}/include)
    file(WRITE ${boost}/libs/${name}/CMakeLists.txt "add_library(boost_${name} INTERFACE)
        add_library(Boost::${name} ALIAS boost_${name})
        target_include_directories(boost_${name} INTERFACE include)")
    add_subdirectory(${boost}/libs/${name} ${boost}/build/${name})
endforeach()
file(CREATE_LINK ${HEADERS}/boost ${boost}/libs/config/include/boost SYMBOLIC)
target_link_libraries(boost_asio INTERFACE Boost::config)
target_link_libraries(boost_beast INTERFACE Boost::asio)

add_subdirectory(${ASIO_RETRY} asio_retry)
add_executable(consumer ../consumer.cpp)
target_link_libraries(consumer PRIVATE asio_retry::asio_retry)
