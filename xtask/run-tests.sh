#!/bin/sh
# Runs the packed tests. Arguments go to each test program. AXEB_TEST_WRAPPER, if set, is a
# command to run them under, such as "compute-sanitizer --error-exitcode 1".
here=$(cd "$(dirname "$0")" && pwd)
export AXEB_BIN="$here/axeb"
failed=0
for test in "$here"/tests/*-*; do
    echo "== $(basename "$test")"
    $AXEB_TEST_WRAPPER "$test" --quiet "$@" || failed=$((failed + 1))
done
echo "$failed test programs failed"
[ "$failed" -eq 0 ]
