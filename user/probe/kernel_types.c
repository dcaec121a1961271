#include "probe/kernel_types.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/map.h"

// Reading the file takes a system call for each page. From Linux 6.16 on it can be mapped.
struct btf *kernel_types_read(void) {
    AUTO_CLOSE int fd = open(KERNEL_TYPES_PATH, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return NULL;
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return btf__parse_raw(KERNEL_TYPES_PATH);
    struct btf *types = btf__new(bytes, status.st_size);
    munmap(bytes, status.st_size);
    return types;
}

struct excerpt {
    const struct btf *kernel;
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
    int id = (btf_is_struct(type) ? btf__add_struct : btf__add_union)(
        excerpt->copies, btf__name_by_offset(excerpt->kernel, type->name_off), type->size);
    for (unsigned i = 0; id > 0 && i < btf_vlen(type); i++) {
        int failure = btf__add_field(
            excerpt->copies, btf__name_by_offset(excerpt->kernel, members[i].name_off),
            copy_type(excerpt, members[i].type), btf_member_bit_offset(type, i),
            btf_member_bitfield_size(type, i));
        id = failure ?: id;
    }
    return id;
}

// Fitting looks through typedefs and qualifiers, and never at what a pointer points to.
static int copy_type(struct excerpt *excerpt, __u32 kernel_id) {
    int plain = btf__resolve_type(excerpt->kernel, kernel_id);
    int id = plain < 0 ? plain : (int)(intptr_t)map_get(&excerpt->ids, plain);
    if (id)
        return id;
    const struct btf_type *type = btf__type_by_id(excerpt->kernel, plain);
    if (btf_is_ptr(type))
        id = btf__add_ptr(excerpt->copies, 0);
    else if (btf_is_array(type))
        id = copy_array(excerpt, btf_array(type));
    else if (btf_is_composite(type))
        id = copy_composite(excerpt, type);
    else
        id = btf__add_type(excerpt->copies, excerpt->kernel, type);
    map_put(&excerpt->ids, plain, (void *)(intptr_t)id);
    return id;
}

// Empty unless it is a struct with a name.
static struct slice struct_name(const struct btf *types, __u32 id) {
    const struct btf_type *type = btf__type_by_id(types, id);
    return slice_of(btf_is_struct(type) ? btf__name_by_offset(types, type->name_off) : "");
}

static bool copy_namesakes(struct excerpt *excerpt, const struct btf *wanted) {
    AUTO(text_map_deinit) struct text_map names = {0};
    for (__u32 id = 1; id < btf__type_cnt(wanted); id++) {
        struct slice name = struct_name(wanted, id);
        text_map_put(&names, name.data, name.length, &names);
    }
    for (__u32 id = 1, count = btf__type_cnt(excerpt->kernel); id < count; id++) {
        struct slice name = struct_name(excerpt->kernel, id);
        if (name.length && text_map_get(&names, name.data, name.length) &&
            copy_type(excerpt, id) < 0)
            return false;
    }
    return true;
}

int kernel_types_excerpt(const struct btf *wanted) {
    AUTO(btf__freep) struct btf *kernel = kernel_types_read(), *copies = btf__new_empty();
    struct excerpt excerpt = {.kernel = kernel, .copies = copies};
    bool copied = wanted && kernel && copies && copy_namesakes(&excerpt, wanted);
    map_deinit(&excerpt.ids);
    __u32 size = 0;
    const char *bytes = copied ? btf__raw_data(copies, &size) : NULL;
    AUTO_CLOSE int fd = bytes ? memfd_create("kernel types", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return -1;
    AUTO(error_destroyp) struct error *error = io_write(fd, "types", (struct slice){bytes, size});
    return error ? -1 : take_fd(&fd);
}
