#!/bin/sh
# Fails if an include goes against the order of the folders, or if a folder has grown too large.
cd "$(dirname "$0")/.." || exit
status=0

# Each folder of user/ may include only those before it.
order='base format types arch elf debuginfo cdecl runtimes code select values plan target probe
       decode calls follow profile store query report sinks record doctor'
# Reports need only the files, so these may use nothing that reads a program or the kernel.
readers='base format store query report'
max_files=45

fail() {
    echo "$*" >&2
    status=1
}

has_word() {
    echo "$2" | grep -qw -- "$1"
}

earlier=
earlier_readers=
for folder in $order; do
    earlier="$earlier|$folder"
    allowed="bpf$earlier"
    if has_word "$folder" "$readers"; then
        earlier_readers="$earlier_readers|$folder"
        allowed=${earlier_readers#|}
    fi
    if grep -rsnE '^#include "[a-z]+/' "user/$folder" | grep -vE "#include \"($allowed)/"; then
        fail "user/$folder may include only: $allowed"
    fi
done

# What depends on the CPU stays in the arch folders, behind arch.h.
outside_arch() {
    grep -rnIE --exclude-dir=arch "$1" bpf cli user
}
if outside_arch '^#include "(bpf/)?arch/' | grep -vE 'arch/arch(\.bpf)?\.h"'; then
    fail "outside the arch folders, include only arch/arch.h"
fi
if outside_arch '\bCPU_R([A-D]X|[SD]I|[SBI]P|[0-9]+)\b|Zydis|\b(xmm|x87)\b|mmintrin' ||
    find bpf cli user -name arch -prune -o -name '*x86*' -print | grep .; then
    fail "only arch/x86_64 may name what belongs to x86-64; add a neutral name to arch/arch.h"
fi

for path in user/*/; do
    has_word "$(basename "$path")" "$order" || fail "$path has no place in the order of $0"
done

for path in $(find bpf cli user -type d); do
    count=$(find "$path" -maxdepth 1 -type f | wc -l)
    [ "$count" -le $max_files ] || fail "$path holds $count files; split it by job"
done
exit $status
