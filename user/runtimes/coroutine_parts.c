#include "runtimes/coroutine_parts.h"

#include <ctype.h>

#include "base/text.h"

#define GCC_FRAME ".Frame"
#define GCC_BODY GCC_FRAME ".actor"
#define CLANG_BODY ".resume"

enum coroutine_part coroutine_part_by_name(const char *name, struct slice *source) {
    static const struct {
        const char *suffix;
        enum coroutine_part part;
    } SUFFIXES[] = {
        {"::{{closure}}", COROUTINE_BODY}, {"::{closure#0}", COROUTINE_BODY},
        {GCC_BODY, COROUTINE_BODY},        {GCC_FRAME ".destroy", COROUTINE_HELPER},
        {CLANG_BODY, COROUTINE_BODY},      {".destroy", COROUTINE_DESTROY},
        {".cleanup", COROUTINE_DESTROY},
    };
    for (size_t i = 0; i < ARRAY_SIZE(SUFFIXES); i++) {
        if (text_ends_with(name, SUFFIXES[i].suffix)) {
            *source = (struct slice){name, strlen(name) - strlen(SUFFIXES[i].suffix)};
            return SUFFIXES[i].part;
        }
    }
    return COROUTINE_NONE;
}

bool coroutine_symbol_may_be_part(const char *symbol) {
    return text_starts_with(symbol, "_RNC") ||
           (text_starts_with(symbol, "_Z") && strpbrk(symbol, ".$"));
}

// gcc's body takes a pointer to a type that is called the ramp's symbol and ".Frame". The length of
// that name comes before it.
static struct slice gcc_ramp_symbol(const char *symbol, const char *frame) {
    for (const char *at = symbol + 1; at < frame; at++) {
        char *name;
        if (isdigit((unsigned char)*at) &&
            strtoull(at, &name, 10) == (size_t)(frame - name) + strlen(GCC_FRAME))
            return (struct slice){name, frame - name};
    }
    return (struct slice){0};
}

struct slice coroutine_ramp_symbol(const char *symbol) {
    const char *suffix = strstr(symbol, GCC_BODY);
    if (suffix)
        return gcc_ramp_symbol(symbol, suffix);
    suffix = strstr(symbol, CLANG_BODY);
    return (struct slice){symbol, suffix ? suffix - symbol : 0};
}

bool prototype_is_async_fn(const struct prototype *prototype) {
    return prototype && prototype->coroutine_frame &&
           text_starts_with(prototype->name, "{async_fn#");
}

bool prototype_makes_own_future(const struct prototype *prototype) {
    if (!prototype || prototype->language != LANGUAGE_RUST || !prototype->result_count)
        return false;
    const char *result = prototype->results->type->own_name ?: "";
    AUTO_FREE char *own =
        str_format("::%.*s::{async_fn_env#", (int)strcspn(prototype->name, "<"), prototype->name);
    return memmem(result, strcspn(result, "<"), own, strlen(own));
}
