// Go's errors. The text of the standard ones is made here, as their Error methods would make it.
#include <arpa/inet.h>
#include <inttypes.h>

#include "base/text.h"
#include "decode/error_text.h"
#include "decode/show_go.h"
#include "format/json_scan.h"

enum {
    MAX_FIELDS = 2048,
    LAST_GO_ERRNO = 132, // that Go has a text for
};

// An error or an address is `bare`: a string has no quotes there.
static void add_value(struct error_writer *writer, struct go_value value, bool bare);

static struct inspector *inspector_of(const struct error_writer *writer) {
    return &writer->viewer->inspector;
}

// ---- Fields ----

// Its type is unknown if there is no such field. With no name, it is the owner itself.
static struct go_value field_named(const struct error_writer *writer, struct go_value owner,
                                   struct slice name) {
    if (!name.length)
        return owner;
    for (uint64_t i = 0; i < owner.type.length && i < MAX_FIELDS; i++) {
        struct slice own;
        struct go_value field = go_field_of(inspector_of(writer), owner, i, &own);
        if (json_scan_same(own, name))
            return field;
    }
    return (struct go_value){.pointers = 0};
}

// False for an empty string or slice, and for a nil interface.
static bool is_set(const struct error_writer *writer, struct go_value owner, struct slice name) {
    struct go_value field = field_named(writer, owner, name);
    uint64_t word;
    return inspect_word(inspector_of(writer),
                        source_plus(field.source, field.type.kind == GO_INTERFACE ? 0 : 8),
                        &word) ||
           word;
}

// As strconv.Quote does. Unlike it, this takes all but the control characters for printable.
static void add_quoted(struct error_writer *writer, struct go_value string) {
    static const char escaped[] = "\a\b\f\n\r\t\v\\\"", letters[] = "abfnrtv\\\"";
    AUTO(buf_deinit) struct buf bytes = {0};
    AUTO(buf_deinit) struct buf quoted = {0};
    struct go_value first;
    uint64_t length;
    const char *why = go_inspect_slice(inspector_of(writer), string, &first, &length);
    enum hit_data_end end =
        why ? HIT_DATA_FAULT
            : hit_data_reader_read(&inspector_of(writer)->reader, first.source.at, length, &bytes);
    buf_add_char(&quoted, '"');
    for (size_t at = 0, size; at < bytes.length; at += size ? size : 1) {
        uint32_t code = 0;
        size = utf8_decode(bytes.data + at, bytes.length - at, &code);
        const char *escape = size == 1 && code ? strchr(escaped, (int)code) : NULL;
        if (escape)
            buf_printf(&quoted, "\\%c", letters[escape - escaped]);
        else if (!size || code < ' ' || code == 0x7f)
            buf_printf(&quoted, "\\x%02x", (unsigned char)bytes.data[at]);
        else if (code >= 0x80 && code <= 0xa0)
            buf_printf(&quoted, "\\u%04" PRIx32, code);
        else
            buf_add(&quoted, bytes.data + at, size);
    }
    error_add(writer, buf_slice(&quoted));
    error_add_why(writer, why                     ? why
                          : end == HIT_DATA_CUT   ? why_cut
                          : end == HIT_DATA_FAULT ? WHY_FAULT
                                                  : NULL);
    error_add_text(writer, "\"");
}

// In a form, {Name} is a field, {"Name} the same in quotes, and [Name?text] is `text` if the field
// is set. Returns where the form, or the bracket that it is within, ends.
static const char *add_form(struct error_writer *writer, struct go_value owner, const char *form) {
    while (*form && *form != ']') {
        size_t plain = strcspn(form, "{[]");
        error_add(writer, (struct slice){form, plain});
        form += plain;
        if (*form != '{' && *form != '[')
            continue;
        bool optional = *form++ == '[', quoted = *form == '"';
        struct slice name = {form + quoted, strcspn(form + quoted, "?}")};
        form = name.data + name.length + 1;
        if (optional)
            form =
                (is_set(writer, owner, name) ? add_form(writer, owner, form) : strchr(form, ']')) +
                1;
        else if (name.length && viewer_redacts(writer->viewer, name))
            error_add_why(writer, WHY_REDACTED);
        else if (quoted)
            add_quoted(writer, field_named(writer, owner, name));
        else
            add_value(writer, field_named(writer, owner, name), true);
    }
    return form;
}

static void add_elements(struct error_writer *writer, struct go_value slice,
                         const char *separator) {
    struct go_value element;
    uint64_t length;
    const char *why = go_inspect_slice(inspector_of(writer), slice, &element, &length);
    error_add_why(writer, why);
    for (uint64_t i = 0; !why && i < length && !writer->cut;
         i++, element.source.at += element.type.size) {
        error_add_text(writer, i ? separator : "");
        add_value(writer, element, false);
    }
}

