#include "target/unwind/modules.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/arena.h"
#include "base/io.h"
#include "base/order.h"
#include "elf/names.h"

// What is kept of the files that have not been used since the last tidying.
enum {
    MOST_IDLE_MODULES = 128,
    MOST_IDLE_BYTES = 128 << 20,
    MOST_POINTS = 200000, // of one file, in use or not
};

struct module {
    uint64_t key;
    struct object *object; // NULL if it could not be opened,
    pid_t tried_in;        // by way of this process
    Dwarf_CFI *eh_frame;
    struct locator *locator;
    struct map points; // by offset in the file
    struct arena arena;
    uint64_t last_use; // the number of tidyings before it
};

struct modules {
    struct debug_search search;
    struct text_map *names;
    struct map by_key;
    uint64_t tidyings;
};

struct modules *modules_create(const struct debug_search *search, struct text_map *names) {
    struct modules *modules = NEW(struct modules);
    modules->search = *search;
    modules->names = names;
    return modules;
}

static void module_destroy(struct module *module) {
    MAP_FOREACH (slot, &module->points)
        unwind_rule_deinit(&((struct code_point *)slot->value)->rule);
    map_deinit(&module->points);
    arena_deinit(&module->arena);
    locator_destroy(module->locator);
    dwarf_cfi_end(module->eh_frame);
    object_destroy(module->object);
    free(module);
}

void modules_destroy(struct modules *modules) {
    if (!modules)
        return;
    MAP_FOREACH (slot, &modules->by_key)
        module_destroy(slot->value);
    map_deinit(&modules->by_key);
    free(modules);
}

// Every 64-bit process has the same vdso as this one. Its section headers come last.
static int open_vdso(void) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd >= 0) {
        size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
        error_destroy(io_write(fd, "the vdso", (struct slice){(const char *)header, size}));
    }
    return fd;
}

static void open_module(struct modules *modules, pid_t pid, const struct code_range *range,
                        struct module *module) {
    module->tried_in = pid;
    int fd = range->kind == CODE_VDSO ? open_vdso() : code_range_open(range, pid);
    if (fd < 0)
        return;
    AUTO_FREE char *root = str_format("/proc/%d/root", pid);
    struct debug_search search = modules->search;
    search.root = access(root, F_OK) == 0 ? root : NULL;
    error_destroy(object_open(fd, range->path, &search, &module->object));
    if (module->object) {
        module->eh_frame = dwarf_getcfi_elf(object_elf(module->object));
        module->locator = locator_create(module->object);
    }
}

static struct module *module_of(struct modules *modules, pid_t pid,
                                const struct code_range *range) {
    uint64_t key = XXH3_64bits_withSeed(&range->identity, sizeof range->identity, range->kind);
    struct module *module = map_get(&modules->by_key, key);
    if (!module) {
        module = NEW(struct module);
        module->key = key;
        map_put(&modules->by_key, key, module);
    }
    if (!module->object && module->tried_in != pid)
        open_module(modules, pid, range, module);
    module->last_use = modules->tidyings;
    return module;
}

struct code_point *modules_point(struct modules *modules, pid_t pid, const struct code_range *range,
                                 uint64_t address) {
    if (range->kind == CODE_ANONYMOUS)
        return NULL;
    struct module *module = module_of(modules, pid, range);
    uint64_t offset = range->offset + (address - range->start);
    struct code_point *point = map_get(&module->points, offset);
    if (point || !module->object || !object_offset_address(module->object, offset, &address))
        return point;
    point = ARENA_NEW(&module->arena, struct code_point);
    point->module = module;
    point->address = address;
    unwind_rule_init(module->object, module->eh_frame, address, &point->rule);
    map_put(&module->points, offset, point);
    return point;
}

// "memcpy@plt", or NULL.
static const char *name_of_stub(struct modules *modules, const struct code_point *point) {
    const char *symbol = object_import_at(point->module->object, point->address);
    if (!symbol)
        return NULL;
    AUTO(buf_deinit) struct buf name = {0};
    name_add_source(&name, symbol, name_traits(symbol).language);
    buf_add_text(&name, "@plt");
    return name_pool_add(modules->names, buf_text(&name));
}

void modules_name_point(struct modules *modules, struct code_point *point) {
    if (point->places)
        return;
    struct module *module = point->module;
    const struct code_place *found =
        locator_places(module->locator, point->address, &point->place_count);
    struct code_place *places =
        arena_copy(&module->arena, found, point->place_count * sizeof *found);
    for (size_t i = 0; i < point->place_count; i++) {
        places[i].function = name_pool_add(modules->names, places[i].function);
        places[i].position.file = name_pool_add(modules->names, places[i].position.file);
    }
    if (point->place_count == 1 && !places->function)
        places->function = name_of_stub(modules, point);
    point->places = places;
}

struct object *code_point_object(const struct code_point *point) {
    return point->module->object;
}

static int latest_first(const void *left, const void *right) {
    const struct module *a = *(struct module *const *)left, *b = *(struct module *const *)right;
    return COMPARE(b->last_use, a->last_use);
}

void modules_tidy(struct modules *modules) {
    AUTO(vec_deinit) VEC(struct module *) all = {0};
    MAP_FOREACH (slot, &modules->by_key)
        VEC_PUSH(&all, slot->value);
    VEC_SORT(&all, latest_first);
    uint64_t idle = 0, idle_bytes = 0;
    VEC_FOREACH (each, &all) {
        struct module *module = *each;
        bool used = module->last_use == modules->tidyings;
        if (module->object && used)
            object_trim(module->object);
        idle += !used;
        idle_bytes += module->object && !used ? object_estimate_memory(module->object) : 0;
        if (idle > MOST_IDLE_MODULES || idle_bytes > MOST_IDLE_BYTES ||
            module->points.count > MOST_POINTS)
            module_destroy(map_remove(&modules->by_key, module->key));
    }
    modules->tidyings++;
}
