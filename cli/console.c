#include "cli/console.h"

#include "base/io.h"
#include "base/text.h"

void console_say(const char *text) {
    AUTO(buf_deinit) struct buf line = {0};
    buf_add_text(&line, "tracer: ");
    text_add_printable_lines(&line, slice_of(text));
    buf_add_char(&line, '\n');
    error_destroy(io_write(STDERR_FILENO, "standard error", buf_slice(&line)));
}

static void show_errors(void *context, enum notice_level level, const char *text) {
    (void)context;
    if (level == NOTICE_ERROR)
        console_say(text);
}

static void show_all(void *context, enum notice_level level, const char *text) {
    (void)context;
    if (level != NOTICE_DETAIL)
        console_say(text);
}

const struct notices *console_notices(bool quiet) {
    static const struct notices errors = {.show = show_errors}, all = {.show = show_all};
    return quiet ? &errors : &all;
}

struct error *console_print(struct slice text) {
    return io_write(STDOUT_FILENO, "standard output", text);
}