// ---- The standard library's types ----

static void add_errno(struct error_writer *writer, struct go_value error) {
    uint64_t number;
    const char *why = inspect_word(inspector_of(writer), error.source, &number);
    error_add_why(writer, why);
    if (why)
        return;
    // Go's texts are the C library's, with a small first letter.
    const char *known = number && number <= LAST_GO_ERRNO ? strerrordesc_np((int)number) : NULL;
    AUTO_FREE char *text = known ? str_copy(known) : str_format("errno %" PRId64, (int64_t)number);
    if (islower((unsigned char)text[1]))
        text[0] = (char)tolower((unsigned char)text[0]);
    error_add_text(writer, text);
}

static void add_joined(struct error_writer *writer, struct go_value error) {
    if (viewer_redacts(writer->viewer, slice_of("errs")))
        error_add_why(writer, WHY_REDACTED);
    else
        add_elements(writer, field_named(writer, error, slice_of("errs")), "\n");
}

static void add_operation(struct error_writer *writer, struct go_value error) {
    add_form(writer, error,
             is_set(writer, error, slice_of("Source"))
                 ? "{Op}[Net? {Net}] {Source}[Addr?->{Addr}]: {Err}"
                 : "{Op}[Net? {Net}][Addr? {Addr}]: {Err}");
}

// `text` has room for INET6_ADDRSTRLEN characters.
static const char *read_ip(struct error_writer *writer, struct go_value ip, char *text) {
    struct go_value first;
    struct in6_addr bytes;
    uint64_t length;
    const char *why = go_inspect_slice(inspector_of(writer), ip, &first, &length);
    *text = '\0';
    if (why || !length)
        return why;
    if (length != sizeof(struct in_addr) && length != sizeof bytes)
        return WHY_INVALID;
    if ((why = inspect_bytes(inspector_of(writer), &first.source, length, &bytes)))
        return why;
    if (length == sizeof bytes && !IN6_IS_ADDR_V4MAPPED(&bytes))
        inet_ntop(AF_INET6, &bytes, text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET, bytes.s6_addr + length - sizeof(struct in_addr), text, INET6_ADDRSTRLEN);
    return NULL;
}

static void add_host_and_port(struct error_writer *writer, struct go_value address) {
    char ip[INET6_ADDRSTRLEN] = "";
    const char *why = viewer_redacts(writer->viewer, slice_of("IP"))
                          ? WHY_REDACTED
                          : read_ip(writer, field_named(writer, address, slice_of("IP")), ip);
    bool bracketed = strchr(ip, ':');
    error_add_why(writer, why);
    error_add_text(writer, bracketed ? "[" : "");
    error_add_text(writer, ip);
    add_form(writer, address, "[Zone?%{Zone}]");
    error_add_text(writer, bracketed ? "]" : "");
    add_form(writer, address, ":{Port}");
}

static const struct known_type {
    const char *package, *name;
    const char *form;
    void (*add)(struct error_writer *writer, struct go_value value);
} known_types[] = {
    {"errors", "errors.errorString", "{s}", NULL},
    // The message of these two has its causes' in it.
    {"fmt", "fmt.wrapError", "{msg}", NULL},
    {"fmt", "fmt.wrapErrors", "{msg}", NULL},
    {"errors", "errors.joinError", NULL, add_joined},
    {"syscall", "syscall.Errno", NULL, add_errno},
    {"io/fs", "fs.PathError", "{Op} {Path}: {Err}", NULL},
    {"os", "os.LinkError", "{Op} {Old} {New}: {Err}", NULL},
    {"os", "os.SyscallError", "{Syscall}: {Err}", NULL},
    {"os/exec", "exec.Error", "exec: {\"Name}: {Err}", NULL},
    {"strconv", "strconv.NumError", "strconv.{Func}: parsing {\"Num}: {Err}", NULL},
    {"context", "context.deadlineExceededError", "context deadline exceeded", NULL},
    {"internal/poll", "poll.DeadlineExceededError", "i/o timeout", NULL},
    {"internal/poll", "poll.errNetClosing", "use of closed network connection", NULL},
    {"encoding/json", "json.SyntaxError", "{msg}", NULL},
    {"net", "net.OpError", NULL, add_operation},
    {"net", "net.AddrError", "[Addr?address {Addr}: ]{Err}", NULL},
    {"net", "net.DNSError", "lookup {Name}[Server? on {Server}]: {Err}", NULL},
    {"net", "net.timeoutError", "i/o timeout", NULL},
    {"net", "net.canceledError", "operation was canceled", NULL},
    {"net", "net.TCPAddr", NULL, add_host_and_port},
    {"net", "net.UDPAddr", NULL, add_host_and_port},
    {"net", "net.UnixAddr", "{Name}", NULL},
    {"net/url", "url.Error", "{Op} {\"URL}: {Err}", NULL},
    {"net/url", "url.EscapeError", "invalid URL escape {\"}", NULL},
    {"net/url", "url.InvalidHostError", "invalid character {\"} in host name", NULL},
};

