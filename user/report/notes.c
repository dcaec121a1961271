#include "report/notes.h"

#include "base/json.h"

bool notes_next(struct slice *rest, struct slice *note) {
    const char *end = rest->length ? memchr(rest->data, '\n', rest->length) : NULL;
    if (!end)
        return false;
    *note = (struct slice){rest->data, end - rest->data};
    *rest = (struct slice){end + 1, rest->length - note->length - 1};
    return true;
}

void notes_add_json(struct buf *out, struct slice notes) {
    buf_add_char(out, '[');
    for (struct slice note; notes_next(&notes, &note);) {
        json_add_comma(out);
        json_add_slice(out, note);
    }
    buf_add_char(out, ']');
}

void notes_announce(const struct output *out, struct slice notes) {
    for (struct slice note; notes_next(&notes, &note);)
        notice(out->notices, NOTICE_INFO, "%.*s", (int)note.length, note.data);
}
