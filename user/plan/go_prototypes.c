#include "plan/go_prototypes.h"

#include "cdecl/go_signature.h"
#include "debuginfo/go_descriptors.h"
#include "runtimes/go_runtime.h"
#include "types/go_build.h"
#include "values/locations/convention.h"

enum {
    FIRST_WITH_RECEIVER_BEFORE_DICTIONARY = 20
};

struct type_search {
    struct debug_info *debug_info;
    const char *function; // its name, which starts with the whole path of its package
};

// A type of the function's own package may be named by the last part of that path, as the function
// may be.
static const struct type *find_type(void *context, const char *name) {
    const struct type_search *search = context;
    const struct type *type = debug_info_find_type(search->debug_info, name);
    const char *slash = memrchr(search->function, '/', strcspn(search->function, "[("));
    if (type || !slash)
        return type;
    AUTO_FREE char *whole =
        str_format("%.*s%s", (int)(slash + 1 - search->function), search->function, name);
    return debug_info_find_type(search->debug_info, whole);
}

// The code that instances of a generic function share is also passed a description of their types.
static void add_dictionary(struct arena *arena, struct object *object, const char *name,
                           struct prototype *prototype) {
    size_t at = strstr(name, "].") || strstr(name, "]).") ? 1 : 0;
    if (object_go_version(object) < FIRST_WITH_RECEIVER_BEFORE_DICTIONARY ||
        !prototype->parameter_count)
        at = 0;
    struct variable *all = arena_alloc(arena, ++prototype->parameter_count * sizeof *all);
    for (size_t i = 0; i < prototype->parameter_count; i++)
        all[i] = i == at ? (struct variable){".dict", .type = go_type_predeclared(arena, "uintptr")}
                         : prototype->parameters[i - (i > at)];
    prototype->parameters = all;
}

// Go's table gives the size of the stack that a function's arguments take or would take, and that
// of the results which don't fit in registers.
static struct error *check_size(struct object *object, const struct choice *choice,
                                const struct prototype *prototype) {
    AUTO(arena_deinit) struct arena arena = {0};
    struct call_locations passed = call_locations_unknown(&arena, prototype);
    convention_go(&arena, prototype, object_go_version(object), &passed);
    struct go_position position;
    if (!object_go_position(object, choice->function->address, &position) ||
        position.arguments_size < 0 || (uint64_t)position.arguments_size == passed.stack_used)
        return NULL;
    return error_hint(error_create("the arguments of %s take %d bytes in the program, but %ju in "
                                   "this signature",
                                   choice->name, position.arguments_size,
                                   (uintmax_t)passed.stack_used),
                      "list every parameter, a method's receiver first");
}

static struct error *parse_for(struct planner *planner, struct planned_file *file,
                               const struct choice *choice, const char *text,
                               struct prototype **prototype) {
    struct type_search search = {file->debug_info, choice->name};
    TRY(go_signature_parse(&planner->arena, text, &(struct go_type_source){find_type, &search},
                           prototype));
    if (go_is_shared_instance(choice->function))
        add_dictionary(&planner->arena, file->object, choice->name, *prototype);
    return check_size(file->object, choice, *prototype);
}

static const struct prototype *find_by_plain_name(struct planner *planner, const char *name) {
    AUTO(buf_deinit) struct buf plain = {0};
    name_add_plain(&plain, name);
    return declarations_find(planner->declarations, DECLARED_BY_SIGNATURE, buf_text(&plain));
}

const struct prototype *go_prototype_choose(struct planner *planner, struct planned_file *file,
                                            const struct choice *choice,
                                            const struct prototype *declared) {
    if (!declared && planner->options.signatures.count)
        declared = find_by_plain_name(planner, choice->name);
    const char *text = declared ? declarations_go_text(planner->declarations, declared) : NULL;
    if (declared && !text)
        return declared;
    if (text) {
        struct prototype *parsed;
        struct error *error = parse_for(planner, file, choice, text, &parsed);
        if (!error)
            return parsed;
        planner_note_option_error(planner, error_wrap(error, "--signature"));
    }
    const struct prototype *prototype = debug_info_prototype(file->debug_info, choice->function);
    if (prototype)
        return prototype;
    prototype = go_descriptors_method(debug_info_go_descriptors(file->debug_info),
                                      choice->function->address);
    AUTO(error_destroyp)
    struct error *misfit = prototype ? check_size(file->object, choice, prototype) : NULL;
    return misfit ? NULL : prototype;
}
