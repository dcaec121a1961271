#include "types/prototype.h"

#include "types/type_build.h"

static void add_variable(struct buf *out, enum language language, const struct variable *variable) {
    if (language == LANGUAGE_C || language == LANGUAGE_CXX) {
        spelling_add_declaration(out, spelling_of(variable->type), variable->name);
        return;
    }
    if (variable->name)
        buf_printf(out, "%s%s", variable->name, language == LANGUAGE_RUST ? ": " : " ");
    buf_add_text(out, variable->type->name);
}

static void add_variables(struct buf *out, enum language language, const struct variable *variables,
                          size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (i)
            buf_add_text(out, ", ");
        add_variable(out, language, &variables[i]);
    }
}

static void add_call(struct buf *out, const struct prototype *prototype, const char *name) {
    buf_printf(out, "%s(", name);
    add_variables(out, prototype->language, prototype->parameters, prototype->parameter_count);
    if (prototype->variadic)
        buf_add_text(out, prototype->parameter_count ? ", ..." : "...");
    else if (!prototype->parameter_count && prototype->language == LANGUAGE_C)
        buf_add_text(out, "void");
    buf_add_char(out, ')');
}

static void add_go_results(struct buf *out, const struct prototype *prototype) {
    if (!prototype->result_count)
        return;
    bool bracket = prototype->result_count > 1 || prototype->results[0].name;
    buf_add_text(out, bracket ? " (" : " ");
    add_variables(out, LANGUAGE_GO, prototype->results, prototype->result_count);
    buf_add_text(out, bracket ? ")" : "");
}

void prototype_add_text(struct buf *out, const struct prototype *prototype, const char *name) {
    const struct type *result = prototype->result_count ? prototype->results[0].type : &type_void;
    AUTO(buf_deinit) struct buf call = {0};
    add_call(&call, prototype, name);
    switch (prototype->language) {
    case LANGUAGE_GO:
        buf_printf(out, "func %s", buf_text(&call));
        add_go_results(out, prototype);
        break;
    case LANGUAGE_RUST:
        buf_printf(out, "fn %s", buf_text(&call));
        if (prototype->result_count)
            buf_printf(out, " -> %s", result->name);
        break;
    default:
        spelling_add_declaration(out, spelling_of(result), buf_text(&call));
    }
}
