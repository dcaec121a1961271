// msgpack-c's reader would not do: it allocates whatever a header claims, stops at 32 levels, and
// doesn't say where it failed.
#include "store/unpack.h"

#include "base/cursor.h"
#include "base/json.h"
#include "base/json_float.h"

enum {
    MAX_DEPTH = 200
};

enum kind {
    KIND_EXTENSION,
    KIND_RESERVED,
    KIND_NIL,
    KIND_BOOL,
    KIND_UNSIGNED,
    KIND_SIGNED,
    KIND_FLOAT,
    KIND_DOUBLE,
    KIND_BYTES,
    KIND_ARRAY,
    KIND_MAP,
};

// What starts a value. `number` is the value's bits, or its length.
struct head {
    enum kind kind;
    uint64_t number;
};

enum {
    FIRST_TYPED = 0xc0,
    FIRST_NEGATIVE = 0xe0,
};

// For each first byte that is only a type: how many big-endian bytes of `number` follow it.
static const struct typed {
    enum kind kind;
    unsigned size;
} typed[FIRST_NEGATIVE] = {
    [0xc0] = {KIND_NIL, 0},      [0xc1] = {KIND_RESERVED, 0}, [0xc2] = {KIND_BOOL, 0},
    [0xc3] = {KIND_BOOL, 0},     [0xc4] = {KIND_BYTES, 1},    [0xc5] = {KIND_BYTES, 2},
    [0xc6] = {KIND_BYTES, 4},    [0xca] = {KIND_FLOAT, 4},    [0xcb] = {KIND_DOUBLE, 8},
    [0xcc] = {KIND_UNSIGNED, 1}, [0xcd] = {KIND_UNSIGNED, 2}, [0xce] = {KIND_UNSIGNED, 4},
    [0xcf] = {KIND_UNSIGNED, 8}, [0xd0] = {KIND_SIGNED, 1},   [0xd1] = {KIND_SIGNED, 2},
    [0xd2] = {KIND_SIGNED, 4},   [0xd3] = {KIND_SIGNED, 8},   [0xd9] = {KIND_BYTES, 1},
    [0xda] = {KIND_BYTES, 2},    [0xdb] = {KIND_BYTES, 4},    [0xdc] = {KIND_ARRAY, 2},
    [0xdd] = {KIND_ARRAY, 4},    [0xde] = {KIND_MAP, 2},      [0xdf] = {KIND_MAP, 4},
};

static struct head read_head(struct cursor *in) {
    uint64_t first = cursor_unsigned(in, 1);
    if (first < 0x80)
        return (struct head){KIND_UNSIGNED, first};
    if (first < 0xa0)
        return (struct head){first < 0x90 ? KIND_MAP : KIND_ARRAY, first & 0x0f};
    if (first < FIRST_TYPED)
        return (struct head){KIND_BYTES, first & 0x1f};
    if (first >= FIRST_NEGATIVE)
        return (struct head){KIND_SIGNED, first - 0x100};
    struct typed type = typed[first];
    if (!type.size)
        return (struct head){type.kind, first & 1};
    uint64_t bits = __builtin_bswap64(cursor_unsigned(in, type.size));
    unsigned unused = 64 - 8 * type.size;
    return (struct head){type.kind, type.kind == KIND_SIGNED ? (uint64_t)((int64_t)bits >> unused)
                                                             : bits >> unused};
}

static void add_scalar(struct head head, struct buf *out) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } number = {head.number};
    if (head.kind == KIND_UNSIGNED)
        buf_add_u64(out, head.number);
    else if (head.kind == KIND_SIGNED)
        buf_add_i64(out, (int64_t)head.number);
    else if (head.kind == KIND_FLOAT)
        json_add_float(out, number.narrow);
    else if (head.kind == KIND_DOUBLE)
        json_add_double(out, number.wide);
    else if (head.kind == KIND_BOOL)
        buf_add_text(out, head.number ? "true" : "false");
    else
        buf_add_text(out, "null");
}

static struct error *add_value(struct cursor *in, int depth, struct buf *out);

// JSON has only strings for keys, so a number becomes one.
static struct error *add_key(struct cursor *in, int depth, struct buf *out) {
    struct cursor ahead = *in;
    enum kind kind = read_head(&ahead).kind;
    bool is_integer = kind == KIND_UNSIGNED || kind == KIND_SIGNED;
    if (kind != KIND_BYTES && !is_integer)
        return error_create("the key at byte %zu is neither a string nor an integer", in->at);
    buf_add_text(out, is_integer ? "\"" : "");
    TRY(add_value(in, depth, out));
    buf_add_text(out, is_integer ? "\":" : ":");
    return NULL;
}

static struct error *add_items(struct cursor *in, struct head head, int depth, struct buf *out) {
    if (depth > MAX_DEPTH)
        return error_create("values are nested more than %d deep at byte %zu", MAX_DEPTH, in->at);
    buf_add_char(out, head.kind == KIND_MAP ? '{' : '[');
    for (uint64_t i = 0; i < head.number; i++) {
        if (i)
            buf_add_char(out, ',');
        if (head.kind == KIND_MAP)
            TRY(add_key(in, depth, out));
        TRY(add_value(in, depth, out));
    }
    buf_add_char(out, head.kind == KIND_MAP ? '}' : ']');
    return NULL;
}

static struct error *add_value(struct cursor *in, int depth, struct buf *out) {
    size_t start = in->at;
    struct head head = read_head(in);
    const char *bytes = head.kind == KIND_BYTES ? cursor_bytes(in, head.number) : NULL;
    if (in->failed)
        return error_create("it is cut short: the value at byte %zu runs past the end", start);
    if (head.kind == KIND_RESERVED)
        return error_create("byte %zu starts no MessagePack value", start);
    if (head.kind == KIND_EXTENSION)
        return error_create("byte %zu starts a MessagePack extension, which snapshots don't use",
                            start);
    if (head.kind == KIND_ARRAY || head.kind == KIND_MAP)
        return add_items(in, head, depth + 1, out);
    if (head.kind == KIND_BYTES)
        json_add_slice(out, (struct slice){bytes, head.number});
    else
        add_scalar(head, out);
    return NULL;
}

struct error *snapshot_to_json(struct slice bytes, struct buf *out) {
    if (!bytes.length)
        return error_create("it is empty");
    struct cursor in = cursor_over(bytes.data, bytes.length);
    size_t before = out->length;
    struct error *error = add_value(&in, 0, out);
    if (!error && cursor_left(&in))
        error = error_create("its value ends at byte %zu, but there is more after it", in.at);
    if (error)
        out->length = before;
    return error;
}