// False, adding nothing, unless the type is one of those.
static bool add_known(struct error_writer *writer, struct go_value value) {
    for (const struct known_type *known = known_types;
         known < known_types + ARRAY_SIZE(known_types); known++) {
        if (!go_type_is(inspector_of(writer), &value.type, known->package, known->name))
            continue;
        if (known->form)
            add_form(writer, value, known->form);
        else
            known->add(writer, value);
        return true;
    }
    return false;
}

// ---- Other types, in the manner of `%+v` ----

static void add_struct(struct error_writer *writer, struct go_value value) {
    error_add_text(writer, "{");
    for (uint64_t i = 0; i < value.type.length && i < MAX_FIELDS && !writer->cut; i++) {
        struct slice name;
        struct go_value field = go_field_of(inspector_of(writer), value, i, &name);
        error_add_text(writer, i ? ", " : "");
        error_add(writer, name);
        error_add_text(writer, ": ");
        if (viewer_redacts(writer->viewer, name))
            error_add_why(writer, WHY_REDACTED);
        else
            add_value(writer, field, false);
    }
    error_add_text(writer, "}");
}

// `*main.refusal{code: 7}`, `main.code(7)`, or the text of a known type.
static void add_typed(struct error_writer *writer, struct go_value value) {
    struct slice name = value.type.name;
    uint64_t address = 0;
    if (!value.type.kind) {
        error_add_why(writer, WHY_TYPE);
        return;
    }
    if (value.type.kind == GO_POINTER && value.pointers &&
        !inspect_word(inspector_of(writer), value.source, &address) && address)
        value = go_element_at(inspector_of(writer), value, address);
    if (add_known(writer, value))
        return;
    bool is_struct = value.type.kind == GO_STRUCT;
    // Such as an `any` that holds a plain `int`.
    bool is_plain = !is_struct && !memchr(name.data, '.', name.length);
    error_add(writer, is_plain ? slice_of("") : name);
    error_add_text(writer, is_struct || is_plain ? "" : "(");
    add_value(writer, value, false);
    error_add_text(writer, is_struct || is_plain ? "" : ")");
}

static void add_held(struct error_writer *writer, const char *why, bool nil, struct go_value held) {
    error_add_why(writer, why);
    if (nil)
        error_add_text(writer, "nil");
    else if (!why)
        add_typed(writer, held);
}

static void add_composite(struct error_writer *writer, struct go_value value, uint64_t address) {
    if (value.type.kind == GO_INTERFACE) {
        bool nil;
        const char *why = go_inspect_held(inspector_of(writer), value, &nil, &value);
        add_held(writer, why, nil, value);
    } else if (value.type.kind == GO_STRUCT) {
        add_struct(writer, value);
    } else if (value.type.kind == GO_SLICE) {
        error_add_text(writer, "[");
        add_elements(writer, value, ", ");
        error_add_text(writer, "]");
    } else {
        error_add_text(writer, "&");
        add_value(writer, go_element_at(inspector_of(writer), value, address), false);
    }
}

static void add_value(struct error_writer *writer, struct go_value value, bool bare) {
    struct viewer *viewer = writer->viewer;
    enum go_kind kind = value.type.kind;
    uint64_t address = 0;
    if (writer->cut || add_known(writer, value))
        return;
    bool followed = kind == GO_POINTER && value.pointers &&
                    !inspect_word(inspector_of(writer), value.source, &address) && address;
    bool is_pointer =
        kind == GO_POINTER || kind == GO_CHAN || kind == GO_FUNC || kind == GO_UNSAFE_POINTER;
    bool is_list =
        kind == GO_SLICE && go_element_at(inspector_of(writer), value, 0).type.kind != GO_UINT8;
    if (is_pointer && !followed) {
        error_add_pointer(writer, value.source, "nil");
    } else if (!followed && !is_list && kind != GO_INTERFACE && kind != GO_STRUCT) {
        error_begin_value(writer);
        error_end_value(writer, show_go_value(viewer, value), bare);
    } else if (viewer_enter(viewer, 1)) {
        add_composite(writer, value, address);
        viewer_leave(viewer);
    } else {
        error_add_why(writer, why_cut);
    }
}

void error_add_go(struct error_writer *writer, struct source source) {
    struct go_value held = {.deep = true};
    bool nil;
    const char *why = go_inspect_interface(inspector_of(writer), source, true, true, &nil, &held);
    add_held(writer, why, nil, held);
}
