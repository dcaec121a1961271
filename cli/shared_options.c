#include "cli/shared_options.h"

#include <limits.h>
#include <string.h>

#include "base/units.h"

enum {
    DEFAULT_CAPTURE_MAX = 4 << 10,
    LARGEST_CAPTURE_MAX = 1 << 20,
    LARGEST_DEPTH = 32,
};

const struct option_group location_options = {
    "Where runs are kept",
    (const struct option_spec[]){
        {OPT_DATA_ROOT, "data-root", 0, "DIR", "the root of all runs; default .tracer",
         "TRACER_DATA_ROOT"},
        {OPT_CLUSTER, "cluster", 0, "ID", "the cluster; default __local", "TRACER_CLUSTER_ID"},
        {OPT_NODE, "node", 0, "N", "this node's number; default 0", "TRACER_NODE"},
        {OPT_LOG_DIR, "log-dir", 0, "DIR", "run directories are DIR/RUN_ID", "TRACER_LOG_DIR"},
        {OPT_DEBUG_DIR, "debug-dir", 0, "DIR", "snapshots are in DIR/inputs", "TRACER_DEBUG_DIR"},
        {0},
    },
};

struct error *location_from_arguments(const struct arguments *arguments,
                                      struct location *location) {
    *location = (struct location){
        .data_root = arguments_value(arguments, OPT_DATA_ROOT) ?: ".tracer",
        .cluster = arguments_value(arguments, OPT_CLUSTER) ?: "__local",
        .log_dir = arguments_value(arguments, OPT_LOG_DIR),
        .debug_dir = arguments_value(arguments, OPT_DEBUG_DIR),
    };
    if (!*location->data_root)
        return error_create("--data-root is empty");
    if (strchr(location->cluster, '/') || !location->cluster[strspn(location->cluster, ".")])
        return error_create("the cluster id '%s' can't be a directory's name", location->cluster);
    return arguments_count(arguments, OPT_NODE, &location->node);
}

const struct option_group selection_options = {
    "Choosing functions",
    (const struct option_spec[]){
        {OPT_FUNCTION, "function", 'f', "[OBJECT:]PATTERN",
         "a function's name, or a glob; repeatable. OBJECT is a path or a library's name. "
         "Default: the program's own functions, the outer ones if it is large; under a shell or a "
         "build tool, those of the programs that you built",
         NULL},
        {OPT_SOURCE, "source", 0, "GLOB", "the functions defined in these source files", NULL},
        {OPT_EXCLUDE, "exclude", 'x', "PATTERN", "leave these functions out", NULL},
        {OPT_SIGNATURE, "signature", 0, "DECLARATION",
         "types for a function with no debug information; also selects it", NULL},
        {OPT_HEADER, "header", 0, "FILE",
         "types for all that a C header declares; uses the C compiler", NULL},
        {OPT_MARK, "mark", 0, "MARK",
         "a checkpoint, PLACE[=NAME][,[NAME=]EXPR...]; PLACE is FILE:LINE, FUNC+OFFSET, "
         "[OBJECT:]0xADDRESS or usdt:PROVIDER:NAME, in which globs may be used",
         NULL},
        {OPT_WHERE, "where", 0, "FUNC:EXPR",
         "record only the calls for which EXPR holds at entry, such as n > 9 && key ~ \"user:*\"; "
         "repeatable",
         NULL},
        {OPT_UNDER, "under", 0, "FUNC",
         "record only FUNC's recorded calls and what runs beneath them; repeatable", NULL},
        {OPT_EXITS, "exits", 0, "auto|ret",
         "ret never uses a uretprobe, so a debugger or core dump sees whole stacks", NULL},
        {OPT_DEBUGINFOD, "debuginfod", 0, NULL, "fetch missing debug files from DEBUGINFOD_URLS",
         NULL},
        {0},
    },
};

