#include "report/markup.h"

#include "base/text.h"

// Graphviz reads character references in labels too, and passes them on to its SVG.
static void add_escaped(struct buf *out, struct slice text, size_t width, const char *backslash) {
    AUTO(buf_deinit) struct buf printable = {0};
    text_add_printable(&printable, text);
    for (size_t at = 0, size; at < printable.length && width; at += size, width--) {
        uint32_t code = 0;
        size = utf8_decode(printable.data + at, printable.length - at, &code);
        if (width == 1 && at + size < printable.length)
            buf_add_text(out, "…");
        else if (code == '&')
            buf_add_text(out, "&amp;");
        else if (code == '<' || code == '>' || code == '"')
            buf_printf(out, "&#%u;", code);
        else if (code == '\\')
            buf_add_text(out, backslash);
        else if (code == 0xfffe || code == 0xffff) // XML forbids these
            buf_printf(out, "%su%04x", backslash, code);
        else
            buf_add(out, printable.data + at, size);
    }
}

void markup_add_xml(struct buf *out, struct slice text, size_t width) {
    add_escaped(out, text, width, "\\");
}

void markup_add_dot(struct buf *out, struct slice text, size_t width) {
    add_escaped(out, text, width, "\\\\");
}
