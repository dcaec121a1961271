#include "values/shapes/go_types.h"

#include "base/text.h"
#include "runtimes/go_runtime.h"

enum {
    MAX_ERROR_TYPES = 512
};

// The errors that are just their message, which comes first.
static bool is_message(const char *name) {
    return text_equal(name, "errors.errorString") || text_equal(name, "fmt.wrapError") ||
           text_equal(name, "fmt.wrapErrors");
}

// An interface holds a pointer to a `T` whenever its method is `pkg.(*T).Error`.
static const struct shape *receiver_shape(struct shaper *shaper, const char *method) {
    static const char suffix[] = ").Error";
    const char *star = strstr(method, "(*");
    if (!star || !text_ends_with(method, suffix))
        return NULL;
    int length = (int)(strlen(star) - strlen("(*") - strlen(suffix));
    AUTO_FREE char *name = str_format("%.*s%.*s", (int)(star - method), method, length, star + 2);
    const struct type *type = debug_info_find_type(shaper->debug_info, name);
    if (!type)
        return NULL;
    const struct shape *shape = shape_nested(shaper, type, (struct nesting){.inner = true});
    if (shape->kind == SHAPE_UNREADABLE)
        return NULL;
    if (is_message(name) && shape->field_count)
        return shape_make(shaper, (struct shape){SHAPE_VARIANT, .unnamed_cases = true,
                                                 .fields = shape->fields, .field_count = 1});
    return shape;
}

struct go_types *go_types_find(struct shaper *shaper, struct object *object) {
    struct go_types *types = ARENA_NEW(shaper->arena, struct go_types);
    types->address = go_types_address(object);
    if (types->address)
        types->records = object_bytes(object, types->address);
    size_t count;
    const struct function *functions = object_functions(object, &count);
    for (size_t i = 0; shaper->debug_info && i < count && types->errors.count < MAX_ERROR_TYPES;
         i++) {
        const struct shape *shape = functions[i].symbols.count
                                        ? receiver_shape(shaper, functions[i].symbols.items[0])
                                        : NULL;
        if (shape)
            map_put(&types->errors, functions[i].address, (void *)shape);
    }
    return types;
}
