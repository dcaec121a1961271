#!/bin/sh
# demo.sh TRACER PROGRAM: what `make demo` shows.
tracer=$1 program=$2

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

show "$tracer" run -- "$program"
# The program ends by SIGFPE. Any other status is the tracer's own failure, which it has explained.
[ $? = 136 ] || exit 1
show "$tracer" report --format tree || exit 1
cat <<'TEXT'

The program divided by zero, and the trace shows why: parse_number got "l5", with the letter l for
the digit 1, and returned 0.
TEXT
