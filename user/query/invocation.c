#include "query/invocation.h"

#include "base/order.h"
#include "base/text.h"
#include "query/describe.h"

enum {
    LEAST_STRUCT_WIDTH = 16, // below that only its brackets are shown
    LEAST_VALUE_WIDTH = 20,
};

// ---- Order ----

// Just inside the bracket that opens the signature's parameters, or NULL.
static const char *find_parameters(const struct traced_function *function) {
    size_t length = strlen(function->name);
    for (const char *at = function->signature; at && length && (at = strstr(at, function->name));
         at++)
        if (at[length] == '(')
            return at + length + 1;
    return NULL;
}

// Takes the next parameter's declaration from `*at`; empty after the last.
static struct slice take_parameter(const char **at) {
    const char *start = *at + strspn(*at, ", "), *end = start;
    for (int depth = 0; *end && (depth || !strchr(",)", *end)); end++) {
        if (strchr("<[({", *end) && end[1] != '-')
            depth++;
        else if (strchr(">])}", *end) && depth && end[-1] != '-')
            depth--;
    }
    *at = end;
    return (struct slice){start, end - start};
}

static bool follows_type_keyword(struct slice declaration, const char *at) {
    static const char *const keywords[] = {"struct ", "union ", "enum ", "class ", "::", "<"};
    for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
        size_t length = strlen(keywords[i]);
        if ((size_t)(at - declaration.data) >= length &&
            memcmp(at - length, keywords[i], length) == 0)
            return true;
    }
    return false;
}

// The name comes last in C and C++, but for brackets, and first in Go and Rust.
static bool declares(struct slice declaration, struct slice quoted_name) {
    struct slice name = {quoted_name.data + 1, quoted_name.length - 2};
    const char *end = declaration.data + declaration.length;
    for (const char *at = declaration.data;
         name.length && (at = memmem(at, end - at, name.data, name.length)); at++) {
        const char *after = at + name.length;
        if (at == declaration.data) {
            if (after + 1 < end && (*after == ' ' || text_starts_with(after, ": ")))
                return true;
        } else if (!text_is_word_character(at[-1]) && (after == end || strchr(")[", *after)) &&
                   !follows_type_keyword(declaration, at)) {
            return true;
        }
    }
    return false;
}

void invocation_list_arguments(const struct invocation *invocation, argument_list *arguments) {
    struct json_scan_items unnamed = json_scan_items(invocation->args);
    struct json_scan_items named = json_scan_items(invocation->kwargs);
    const char *at = find_parameters(invocation->function);
    bool has_named = json_scan_next(&named);
    for (struct slice parameter; at && has_named && (parameter = take_parameter(&at)).length;) {
        if (named.key.length && declares(parameter, named.key)) {
            VEC_PUSH(arguments, (struct argument){named.key, named.value, false});
            has_named = json_scan_next(&named);
        } else if (json_scan_next(&unnamed)) {
            VEC_PUSH(arguments, (struct argument){.value = unnamed.value});
        }
    }
    while (json_scan_next(&unnamed))
        VEC_PUSH(arguments, (struct argument){.value = unnamed.value});
    bool added = at || function_shows_registers(invocation->function);
    for (; has_named; has_named = json_scan_next(&named))
        VEC_PUSH(arguments, (struct argument){named.key, named.value, added});
}

// ---- Fitting ----

// In the order in which they give way.
enum rank {
    RANK_STRUCT,
    RANK_SCALAR,
    RANK_ASKED,
    RANKS,
};

// How wide a value of each rank may be, and how many of that rank are shown.
struct allowance {
    size_t width[RANKS], count[RANKS];
};

static enum rank rank_of(const struct invocation *invocation, const struct argument *argument) {
    enum json_scan_type type = json_scan_type(argument->value);
    if (argument->added || json_scan_same(argument->value, invocation->tag))
        return RANK_ASKED;
    bool is_marker = json_scan_member(argument->value, "?").length;
    return type >= JSON_SCAN_ARRAY && !is_marker ? RANK_STRUCT : RANK_SCALAR;
}

static void add_brackets(struct buf *out, struct slice container) {
    buf_printf(out, "%s%c%s%c", json_scan_member(container, "@").length ? "&" : "",
               container.data[0], container.length > 2 ? "…" : "",
               container.data[container.length - 1]);
}

