# Sets asio_retry_compiler_problem to an error message if the C++ compiler is an older GCC or Clang than is required.
set(asio_retry_compiler_problem "")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
    set(asio_retry_compiler_problem "GCC")
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 22)
    set(asio_retry_compiler_problem "Clang")
endif()
if(asio_retry_compiler_problem)
    string(CONCAT asio_retry_compiler_problem "asio-retry requires GCC 16 or Clang 22: found ${asio_retry_compiler_problem} "
           "${CMAKE_CXX_COMPILER_VERSION} at ${CMAKE_CXX_COMPILER}. Set CXX to a newer compiler, in a new build directory.")
endif()
