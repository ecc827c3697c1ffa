# shellcheck shell=bash disable=SC2154
# Sourced by ./run: the examples and recipes against real servers.

# need_python_module MODULE, for Debian's own Python
need_python_module() { /usr/bin/python3 -c "import $1" 2>/dev/null || install_packages "Python's $1" "python3-$1"; }

# For the gateway's --policy and --metrics.
need_gateway_libraries() {
    cmake_finds tomlplusplus 3 || install_packages toml++ libtomlplusplus-dev
    cmake_finds prometheus-cpp || install_packages prometheus-cpp prometheus-cpp-dev
}

# Puts prometheus and promtool on the PATH. The package is unpacked, because installing it would start a service.
need_prometheus_server() {
    have prometheus && have promtool && return
    local prefix=$PWD/build/toolchains/prometheus
    if [[ ! -f $prefix/installed ]]; then
        have apt-get || die "install Prometheus, with its promtool, and try again"
        echo "Unpacking Prometheus into $prefix" >&2
        if can_install; then refresh_package_lists; fi
        mkdir -p "$prefix"
        (cd "$prefix" && apt-get download -qq prometheus >&2)
        # Newer releases of Debian have promtool in a package of its own.
        if apt-cache depends prometheus | grep -w promtool >/dev/null; then
            (cd "$prefix" && apt-get download -qq promtool >&2)
        fi
        local package
        for package in "$prefix"/*.deb; do dpkg-deb --extract "$package" "$prefix"; done
        rm "$prefix"/*.deb
        touch "$prefix/installed"
    fi
    PATH=$prefix/usr/bin:$PATH
}

# Every Debian package that the tests of the examples need.
need_interop_servers() {
    need_build_tools
    need_example_libraries
    need_gateway_libraries
    need_python_module websockets
    need nginx nginx-light
    need tinyproxy tinyproxy-bin # unlike tinyproxy, this package starts no service
    cmake_finds ZLIB || install_packages zlib zlib1g-dev
    need redis-server
    need wrk
    need openssl
    need_prometheus_server
}

# The Debian packages that the recipes of docs/companions.md need.
need_companion_packages() {
    need mariadbd mariadb-server-core # unlike mariadb-server and dnsmasq, these packages start no service
    need my_print_defaults mariadb-client-core
    need dnsmasq dnsmasq-base
    need_python_module pymysql
    compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_packages PostgreSQL postgresql
    cmake_finds PostgreSQL || install_packages libpq libpq-dev
    cmake_finds spdlog || install_packages spdlog libspdlog-dev
    cmake_finds tl-expected || install_packages tl::expected libexpected-dev
}

need_companions_boost() { need_conda boost191_full libboost-devel=1.91; }

# configure_companions DIRECTORY [CMAKE-ARGUMENT...]
# The recipes' libraries are slow to compile, so they are built unoptimised.
configure_companions() {
    need_companion_packages
    need_companions_boost
    local prefix=$PWD/build/toolchains/boost191_full
    configure dev "$@" "-DBOOST_ROOT=$prefix" "-DASIO_RETRY_COMPANIONS=$prefix" -DASIO_RETRY_STANDALONE=OFF
}

interop() {
    need_interop_servers
    local preset=release
    if [[ ${1:-} == --sanitized ]]; then
        shift
        preset=asan
        export SANITIZED=1
    else
        configure_companions companions
        build companions companions
    fi
    need_opentelemetry
    configure $preset $preset "${opentelemetry[@]}"
    build $preset feed fetch subscriber gateway pipeline tls_requests diagnostics two_stages pool_recipes api_recipes order_service
    interop_tests $preset "$@"
}

# interop_tests DIRECTORY [UNITTEST-ARGUMENT...]
interop_tests() {
    EXAMPLES=$PWD/build/$1/example COMPANIONS=$PWD/build/companions/companions \
        /usr/bin/python3 -B -m unittest discover --verbose --start-directory test/interop "${@:2}"
}
