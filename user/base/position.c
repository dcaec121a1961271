#include "base/position.h"

#include "base/text.h"

struct error *error_show_position(struct error *error, const char *text, size_t position) {
    const char *at = text + position, *line = at;
    while (line > text && line[-1] != '\n')
        line--;
    AUTO(buf_deinit) struct buf shown = {0};
    text_add_printable(&shown, (struct slice){line, at - line});
    int column = 0;
    for (size_t i = 0; i < shown.length; i++)
        column += (shown.data[i] & 0xc0) != 0x80;
    text_add_printable(&shown, (struct slice){at, strcspn(at, "\n")});
    return error_hint(error_hint(error, "%s", buf_text(&shown)), "%*s^", column, "");
}
