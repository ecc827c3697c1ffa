#!/usr/bin/env bash
# check.sh SOURCE-DIR CMAKE-ARGUMENT: an installed copy offers each optional target where its dependency is found, and
# says what is missing where it is not. The argument finds opentelemetry-cpp.
set -euo pipefail
source=$1
with_all=("$2")
with_none=(-DCMAKE_DISABLE_FIND_PACKAGE_{tomlplusplus,prometheus-cpp,opentelemetry-cpp,boost_url}"=ON")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

mkdir project
cat >project/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 4.4)
project(user CXX)
find_package(asio_retry REQUIRED COMPONENTS ${PARTS})
foreach(part IN LISTS PARTS)
    add_executable(${part} ${API}/${part}.cpp)
    target_link_libraries(${part} PRIVATE asio_retry::${part})
endforeach()
END

# install_library PREFIX CMAKE-ARGUMENT...
install_library() {
    local prefix=$1
    shift
    cmake -S "$source" -B library -G Ninja -U 'CMAKE_DISABLE_FIND_PACKAGE_*' -DASIO_RETRY_DEVELOPER=OFF \
        -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=32 "$@" >/dev/null
    cmake --build library --parallel 2 >&2
    cmake --install library --prefix "$work/$prefix" >/dev/null
}

# configure_user PREFIX PARTS CMAKE-ARGUMENT...
configure_user() {
    local prefix=$1 parts=$2
    shift 2
    rm -f user/CMakeCache.txt
    cmake -S project -B user -G Ninja "-DCMAKE_PREFIX_PATH=$work/$prefix" "-DPARTS=$parts" "-DAPI=$source/test/api" "$@"
}

# is_refused TEXT PREFIX PART CMAKE-ARGUMENT...
is_refused() {
    local text=$1
    shift
    if configure_user "$@" >/dev/null 2>errors || ! tr -s ' \n' ' ' <errors | grep -F "$text" >/dev/null; then
        cat errors
        echo "expected a failure that says: $text"
        exit 1
    fi
}

install_library bare "${with_none[@]}"
configure_user bare "" "${with_none[@]}" >/dev/null
is_refused "asio_retry::policy_file was not built: install toml++" bare policy_file
is_refused "asio_retry::prometheus was not built: install prometheus-cpp" bare prometheus
is_refused "asio_retry::url was not built: install Boost.URL" bare url
configure_user bare opentelemetry "${with_all[@]}" >/dev/null # it is headers alone

install_library full "${with_all[@]}"
is_refused "asio_retry::prometheus needs prometheus-cpp" full prometheus "${with_none[@]}"
is_refused "asio_retry::opentelemetry needs opentelemetry-cpp" full opentelemetry "${with_none[@]}"
is_refused "asio_retry::url needs Boost.URL" full url "${with_none[@]}"

configure_user full "policy_file;prometheus;opentelemetry;url" "${with_all[@]}" -DCMAKE_DISABLE_FIND_PACKAGE_tomlplusplus=ON >/dev/null
cmake --build user --parallel 2 >&2
cd "$source/test/api"
for part in policy_file prometheus opentelemetry url; do "$work/user/$part"; done
echo "An installed copy offers each optional target, or says what it lacks."
