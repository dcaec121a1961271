#include "query/profile/frames.h"

#include "base/text.h"
#include "query/describe.h"

enum {
    NAME_WIDTH = 50,
    PLACE_FRAMES = 4,
    LOCK_DEPTH = 10, // a lock that is taken further out is held by now
};

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_starts_with(text, prefixes[i]))
            return true;
    return false;
}

bool function_is_runtime(const struct traced_function *function) {
    static const char *const files[] = {"libc.so",   "libc-",      "libpthread", "libm.so",
                                        "libstdc++", "libc++",     "libgcc_s",   "ld-",
                                        "libstd-",   "linux-vdso", "[vdso]"};
    static const char *const names[] = {"__",       "pthread_",  "std::",    "<std::",   "core::",
                                        "<core::",  "alloc::",   "<alloc::", "runtime.", "runtime/",
                                        "syscall.", "internal/", "sync.",    "os."};
    return starts_with_any(function->name, names, ARRAY_SIZE(names)) ||
           (function->file && starts_with_any(basename(function->file), files, ARRAY_SIZE(files)));
}

bool name_takes_lock(const char *name) {
    // What is in brackets names types, as in `condition_variable::wait(unique_lock<mutex>&)`.
    const char *arguments = strchr(name + (*name != '\0'), '<');
    bool is_method = arguments && strstr(arguments, ">::");
    const char *from = is_method ? strrchr(name, '>') : name;
    for (const char *at = from; (at = strcasestr(at, "lock")); at++) {
        if (arguments && !is_method && at > arguments)
            return false;
        // "clock", "block", "unlock" and "locked" are other words, but "rdlock" and "LWLock" are
        // not.
        bool in_other_word = *at == 'l' && at > name && strchr("bBcCn", at[-1]);
        if (!in_other_word && !text_starts_with(at + strlen("lock"), "ed"))
            return true;
    }
    return false;
}

bool stack_takes_lock(const struct traced_stack *stack) {
    for (int depth = 0; stack && depth < LOCK_DEPTH; stack = stack->caller, depth++)
        if (!function_is_placeholder(stack->frame->function) &&
            name_takes_lock(stack->frame->function->name))
            return true;
    return false;
}

const struct traced_stack *stack_in_program(const struct traced_stack *stack) {
    while (stack && (text_equal(stack->frame->function->name, FRAME_KERNEL) ||
                     text_equal(stack->frame->function->name, FRAME_TRACER)))
        stack = stack->caller;
    return stack;
}

const struct traced_function *stack_suspect(const struct traced_stack *stack) {
    for (; stack; stack = stack->caller) {
        const struct traced_function *function = stack->frame->function;
        if (function->file && !stack->frame->inlined && !function_is_placeholder(function) &&
            !function_is_runtime(function) && !text_equal(function->name, "_start"))
            return function;
    }
    return NULL;
}

void describe_frame(struct buf *out, const struct traced_frame *frame, size_t name_width) {
    describe_function_name(out, frame->function->label, name_width);
    if (!frame->source)
        return;
    buf_add_text(out, " (");
    describe_source(out, frame->source, frame->line);
    buf_add_char(out, ')');
}

static bool is_own(const struct traced_stack *stack) {
    const struct traced_function *function = stack->frame->function;
    return !function_is_runtime(function) && !text_equal(function->name, "_start") &&
           (function->file || !function_is_placeholder(function));
}

void stack_describe_place(struct buf *out, const struct traced_stack *stack, bool with_source) {
    const struct traced_stack *innermost = stack_in_program(stack), *called = NULL,
                              *own = innermost;
    for (; own && !is_own(own); own = own->caller)
        called = own;
    size_t start = out->length, shown = 0;
    if (own && called)
        describe_function_name(out, called->frame->function->label, NAME_WIDTH);
    const struct traced_function *previous = NULL;
    for (stack = own ?: innermost; stack && shown < PLACE_FRAMES; stack = stack->caller) {
        if (stack->frame->function == previous || (own && !is_own(stack)) ||
            (function_is_placeholder(stack->frame->function) && stack_suspect(stack)))
            continue;
        previous = stack->frame->function;
        buf_add_text(out, out->length > start ? " < " : "");
        if (!shown++ && with_source)
            describe_frame(out, stack->frame, NAME_WIDTH);
        else
            describe_function_name(out, previous->label, NAME_WIDTH);
    }
}
