#include "decode/thrown.h"

#include <libiberty/demangle.h>

#include "base/cursor.h"
#include "base/text.h"
#include "decode/thrown_parts.h"

void thrown_part_deinit(struct thrown_part *part) {
    buf_deinit(&part->bytes);
}

struct thrown_part thrown_part_read(const struct site *site, const struct hit_data *hit_data,
                                    enum throw_part which) {
    struct thrown_part part = {0};
    struct cursor cursor = cursor_over(hit_data->chunks.data, hit_data->chunks.length);
    for (const struct chunk *chunk; (chunk = cursor_bytes(&cursor, sizeof *chunk));) {
        const void *bytes = cursor_bytes(&cursor, (chunk->size + 7ULL) & ~7ULL);
        if (!bytes || chunk->op + 1U != site->throw_capture->ops[which])
            continue;
        part.address = part.address ?: chunk->address;
        part.sent |= chunk->size > 0;
        part.faulted |= chunk->flags & CHUNK_FAULT;
        buf_add(&part.bytes, bytes, chunk->size);
    }
    return part;
}

// ---- C++ ----

static bool is_whole_string(const struct thrown_part *part) {
    return part->sent && part->bytes.data[part->bytes.length - 1] == '\0';
}

// The standard types whose what() only passes on the message that they were constructed with.
static bool stores_its_message(const char *type) {
    static const char *const TYPES[] = {
        "char const*",          "std::logic_error",   "std::invalid_argument",
        "std::domain_error",    "std::length_error",  "std::out_of_range",
        "std::runtime_error",   "std::range_error",   "std::overflow_error",
        "std::underflow_error", "std::system_error",  "std::future_error",
        "std::regex_error",     "std::__ios_failure", "std::ios_base::failure[abi:cxx11]",
    };
    for (size_t i = 0; i < ARRAY_SIZE(TYPES); i++)
        if (text_equal(type, TYPES[i]))
            return true;
    return false;
}

static void add_message(struct buf *out, const struct thrown_part *message) {
    bool whole = is_whole_string(message);
    size_t length = message->bytes.length - whole;
    if (!length)
        return;
    buf_add_text(out, ": ");
    buf_add(out, message->bytes.data, length);
    if (!whole)
        buf_add_text(out, "…");
}

static void describe_cxx(const struct site *site, const struct hit_data *hit_data,
                         struct buf *out) {
    AUTO(thrown_part_deinit)
    struct thrown_part name = thrown_part_read(site, hit_data, THROW_PART_TYPE_NAME);
    if (!is_whole_string(&name)) {
        buf_add_text(out, "C++ exception");
        return;
    }
    // gcc puts a star before the name of a type that is local to its unit.
    const char *mangled = name.bytes.data + (name.bytes.data[0] == '*');
    AUTO_FREE char *demangled = cplus_demangle_v3(mangled, DMGL_TYPES);
    const char *type = demangled ?: mangled;
    buf_add_text(out, type);

    AUTO(thrown_part_deinit)
    struct thrown_part what = thrown_part_read(site, hit_data, THROW_PART_WHAT);
    AUTO(thrown_part_deinit)
    struct thrown_part stored = thrown_part_read(site, hit_data, THROW_PART_STORED_TEXT);
    add_message(out, !what.sent && stores_its_message(type) ? &stored : &what);
}

// ---- Rust ----

// The length of the longest start of the bytes that is UTF-8 with no NUL.
static size_t text_length(const struct buf *bytes) {
    size_t at = 0, size;
    uint32_t code_point;
    while (at < bytes->length &&
           (size = utf8_decode(bytes->data + at, bytes->length - at, &code_point)) && code_point)
        at += size;
    return at;
}

// Rust identifies a payload's type only by a hash. So a payload that is laid out like a string is
// taken for one only if its bytes are valid text.
static void describe_rust(const struct site *site, const struct hit_data *hit_data,
                          struct buf *out) {
    enum {
        LONGEST_CHARACTER = 4
    };
    AUTO(thrown_part_deinit)
    struct thrown_part text = thrown_part_read(site, hit_data, THROW_PART_RUST_TEXT);
    size_t length = text_length(&text.bytes);
    bool cut = text.bytes.length >= THROW_TEXT_LIMIT;
    buf_add_text(out, "panic");
    if (!text.sent || text.faulted || text.bytes.length - length >= (cut ? LONGEST_CHARACTER : 1))
        return;
    buf_add_text(out, ": ");
    buf_add(out, text.bytes.data, length);
    if (cut)
        buf_add_text(out, "…");
}

static uint64_t describe_unwinding(const struct site *site, const struct hit_data *hit_data,
                                   struct buf *out) {
    AUTO(thrown_part_deinit)
    struct thrown_part exception = thrown_part_read(site, hit_data, THROW_PART_EXCEPTION);
    struct cursor header = cursor_over(exception.bytes.data, exception.bytes.length);
    uint64_t class = cursor_unsigned(&header, sizeof class);
    cursor_bytes(&header, sizeof(uint64_t)); // its clean-up function
    uint64_t stop_function = cursor_unsigned(&header, sizeof stop_function);

    if ((class & ~1ULL) == EXCEPTION_CLASS_GNU || (class & ~1ULL) == EXCEPTION_CLASS_LLVM)
        describe_cxx(site, hit_data, out);
    else if (class == EXCEPTION_CLASS_RUST || class == EXCEPTION_CLASS_OLD_RUST)
        describe_rust(site, hit_data, out);
    else if (!stop_function) // only forced unwinding has one
        buf_add_text(out, exception.sent ? "foreign exception" : "exception");
    return exception.address;
}

uint64_t thrown_describe(const struct site *site, const struct hit_data *hit_data,
                         struct buf *out) {
    if (site->kind == SITE_KIND_UNWIND)
        return describe_unwinding(site, hit_data, out);
    buf_add_text(out, "panic");
    thrown_describe_go(site, hit_data, out);
    // Each panic in progress has its own frame of runtime.gopanic, which tells it from the others.
    return hit_data->registers[CPU_SP];
}
