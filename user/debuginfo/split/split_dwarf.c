#include "debuginfo/split/split_dwarf.h"

#include <sys/stat.h>

#include "base/order.h"
#include "base/text.h"
#include "debuginfo/die.h"
#include "elf/debug_file.h"
#include "elf/root.h"

enum {
    PARENTS_SEARCHED = 2, // of the program's directory, which may be build/bin or target/debug/deps
    LONGEST_TAIL = 8,     // in components, of the .dwo file's path
};

// A file that was found where split DWARF was sought.
struct candidate {
    struct split_file *file;
    struct error *error; // why it can't be used; or NULL
    bool written_later;  // than the program
    bool used;
};

// The search for one unit.
struct search {
    struct split_dwarf *split;
    struct skeleton skeleton;
    const char *recorded; // the path that the skeleton gives
    Dwarf_Die *root;
    struct error *rejection; // why the first file that was there would not do
};

void split_dwarf_deinit(struct split_dwarf *split) {
    VEC_FOREACH (candidate, &split->all) {
        split_file_destroy((*candidate)->file);
        error_destroy((*candidate)->error);
        free(*candidate);
    }
    vec_deinit(&split->all);
    vec_deinit(&split->used);
    text_map_deinit(&split->by_path);
}

static const struct notices *notices_of(const struct split_dwarf *split) {
    return split->quiet ? NULL : object_debug_search(split->object)->notices;
}

// ---- Files from another build ----

// A file must hold a unit with the skeleton's id, but that is not always enough. LLVM's id leaves
// out the code, and the members of a struct that the unit only points at. So it can stay the same
// over a change to the source, and the checks below look for other signs of one.

// Whether a package both lacks some of the program's units and holds units that are not its own.
static bool is_stale_package(const struct split_file *file, Dwarf *program) {
    size_t matched = 0, missing = 0;
    uint8_t kind;
    uint64_t id;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(program, unit, &unit, NULL, &kind, NULL, NULL) == 0;)
        if (kind == DW_UT_skeleton &&
            dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0)
            ++*(split_file_has_unit(file, id) ? &matched : &missing);
    return missing && matched < split_file_unit_count(file);
}

static bool is_written_later(int fd, const struct object *program) {
    struct stat status;
    struct timespec linked = object_file(program)->modified;
    return fstat(fd, &status) == 0 && (COMPARE(status.st_mtim.tv_sec, linked.tv_sec)
                                           ?: COMPARE(status.st_mtim.tv_nsec, linked.tv_nsec)) > 0;
}

struct size_check {
    struct object *object;
    bool differs;
};

static bool compare_size(void *context, Dwarf_Die *die, __attribute__((unused)) Dwarf_Die *parent) {
    struct size_check *check = context;
    Dwarf_Addr start, end;
    if (dwarf_tag(die) == DW_TAG_subprogram && dwarf_lowpc(die, &start) == 0 &&
        dwarf_highpc(die, &end) == 0) {
        const struct function *function = object_function_entered_at(check->object, start);
        check->differs |= function && function->ranges[0].end != end;
    }
    return dwarf_tag(die) == DW_TAG_namespace;
}

static bool has_other_code(struct object *object, Dwarf_Die *root) {
    struct size_check check = {.object = object};
    die_walk(root, compare_size, &check);
    return check.differs;
}

static struct error *check_same_build(const struct search *search,
                                      const struct candidate *candidate, const char *path) {
    if (text_starts_with(die_string(search->root, DW_AT_producer) ?: "", "GNU "))
        return NULL; // gcc's id is a checksum of the whole unit
    if (has_other_code(search->split->object, search->root))
        return error_create("%s is from another build", path);
    // Only the file that the compiler wrote has a telling time: a copy has that of the copying.
    if (candidate->written_later && text_equal(path, search->recorded))
        return error_create("%s was compiled again after the program was linked", path);
    return NULL;
}

// ---- The search ----

// `root` is as for open_in_root(). NULL if there is no such file.
static struct candidate *open_candidate(struct split_dwarf *split, const char *root,
                                        const char *path) {
    AUTO_FREE char *key = str_format("%s%s", root ?: "", path);
    struct candidate *candidate = text_map_get(&split->by_path, key, strlen(key));
    int fd = candidate ? -1 : open_in_root(root, path);
    if (fd < 0)
        return candidate;
    candidate = NEW(struct candidate);
    candidate->written_later = is_written_later(fd, split->object);
    candidate->error = split_file_open(fd, path, notices_of(split), &candidate->file);
    if (candidate->file && text_ends_with(path, ".dwp") &&
        is_stale_package(candidate->file, object_dwarf(split->object)))
        candidate->error = error_create("%s is from another build", path);
    VEC_PUSH(&split->all, candidate);
    text_map_put(&split->by_path, key, strlen(key), candidate);
    return candidate;
}

