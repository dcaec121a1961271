#include "probe/kernel_types.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/text.h"

// What follows a type of each kind: so many bytes, and so many for each of its items.
static const struct {
    uint8_t fixed, each;
} TAILS[] = {
    [BTF_KIND_INT] = {sizeof(__u32), 0},
    [BTF_KIND_ARRAY] = {sizeof(struct btf_array), 0},
    [BTF_KIND_STRUCT] = {0, sizeof(struct btf_member)},
    [BTF_KIND_UNION] = {0, sizeof(struct btf_member)},
    [BTF_KIND_ENUM] = {0, sizeof(struct btf_enum)},
    [BTF_KIND_FUNC_PROTO] = {0, sizeof(struct btf_param)},
    [BTF_KIND_VAR] = {sizeof(struct btf_var), 0},
    [BTF_KIND_DATASEC] = {0, sizeof(struct btf_var_secinfo)},
    [BTF_KIND_DECL_TAG] = {sizeof(struct btf_decl_tag), 0},
    [BTF_KIND_ENUM64] = {0, sizeof(struct btf_enum64)},
};

// Reading the file takes a system call for each page. From Linux 6.16 on it can be mapped.
static struct slice load(struct kernel_types *types) {
    AUTO_CLOSE int fd = open(KERNEL_TYPES_PATH, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return (struct slice){0};
    const char *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes != MAP_FAILED)
        return types->mapping = (struct slice){bytes, status.st_size};
    AUTO(error_destroyp) struct error *error = io_read(fd, "types", status.st_size, &types->copy);
    return error ? (struct slice){0} : buf_slice(&types->copy);
}

void kernel_types_init(struct kernel_types *types) {
    static const struct btf_type void_type;
    *types = (struct kernel_types){0};
    struct slice file = load(types);
    const struct btf_header *header = (const struct btf_header *)file.data;
    if (file.length < sizeof *header || header->magic != BTF_MAGIC)
        return;
    types->names = file.data + header->hdr_len + header->str_off;
    VEC_PUSH(&types->by_id, &void_type);
    const char *at = file.data + header->hdr_len + header->type_off;
    for (const char *end = at + header->type_len; at < end;) {
        const struct btf_type *type = (const struct btf_type *)at;
        unsigned kind = btf_kind(type);
        if (kind >= ARRAY_SIZE(TAILS)) {
            types->by_id.count = 0; // nothing after a kind of unknown size can be found
            return;
        }
        VEC_PUSH(&types->by_id, type);
        at += sizeof *type + TAILS[kind].fixed + (size_t)TAILS[kind].each * btf_vlen(type);
    }
}

void kernel_types_deinit(struct kernel_types *types) {
    if (types->mapping.data)
        munmap((void *)types->mapping.data, types->mapping.length);
    buf_deinit(&types->copy);
    vec_deinit(&types->by_id);
}

bool kernel_types_have(const struct kernel_types *types, int kind, const char *name) {
    VEC_FOREACH (type, &types->by_id)
        if (btf_kind(*type) == kind && text_equal(types->names + (*type)->name_off, name))
            return true;
    return false;
}

__u32 kernel_types_resolve(const struct kernel_types *types, __u32 id) {
    while (btf_is_mod(types->by_id.items[id]) || btf_is_typedef(types->by_id.items[id]))
        id = types->by_id.items[id]->type;
    return id;
}
