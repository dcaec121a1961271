// Everything that is asked of damaged DWARF. The input is also its own file of split DWARF: the
// "split" seeds are programs with their .dwo or .dwp sections added, whose skeletons name SELF.
#include <sys/mman.h>

#include "base/io.h"
#include "debuginfo/debug_info.h"

enum {
    SELF = 100 // a descriptor of the input, reached as /proc/self/fd/100
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool promise) {
    if (!promise)
        abort();
}

// Types can share parts, so that a whole walk would take exponential time.
static void check_type(const struct type *type, int *budget) {
    if (--*budget < 0)
        return;
    require(type->name_hole <= strlen(type->name) && type->alignment);
    for (size_t i = 0; i < type->member_count; i++) {
        const struct member *member = &type->members[i];
        require(member->bit_offset + (member->bit_size ?: 8 * member->type->size) <=
                8 * type->size);
        check_type(member->type, budget);
    }
    for (size_t i = 0; i < type->variant_count; i++)
        check_type(type->variants[i].member.type, budget);
    for (size_t i = 0; i < type->template_type_count; i++)
        check_type(type->template_types[i], budget);
    if (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY || type->kind == TYPE_COMPLEX)
        check_type(type_target(type), budget);
}

static void check_variable(const struct variable *variable) {
    check_type(variable->type, &(int){100});
    uint64_t size = 0;
    for (size_t i = 0; i < variable->piece_count; i++)
        size += variable->pieces[i].size;
    require(!variable->piece_count || size == variable->type->size);
}

static void check_line(struct debug_info *info, struct source_position position, const char *name) {
    AUTO(vec_deinit) line_start_list starts = {0};
    debug_info_line_starts(info, position.file, position.line, &starts);
    VEC_FOREACH (start, &starts) {
        const struct variable *variable = debug_info_line_variable(info, start, name);
        if (variable)
            check_variable(variable);
    }
}

static void check_folding(struct debug_info *info, struct object *object,
                          const struct function *function) {
    const char *name = object_function_name(object, function, function->symbols.count / 2);
    const struct folding *folding = name ? debug_info_folding(info, function, name) : NULL;
    for (size_t i = 0; folding && i < folding->count; i++)
        for (size_t k = 0; folding->prototypes[i] && k < folding->prototypes[i]->parameter_count;
             k++)
            check_variable(&folding->prototypes[i]->parameters[k]);
}

static void check_function(struct debug_info *info, const struct function *function) {
    debug_info_is_inlined(info, function);
    struct source_position position = debug_info_position(info, function);
    const struct prototype *prototype = debug_info_prototype(info, function);
    if (!prototype)
        return;
    AUTO(buf_deinit) struct buf text = {0};
    prototype_add_text(&text, prototype, prototype->name);
    for (size_t i = 0; i < prototype->parameter_count; i++)
        check_variable(&prototype->parameters[i]);
    for (size_t i = 0; i < prototype->result_count; i++)
        check_variable(&prototype->results[i]);
    position.line++;
    if (position.file && prototype->parameter_count)
        check_line(info, position, prototype->parameters[0].name ?: "global");
}

static bool wants_any(void *context, const char *name, const char *symbol) {
    (void)context;
    return name && symbol;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int fd = memfd_create("input", MFD_CLOEXEC);
    require(!io_write(fd, "input", (struct slice){(const char *)data, size}));
    AUTO_CLOSE int self = dup2(fd, SELF);
    require(self == SELF);
    AUTO(object_destroyp) struct object *object = NULL;
    AUTO(error_destroyp) struct error *error = object_open(fd, "/nonexistent/input", NULL, &object);
    if (error)
        return 0;
    AUTO(debug_info_destroyp) struct debug_info *info = debug_info_create(object);
    size_t count;
    const struct function *functions = object_functions(object, &count);
    for (size_t i = 0; i < count; i++) {
        check_function(info, &functions[i]);
        check_folding(info, object, &functions[i]);
    }
    debug_info_find_type(info, "pair");
    AUTO(vec_deinit) inlined_copy_list copies = {0};
    debug_info_inlined_copies(info, &(struct inlined_search){wants_any, .clue = ""}, &copies);
    VEC_FOREACH (copy, &copies)
        debug_info_inlined_prototype(info, copy);
    return 0;
}
