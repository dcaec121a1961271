#include "cli/listing/listing_usdt.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "elf/usdt.h"

static const char *type_of(const struct usdt_probe *probe, size_t index) {
    return probe->arguments[index].type->name ?: "?";
}

// A probe that is in several places gets one line.
static void add_file_text(struct buf *out, struct object *object) {
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO(text_map_deinit) struct text_map shown = {0};
    AUTO(buf_deinit) struct buf line = {0};
    size_t count;
    const struct usdt_probe *probes = usdt_probes(object, &arena, &count);
    if (!count)
        return;
    buf_add_text(out, out->length ? "\nUSDT probes of " : "USDT probes of ");
    text_add_printable(out, slice_of(object_path(object)));
    buf_add_text(out, ", for --mark\n");
    for (const struct usdt_probe *probe = probes; probe < probes + count; probe++) {
        line.length = 0;
        buf_printf(&line, "  usdt:%s:%s", probe->provider, probe->name);
        if (text_map_get(&shown, line.data, line.length))
            continue;
        text_map_put(&shown, line.data, line.length, out);
        for (size_t i = 0; i < probe->argument_count; i++)
            buf_printf(&line, "%s%s arg%zu", i ? ", " : "  ", type_of(probe, i), i);
        text_add_printable(out, buf_slice(&line));
        buf_add_char(out, '\n');
    }
}

void usdt_listing_add_text(struct buf *out, const struct image *image) {
    for (size_t i = 0; i < image->count; i++)
        if (!i || !object_is_runtime(image->objects[i]))
            add_file_text(out, image->objects[i]);
}

static void add_probe_json(struct buf *out, struct object *object, const struct usdt_probe *probe) {
    json_add_comma(out);
    buf_add_char(out, '{');
    json_put_string(out, "provider", probe->provider);
    json_put_string(out, "name", probe->name);
    json_put_string(out, "file", object_path(object));
    buf_printf(out, ",\"address\":\"%#" PRIx64 "\"", probe->address);
    json_put_bool(out, "semaphore", probe->semaphore_offset);
    buf_add_text(out, ",\"arguments\":[");
    for (size_t i = 0; i < probe->argument_count; i++) {
        json_add_comma(out);
        json_add_string(out, type_of(probe, i));
    }
    buf_add_text(out, "]}");
}

void usdt_listing_put_json(struct buf *out, const struct image *image) {
    AUTO(arena_deinit) struct arena arena = {0};
    json_add_key(out, "usdt");
    buf_add_char(out, '[');
    for (size_t i = 0; i < image->count; i++) {
        size_t count;
        const struct usdt_probe *probes = usdt_probes(image->objects[i], &arena, &count);
        for (size_t k = 0; k < count; k++)
            add_probe_json(out, image->objects[i], &probes[k]);
    }
    buf_add_char(out, ']');
}
