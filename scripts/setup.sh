# Sourced by ./run and .ci/run: installs what is missing, and builds. All chatter goes to stderr.

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}

die() {
    echo "error: $*" >&2
    exit 1
}

have() { command -v "$1" >/dev/null; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

can_install() { have apt-get && { ((EUID == 0)) || { have sudo && { [[ -t 0 ]] || sudo -n true 2>/dev/null; }; }; }; }

refresh_package_lists() {
    [[ ${lists_are_fresh:-} ]] || as_root apt-get update -qq >&2 || echo "warning: apt-get update failed" >&2
    lists_are_fresh=1
}

# install_packages WHAT PACKAGE...
install_packages() {
    local what=$1
    shift
    local advice="install $what and try again. On Debian or Ubuntu: apt-get install $*"
    can_install || die "$advice"
    echo "Installing $what: apt-get install $*" >&2
    refresh_package_lists
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-remove --no-install-recommends "$@" >&2 ||
        die "that failed, or would have removed a package; $advice"
}

# need PROGRAM [PACKAGE...]
need() {
    local program=$1
    shift
    have "$program" || [[ -x /usr/sbin/$program ]] || install_packages "$program" "${@:-$program}"
}

# Whether a project with these commands configures.
cmake_accepts() {
    local probe status=0
    probe=$(mktemp -d)
    printf 'cmake_minimum_required(VERSION 4.4)\nproject(probe CXX)\n%s\n' "$1" >"$probe/CMakeLists.txt"
    cmake -S "$probe" -B "$probe/build" >/dev/null 2>&1 || status=1
    rm -rf "$probe"
    return $status
}

cmake_finds() { cmake_accepts "find_package($* REQUIRED)"; }

# The suffix of the Boost packages to install: none if the default series is new enough.
boost_series() {
    local version=
    if can_install; then
        refresh_package_lists
        version=$(LC_ALL=C apt-cache policy libboost-dev | awk '/Candidate:/ { print $2 }')
    fi
    [[ $version == [0-9]* ]] && dpkg --compare-versions "$version" ge 1.81 || echo 1.81
}

# Stops if the compiler or CMake that is installed is older than required.
check_tool_versions() {
    local compiler macros name=GCC macro=__GNUC__ required=16 found
    read -ra compiler <<<"${CXX:-c++}"
    if have "${compiler[0]}"; then
        macros=$("${compiler[@]}" -dM -E -x c++ /dev/null)
        if [[ $macros == *__clang_major__* ]]; then name=Clang macro=__clang_major__ required=22; fi
        found=$(awk -v macro=$macro '$2 == macro { print $3 }' <<<"$macros")
        ((found >= required)) || [[ $macros == *__apple_build_version__* ]] ||
            die "GCC 16 or Clang 22 is required, but ${compiler[0]} is $name $found. Set CXX to a newer compiler."
    fi
    if have cmake; then
        found=$(cmake --version | awk 'NR == 1 { print $3 }')
        printf '4.4\n%s\n' "$found" | sort --version-sort --check=quiet || die "CMake 4.4 is required, but cmake is $found."
    fi
}

# The probe of Boost is the one that the build makes.
finds_boost() { cmake_accepts "include($PWD/cmake/find_boost.cmake)
if(asio_retry_boost_problem)
    message(FATAL_ERROR)
endif()"; }

need_build_tools() {
    check_tool_versions
    [[ ${CXX:-} ]] || need c++ g++
    need cmake
    check_tool_versions # of what has just been installed
    have ninja || need make
    finds_boost || install_packages "Boost 1.81 or later" "libboost$(boost_series)-dev"
}

need_openssl() { cmake_finds OpenSSL 3 || install_packages "the OpenSSL headers" libssl-dev; }

# What the larger examples use besides the library.
need_example_libraries() {
    need_openssl
    cmake_finds Boost 1.81 CONFIG COMPONENTS json program_options url && return
    local series
    series=$(boost_series)
    install_packages "Boost's JSON, option and URL parsers" libboost-{json,program-options,url}"$series-dev"
}

need_benchmark() { cmake_finds benchmark || install_packages "Google Benchmark" libbenchmark-dev; }

# With its sanitizers, and the symbolizer through which a suppression matches the name of a function.
# Sets clang to the CMake arguments that select it with g++'s standard library, since Debian 12's lacks C++23.
need_clang() {
    need clang++-22 clang-22
    need llvm-symbolizer-22 llvm-22
    dpkg --status libclang-rt-22-dev &>/dev/null || install_packages "Clang's sanitizers" libclang-rt-22-dev
    local gcc_directory library_directory
    gcc_directory=$(realpath "$(dirname "$(g++ -print-libgcc-file-name)")")
    library_directory=$(dirname "$(realpath "$(g++ -print-file-name=libstdc++.so)")")
    # Clang reports Beast 1.81's own use of std::aligned_storage. GCC's builds still check for deprecations.
    clang=("-DCMAKE_CXX_COMPILER=clang++-22;--gcc-install-dir=$gcc_directory;-Wno-deprecated-declarations"
        "-DCMAKE_BUILD_RPATH=$library_directory")
}

# need_conda DIRECTORY PACKAGE...
need_conda() {
    local prefix=$PWD/build/toolchains/$1
    shift
    [[ -f $prefix/installed ]] && return
    have micromamba || die "install micromamba, which fetches $* from conda-forge"
    echo "Installing $* from conda-forge into $prefix" >&2
    rm -rf "$prefix" # what an interrupted run left
    micromamba create -q -y -p "$prefix" -c conda-forge "$@" >&2
    touch "$prefix/installed"
}

# Sets boost_191 to the CMake argument that selects it.
need_boost_191() {
    need_conda boost191 libboost-headers=1.91
    boost_191=-DBOOST_ROOT=$PWD/build/toolchains/boost191
}

# Sets mingw to the CMake arguments that build for Windows and run the tests under Wine: see cmake/mingw.cmake. Boost
# comes from a directory of its own, because /usr/include would also bring Linux's headers.
need_mingw() {
    need_clang
    need ld.lld-22 lld-22
    need wine wine wine64
    need_conda mingw gxx_impl_win-64=15.2
    need_boost_191
    mingw=(--toolchain "$PWD/cmake/mingw.cmake" "$boost_191")
}

# need_libcxx [FURTHER-FLAGS]
# Sets libcxx to the CMake arguments that select Clang 22 with libc++. The packages are unpacked, not installed, because
# Debian would remove any other version of libc++. It is linked statically, because Debian's shared one is version 19.
need_libcxx() {
    need_clang
    local prefix=$PWD/build/toolchains/libcxx22 package
    if [[ ! -f $prefix/installed ]]; then
        echo "Unpacking libc++ 22 into $prefix" >&2
        refresh_package_lists
        mkdir -p "$prefix"
        (cd "$prefix" && apt-get download -qq libc++{,abi}-22-dev >&2)
        for package in "$prefix"/*.deb; do dpkg-deb --extract "$package" "$prefix"; done
        rm "$prefix"/*.deb
        touch "$prefix/installed"
    fi
    local llvm=$prefix/usr/lib/llvm-22
    libcxx_headers=$llvm/include/c++/v1
    libcxx=(-DCMAKE_CXX_COMPILER=clang++-22 "-DCMAKE_CXX_FLAGS=-nostdinc++ -isystem $libcxx_headers ${1:-}"
        "-DCMAKE_EXE_LINKER_FLAGS=-stdlib=libc++ -static-libstdc++ -L$llvm/lib")
}

# Sets macos_headers to the directory of macOS's C headers, which Zig's package includes.
need_macos_headers() {
    need_conda zig zig=0.15
    macos_headers=$PWD/build/toolchains/zig/lib/zig/libc/include/any-macos-any
}

# These set oldest_asio and newest_asio to the include folder of standalone Asio.
need_oldest_asio() {
    need_conda asio128 asio=1.28
    oldest_asio=$PWD/build/toolchains/asio128/include
}

need_newest_asio() {
    need_conda asio136 asio=1.36
    newest_asio=$PWD/build/toolchains/asio136/include
}

# Sets opentelemetry to the CMake argument that finds it.
need_opentelemetry() {
    need_conda opentelemetry libopentelemetry-cpp=1.27
    opentelemetry=("-Dopentelemetry-cpp_DIR=$PWD/build/toolchains/opentelemetry/lib/cmake/opentelemetry-cpp")
}

# Sets ruff to the program.
need_ruff() {
    need_conda ruff ruff=0.16
    ruff=$PWD/build/toolchains/ruff/bin/ruff
}

# Sets doxygen to the program.
need_doxygen() {
    need_conda doxygen doxygen=1.18
    doxygen=$PWD/build/toolchains/doxygen/bin/doxygen
}

# configure PRESET DIRECTORY [CMAKE-ARGUMENT...]
configure() {
    local preset=$1 directory=build/$2 generator=()
    shift 2
    if [[ ! -f $directory/CMakeCache.txt && ! ${CMAKE_GENERATOR:-} ]] && have ninja; then generator=(-G Ninja); fi
    if [[ ${ASIO_RETRY_WERROR:-} ]]; then set -- "-DASIO_RETRY_WERROR=$ASIO_RETRY_WERROR" "$@"; fi
    cmake --preset "$preset" -B "$directory" "${generator[@]}" "$@" >/dev/null # its warnings and errors are on stderr
}

# build DIRECTORY TARGET...
build() {
    local directory=build/$1
    shift
    cmake --build "$directory" --parallel "$jobs" --target "$@" >&2
}
