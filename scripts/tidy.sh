#!/usr/bin/env bash
# tidy.sh FILE: clang-tidy on one unit or header, with the checks that suit its folder. ./run lint prepares for it.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
file=${1#"$root/"}

database=build/lint
if [[ $file == *test/companions/* ]]; then database=build/lint-companions; fi

# Every check also walks Asio. These take a third of the time, so only the library gets them.
left_out=
if [[ /$file =~ /(test|example|bench)/ ]]; then
    left_out=$(printf -- '-bugprone-%s,' reserved-identifier standalone-empty stringview-nullptr \
        suspicious-string-compare multiple-statement-macro assert-side-effect suspicious-semicolon chained-comparison \
        inc-dec-in-conditions not-null-terminated-result multiple-new-in-one-expression)
fi
# This takes a quarter of the rest, and a copy costs a test nothing.
if [[ /$file == */test/* ]]; then left_out+=-performance-unnecessary-value-param; fi

# A header borrows the flags of some unit, which need not be a test's.
cd "$root"
findings=$(clang-tidy-22 -quiet -p $database "-checks=$left_out" "--extra-arg=-I$root/test/support" "$file" 2>&1) && exit
echo "$findings" # in one piece, since others run beside this
exit 1
