// To fit programs to the kernel, libbpf searches all of its types once for each of theirs, which
// would be the longest step of a start. An excerpt is a file to search in their place.
#pragma once

#include <bpf/btf.h>

#include "base/cleanup.h"

DEFINE_GUARD(struct btf *, btf__free)

// A file with just the structs that have a namesake in `wanted`. It is -1 on failure; libbpf can do
// without.
int type_excerpt_open(const struct btf *wanted);
