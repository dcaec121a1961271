// Formats a Go panic's message as the runtime would. An error's text comes from its Error method,
// which can't be called, so only the standard library's plain errors have one here; others give
// their type.
#include <inttypes.h>

#include "base/cursor.h"
#include "base/text.h"
#include "decode/thrown_parts.h"
#include "runtimes/go_records.h"

struct panic {
    const struct site *site;
    uint64_t bias; // what the file's addresses were moved by
    struct thrown_part value, text;
};

// Empty if it is unknown.
static struct slice type_name(const struct panic *panic, uint64_t type) {
    const struct throw_capture *throw_capture = panic->site->throw_capture;
    return go_type_read(throw_capture->go_records, type - panic->bias - throw_capture->go_types)
        .name;
}

static struct cursor value_cursor(const struct panic *panic) {
    return cursor_over(panic->value.bytes.data, panic->value.bytes.length);
}

// Each of these appends a message, or returns false.

static bool add_string(struct buf *out, const struct panic *panic) {
    struct cursor value = value_cursor(panic);
    cursor_bytes(&value, sizeof(uint64_t));
    uint64_t length = cursor_unsigned(&value, sizeof length);
    buf_add(out, panic->text.bytes.data, panic->text.bytes.length);
    if (panic->text.bytes.length < length)
        buf_add_text(out, "…");
    return !value.failed;
}

static bool add_runtime_error(struct buf *out, const struct panic *panic) {
    buf_add_text(out, "runtime error: ");
    return add_string(out, panic);
}

static bool add_bounds_error(struct buf *out, const struct panic *panic) {
    // By the error's code: what comes before x, after a negative x, and before and after y.
    static const char *const WORDS[][4] = {
        {"index out of range [", "]", "] with length ", ""},
        {"slice bounds out of range [:", "]", "] with length ", ""},
        {"slice bounds out of range [:", "]", "] with capacity ", ""},
        {"slice bounds out of range [", ":]", ":", "]"},
        {"slice bounds out of range [::", "]", "] with length ", ""},
        {"slice bounds out of range [::", "]", "] with capacity ", ""},
        {"slice bounds out of range [:", ":]", ":", "]"},
        {"slice bounds out of range [", "::]", ":", ":]"},
    };
    struct cursor value = value_cursor(panic);
    int64_t x = cursor_signed(&value, sizeof x), y = cursor_signed(&value, sizeof y);
    bool is_signed = cursor_unsigned(&value, 1);
    uint64_t code = cursor_unsigned(&value, 1);
    if (value.failed || code >= ARRAY_SIZE(WORDS))
        return false;
    const char *const *words = WORDS[code];
    if (is_signed && x < 0)
        buf_printf(out, "runtime error: %s%" PRId64 "%s", words[0], x, words[1]);
    else
        buf_printf(out, "runtime error: %s%" PRIu64 "%s%" PRId64 "%s", words[0], (uint64_t)x,
                   words[2], y, words[3]);
    return true;
}

static bool add_assertion_error(struct buf *out, const struct panic *panic) {
    struct cursor value = value_cursor(panic);
    uint64_t interface = cursor_unsigned(&value, sizeof interface);
    uint64_t concrete = cursor_unsigned(&value, sizeof concrete);
    uint64_t asserted = cursor_unsigned(&value, sizeof asserted);
    bool lacks_method = cursor_unsigned(&value, sizeof(uint64_t));
    struct slice from = interface ? type_name(panic, interface) : slice_of("interface");
    struct slice held = concrete ? type_name(panic, concrete) : slice_of("nil");
    struct slice to = type_name(panic, asserted);
    if (value.failed || lacks_method || !from.length || !held.length || !to.length)
        return false;
    buf_printf(out, "interface conversion: %.*s is %.*s, not %.*s", (int)from.length, from.data,
               (int)held.length, held.data, (int)to.length, to.data);
    return true;
}

static bool add_bool(struct buf *out, const struct panic *panic) {
    struct cursor value = value_cursor(panic);
    buf_add_text(out, cursor_unsigned(&value, 1) ? "true" : "false");
    return !value.failed;
}

static bool add_integer(struct buf *out, const struct panic *panic, const char *type) {
    static const struct {
        const char *name;
        size_t size;
    } INTEGERS[] = {{"int", 8}, {"int8", 1}, {"int16", 2}, {"int32", 4}, {"int64", 8}};
    bool is_unsigned = *type == 'u';
    struct cursor value = value_cursor(panic);
    for (size_t i = 0; i < ARRAY_SIZE(INTEGERS); i++) {
        if (!text_equal(type + is_unsigned, INTEGERS[i].name))
            continue;
        if (is_unsigned)
            buf_add_u64(out, cursor_unsigned(&value, INTEGERS[i].size));
        else
            buf_add_i64(out, cursor_signed(&value, INTEGERS[i].size));
        return !value.failed;
    }
    return false;
}

static bool add_message(struct buf *out, const struct panic *panic, const char *type) {
    static const struct {
        const char *type;
        bool (*add)(struct buf *, const struct panic *);
    } KNOWN[] = {
        {"string", add_string},
        {"bool", add_bool},
        {"*errors.errorString", add_string},
        {"*fmt.wrapError", add_string},
        {"*fmt.wrapErrors", add_string},
        {"runtime.plainError", add_string},
        {"runtime.errorString", add_runtime_error},
        {"runtime.errorAddressString", add_runtime_error},
        {"runtime.boundsError", add_bounds_error},
        {"*runtime.TypeAssertionError", add_assertion_error},
    };
    for (size_t i = 0; i < ARRAY_SIZE(KNOWN); i++)
        if (text_equal(type, KNOWN[i].type))
            return KNOWN[i].add(out, panic);
    return add_integer(out, panic, type);
}

void thrown_describe_go(const struct site *site, const struct hit_data *hit_data, struct buf *out) {
    uint64_t type = hit_data->registers[site->throw_capture->go_type_register];
    if (!type) {
        buf_add_text(out, ": nil");
        return;
    }
    struct panic panic = {site, hit_data->registers[CPU_PC] - site->address,
                          thrown_part_read(site, hit_data, THROW_PART_GO_VALUE),
                          thrown_part_read(site, hit_data, THROW_PART_GO_TEXT)};
    struct slice name = type_name(&panic, type);
    AUTO_FREE char *type_text = str_copy_n(name.data, name.length);
    AUTO(buf_deinit) struct buf message = {0};
    if (add_message(&message, &panic, type_text)) {
        buf_add_text(out, ": ");
        buf_add(out, message.data, message.length);
    } else if (name.length) {
        buf_printf(out, ": (%s)", type_text);
    }
    thrown_part_deinit(&panic.value);
    thrown_part_deinit(&panic.text);
}
