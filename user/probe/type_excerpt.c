#include "probe/type_excerpt.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/io.h"
#include "base/map.h"
#include "probe/kernel_types.h"

struct entry {
    const struct btf_type *type; // the kernel's
    bool without_members;        // a struct or union that is only pointed to
};

struct excerpt {
    const struct kernel_types *kernel;
    struct text_map wanted;    // a set of names
    VEC(struct entry) entries; // the one at index i gets the id i + 1
    struct map ids;
    struct btf *copies;
};

static const char *name_at(const struct excerpt *excerpt, __u32 offset) {
    return excerpt->kernel->names + offset;
}

static bool is_named_type(const struct btf_type *type) {
    return type->name_off && (btf_is_composite(type) || btf_is_any_enum(type) ||
                              btf_is_typedef(type) || btf_is_int(type) || btf_is_float(type));
}

static bool is_wanted(const struct excerpt *excerpt, const struct btf_type *type) {
    const char *name = name_at(excerpt, type->name_off);
    return is_named_type(type) && text_map_get(&excerpt->wanted, name, strlen(name));
}

// Returns the id that the type's copy has or will have.
static int enqueue(struct excerpt *excerpt, __u32 kernel_id, bool without_members) {
    uint64_t key = (uint64_t)kernel_id << 1 | without_members;
    int id = (int)(intptr_t)map_get(&excerpt->ids, key);
    if (id || !kernel_id)
        return id;
    VEC_PUSH(&excerpt->entries,
             ((struct entry){excerpt->kernel->by_id.items[kernel_id], without_members}));
    map_put(&excerpt->ids, key, (void *)excerpt->entries.count);
    return (int)excerpt->entries.count;
}

// A relocation looks through typedefs and qualifiers, and never at the members behind a pointer.
static int refer_to(struct excerpt *excerpt, __u32 kernel_id, bool behind_pointer) {
    __u32 plain = kernel_types_resolve(excerpt->kernel, kernel_id);
    const struct btf_type *type = excerpt->kernel->by_id.items[plain];
    return enqueue(excerpt, plain,
                   behind_pointer && btf_is_composite(type) && !is_wanted(excerpt, type));
}

// These two return a negative number on failure.
static int copy_header(struct excerpt *excerpt, const struct btf_type *type) {
    struct btf *copies = excerpt->copies;
    const char *name = name_at(excerpt, type->name_off);
    switch (btf_kind(type)) {
    case BTF_KIND_INT:
        return btf__add_int(copies, name, type->size, btf_int_encoding(type));
    case BTF_KIND_FLOAT:
        return btf__add_float(copies, name, type->size);
    case BTF_KIND_PTR:
        return btf__add_ptr(copies, refer_to(excerpt, type->type, true));
    case BTF_KIND_ARRAY:
        return btf__add_array(copies, refer_to(excerpt, btf_array(type)->index_type, false),
                              refer_to(excerpt, btf_array(type)->type, false),
                              btf_array(type)->nelems);
    case BTF_KIND_STRUCT:
        return btf__add_struct(copies, name, type->size);
    case BTF_KIND_UNION:
        return btf__add_union(copies, name, type->size);
    case BTF_KIND_ENUM:
        return btf__add_enum(copies, name, type->size);
    case BTF_KIND_ENUM64:
        return btf__add_enum64(copies, name, type->size, btf_kflag(type));
    case BTF_KIND_FWD:
        return btf__add_fwd(copies, name, btf_kflag(type) ? BTF_FWD_UNION : BTF_FWD_STRUCT);
    case BTF_KIND_TYPEDEF:
        return btf__add_typedef(copies, name, refer_to(excerpt, type->type, false));
    case BTF_KIND_FUNC_PROTO:
        return btf__add_func_proto(copies, refer_to(excerpt, type->type, false));
    default:
        return -EINVAL;
    }
}

static int copy_item(struct excerpt *excerpt, const struct btf_type *type, unsigned index) {
    struct btf *copies = excerpt->copies;
    if (btf_is_composite(type)) {
        const struct btf_member *member = &btf_members(type)[index];
        return btf__add_field(
            copies, name_at(excerpt, member->name_off), refer_to(excerpt, member->type, false),
            btf_member_bit_offset(type, index), btf_member_bitfield_size(type, index));
    }
    if (btf_is_enum(type)) {
        const struct btf_enum *item = &btf_enum(type)[index];
        return btf__add_enum_value(copies, name_at(excerpt, item->name_off),
                                   btf_kflag(type) ? item->val : (__s64)(__u32)item->val);
    }
    if (btf_is_enum64(type)) {
        const struct btf_enum64 *item = &btf_enum64(type)[index];
        return btf__add_enum64_value(copies, name_at(excerpt, item->name_off),
                                     btf_enum64_value(item));
    }
    return btf__add_func_param(copies, "", refer_to(excerpt, btf_params(type)[index].type, false));
}

// `task_struct___old` is a program's second description of the kernel's `task_struct`.
static size_t length_without_flavor(const char *name) {
    size_t length = strlen(name);
    for (size_t end = length; end-- > 4;)
        if (name[end] != '_' && !memcmp(name + end - 3, "___", 3) && name[end - 4] != '_')
            return end - 3;
    return length;
}

static bool copy_wanted_types(struct excerpt *excerpt, const struct btf *wanted) {
    for (__u32 id = 1; id < btf__type_cnt(wanted); id++) {
        const struct btf_type *type = btf__type_by_id(wanted, id);
        const char *name = btf__name_by_offset(wanted, type->name_off);
        if (is_named_type(type))
            text_map_put(&excerpt->wanted, name, length_without_flavor(name), excerpt);
    }
    for (__u32 id = 1; id < excerpt->kernel->by_id.count; id++)
        if (is_wanted(excerpt, excerpt->kernel->by_id.items[id]))
            enqueue(excerpt, id, false);
    // Copying a type adds the ones that it refers to.
    for (size_t i = 0; i < excerpt->entries.count; i++) {
        struct entry entry = excerpt->entries.items[i];
        if (copy_header(excerpt, entry.type) < 0)
            return false;
        for (unsigned item = 0; !entry.without_members && item < btf_vlen(entry.type); item++)
            if (copy_item(excerpt, entry.type, item) < 0)
                return false;
    }
    return true;
}

int type_excerpt_open(const struct btf *wanted) {
    AUTO(kernel_types_deinit) struct kernel_types kernel;
    kernel_types_init(&kernel);
    AUTO(btf__freep) struct btf *copies = btf__new_empty();
    struct excerpt excerpt = {.kernel = &kernel, .copies = copies};
    bool copied = wanted && kernel.by_id.count && copies && copy_wanted_types(&excerpt, wanted);
    text_map_deinit(&excerpt.wanted);
    vec_deinit(&excerpt.entries);
    map_deinit(&excerpt.ids);
    __u32 size = 0;
    const char *bytes = copied ? btf__raw_data(copies, &size) : NULL;
    AUTO_CLOSE int fd = bytes ? memfd_create("kernel types", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return -1;
    AUTO(error_destroyp) struct error *error = io_write(fd, "types", (struct slice){bytes, size});
    return error ? -1 : take_fd(&fd);
}
