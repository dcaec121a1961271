#include "probe/type_excerpt.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/io.h"
#include "base/map.h"
#include "probe/kernel_types.h"

struct excerpt {
    const struct kernel_types *kernel;
    struct btf *copies;
    struct map ids; // of the copies, by the kernel's
};

// These return the copy's id, or a negative errno.
static int copy_type(struct excerpt *excerpt, __u32 kernel_id);

static int copy_array(struct excerpt *excerpt, const struct btf_array *array) {
    int index = copy_type(excerpt, array->index_type), element = copy_type(excerpt, array->type);
    return btf__add_array(excerpt->copies, index, element, array->nelems);
}

static int copy_composite(struct excerpt *excerpt, const struct btf_type *type) {
    // The members must follow their struct at once, so their types come first.
    const struct btf_member *members = btf_members(type);
    for (unsigned i = 0; i < btf_vlen(type); i++)
        copy_type(excerpt, members[i].type);
    const char *names = excerpt->kernel->names;
    int id = (btf_is_struct(type) ? btf__add_struct : btf__add_union)(
        excerpt->copies, names + type->name_off, type->size);
    for (unsigned i = 0; id > 0 && i < btf_vlen(type); i++) {
        int failure = btf__add_field(
            excerpt->copies, names + members[i].name_off, copy_type(excerpt, members[i].type),
            btf_member_bit_offset(type, i), btf_member_bitfield_size(type, i));
        id = failure ?: id;
    }
    return id;
}

// Fitting looks through typedefs and qualifiers, and never at what a pointer points to. The
// programs ask for no enum's values.
static int copy_type(struct excerpt *excerpt, __u32 kernel_id) {
    __u32 plain = kernel_types_resolve(excerpt->kernel, kernel_id);
    int id = (int)(intptr_t)map_get(&excerpt->ids, plain);
    if (id)
        return id;
    const struct btf_type *type = excerpt->kernel->by_id.items[plain];
    const char *name = excerpt->kernel->names + type->name_off;
    if (btf_is_ptr(type))
        id = btf__add_ptr(excerpt->copies, 0);
    else if (btf_is_array(type))
        id = copy_array(excerpt, btf_array(type));
    else if (btf_is_composite(type))
        id = copy_composite(excerpt, type);
    else if (btf_is_int(type))
        id = btf__add_int(excerpt->copies, name, type->size, btf_int_encoding(type));
    else if (btf_is_any_enum(type))
        id = btf__add_enum(excerpt->copies, name, type->size);
    else
        id = btf_is_float(type) ? btf__add_float(excerpt->copies, name, type->size) : -EINVAL;
    map_put(&excerpt->ids, plain, (void *)(intptr_t)id);
    return id;
}

static bool copy_namesakes(struct excerpt *excerpt, const struct btf *wanted) {
    AUTO(text_map_deinit) struct text_map names = {0};
    for (__u32 id = 1; id < btf__type_cnt(wanted); id++) {
        const struct btf_type *type = btf__type_by_id(wanted, id);
        const char *name = btf__name_by_offset(wanted, type->name_off);
        if (btf_is_struct(type) && *name)
            text_map_put(&names, name, strlen(name), &names);
    }
    const struct kernel_types *kernel = excerpt->kernel;
    for (__u32 id = 1; id < kernel->by_id.count; id++) {
        const char *name = kernel->names + kernel->by_id.items[id]->name_off;
        if (btf_is_struct(kernel->by_id.items[id]) && text_map_get(&names, name, strlen(name)) &&
            copy_type(excerpt, id) < 0)
            return false;
    }
    return true;
}

int type_excerpt_open(const struct btf *wanted) {
    AUTO(kernel_types_deinit) struct kernel_types kernel;
    kernel_types_init(&kernel);
    AUTO(btf__freep) struct btf *copies = btf__new_empty();
    struct excerpt excerpt = {.kernel = &kernel, .copies = copies};
    bool copied = wanted && kernel.by_id.count && copies && copy_namesakes(&excerpt, wanted);
    map_deinit(&excerpt.ids);
    __u32 size = 0;
    const char *bytes = copied ? btf__raw_data(copies, &size) : NULL;
    AUTO_CLOSE int fd = bytes ? memfd_create("kernel types", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return -1;
    AUTO(error_destroyp) struct error *error = io_write(fd, "types", (struct slice){bytes, size});
    return error ? -1 : take_fd(&fd);
}
