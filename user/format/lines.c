#include "format/lines.h"

#include "base/clock.h"
#include "base/json.h"

void line_begin_untimed(struct buf *out, const char *kind) {
    buf_add_text(out, "{\"p\":\"");
    buf_add_text(out, kind);
    buf_add_char(out, '"');
}

void line_begin(struct buf *out, const char *kind, uint64_t time) {
    line_begin_untimed(out, kind);
    buf_add_text(out, ",\"t\":\"");
    clock_add_utc(out, time);
    buf_add_char(out, '"');
}

void line_add_thread(struct buf *out, uint32_t pid, uint32_t tid) {
    buf_add_text(out, ",\"th\":\"");
    buf_add_u64(out, pid);
    buf_add_char(out, '.');
    buf_add_u64(out, tid);
    buf_add_char(out, '"');
}

// Inline, so that the key's length is a constant.
static inline void add_unless_zero(struct buf *out, const char *key, uint64_t number) {
    if (number) {
        buf_add_text(out, key);
        buf_add_u64(out, number);
    }
}

void line_begin_at(struct buf *out, const char *kind, const struct line_origin *origin) {
    line_begin(out, kind, origin->time);
    add_unless_zero(out, ",\"id\":", origin->id);
    add_unless_zero(out, ",\"par\":", origin->parent);
    buf_add_text(out, ",\"ci\":");
    buf_add_u64(out, origin->cpu);
    line_add_thread(out, origin->pid, origin->tid);
    add_unless_zero(out, ",\"go\":", origin->goroutine);
}

void line_begin_out(struct buf *out, uint64_t id, struct slice name) {
    buf_add_text(out, "{\"p\":\"out\",\"id\":");
    buf_add_u64(out, id);
    buf_add(out, name.data, name.length);
}

void line_end_out(struct buf *out, bool failed, uint64_t duration) {
    if (failed)
        buf_add_text(out, ",\"fail\":true");
    buf_add_text(out, ",\"d\":");
    json_add_seconds(out, duration);
    line_end(out);
}
