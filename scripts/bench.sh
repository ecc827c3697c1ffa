# shellcheck shell=bash disable=SC2154
# Sourced by ./run: the benchmarks.

# bench_gateway proxies|overload [--quick]
bench_gateway() {
    need_build_tools
    need_example_libraries
    need python3
    need nginx nginx-light
    need wrk
    if [[ $1 == proxies ]]; then need haproxy; fi
    configure release release
    build release gateway
    python3 -B "bench/proxies/$1.py" build/release/example/gateway "${@:2}"
}

# bench_orders [--quick]
bench_orders() {
    need_opentelemetry
    configure release release "${opentelemetry[@]}"
    build release order_service
    EXAMPLES=$PWD/build/release/example PYTHONPATH=test/interop python3 -B bench/proxies/orders.py "$@"
}

bench() {
    if [[ ${1:-} == proxies || ${1:-} == overload ]]; then
        bench_gateway "$@"
        if [[ $1 == overload ]]; then bench_orders "${@:2}"; fi
        return
    fi
    need_build_tools
    need python3
    need valgrind
    need gnuplot gnuplot-nox
    need_benchmark
    cmake_finds CURL || install_packages libcurl libcurl4-openssl-dev
    local builds=(build/release)
    configure release release
    build release bench_speed bench_memory bench_stages bench_curl
    if [[ $* == --quick ]]; then
        echo "The cancel_after row is left out: it needs a second build." >&2
    elif have micromamba; then
        need_boost_191
        configure release release-boost191 "$boost_191"
        build release-boost191 bench_speed bench_memory
        builds+=(build/release-boost191)
    else
        echo "The cancel_after row is left out: it gets its newer Boost through micromamba." >&2
    fi
    python3 bench/report.py "${builds[@]}" "$@"
    local figure=docs/ratios.svg
    if [[ $* == --quick ]]; then figure=build/release/ratios.svg; fi
    gnuplot -c bench/ratios.gnuplot build/release/ratios.tsv $figure
    echo "Drew $figure" >&2
}
