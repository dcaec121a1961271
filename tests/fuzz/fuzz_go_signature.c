// Any text as a --signature in Go's syntax, for a program that describes a few types.
#include "cdecl/go_signature.h"
#include "types/go_build.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct type *find(void *arena, const char *name) {
    return strstr(name, "Known") ? go_type_create(arena, GO_STRING, "main.Known") : NULL;
}

// A type that held itself would overflow the stack here.
static void check_layout(const struct type *type, unsigned *visits) {
    if (type->incomplete || type->size > MAX_TYPE_SIZE || !type->alignment)
        abort();
    for (size_t i = 0; i < type->member_count && ++*visits < 1 << 20; i++) {
        const struct member *member = &type->members[i];
        if (member->bit_offset / 8 + member->type->size > type->size)
            abort();
        check_layout(member->type, visits);
    }
    if (type->kind == TYPE_ARRAY)
        check_layout(type_target(type), visits);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = str_copy_n((const char *)data, size);
    AUTO(arena_deinit) struct arena arena = {0};
    struct prototype *prototype;
    AUTO(error_destroyp)
    struct error *error =
        go_signature_parse(&arena, text, &(struct go_type_source){find, &arena}, &prototype);
    if (error)
        return 0;
    AUTO(buf_deinit) struct buf shown = {0};
    prototype_add_text(&shown, prototype, prototype->name);
    for (size_t i = 0; i < prototype->parameter_count; i++)
        check_layout(prototype->parameters[i].type, &(unsigned){0});
    return 0;
}
