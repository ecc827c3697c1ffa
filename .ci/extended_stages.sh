# shellcheck shell=bash disable=SC2154
# Sourced by .ci/run: the stages that --all adds. Each installs what it needs, so that it can be run alone.

# Every scenario, the optional targets, GCC's sanitizers on the oldest Boost, and its optimiser on the newest.
stage_exhaustive() {
    need_gateway_libraries
    need_opentelemetry
    configure dev dev "${opentelemetry[@]}"
    build dev {policy_file,prometheus,opentelemetry}_tests # fails if one of them is not offered
    ./run test --all -L 'further|explorer|sweep'
    print_counts dev

    need_example_libraries
    configure asan asan
    build asan explorer adapter_suites
    ASIO_RETRY_SCENARIOS_ONE_IN=4 run_suites asan -L 'adapter|explorer'
    ./run interop --sanitized

    need_boost_191
    configure release release-boost191 "$boost_191"
    build release-boost191 unit_tests network_tests
    run_suites release-boost191 -L 'unit_tests|network_tests|compile'
    ASIO_RETRY_EXHAUSTIVE=1 run_suites release-boost191 -R seeded_fleets
}

# Each way to install or embed the library.
stage_packages() {
    need pkg-config
    need_example_libraries
    need_gateway_libraries
    need_opentelemetry
    need_boost_191
    ./run package
    local case
    for case in deb tar git_url src_hpp_checkout src_hpp_installed; do
        test/consumer/check.sh $case "$PWD" "$PWD/build/release"
    done
    test/consumer/check.sh boost_source_tree_build "$PWD" "$PWD/build/release" "$boost_191/include"
    test/optional_parts/check.sh "$PWD" "${opentelemetry[@]}"
}

run_portable_suites() { run_suites "$1" -L 'unit_tests|network_tests|quickstart'; }

# On the oldest Asio, and on the path for MSVC, whose exception_ptr copies its object.
check_oldest_standalone_asio() {
    need_clang
    need_oldest_asio
    need_openssl
    configure dev asio128 "${clang[@]}" -DASIO_RETRY_BOOST=OFF "-DASIO_INCLUDE_DIR=$oldest_asio" \
        -DCMAKE_CXX_FLAGS=-DASIO_RETRY_DETAIL_COPIES_EXCEPTIONS=1
    build asio128 unit_tests network_tests quickstart all_headers
    run_portable_suites asio128
}

check_newest_standalone_asio() {
    need_newest_asio
    configure dev asio136 -DASIO_RETRY_BOOST=OFF "-DASIO_INCLUDE_DIR=$newest_asio"
    build asio136 installed_libraries quickstart all_headers
    run_suites asio136 -L quickstart
    c++ -std=c++23 -DASIO_RETRY_STANDALONE -Iinclude -isystem "$newest_asio" -M include/asio_retry/src.hpp \
        build/asio136/header_check/all.cpp >build/asio136/included
    if grep /boost/ build/asio136/included; then die "the standalone build includes those Boost headers"; fi

    configure dev dev
    build dev installed_libraries
    test/consumer/check.sh both_flavours "$PWD" "$PWD/build/dev" "$PWD/build/asio136" "-DASIO_INCLUDE_DIR=$newest_asio"

    # src.hpp with libc++, and with min and max as macros.
    need_libcxx
    clang++-22 -std=c++23 -nostdinc++ -isystem "$libcxx_headers" -DASIO_RETRY_STANDALONE -isystem "$newest_asio" \
        '-Dmin(a,b)=a' '-Dmax(a,b)=a' -Iinclude -Wall -Wextra -Wconversion -Werror -fsyntax-only \
        -include asio_retry/src.hpp -x c++ /dev/null
}

check_windows() {
    need_mingw
    configure dev mingw "${mingw[@]}"
    build mingw unit_tests network_tests quickstart all_headers
    scripts/wine.sh build/mingw/test/quickstart.exe # alone, since Wine sets itself up on its first run
    run_portable_suites mingw

    local settings=("${mingw[@]}" -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-O1)
    configure release mingw-dll "${settings[@]}" -DASIO_RETRY_DEVELOPER=OFF -DBUILD_SHARED_LIBS=ON \
        -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=40 -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
    build mingw-dll asio_retry
    test/consumer/check.sh dll "$PWD" "$PWD/build/mingw-dll" "${settings[@]}"
}

check_macos() { # compiled, and neither linked nor run
    need_macos_headers
    need_libcxx
    need_boost_191
    mkdir -p build/macos
    git ls-files 'include/*.hpp' | grep -vE '/detail/|ssl|tls|url|prometheus|opentelemetry' |
        sed -E 's|include/(.*)|#include <\1>|' >build/macos/library.cpp # src.hpp is among them
    local source
    for source in build/macos/library.cpp example/quickstart.cpp; do
        clang++-22 --target=arm64-apple-macos15 -std=c++23 -nostdlibinc -isystem "$libcxx_headers" -idirafter "$macos_headers" \
            -Wall -Wextra -Wconversion -Werror -Iinclude -isystem build/toolchains/boost191/include \
            -c "$source" -o "build/macos/$(basename "$source").o"
    done
}

stage_platforms() {
    check_oldest_standalone_asio
    check_newest_standalone_asio
    check_windows
    check_macos
}

stage_studies() {
    ./run storm --quick
    ./run bench --quick
    configure_companions companions
    build companions bench_cases # only this Boost has cancel_after
    ./run fuzz 10
}
