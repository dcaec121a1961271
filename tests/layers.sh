#!/bin/sh
# Fails if an include goes against the flow: each folder may use only those before it.
cd "$(dirname "$0")/.." || exit
status=0

# check FOLDER ALLOWED...
check() {
    folder=$1
    shift
    allowed=$(echo "$folder" "$@" | tr ' ' '|')
    if grep -nE '^#include "[a-z]+/' user/"$folder"/*.[ch] | grep -vE "\"($allowed)/"; then
        echo "user/$folder may include only: $*" >&2
        status=1
    fi
}

check base
check store base
check report base store
check binary base
check plan base binary bpf
check target base binary bpf plan
check probe base binary bpf plan target
check calls base binary bpf plan
check record base binary bpf plan target probe calls store report
exit $status