// Writes the arguments at `start`, with "…" for those left out. Returns whether they fit.
static bool try_allowance(struct buf *out, size_t start, const struct invocation *invocation,
                          const argument_list *arguments, struct allowance allowance,
                          size_t width) {
    out->length = start;
    bool leaving_out = false;
    VEC_FOREACH (argument, arguments) {
        enum rank rank = rank_of(invocation, argument);
        if (!allowance.count[rank] && leaving_out)
            continue;
        buf_add_text(out, out->length > start ? ", " : "");
        leaving_out = !allowance.count[rank];
        if (leaving_out) {
            buf_add_text(out, "…");
            continue;
        }
        allowance.count[rank]--;
        describe_text(out, argument->name, width);
        buf_add_text(out, argument->name.length ? "=" : "");
        if (rank == RANK_STRUCT && allowance.width[rank] < MIN(width, LEAST_STRUCT_WIDTH))
            add_brackets(out, argument->value);
        else
            describe_value_of(out, invocation->function, argument->value, allowance.width[rank]);
    }
    return out->length - start <= width || describe_width(out, start) <= width;
}

// Takes a little from the allowance; false if there is nothing left to take.
static bool tighten(struct allowance *allowance) {
    size_t *width = allowance->width, *count = allowance->count;
    if (width[RANK_STRUCT] >= LEAST_STRUCT_WIDTH)
        width[RANK_STRUCT] = width[RANK_STRUCT] * 3 / 4;
    else if (width[RANK_SCALAR] > LEAST_VALUE_WIDTH)
        width[RANK_SCALAR] = MAX(width[RANK_SCALAR] * 3 / 4, LEAST_VALUE_WIDTH);
    else if (count[RANK_STRUCT])
        count[RANK_STRUCT] -= 1 + count[RANK_STRUCT] / 8;
    else if (count[RANK_SCALAR])
        count[RANK_SCALAR] -= 1 + count[RANK_SCALAR] / 8;
    else if (width[RANK_ASKED] > LEAST_VALUE_WIDTH)
        width[RANK_ASKED] = MAX(width[RANK_ASKED] * 3 / 4, LEAST_VALUE_WIDTH);
    else
        return false;
    return true;
}

// A tag may be a member of an argument that is about to be cut, so it becomes one of its own.
static void add_tag(const struct invocation *invocation, argument_list *arguments) {
    bool within = false;
    VEC_FOREACH (argument, arguments) {
        if (json_scan_same(argument->value, invocation->tag))
            return;
        within |= invocation->tag.length && rank_of(invocation, argument) == RANK_STRUCT &&
                  memmem(argument->value.data, argument->value.length, invocation->tag.data,
                         invocation->tag.length);
    }
    if (within)
        VEC_PUSH(arguments, (struct argument){slice_of("\"tag\""), invocation->tag, true});
}

static void add_fitted(struct buf *out, const struct invocation *invocation, size_t width) {
    AUTO(vec_deinit) argument_list arguments = {0};
    invocation_list_arguments(invocation, &arguments);
    size_t start = out->length, all = arguments.count;
    struct allowance allowance = {{width + 1, width + 1, width + 1}, {all, all, all}};
    if (try_allowance(out, start, invocation, &arguments, allowance, width))
        return;
    add_tag(invocation, &arguments);
    memset(allowance.count, 0, sizeof allowance.count);
    VEC_FOREACH (argument, &arguments)
        allowance.count[rank_of(invocation, argument)]++;
    while (tighten(&allowance))
        if (try_allowance(out, start, invocation, &arguments, allowance, width))
            return;
}

// The ouroboros tracer writes each list as one string.
static void add_list_text(struct buf *out, size_t start, struct slice list, size_t width) {
    if (json_scan_type(list) != JSON_SCAN_STRING || json_scan_equals(list, ""))
        return;
    buf_add_text(out, out->length > start ? ", " : "");
    describe_text(out, list, width + 1);
}

void describe_arguments(struct buf *out, const struct invocation *invocation, size_t width) {
    size_t start = out->length;
    add_fitted(out, invocation, width);
    add_list_text(out, start, invocation->args, width);
    add_list_text(out, start, invocation->kwargs, width);
    describe_cut(out, start, width);
}

void describe_invocation(struct buf *out, const struct invocation *invocation, size_t width) {
    // The name may have half of the room, and whatever the arguments don't need.
    AUTO(buf_deinit) struct buf arguments = {0};
    size_t room = width - strlen("()"), name_width = strlen(invocation->function->label);
    describe_arguments(&arguments, invocation, room - MIN(name_width, room / 2));
    describe_function_name(out, invocation->function->label, room - describe_width(&arguments, 0));
    buf_printf(out, "(%s)", buf_text(&arguments));
}

void describe_call(struct buf *out, const struct traced_call *call, size_t width) {
    struct slice args = call->entry_missing ? slice_of("\"?\"") : call->args;
    describe_invocation(out, &(struct invocation){call->function, args, call->kwargs, call->tag},
                        width);
}