const struct option_group value_options = {
    "Reading values",
    (const struct option_spec[]){
        {OPT_READ, "read", 0, "FUNC:NAME=EXPR", "one more value at entry, such as c->argv[1]->ptr",
         NULL},
        {OPT_BUFFER, "buffer", 0, "FUNC:PTR[LEN]",
         "PTR points at LEN elements; LEN is a parameter or a number, or ret to read them at exit",
         NULL},
        {OPT_OUTPUTS, "outputs", 0, NULL,
         "what pointer parameters point at on return, where that changed; and the buffers that "
         "known libc calls fill",
         NULL},
        {OPT_READ_EXIT, "read-exit", 0, "FUNC:NAME=EXPR",
         "one more value at exit; EXPR may use ret and the arguments as they were at entry", NULL},
        {OPT_DEPTH, "depth", 0, "N",
         "follow N pointers; from 2 on, show what maps and interfaces hold", NULL},
        {OPT_CAPTURE_MAX, "capture-max", 0, "SIZE",
         "bytes read for each argument; default 4k, up to 1m", NULL},
        {OPT_REDACT, "redact", 0, "PATTERN", "parameters and members whose values reach no file",
         NULL},
        {OPT_FAIL_IF, "fail-if", 0, "[FUNC:]TEST",
         "a result that counts as a failure, such as ret<0, errno!=ENOENT or err", NULL},
        {OPT_STACK, "stack", 0, "FUNC",
         "the stack of its callers, traced or not, with each call; repeatable", NULL},
        {OPT_TAG, "tag", 0, "FUNC:PARAM[.MEMBER]", "that value labels the call and all beneath it",
         NULL},
        {0},
    },
};

struct error *plan_options_from_arguments(const struct arguments *arguments,
                                          struct plan_options *options) {
    options->functions = arguments_values(arguments, OPT_FUNCTION);
    options->sources = arguments_values(arguments, OPT_SOURCE);
    options->excludes = arguments_values(arguments, OPT_EXCLUDE);
    options->signatures = arguments_values(arguments, OPT_SIGNATURE);
    options->headers = arguments_values(arguments, OPT_HEADER);
    options->stacks = arguments_values(arguments, OPT_STACK);
    options->marks = arguments_values(arguments, OPT_MARK);
    // This is for comparing probes that were moved to cheaper instructions with unmoved ones.
    options->unmoved = getenv("TRACER_NO_MOVED_PROBES");
    int exits = 0;
    TRY(arguments_choice(arguments, OPT_EXITS, &exits));
    options->ret_exits_only = exits == 1;

    struct value_options *values = &options->values;
    values->reads = arguments_values(arguments, OPT_READ);
    values->exit_reads = arguments_values(arguments, OPT_READ_EXIT);
    values->outputs = arguments_flag(arguments, OPT_OUTPUTS);
    values->buffers = arguments_values(arguments, OPT_BUFFER);
    values->redactions = arguments_values(arguments, OPT_REDACT);
    values->fail_ifs = arguments_values(arguments, OPT_FAIL_IF);
    values->wheres = arguments_values(arguments, OPT_WHERE);
    values->unders = arguments_values(arguments, OPT_UNDER);
    values->tags = arguments_values(arguments, OPT_TAG);
    values->capture_max = DEFAULT_CAPTURE_MAX;
    TRY(arguments_size(arguments, OPT_CAPTURE_MAX, &values->capture_max));
    if (!values->capture_max || values->capture_max > LARGEST_CAPTURE_MAX)
        return error_create("--capture-max must be from 1 to 1m");
    uint64_t depth = 1;
    TRY(arguments_count(arguments, OPT_DEPTH, &depth));
    if (!depth || depth > LARGEST_DEPTH)
        return error_create("--depth must be from 1 to %d", LARGEST_DEPTH);
    values->depth = depth;
    return NULL;
}

struct error *parse_pid(const char *text, pid_t *pid) {
    uint64_t number = 0;
    TRY(error_wrap(parse_count(text, &number), "--pid"));
    if (!number || number > INT_MAX)
        return error_create("there is no process %s", text);
    *pid = (pid_t)number;
    return NULL;
}
