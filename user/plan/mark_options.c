// Reads the text of each --mark: PLACE[=NAME][,VALUE...].
#include "plan/marks.h"

#include <errno.h>
#include <limits.h>

#include "base/text.h"

static const char USDT_PREFIX[] = "usdt:";

static struct error *parse_usdt(struct arena *arena, const char *place, struct mark *mark) {
    const char *provider = place + strlen(USDT_PREFIX);
    const char *colon = strchr(provider, ':');
    if (!colon || colon == provider || !colon[1] || strchr(colon + 1, ':'))
        return error_create("expected usdt:PROVIDER:NAME");
    mark->kind = MARK_USDT;
    mark->provider = arena_string_n(arena, provider, colon - provider);
    mark->probe = colon + 1;
    return NULL;
}

static struct error *parse_line(struct arena *arena, const char *place, const char *colon,
                                struct mark *mark) {
    char *end;
    unsigned long line = strtoul(colon + 1, &end, 10);
    if (*end || !line || line > INT_MAX)
        return error_create("'%s' is not a line's number", colon + 1);
    mark->kind = MARK_LINE;
    mark->file = arena_string_n(arena, place, colon - place);
    mark->line = line;
    return NULL;
}

static struct error *parse_number(const char *text, uint64_t *number) {
    char *end;
    errno = 0;
    *number = strtoull(text, &end, text_starts_with(text, "0x") ? 16 : 10);
    return errno || *end ? error_create("'%s' is not a number", text) : NULL;
}

static struct error *parse_place(struct arena *arena, const char *place, struct mark *mark) {
    if (text_starts_with(place, USDT_PREFIX))
        return parse_usdt(arena, place, mark);
    const char *colon = strrchr(place, ':'), *plus = strrchr(place, '+');
    const char *last = colon ? colon + 1 : place;
    if (text_starts_with(last, "0x")) {
        mark->kind = MARK_ADDRESS;
        TRY(pattern_parse(arena, place, &mark->function));
        return parse_number(last, &mark->offset);
    }
    if (colon && colon != place && isdigit((unsigned char)*last))
        return parse_line(arena, place, colon, mark);
    if (!plus || plus == place || !isdigit((unsigned char)plus[1]))
        return error_create("expected FILE:LINE, FUNC+OFFSET, 0xADDRESS or usdt:PROVIDER:NAME, "
                            "and then [=NAME][,VALUE...]");
    mark->kind = MARK_OFFSET;
    TRY(pattern_parse(arena, arena_string_n(arena, place, plus - place), &mark->function));
    return parse_number(plus + 1, &mark->offset);
}

// The place ends at the first `=` or `,` that is not part of a function's name, as those of
// `pair<int, int>::swap+4` and `operator==+4` are.
static size_t length_of_place(const char *text) {
    size_t at = 0;
    for (int depth = 0; text[at] && (depth > 0 || !strchr("=,", text[at])); at++) {
        if (text_starts_with(text + at, "operator"))
            at += strlen("operator") + strspn(text + at + strlen("operator"), "<>=!,-*/%^&|") - 1;
        else
            depth += (text[at] == '<') - (text[at] == '>');
    }
    return at;
}

static struct error *parse_mark(struct planner *planner, struct mark *mark) {
    struct arena *arena = &planner->arena;
    const char *text = mark->text;
    size_t at = length_of_place(text);
    const char *place = arena_string_n(arena, text, at);
    TRY(error_wrap(parse_place(arena, place, mark), "--mark '%s'", text));
    mark->name = mark->kind == MARK_USDT ? NULL : place;
    if (text[at] == '=') {
        size_t length = strcspn(text + ++at, ",");
        if (!length)
            return error_create("--mark '%s': a name is missing after '='", text);
        mark->name = arena_string_n(arena, text + at, length);
        at += length;
    }
    return mark_values_parse(arena, planner->declarations, text, at, &mark->values);
}

struct error *marks_parse(struct planner *planner) {
    for (size_t i = 0; i < planner->options.marks.count; i++) {
        struct mark mark = {.text = planner->options.marks.items[i]};
        TRY(parse_mark(planner, &mark));
        VEC_PUSH(&planner->marks, mark);
    }
    return NULL;
}
