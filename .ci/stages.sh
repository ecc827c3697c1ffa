# shellcheck shell=bash disable=SC2154
# Sourced by .ci/run: the stages for every change. Each installs what it needs, so that it can be run alone.

print_counts() { grep -hE 'schedules ran|runs were made|calls; heap' "build/$1/Testing/Temporary/LastTest.log" || true; }

# run_suites DIRECTORY [CTEST-ARGUMENT...]
# The suite self_connection makes thousands of connections until Linux reuses a port, so only ./run test runs it.
run_suites() {
    ctest --test-dir "build/$1" --output-on-failure --no-tests=error --parallel "$jobs" -E self_connection "${@:2}"
    print_counts "$1"
}

download_conda_packages() {
    need_boost_191
    need_opentelemetry
    need_companions_boost
    need_oldest_asio
    need_newest_asio
}

# What the parallel stages would install, so that none configures a build while another is adding a package.
install_debian_packages() {
    need_interop_servers
    need_companion_packages
    need_lint_tools
    need_libcxx
}

stage_format() {
    need clang-format-22
    git ls-files '*.cpp' '*.hpp' | xargs clang-format-22 --dry-run --Werror
    need python3
    need shellcheck
    need_ruff
    scripts/lint_scripts.sh "$ruff"
    scripts/check_layers.py
    scripts/check_portability.py
}

stage_docs() { ./run docs; }

stage_test() { ./run test; }

stage_interop() { ./run interop; }

stage_lint() { ./run lint; }

stage_asan() { # and UBSan, with Clang, libc++ and the newest Boost
    need_libcxx "$(cmake --preset asan -N | sed -n 's/^ *CMAKE_CXX_FLAGS="\(.*\)"/\1/p')"
    need_boost_191
    need_openssl
    need_gateway_libraries
    configure asan libcxx-asan "${libcxx[@]}" "$boost_191" \
        -DCMAKE_DISABLE_FIND_PACKAGE_prometheus-cpp=ON # Debian builds it on libstdc++
    build libcxx-asan suites quickstart
    ASIO_RETRY_SCENARIOS_ONE_IN=6 ASIO_RETRY_SOAK_CALLS=20000 run_suites libcxx-asan -L 'suite|quickstart'
}

stage_tsan() {
    need_clang
    need_openssl
    need_opentelemetry
    need wrk
    configure tsan clang-tsan "${clang[@]}" "${opentelemetry[@]}"
    build clang-tsan thread_tests network_tests tls_tests order_service
    run_suites clang-tsan -L 'thread_tests|network_tests|tls_tests'
    SANITIZED=1 interop_tests clang-tsan --pattern test_orders.py
}

# On standalone Asio. unit_tests runs the same checks on the oldest and the newest Boost.
check_asio_internals() {
    need_oldest_asio
    need_newest_asio
    local directory=build/asio_internals asio
    local compile=(c++ -std=c++23 -Wall -Wextra -Wconversion -Werror -Wno-subobject-linkage -DASIO_RETRY_STANDALONE
        -Iinclude -Itest/support)
    mkdir -p $directory
    printf '#include "../../%s"\n' src/platform/*.cpp test/unit/platform/asio_internals.cpp >$directory/all.cpp
    for asio in "$oldest_asio" "$newest_asio"; do
        "${compile[@]}" -isystem "$asio" $directory/all.cpp build/dev/test/CMakeFiles/test_main.dir/support/main.cpp.o \
            -pthread -o $directory/tests
        $directory/tests --report_level=short --no_color_output
    done
}

stage_headers() {
    need_example_libraries
    need_gateway_libraries
    need_opentelemetry
    configure dev dev "${opentelemetry[@]}"
    build dev header_check all_headers test_main

    # With a user's flags, and none of the project's. Only the optimiser reports -Wmismatched-new-delete.
    local standard compile=(c++ -O2 -Wall -Wextra -Werror -Iinclude test/consumer/entry_points.cpp)
    "${compile[@]}" -std=c++20 -c -o /dev/null
    for standard in 23 26; do "${compile[@]}" -std=c++$standard -fsyntax-only; done

    check_asio_internals
}
