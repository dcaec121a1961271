#include <errno.h>

#include "base/io.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/shared_options.h"
#include "store/snapshots.h"
#include "store/unpack.h"

static struct error *read_by_hash(const struct arguments *arguments, uint64_t hash,
                                  struct buf *bytes) {
    struct location location;
    AUTO(catalog_deinit) struct catalog catalog = {0};
    TRY(location_from_arguments(arguments, &location));
    TRY(catalog_list(&location, CATALOG_CLUSTER, &catalog));
    for (size_t i = catalog.runs.count; i-- && !bytes->length;)
        TRY(error_unless(snapshot_read(&location, &catalog.runs.items[i], hash, bytes), ENOENT));
    return bytes->length ? NULL : snapshot_read(&location, NULL, hash, bytes);
}

static struct error *read_operand(const struct arguments *arguments, const char *operand,
                                  struct buf *bytes) {
    uint64_t hash;
    if (text_equal(operand, "-"))
        return io_read(STDIN_FILENO, "standard input", SNAPSHOT_SIZE_LIMIT, bytes);
    if (snapshot_parse_hash(operand, "", &hash) && access(operand, F_OK))
        return read_by_hash(arguments, hash, bytes);
    return io_read_path(operand, SNAPSHOT_SIZE_LIMIT, bytes);
}

static struct error *run_load(const struct arguments *arguments, int *status) {
    (void)status;
    const char *operand = arguments_operand(arguments, 0);
    AUTO(buf_deinit) struct buf bytes = {0};
    AUTO(buf_deinit) struct buf json = {0};
    TRY(read_operand(arguments, operand, &bytes));
    TRY(error_wrap(snapshot_to_json(buf_slice(&bytes), &json), "%s is not a snapshot",
                   text_equal(operand, "-") ? "standard input" : operand));
    uint64_t hash;
    if (snapshot_parse_hash(basename(operand), ".pkt", &hash) &&
        hash != snapshot_hash(buf_slice(&bytes)))
        notice(console_notices(false), NOTICE_ERROR,
               "%s was changed or damaged: its name is not the hash of its bytes", operand);
    buf_add_char(&json, '\n');
    return console_print(buf_slice(&json));
}

static const struct command load_command = {
    .name = "load",
    .order = 90,
    .operands = "FILE.pkt | HASH | -",
    .summary = "print a snapshot as JSON",
    .description = "A snapshot holds one argument of a call, whole, as MessagePack. A failure's "
                   "trace gives its path; with --snapshot all, each `in` line gives its hash.",
    .examples = "# An argument that a failure's trace names\n"
                "tracer load .tracer/__local/node0/store/inputs/e8b6f11aa7a0ccb4.pkt\n"
                "# The same, by its hash\n"
                "tracer load e8b6f11aa7a0ccb4\n",
    .groups = (const struct option_group *const[]){&location_options, NULL},
    .min_operands = 1,
    .max_operands = 1,
    .run = run_load,
};
REGISTER_COMMAND(load_command);
