#!/usr/bin/env bash
# mismatch.sh few|all COMPILER-ARGUMENT...: builds programs whose settings differ from the library's. The arguments
# select the library. Each program must run, or fail to link with the name of the setting.
set -euo pipefail
extent=$1
shift
library=("$@")
program=$(dirname "${BASH_SOURCE[0]}")/one_function.cpp
read -ra library_flags <<<"${CXXFLAGS:-}"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# With every option that lets the compiler and the linker drop what is unused.
build() {
    "${CXX:-c++}" -std=c++20 "${library_flags[@]}" -O2 -ffunction-sections -fdata-sections -Wl,--gc-sections \
        -Wl,--as-needed "$@" "$program" "${library[@]}" -o "$work/program"
}

works() {
    build "$@"
    "$work/program"
    echo "works: $*"
}

# refused 'SETTING...' FLAG...
refused() {
    local settings=$1 setting flag
    shift
    for flag; do
        if [[ " ${library_flags[*]} " == *" $flag "* ]]; then
            echo "skipped, since the library has it too: $flag"
            return
        fi
    done
    if build "$@" 2>"$work/output"; then echo "it linked" >"$work/output"; fi
    for setting in $settings; do
        if ! grep -q "undefined.*rebuild_asio_retry_with_this_$setting(" "$work/output"; then
            cat "$work/output"
            echo "expected the linker to name $setting, given $*"
            exit 1
        fi
    done
    echo "refused: $*"
}

refused 'epoll spin_reactor perfetto_handler_tracking' -DBOOST_ASIO_{DISABLE_EPOLL,ENABLE_SPIN_REACTOR,PERFETTO_HANDLER_TRACKING}
refused glibcxx_debug -D_GLIBCXX_DEBUG -DPOLICY_ONLY
[[ $extent == all ]] || exit 0

works
works -DBOOST_ASIO_DISABLE_EPOLL -DPOLICY_ONLY
works -D_GLIBCXX_ASSERTIONS -DNDEBUG -DBOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE=2 -DBOOST_ASIO_NO_TS_EXECUTORS

mkdir "$work/boost"
echo '#define BOOST_VERSION 999900' >"$work/boost/version.hpp"
refused boost_version -I"$work"
refused boost_version -I"$work" -DPOLICY_ONLY
refused string_abi -D_GLIBCXX_USE_CXX11_ABI=0 -DPOLICY_ONLY
refused 'glibcxx_debug buffer_debugging' -D_GLIBCXX_DEBUG
refused recycling_cache_size -DBOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE=8 -flto
refused 'frame_recycling small_block_recycling' -DBOOST_ASIO_DISABLE_{AWAITABLE_FRAME,SMALL_BLOCK}_RECYCLING
refused aligned_alloc -DBOOST_ASIO_DISABLE_{STD_ALIGNED_ALLOC,BOOST_ALIGN}
refused 'eventfd thread_keyword visibility' -DBOOST_ASIO_DISABLE_{EVENTFD,THREAD_KEYWORD_EXTENSION,VISIBILITY}
refused futex -DBOOST_ASIO_HAS_FUTEX
refused threads -DBOOST_ASIO_DISABLE_THREADS
refused handler_tracking -DBOOST_ASIO_ENABLE_HANDLER_TRACKING
refused ts_executor -DBOOST_ASIO_USE_TS_EXECUTOR_AS_DEFAULT
refused rtti -DBOOST_ASIO_NO_TYPEID
