#include "report/output.h"

#include "base/alloc.h"
#include "base/io.h"

enum {
    WRITE_SIZE = 64 << 10
};

void output_deinit(struct output *out) {
    buf_deinit(&out->buf);
    error_destroy(TAKE(out->error));
}

static void write_all_but(struct output *out, size_t kept) {
    struct slice bytes = {out->buf.data, out->buf.length - kept};
    if (!out->error)
        out->error = io_write(out->fd, out->name, bytes);
    out->written += bytes.length;
    if (kept)
        memmove(out->buf.data, bytes.data + bytes.length, kept);
    out->buf.length = kept;
}

void output_commit(struct output *out) {
    if (out->buf.length >= WRITE_SIZE)
        write_all_but(out, 1);
}

struct error *output_finish(struct output *out) {
    write_all_but(out, 0);
    return TAKE(out->error);
}

void output_style(struct output *out, enum style style) {
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_HEADING] = "\033[1m",  [STYLE_FAINT] = "\033[2m",
        [STYLE_BAD] = "\033[31m",  [STYLE_WARNING] = "\033[33m", [STYLE_GOOD] = "\033[32m",
    };
    if (out->color)
        buf_add_text(&out->buf, codes[style]);
}

static void add_styled(struct output *out, enum style style, const char *format,
                       va_list arguments) {
    AUTO_FREE char *text = str_vformat(format, arguments);
    output_style(out, style);
    buf_add_text(&out->buf, text);
    output_style(out, STYLE_PLAIN);
}

void output_styled(struct output *out, enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_styled(out, style, format, arguments);
    va_end(arguments);
}

void output_heading(struct output *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buf_add_char(&out->buf, '\n');
    add_styled(out, STYLE_HEADING, format, arguments);
    buf_add_char(&out->buf, '\n');
    va_end(arguments);
}
