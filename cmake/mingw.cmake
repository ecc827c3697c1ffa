# Builds for 64-bit Windows with Clang 22, and runs the tests under Wine: cmake --toolchain cmake/mingw.cmake
# MinGW-w64's headers and libstdc++ come from the package that need_mingw installs, in scripts/setup.sh.
cmake_path(SET mingw NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/toolchains/mingw)
set(target x86_64-w64-mingw32)
file(GLOB gcc_runtime ${mingw}/lib/gcc/${target}/*)

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_CXX_COMPILER_TARGET ${target})
set(CMAKE_RC_COMPILER llvm-windres-22)
set(CMAKE_SYSROOT ${mingw}/${target}/sysroot/usr)
# That libstdc++ was built with emulated thread-local storage.
set(CMAKE_CXX_FLAGS_INIT "-femulated-tls -nostdinc++ -isystem ${gcc_runtime}/include/c++ -isystem ${gcc_runtime}/include/c++/${target}")
foreach(kind EXE SHARED)
    set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -L${gcc_runtime} -B${gcc_runtime} -L${mingw}/${target}/lib")
endforeach()

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(CMAKE_CROSSCOMPILING_EMULATOR ${CMAKE_CURRENT_LIST_DIR}/../scripts/wine.sh)
