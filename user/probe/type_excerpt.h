// For CO-RE relocations, libbpf parses all of the kernel's types and searches them once for each
// type that the programs use, which would be the longest step of a start. An excerpt is a small BTF
// file that it is given in their place.
#pragma once

#include <bpf/btf.h>

#include "base/cleanup.h"

DEFINE_GUARD(struct btf *, btf__free)

// Returns a file with the kernel's types that have the name of one in `wanted`, and what they refer
// to. Every relocation of a field, a type or an enum's value gives the same result against it. Its
// ids are its own, so the programs can't use `bpf_core_type_id_kernel` or `bpf_core_cast`.
// On failure it is -1, and libbpf can do without.
int type_excerpt_open(const struct btf *wanted);
