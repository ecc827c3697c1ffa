#!/usr/bin/env bash
# check.sh CASE SOURCE-DIR BUILD-DIR [CMAKE-ARGUMENT...]: uses the library as a user would, outside the checkout.
set -euo pipefail
case=$1 source=$2 build=$3
shift 3

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$source/test/consumer" project

install_and_move() {
    cmake --install "$build" --prefix "$work/installed"
    mv installed moved
}

build_and_run() {
    cmake -S project -B build "$@"
    cmake --build build --parallel 2
    build/consumer
}

# use_package PREFIX [CMAKE-ARGUMENT...]
use_package() {
    local prefix=$1
    shift
    cmake -DCLIENT="$work/client" -P "$source/test/docs/readme.cmake"
    cmake -S client -B client/build "$@" -DCMAKE_PREFIX_PATH="$prefix"
    cmake --build client/build --parallel 2
    client/build/client | grep 'connected to 127.0.0.1'
    client/build/uses
    grep -F "asio_retry_DIR:PATH=$prefix/" client/build/CMakeCache.txt # and not a copy that is installed elsewhere
}

# without_build_system INCLUDE-DIR: the README's client and the whole library, as one file.
without_build_system() {
    cmake -DCLIENT="$work/client" -P "$source/test/docs/readme.cmake"
    { cat client/client.cpp && echo '#include <asio_retry/src.hpp>'; } >main.cpp
    "${CXX:-g++}" -std=c++23 -I "$1" main.cpp client/readme_server.cpp -o program
    ./program | grep 'connected to 127.0.0.1'
}

# Sets flags to what pkg-config gives for the library under this folder.
ask_pkg_config() {
    PKG_CONFIG_PATH=$(dirname "$(find "$1" -name asio_retry.pc)")
    export PKG_CONFIG_PATH
    read -ra flags <<<"$(pkg-config --cflags --libs asio_retry) ${LDFLAGS:-}"
    export LD_LIBRARY_PATH=$(pkg-config --variable=libdir asio_retry)${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# fails_with TEXT COMMAND...
fails_with() {
    local text=$1
    shift
    if "$@" >output 2>&1 || ! tr -s ' \n' ' ' <output | grep -q "$text"; then
        cat output
        echo "expected a failure that says: $text"
        exit 1
    fi
}

case $case in
find_package)
    install_and_move
    build_and_run "$@" -DCMAKE_PREFIX_PATH="$work/moved"
    ;;
pkg_config)
    install_and_move
    ask_pkg_config "$work/moved"
    read -ra build_flags <<<"${CXXFLAGS:-}"
    "${CXX:-c++}" -std=c++20 "${build_flags[@]}" project/consumer.cpp "${flags[@]}" -o consumer
    ./consumer
    project/mismatch.sh few "${flags[@]}"
    ;;
deb)
    dpkg-deb --field "$build"/libasio-retry-dev_*.deb Depends | grep -E '^libboost[0-9]+\.[0-9]+-dev$'
    dpkg-deb --extract "$build"/libasio-retry-dev_*.deb unpacked
    use_package "$work/unpacked/usr" "$@"
    ;;
tar)
    mkdir unpacked
    tar -xf "$build"/asio-retry-*.tar.gz -C unpacked --strip-components=1
    use_package "$work/unpacked" "$@"
    ask_pkg_config "$work/unpacked"
    project/mismatch.sh all "${flags[@]}"
    ;;
git_url)
    # A repository of the working tree, so that what is not yet committed is tested too.
    git init -q -b main repository
    cp -r "$source"/{CMakeLists.txt,cmake,include,src} repository
    git -C repository add .
    git -C repository -c user.name=test -c user.email=test@invalid -c commit.gpgsign=false commit -qm test
    # The README's client is built inside the consumer, where the fetched library takes the place of find_package.
    cmake -DCLIENT="$work/project/client" -P "$source/test/docs/readme.cmake"
    sed -i '/^find_package(asio_retry/d' project/client/CMakeLists.txt
    echo 'add_subdirectory(client)' >>project/CMakeLists.txt
    build_and_run "$@" -DREPOSITORY="file://$work/repository" -DBUILD_SHARED_LIBS=ON -DCMAKE_UNITY_BUILD=ON
    build/client/client | grep 'connected to 127.0.0.1'
    build/client/uses
    project/mismatch.sh few -Irepository/include build/_deps/asio_retry-build/libasio_retry.so
    ;;
