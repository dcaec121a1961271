#!/bin/sh
# load.sh PROGRAM: has the kernel verify the BPF programs, with each setting that changes what the
# verifier sees. It runs in a guest, where Python would take most of the time to start.
set -eu
program=$1
cd "$TMPDIR"
export TRACER_DEBUG_BPF=1

# loads STATUS WORD...: the tracer goes on without a program that it can spare, so its status is not
# enough to tell that all were loaded.
loads() {
    expected=$1
    shift
    echo "tracer $*"
    status=0
    "$TRACER_BINARY" "$@" >output 2>&1 || status=$?
    if [ $status != "$expected" ] || grep -qE 'libbpf: .*(failed to load|load failed)' output; then
        cat output
        echo "the BPF programs were not loaded (status $status)"
        exit 1
    fi
}

# With no flags, all that is on by default is loaded. The program ends by SIGFPE.
loads 136 run -- "$program"
"$TRACER_BINARY" report --format tree | grep -F 'parse_number(text="40") = 40' ||
    { echo "the call was not recorded" && exit 1; }

sleep 600 &
loads 0 attach --pid $! --no-follow --duration 10ms -f libc:abort
kill $!
echo "the BPF programs load"
