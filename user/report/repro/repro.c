#include "report/repro/repro.h"

#include <errno.h>
#include <inttypes.h>

#include "base/embed.h"
#include "base/order.h"
#include "base/text.h"
#include "report/repro/repro_call.h"
#include "store/snapshots.h"
#include "store/unpack.h"

EMBED(repro_code, "user/arch/x86_64/repro.py");

#define ELLIPSIS "…"

// What keeps a value from being rebuilt, the gravest last.
enum flaw {
    FLAW_NONE,
    FLAW_ADDRESS,
    FLAW_UNREAD,
    FLAW_CUT_SNAPSHOT,
    FLAW_LOSSY,
};

static const char *const flaws[] = {
    [FLAW_ADDRESS] = "it holds an address, and what is there was not recorded",
    [FLAW_UNREAD] = "some or all of it could not be read, or was redacted",
    [FLAW_CUT_SNAPSHOT] = "it is longer than --capture-max",
    [FLAW_LOSSY] = "the record has it cut or escaped; --snapshot all would store it whole",
};

static bool looks_like_address(struct slice string) {
    // No process has anything mapped below 0x10000.
    return string.length >= strlen("\"0x10000\"") && memcmp(string.data, "\"0x", 3) == 0 &&
           strspn(string.data + 3, "0123456789abcdef") == string.length - 4;
}

static bool ends_in_ellipsis(struct slice string) {
    size_t length = strlen(ELLIPSIS "\"");
    return string.length > length &&
           memcmp(string.data + string.length - length, ELLIPSIS "\"", length) == 0;
}

// `may_be_cut` says that an ellipsis is not the program's own.
static enum flaw find_flaw(struct slice value, bool may_be_cut) {
    if (json_scan_type(value) == JSON_SCAN_STRING)
        return may_be_cut && ends_in_ellipsis(value) ? FLAW_CUT_SNAPSHOT
               : looks_like_address(value)           ? FLAW_ADDRESS
                                                     : FLAW_NONE;
    enum flaw gravest = FLAW_NONE;
    for (struct json_scan_items item = json_scan_items(value); json_scan_next(&item);) {
        enum flaw flaw = json_scan_equals(item.key, "?")        ? FLAW_UNREAD
                         : json_scan_equals(item.key, ELLIPSIS) ? FLAW_CUT_SNAPSHOT
                         : json_scan_equals(item.key, "@")      ? FLAW_NONE
                                                                : find_flaw(item.value, may_be_cut);
        gravest = MAX(flaw, gravest);
    }
    return gravest;
}

// Recorded text enters the script only here: as a Python bytes literal, in printable ASCII.
static void add_field(struct buf *out, const char *indent, const char *key, struct slice bytes) {
    buf_printf(out, "%s'%s': b'", indent, key);
    for (size_t i = 0; i < bytes.length; i++) {
        unsigned char byte = bytes.data[i];
        if (byte < ' ' || byte > '~' || byte == '\\' || byte == '\'')
            buf_printf(out, "\\x%02x", byte);
        else
            buf_add_char(out, byte);
    }
    buf_add_text(out, "',\n");
}

// Leaves `snapshot` empty if none was stored.
static struct error *read_snapshot(const struct location *location, const struct stored_run *run,
                                   const struct repro_argument *argument, struct buf *snapshot,
                                   struct buf *json) {
    TRY(error_unless(snapshot_read(location, run, argument->hash, snapshot), ENOENT));
    return snapshot->length ? error_wrap(snapshot_to_json(buf_slice(snapshot), json),
                                         "the snapshot of %s", argument->name)
                            : NULL;
}

// A value that is not lossy is the same as its snapshot, and easier to read and edit.
static struct error *add_argument(const struct location *location, const struct stored_run *run,
                                  const struct repro_argument *argument, struct output *out) {
    AUTO(buf_deinit) struct buf snapshot = {0}, json = {0};
    if (argument->lossy && argument->hashed)
        TRY(read_snapshot(location, run, argument, &snapshot, &json));
    enum flaw flaw = snapshot.length   ? find_flaw(buf_slice(&json), true)
                     : argument->lossy ? FLAW_LOSSY
                                       : find_flaw(argument->value, false);
    if (flaw == FLAW_ADDRESS && text_ends_with(argument->type, "char *"))
        flaw = FLAW_NONE;
    if (flaw)
        notice(out->notices, NOTICE_INFO, "%s can't be rebuilt whole: %s", argument->name,
               flaws[flaw]);

    const char *indent = "            ";
    buf_add_text(&out->buf, "        {\n");
    add_field(&out->buf, indent, "name", slice_of(argument->name));
    add_field(&out->buf, indent, "type", slice_of(argument->type));
    if (snapshot.length)
        add_field(&out->buf, indent, "snapshot", buf_slice(&snapshot));
    else
        add_field(&out->buf, indent, "value", argument->value);
    if (flaw >= FLAW_CUT_SNAPSHOT)
        add_field(&out->buf, indent, "loss", slice_of(flaws[flaw]));
    buf_add_text(&out->buf, "        },\n");
    return NULL;
}

static void add_opening(const struct repro_call *call, struct buf *out) {
    const char *const fields[][2] = {
        {"function", call->function},  {"symbol", call->symbol},   {"file", call->file},
        {"source", call->source},      {"program", call->program}, {"directory", call->directory},
        {"result", call->result_type},
    };
    buf_printf(out,
               "# Makes call %" PRIu64 " of a recording again. Run it with: gdb -q -x THIS_FILE\n"
               "# Global state is not restored: the program only runs as far as main.\n"
               "python\nCALL = {\n",
               call->id);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        add_field(out, "    ", fields[i][0], slice_of(fields[i][1]));
    buf_add_text(out, "    'arguments': [\n");
}

struct error *repro_write(const struct location *location, const struct stored_run *run,
                          uint64_t id, struct output *out) {
    AUTO(repro_call_deinit) struct repro_call call = {0};
    TRY(repro_call_init(run, id, &call));
    if (call.goroutine || text_starts_with(call.signature, "func ") ||
        text_starts_with(call.signature, "fn "))
        return error_create("%s is not a C or C++ function, so it can't be called again",
                            call.function);

    add_opening(&call, &out->buf);
    VEC_FOREACH (argument, &call.arguments)
        TRY(add_argument(location, run, argument, out));
    buf_printf(&out->buf, "    ],\n}\n\n%s\n\nreproduce(CALL)\nend\n", repro_code);

    if (!call.signature[0])
        notice(out->notices, NOTICE_INFO,
               "%s has no types, so it gets the recorded registers, and any address among them is "
               "stale\n  record it again with --signature",
               call.function);
    if (call.variadic)
        notice(out->notices, NOTICE_INFO, "the arguments for '...' were not recorded");
    notice(out->notices, NOTICE_INFO,
           "global state is not restored: the script calls %s before main runs", call.function);
    return NULL;
}
