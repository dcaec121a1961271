// The names that are not a function's own: its file's variables, enumerators and constants.
#include "base/text.h"
#include "types/type_build.h"
#include "values/expressions/binding.h"
#include "values/locations/dwarf_locations.h"

// With no debug information, only a variable's size is known. One that could be a number is taken
// for one, as a register is, and any other for bytes.
static const struct type *type_of_size(struct arena *arena, uint64_t size) {
    static const struct type byte = {TYPE_INTEGER, .name = "uint8_t", .name_hole = 7, .size = 1,
                                     .alignment = 1};
    if (size == 1 || size == 2 || size == 4) {
        struct type number = word_type;
        number.name = size == 1 ? "signed char" : size == 2 ? "short" : "int";
        number.size = number.alignment = size;
        return arena_copy(arena, &number, sizeof number);
    }
    if (size == word_type.size)
        return &word_type;
    return type_create_array(arena, &byte, size);
}

static bool bind_variable(const struct scope *scope, uint64_t place, const char *name,
                          struct bound *bound) {
    struct arena *arena = scope->shaper->arena;
    const struct value_subject *subject = scope->subject;
    const struct variable *variable =
        subject->debug_info ? debug_info_variable(subject->debug_info, place, name) : NULL;
    bool typed = variable && variable->piece_count == 1 && variable->pieces[0].kind == PIECE_STATIC;
    struct data_symbol symbol;
    bool named = object_find_data(subject->object, name, &symbol);
    if (!typed && !named)
        return false;
    bound->type = typed ? variable->type : type_of_size(arena, symbol.size);
    bound->bytewise = !typed;
    if (typed)
        bound->location = location_from_dwarf(arena, variable);
    const struct term *address =
        term_make(arena, (struct term){TERM_STATIC, .addend = symbol.address});
    // A static variable of the function's own source hides an exported one.
    if (typed && !(named && symbol.slot && term_equal(part_base(bound->location.parts), address)))
        return true;
    if (symbol.slot)
        address = term_load(arena,
                            term_make(arena, (struct term){TERM_STATIC, .addend = symbol.slot}), 8);
    bound->location = location_in_memory(arena, address);
    return true;
}

// The name with the scope that its function is in: a Go package, a C++ or Rust namespace or class.
// `*length` is that of the scope to try, and becomes that of the next one out.
static char *qualified(const struct value_subject *subject, const char *name, size_t *length) {
    const char *function = subject->name;
    if (subject->function->language == LANGUAGE_GO) {
        const char *slash = memrchr(function, '/', strcspn(function, "[(")) ?: function;
        int package = (int)(slash - function + strcspn(slash, "."));
        char *whole = *length ? str_format("%.*s.%s", package, function, name) : NULL;
        *length = 0;
        return whole;
    }
    while (*length && !text_starts_with(function + --*length, "::"))
        ;
    return *length ? str_format("%.*s::%s", (int)*length, function, name) : NULL;
}

bool bind_global(const struct scope *scope, const char *name, struct bound *bound) {
    const struct value_subject *subject = scope->subject;
    uint64_t place = subject->function ? subject->function->address : 0, value;
    const char *last = strrchr(name, '.') ?: strrchr(name, ':');
    bound->secret =
        shaper_redacts(scope->shaper, name) || (last && shaper_redacts(scope->shaper, last + 1));
    if (subject->debug_info && debug_info_constant(subject->debug_info, place, name, &value)) {
        bound_set_word(scope, bound, term_constant(scope->shaper->arena, value));
        return true;
    }
    for (size_t length = subject->function ? strlen(subject->name) : 0; length;) {
        AUTO_FREE char *whole = qualified(subject, name, &length);
        if (whole && bind_variable(scope, place, whole, bound))
            return true;
    }
    return bind_variable(scope, place, name, bound);
}