static struct error *take_unit(struct search *search, struct candidate *candidate,
                               const char *path) {
    if (candidate->error)
        return error_create("%s", error_message(candidate->error));
    if (!split_file_has_unit(candidate->file, search->skeleton.id))
        return error_create("%s is from another build", path);
    TRY(error_wrap(split_file_open_unit(candidate->file, &search->skeleton, search->root),
                   "%s is damaged", path));
    TRY(check_same_build(search, candidate, path));
    if (!candidate->used)
        VEC_PUSH(&search->split->used, candidate->file);
    candidate->used = true;
    return NULL;
}

static bool try_in_root(struct search *search, const char *root, const char *path) {
    struct candidate *candidate = open_candidate(search->split, root, path);
    if (!candidate)
        return false;
    struct error *error = take_unit(search, candidate, path);
    bool taken = !error;
    error_keep_first(&search->rejection, error);
    return taken;
}

// Tries the path as the traced process sees it, and then as we do.
PRINTF_LIKE(2) static bool try_path(struct search *search, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = str_vformat(format, arguments);
    va_end(arguments);
    const char *root = object_debug_search(search->split->object)->root;
    return (root && *path == '/' && try_in_root(search, root, path)) ||
           try_in_root(search, NULL, path);
}

// `program` has no links in it.
static bool try_packages(struct search *search, const char *program) {
    struct object *object = search->split->object;
    const char *holder = object_dwarf_path(object);
    return try_path(search, "%s.dwp", program) || try_path(search, "%s.dwp", object_path(object)) ||
           try_path(search, "%s.dwp", holder) ||
           try_path(search, DEBUG_DIRECTORY "%s.dwp", program);
}

// The build may have moved as a whole, or -ffile-prefix-map may have hidden where it was. So each
// tail of the recorded path is tried beneath the directory, the shortest first.
static bool try_beneath(struct search *search, struct slice directory, const char *recorded) {
    const char *tail = recorded + strlen(recorded);
    for (unsigned count = 0; count < LONGEST_TAIL && tail > recorded; count++) {
        const char *slash = memrchr(recorded, '/', tail - recorded);
        if (try_path(search, "%.*s/%s", (int)directory.length, directory.data,
                     slash ? slash + 1 : recorded))
            return true;
        tail = slash ?: recorded;
    }
    return false;
}

static bool try_near_program(struct search *search, const char *program, const char *recorded) {
    struct slice directory = slice_of(program);
    for (unsigned level = 0; level <= PARENTS_SEARCHED; level++) {
        const char *slash = memrchr(program, '/', directory.length);
        if (!slash)
            break;
        directory.length = slash - program;
        if (try_beneath(search, directory, recorded))
            return true;
    }
    return false;
}

static struct slice section_from(Dwarf_Die *skeleton, enum dwarf_section section, uint64_t start) {
    struct slice bytes = dwarf_handle_section(dwarf_cu_getdwarf(skeleton->cu), section);
    return start < bytes.length ? (struct slice){bytes.data + start, bytes.length - start}
                                : (struct slice){0};
}

static struct skeleton read_skeleton(Dwarf_Die *die) {
    uint64_t addresses =
        die_number_or(die, DW_AT_addr_base, die_number_or(die, DW_AT_GNU_addr_base, 0));
    struct skeleton skeleton = {
        .addresses = section_from(die, DWARF_ADDR, addresses),
        .ranges = section_from(die, DWARF_RANGES, die_number_or(die, DW_AT_GNU_ranges_base, 0)),
    };
    dwarf_cu_info(die->cu, NULL, NULL, NULL, NULL, &skeleton.id, NULL, NULL);
    dwarf_lowpc(die, &skeleton.base_address);
    return skeleton;
}

static char *recorded_path(Dwarf_Die *skeleton) {
    const char *name =
        die_string(skeleton, DW_AT_dwo_name) ?: die_string(skeleton, DW_AT_GNU_dwo_name) ?: "";
    const char *directory = die_string(skeleton, DW_AT_comp_dir);
    return *name == '/' || !directory ? str_copy(name) : str_format("%s/%s", directory, name);
}

static void report_miss(const struct search *search, const char *program, const char *recorded) {
    struct object *object = search->split->object;
    const struct notices *notices = notices_of(search->split);
    if (search->rejection)
        notice(notices, NOTICE_ERROR, "can't use the split debug information of %s: %s",
               object_path(object), error_message(search->rejection));
    else
        notice(notices, NOTICE_INFO,
               "can't find the split debug information of %s\n"
               "  sought %s.dwp, %s, and %s in and above the program's directory",
               object_path(object), program, recorded, basename(recorded));
}

bool split_dwarf_open(struct split_dwarf *split, Dwarf_Die *skeleton, Dwarf_Die *root) {
    AUTO_FREE char *recorded = recorded_path(skeleton);
    struct search search = {split, read_skeleton(skeleton), recorded, .root = root};
    AUTO_FREE char *program =
        real_path_in_root(object_debug_search(split->object)->root, object_path(split->object));
    bool found = try_packages(&search, program) || try_path(&search, "%s", recorded) ||
                 try_near_program(&search, program, recorded);
    bool *said = search.rejection ? &split->said_unusable : &split->said_missing;
    if (!found && !*said) {
        report_miss(&search, program, recorded);
        *said = true;
    }
    error_destroy(search.rejection);
    return found;
}