both_flavours) # given the standalone build's folder, then the arguments that find its Asio
    cmake --install "$build" --prefix "$work/installed"
    fails_with "asio_retry::standalone is not part of this installed copy" \
        cmake -S project -B refused -DCMAKE_PREFIX_PATH="$work/installed" -DCOMPONENTS=standalone
    build=$1
    shift
    install_and_move
    fails_with "asio_retry::standalone needs the standalone Asio that it was built with" \
        cmake -S project -B refused -DCMAKE_PREFIX_PATH="$work/moved" -DASIO_INCLUDE_DIR="$work"
    cmake -S project -B build "$@" -DCMAKE_PREFIX_PATH="$work/moved" -DCOMPONENTS="asio_retry;standalone"
    cmake --build build --parallel 2 --target boundary
    build/boundary | grep 'standalone Asio passed'
    ;;
dll)
    install_and_move
    cmake -S project -B build "$@" -Dasio_retry_DIR="$work/moved/lib/cmake/asio_retry"
    cmake --build build --parallel 2 --target boundary
    llvm-objdump-22 -p build/boundary.exe | grep 'DLL Name: libasio_retry.dll'
    WINEPATH=$work/moved/bin "$source/scripts/wine.sh" build/boundary.exe | grep 'Boost.Asio passed'
    ;;
src_hpp_checkout) without_build_system "$source/include" ;;
src_hpp_installed)
    install_and_move
    without_build_system "$work/moved/include"
    ;;
old_asio)
    mkdir -p old/asio
    echo '#define ASIO_VERSION 102201 // 1.22.1' >old/asio/version.hpp
    fails_with "needs Asio 1.28 or later: found 1.22" \
        cmake -S "$source" -B build -DASIO_RETRY_STANDALONE=ON -DASIO_ROOT="$work/old"
    ;;
old_boost)
    mkdir -p old/boost
    touch old/boost/config.hpp
    printf '#define BOOST_VERSION 107400\n#define BOOST_LIB_VERSION "1_74"\n' >old/boost/version.hpp
    fails_with "needs Boost 1.81 or later: found 1.74.0" \
        cmake -S "$source" -B build -DASIO_RETRY_BOOST=ON -DBOOST_ROOT="$work/old"
    ;;
old_compiler)
    fails_with "requires GCC 16 or Clang 22: found \(GCC\|Clang\) 15\." \
        cmake -S "$source" -B build "-DCMAKE_CXX_FLAGS=-w -U__GNUC__ -D__GNUC__=15 -U__clang_major__ -D__clang_major__=15"
    ;;
boost_root) # a Boost that is headers alone wins over the system's package
    mkdir -p new/include/boost
    echo '#define BOOST_VERSION 109100' >new/include/boost/version.hpp
    for variable in BOOST_ROOT Boost_ROOT CMAKE_PREFIX_PATH; do
        cmake -S "$source" -B $variable -DASIO_RETRY_DEVELOPER=OFF -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "-D$variable=$work/new"
        grep -qF "$work/new/include" $variable/compile_commands.json
    done
    fails_with "there is no boost/version.hpp in $work/misspelt" \
        cmake -S "$source" -B refused -DASIO_RETRY_BOOST=ON -DBOOST_ROOT="$work/misspelt"
    ;;
boost_source_tree*) # given -DBOOST_ROOT=<the directory that holds boost/>
    cmake -S project/boost_source_tree -B build "-DHEADERS=${1#*=}" "-DASIO_RETRY=$source" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    grep -q 'libs/beast/include.*/asio_retry.dir/' build/compile_commands.json
    if [[ $case == *_build ]]; then cmake --build build --parallel 2 && build/consumer; fi
    ;;
*) exit 2 ;;
esac
