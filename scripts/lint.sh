# shellcheck shell=bash disable=SC2154
# Sourced by ./run: clang-tidy, on all the code or on some files.

need_lint_tools() {
    need_build_tools
    need_clang
    need clang-tidy-22
    need_example_libraries
    need_gateway_libraries
    need_opentelemetry
    need_benchmark
}

units_in() { sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' "build/$1/compile_commands.json"; }

# The unit that includes a source file, or else the file itself.
unit_of() {
    local unit
    for unit in "${units[@]}"; do
        if grep -qF "\"$1\"" "$unit"; then echo "$unit" && return; fi
    done
    echo "$1"
}

# lint [FILE...]
lint() {
    local file files=() units
    for file; do
        [[ $file == /* ]] || file=$caller_directory/$file
        [[ -f $file ]] || die "there is no file $file"
        files+=("$(realpath --no-symlinks "$file")")
    done

    need_lint_tools
    # As a unity build, because walking Asio is most of the cost.
    local settings=("${clang[@]}" -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=32
        -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON)
    configure dev lint "${settings[@]}" "${opentelemetry[@]}"
    mapfile -t units < <(units_in lint)
    if [[ $# == 0 || ${files[*]} == */test/companions/* ]]; then
        configure_companions lint-companions "${settings[@]}"
        mapfile -t -O "${#units[@]}" units < <(units_in lint-companions | grep -F /test/companions/)
    fi
    if (($#)); then mapfile -t units < <(for file in "${files[@]}"; do unit_of "$file"; done | sort -u); fi

    printf '%s\0' "${units[@]}" | xargs -0 -n 1 -P "$jobs" scripts/tidy.sh || die "clang-tidy found fault"
    echo "clang-tidy found nothing in ${#units[@]} units."
}
