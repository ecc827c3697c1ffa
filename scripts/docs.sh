# shellcheck shell=bash disable=SC2154
# Sourced by ./run: the documentation site, from the headers' comments and the manual's pages.

# Fails on any of Doxygen's warnings, such as an undocumented public name or parameter, or a broken link.
build_docs() {
    need python3
    need perl
    need_doxygen
    rm -rf build/docs build/docs_input build/docs_xml
    scripts/prepare_docs.py build/docs_input
    local pages version
    pages=$(grep '^|' README.md | grep -oE 'docs/[a-z_-]+\.md' | xargs) # the order of the navigation
    version=$(sed -n 's/^project(asio_retry VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
    (cd build/docs_input && MANUAL_PAGES=$pages PROJECT_VERSION=$version "$doxygen" ../../docs/Doxyfile)
    # Doxygen takes a name in the namespace http, or a bare scheme, for a URL.
    perl -pi -e 's{<a href="(?:http::[^"]*|https?://)">(.*?)</a>}{$1}g' build/docs/*.html
    scripts/check_docs.py build/doxygen.log build/docs_xml || die "the documentation has the faults listed above"
    echo "$PWD/build/docs/index.html"
}
