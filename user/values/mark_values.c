#include "values/mark_values.h"

#include "base/text.h"
#include "values/expressions/expression.h"
#include "values/layout.h"
#include "values/locations/gate.h"

enum {
    VARIABLES_SHOWN = 16
};

// ---- Parsing ----

// Of the text up to the next comma, if that could be a qualified name; else 0.
static size_t length_of_name(const char *text) {
    size_t length = 0;
    while (text_is_word_character(text[length]) || (text[length] && strchr(".:/", text[length])))
        length++;
    return isdigit((unsigned char)*text) || (text[length] && text[length] != ',') ? 0 : length;
}

static struct error *parse_value(struct scanner *scanner, struct mark_value *value) {
    scanner_peek(scanner);
    size_t start = scanner->at;
    const char *text = scanner->text + start;
    *value = (struct mark_value){scanner_name(scanner), .source = scanner};
    if (value->name && scanner_accept(scanner, "="))
        return expression_parse(scanner, &value->expression);
    scanner->at = start;
    size_t name_length = length_of_name(text);
    if (memchr(text, ':', name_length) || memchr(text, '/', name_length)) {
        struct expression name = {EXPRESSION_NAME, start,
                                  .name = arena_string_n(scanner->arena, text, name_length)};
        value->expression = arena_copy(scanner->arena, &name, sizeof name);
        scanner->at += name_length;
    } else {
        TRY(expression_parse(scanner, &value->expression));
    }
    size_t length = scanner->at - start;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    value->name = arena_string_n(scanner->arena, text, length);
    value->may_be_name = memchr(text, '.', name_length);
    return NULL;
}

struct error *mark_values_parse(struct arena *arena, struct declarations *declarations,
                                const char *text, size_t at, struct mark_values *values) {
    struct scanner *scanner = ARENA_NEW(arena, struct scanner);
    *scanner = (struct scanner){arena, declarations, "--mark", .text = text, .at = at};
    AUTO(vec_deinit) VEC(struct mark_value) all = {0};
    while (scanner_accept(scanner, ",")) {
        size_t start = scanner->at;
        struct mark_value value;
        TRY(parse_value(scanner, &value));
        VEC_FOREACH (earlier, &all)
            if (text_equal(earlier->name, value.name))
                return scanner_mistake(scanner, start, "the mark already has a value called '%s'",
                                       value.name);
        VEC_PUSH(&all, value);
    }
    *values = (struct mark_values){all.count ? ARENA_ITEMS(arena, &all) : NULL, all.count};
    return scanner_expect_end(scanner);
}

// ---- Names ----

struct name_finder {
    const struct mark_point *point;
    bool missed; // some name was none of the point's own
};

static bool find_register(const struct scope *scope, const char *name, struct bound *bound) {
    for (unsigned reg = 0; *name == '$' && reg < CPU_PC; reg++) {
        if (text_equal(name + 1, arch_register_name(reg))) {
            struct arena *arena = scope->shaper->arena;
            bound->location = location_of_word(arena, term_register(arena, reg, 0));
            bound->bytewise = true;
            return true;
        }
    }
    return false;
}

static bool find_argument(const struct scope *scope, const struct usdt_probe *probe,
                          const char *name, struct bound *bound) {
    const char *digits = text_starts_with(name, "arg") ? name + strlen("arg") : "";
    size_t index = strtoul(digits, NULL, 10);
    if (!*digits || digits[strspn(digits, "0123456789")] || index >= probe->argument_count)
        return false;
    bound->type = probe->arguments[index].type;
    bound->location = gate_usdt_argument(scope->shaper->arena, scope->subject, probe->address,
                                         &probe->arguments[index]);
    return true;
}

static bool find_variable(const struct scope *scope, const struct mark_point *point,
                          const char *name, struct bound *bound) {
    const struct variable *variable =
        debug_info_line_variable(scope->subject->debug_info, &point->start, name);
    if (!variable)
        return false;
    bound->type = variable->type;
    bound->location =
        gate_variable(scope->shaper->arena, scope->subject, point->start.address, variable);
    if (point->shared && bound->location.count &&
        (variable->piece_count != 1 || variable->pieces->kind != PIECE_STATIC))
        bound->location = location_refused(WHY_DISPUTED, "another line shares this code");
    return true;
}

static bool find_name(const struct scope *scope, const char *name, struct bound *bound) {
    struct name_finder *finder = scope->context;
    const struct mark_point *point = finder->point;
    bool found = find_register(scope, name, bound) ||
                 (point->usdt ? find_argument(scope, point->usdt, name, bound)
                              : find_variable(scope, point, name, bound));
    bound->secret = found && shaper_redacts(scope->shaper, name);
    finder->missed |= !found;
    return found;
}

static struct error *hint_names(struct error *error, struct debug_info *info,
                                const struct mark_point *point) {
    AUTO(buf_deinit) struct buf text = {0};
    AUTO(vec_deinit) variable_list variables = {0};
    if (!point->usdt)
        debug_info_line_locals(info, &point->start, &variables);
    for (size_t i = 0; i < variables.count && i <= VARIABLES_SHOWN; i++) {
        const struct variable *variable = &variables.items[i];
        buf_add_text(&text, i ? ", " : "");
        if (i == VARIABLES_SHOWN)
            buf_add_text(&text, "…");
        else
            buf_printf(&text, "%s (%s)", variable->name, variable->type->name ?: "?");
    }
    for (size_t i = 0; point->usdt && i < point->usdt->argument_count; i++)
        buf_printf(&text, "%sarg%zu (%s)", i ? ", " : "", i,
                   point->usdt->arguments[i].type->name ?: "?");
    if (!text.length)
        return error_hint(error, "there are only globals, and registers such as $%s",
                          arch_register_name(FIRST_ARGUMENT_REGISTER));
    AUTO(buf_deinit) struct buf printable = {0};
    text_add_printable(&printable, buf_slice(&text));
    return error_hint(error, "besides globals and registers, there %s %s",
                      strchr(text.data, ',') ? "are" : "is", buf_text(&printable));
}

struct error *mark_value_bind(struct shaper *shaper, const struct value_subject *subject,
                              const struct mark_point *point, const struct mark_value *wanted,
                              struct value *value) {
    struct name_finder finder = {.point = point};
    struct scope scope = {shaper,
                          subject,
                          .source = wanted->source,
                          .find_name = find_name,
                          .context = &finder,
                          .no_parameters = true};
    struct bound bound = {.type = &word_type, .parameter = -1};
    if (!wanted->may_be_name || !find_name(&scope, wanted->name, &bound)) {
        finder.missed = false;
        struct error *error = expression_bind(&scope, wanted->expression, &bound);
        if (error)
            return finder.missed ? hint_names(error, subject->debug_info, point) : error;
    }
    bound.secret |= shaper_redacts(shaper, wanted->name);
    const char *type_name = bound.type->name ?: "?";
    *value = (struct value){
        wanted->name,
        .type_name = bound.stars ? arena_format(shaper->arena, "%s *", type_name) : type_name,
        .shape = bound.location.count || bound.secret
                     ? bound_shape(&scope, &bound)
                     : shape_unreadable(shaper, location_why(&bound.location)),
        .location = bound.location};
    return NULL;
}
