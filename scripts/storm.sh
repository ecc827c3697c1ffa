# shellcheck shell=bash disable=SC2154
# Sourced by ./run: the studies on virtual time.

# With --quick the rows that take longest are left out, and the figures are drawn in build/storm, and not in docs.
storm() {
    local figures=docs
    if [[ $* == --quick ]]; then
        figures=build/storm
    elif (($# > 0)); then
        die "usage: ./run storm [--quick]"
    fi
    need_build_tools
    need gnuplot gnuplot-nox
    configure release release
    build release storm
    mkdir -p build/storm
    build/release/bench/storm/storm build/storm "$@"
    gnuplot -c bench/storm/plot.gnuplot build/storm "$figures/storm.svg"
    gnuplot -c bench/storm/overload.gnuplot build/storm "$figures/overload.svg"
    echo "Drew $figures/storm.svg and $figures/overload.svg" >&2
}
