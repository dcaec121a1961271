# What each script in programs/ may use. A script runs twice in the same empty folder, once with
# $TRACER set. Its output and the files that it leaves there must be the same both times, so all
# that differs from run to run goes in $SCRATCH. $INPUTS has the sources that it needs.
set -eu

# traced [--user NAME] COMMAND...: runs the command, under the tracer or not, and prints its status.
traced() (
    set -f +e
    user=root
    if [ "$1" = --user ]; then user=$2 && shift 2; fi
    if [ -n "$TRACER" ]; then
        "$TRACER" run -q --user "$user" $TRACER_FLAGS -- "$@"
    else
        as_user "$user" "$@"
    fi
    status=$?
    echo "[${1##*/} ended with $status]"
    exit $status
)

as_user() (
    user=$1
    shift
    exec setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups "$@"
)

# Files that the tracer probes in every process. A program that maps one must see its true bytes.
LOADER=$(realpath /lib64/ld-linux-x86-64.so.2)
LIBC=$(realpath /lib/x86_64-linux-gnu/libc.so.6)
