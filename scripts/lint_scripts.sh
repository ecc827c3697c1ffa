#!/usr/bin/env bash
# lint_scripts.sh RUFF: runs ruff on the Python files and shellcheck on the shell files.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# These are older than this check, and keep their style. Do not add to them.
exempt=(
    ':!run' ':!scripts/setup.sh' ':!test/consumer/check.sh' ':!bench/report.py'
    ':!test/interop/servers.py' ':!test/interop/test_'{fetch,gateway,pipeline,subscriber}.py
)

python=() shell=()
while IFS= read -r -d '' file; do
    IFS= read -r first_line <"$file" || true
    if [[ $file == *.py || $first_line == '#!'*python* ]]; then
        python+=("$file")
    elif [[ $file == *.sh || $first_line == '#!'*sh ]]; then
        shell+=("$file")
    fi
done < <(git ls-files -z -- "${exempt[@]}")

if ((${#python[@]})); then "$1" check --no-cache "${python[@]}"; fi
shellcheck --external-sources "${shell[@]}"
