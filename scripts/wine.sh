#!/usr/bin/env bash
# wine.sh PROGRAM [ARGUMENT...]: runs a program built for Windows. A WINEPATH that is already set adds directories of DLLs.
set -euo pipefail

toolchains=$(realpath -m "$(dirname "${BASH_SOURCE[0]}")/../build/toolchains")
export WINEPREFIX=$toolchains/wine WINEDEBUG=-all
export WINEPATH=$toolchains/mingw/x86_64-w64-mingw32/lib${WINEPATH:+;$WINEPATH}
export WINEDLLOVERRIDES='mscoree=;mshtml=' # or Wine offers to download Mono and Gecko
mkdir -p "$WINEPREFIX"
exec wine "$@"
