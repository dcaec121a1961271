#include "debuginfo/coroutine_frames.h"

#include "base/text.h"

// What the first parameter points at, perhaps through a `Pin`.
static const struct type *first_target(const struct prototype *prototype) {
    const struct type *type = prototype->parameter_count ? prototype->parameters->type : NULL;
    if (type && type->member_count == 1)
        type = type->members->type;
    return type && type->kind == TYPE_POINTER ? type_target(type) : NULL;
}

// Older versions of rustc leave the future out of the parameters. Its type is in the function's
// namespace: `{async_fn_env#0}` for `{async_fn#0}`.
static const struct type *rust_future(struct dwarf_types *types, Dwarf_Die *origin,
                                      const struct prototype *prototype) {
    const struct type *type = first_target(prototype);
    if (type && type->variant_count)
        return type;
    int kind = (int)strcspn(prototype->name, "#");
    AUTO_FREE char *name = str_format("%.*s_env%s", kind, prototype->name, prototype->name + kind);
    Dwarf_Die *scope = dwarf_index_scope(types->index, origin), sibling;
    if (scope)
        DIE_FOREACH_CHILD (sibling, scope)
            if (text_equal(die_string(&sibling, DW_AT_name) ?: "", name))
                return dwarf_types_read(types, &sibling);
    return NULL;
}

static bool seek_frame(void *found, Dwarf_Die *die, __attribute__((unused)) Dwarf_Die *parent) {
    if (dwarf_tag(die) == DW_TAG_variable &&
        text_equal(die_string(die, DW_AT_name) ?: "", "__coro_frame"))
        *(Dwarf_Die *)found = *die;
    return dwarf_tag(die) == DW_TAG_lexical_block;
}

static const struct type *clang_frame(struct dwarf_types *types, Dwarf_Die *die,
                                      Dwarf_Die *origin) {
    Dwarf_Die variable = {0};
    die_walk(die, seek_frame, &variable);
    if (!variable.addr)
        die_walk(origin, seek_frame, &variable);
    return variable.addr ? dwarf_types_of(types, &variable) : NULL;
}

const struct type *coroutine_frame_type(struct dwarf_types *types, Dwarf_Die *die,
                                        const struct prototype *prototype, const char *symbol) {
    Dwarf_Die origin = die_origin(die);
    if (prototype->language == LANGUAGE_RUST)
        return text_starts_with(prototype->name, "{async_") ? rust_future(types, &origin, prototype)
                                                            : NULL;
    if (prototype->language != LANGUAGE_CXX)
        return NULL;
    if (strstr(symbol, ".Frame.actor"))
        return first_target(prototype);
    return strstr(symbol, ".resume") ? clang_frame(types, die, &origin) : NULL;
}
