// Folded stacks: a line for each call path, "main;parse;lex 1250", with its self time in
// nanoseconds.
#include "base/text.h"
#include "query/omissions.h"
#include "report/formats.h"
#include "report/graphs/timed_paths.h"

// The format has no escapes, and a semicolon would split the name.
static void add_frame(struct buf *stack, const char *label) {
    size_t start = stack->length;
    text_add_printable(stack, slice_of(*label ? label : "?"));
    for (size_t i = start; i < stack->length; i++)
        if (stack->data[i] == ';')
            stack->data[i] = ':';
}

struct error *report_folded(struct walk *walk, struct output *out) {
    AUTO(timed_paths_deinit) struct timed_paths timed = {0};
    TRY(timed_paths_collect(&timed, walk));

    AUTO(buf_deinit) struct buf stack = {0};
    AUTO(vec_deinit) VEC(size_t) lengths = {0}; // of `stack` at each depth
    VEC_PUSH(&lengths, 0);
    for (const struct path *path = &timed.paths.root; (path = path_next(path, 1));) {
        lengths.count = path->depth;
        stack.length = VEC_LAST(&lengths);
        if (path->depth > 1)
            buf_add_char(&stack, ';');
        add_frame(&stack, path_label(path));
        VEC_PUSH(&lengths, stack.length);
        if (!path->self)
            continue;
        buf_add(&out->buf, stack.data, stack.length);
        buf_add_char(&out->buf, ' ');
        buf_add_u64(&out->buf, path->self);
        buf_add_char(&out->buf, '\n');
        output_commit(out);
    }
    omissions_notify(out->notices, walk_facts(walk));
    return NULL;
}
