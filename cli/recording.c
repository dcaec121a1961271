#include "cli/recording.h"

#include <fcntl.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/call_filters.h"
#include "cli/monitor.h"
#include "cli/shared_options.h"

enum {
    DEFAULT_MAX_VALUE = 200,
    DEFAULT_MAX_OVERHEAD = 25,
    DEFAULT_SAMPLE_HZ = 199,
    HIGHEST_SAMPLE_HZ = 10000,
    DEFAULT_CACHE_DEPTH = 1,
    DEFAULT_RECURSION_CAP = 3,
    DEFAULT_ROTATE_SIZE = 256 << 20,
    DEFAULT_RING_SIZE = 32 << 20,
    SMALLEST_RING_SIZE = 4 << 10,
    LARGEST_RING_SIZE = 1 << 30,
};

const struct option_group recording_options = {
    "Recording",
    (const struct option_spec[]){
        {OPT_SAMPLE, "sample", 0, "HZ|off",
         "sample the stacks of running threads this often, and record waits; default 199 if no "
         "function is chosen, else off",
         NULL},
        {OPT_NO_CALLS, "no-calls", 0, NULL, "samples and waits alone: no probe in the program",
         NULL},
        {OPT_HANG_AFTER, "hang-after", 0, "TIME", "report each call that has been open this long",
         NULL},
        {OPT_MAX_OVERHEAD, "max-overhead", 0, "PERCENT|off",
         "after about a second's worth (attach: 0.25), keep all that tracing costs under this "
         "share "
         "of the program's CPU time, by muting functions or not probing them; default 25. A "
         "function that is named exactly is never muted",
         NULL},
        {OPT_NO_FOLLOW, "no-follow", 0, NULL, "leave child processes alone", NULL},
        {OPT_PAUSED, "paused", 0, NULL, "start with no probes in place, until `tracer ctl resume`",
         NULL},
        {OPT_LIVE, "live", 0, NULL, "print the call tree on standard error as it happens", NULL},
        {OPT_RING_SIZE, "ring-size", 0, "SIZE", "the kernel buffer's size; default 32m", NULL},
        {OPT_QUIET, "quiet", 'q', NULL, "say nothing but errors", NULL},
        {0},
    },
};

const struct option_group failure_options = {
    "Failures and snapshots",
    (const struct option_spec[]){
        {OPT_SNAPSHOT, "snapshot", 0, "failed|all|none",
         "whose arguments are stored whole; default failed", NULL},
        {OPT_DEBUG_CACHE_DEPTH, "debug-cache-depth", 0, "N",
         "new snapshots for each failure; default 1, 0 is no limit", "TRACER_DEBUG_CACHE_DEPTH"},
        {OPT_DEBUG_CACHE_MAX, "debug-cache-max", 0, "SIZE",
         "a larger snapshot is hashed, not written; default no limit", "TRACER_DEBUG_CACHE_MAX"},
        {OPT_DEBUG_RECURSION_CAP, "debug-recursion-cap", 0, "N",
         "frames of one function in a failure's trace; default 3, 0 is no limit",
         "TRACER_DEBUG_RECURSION_CAP"},
        {0},
    },
};

const struct option_group record_file_options = {
    "What is written",
    (const struct option_spec[]){
        {OPT_MAX_VALUE, "max-value", 0, "N",
         "characters kept of each value in the records; default 200", NULL},
        {OPT_OUTPUT, "output", 'o', "FILE",
         "also stream the records to a file or pipe; attach takes - too", NULL},
        {OPT_ROTATE_SIZE, "rotate-size", 0, "SIZE",
         "begin a new part of the records past this; default 256m", NULL},
        {OPT_ROTATE_KEEP, "rotate-keep", 0, "N", "keep only this many closed parts; default all",
         NULL},
        {OPT_COMPRESS, "compress", 0, NULL, "compress closed parts with zstd", NULL},
        {OPT_NO_CHROME, "no-chrome", 0, NULL, "do not write trace.json", NULL},
        {OPT_PRINT_GRAPH, "print-graph", 0, NULL, "also write the call graph under __host__/graphs",
         "TRACER_PRINT_GRAPH"},
        {0},
    },
};

static struct error *parse_overhead(const char *text, double *share) {
    *share = DEFAULT_MAX_OVERHEAD / 100.0;
    if (!text)
        return NULL;
    char *end;
    *share = strtod(text, &end) / 100;
    if (text_equal(text, "off") || (*share > 0 && *share <= 1 && (!*end || text_equal(end, "%"))))
        return NULL;
    return error_create(
        "--max-overhead: '%s' is neither off nor a percentage above 0 and up to 100", text);
}

static struct error *read_ring_size(const struct arguments *arguments, uint64_t *size) {
    uint64_t wanted = DEFAULT_RING_SIZE;
    TRY(arguments_size(arguments, OPT_RING_SIZE, &wanted));
    if (wanted < SMALLEST_RING_SIZE || wanted > LARGEST_RING_SIZE)
        return error_create("--ring-size must be from 4k to 1g");
    // The kernel takes only powers of two.
    for (*size = SMALLEST_RING_SIZE; *size < wanted;)
        *size *= 2;
    return NULL;
}

// Each of these is about traced calls.
static struct error *check_no_calls(const struct arguments *arguments) {
    static const struct {
        enum option_key key;
        const char *name;
    } probing[] = {
        {OPT_FUNCTION, "-f"},
        {OPT_SOURCE, "--source"},
        {OPT_SIGNATURE, "--signature"},
        {OPT_MARK, "--mark"},
        {OPT_READ, "--read"},
        {OPT_BUFFER, "--buffer"},
        {OPT_TAG, "--tag"},
        {OPT_FAIL_IF, "--fail-if"},
        {OPT_HANG_AFTER, "--hang-after"},
        {OPT_WHERE, "--where"},
        {OPT_UNDER, "--under"},
        {OPT_OUTPUTS, "--outputs"},
        {OPT_READ_EXIT, "--read-exit"},
        {OPT_SLOWER_THAN, "--slower-than"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(probing); i++)
        if (arguments_flag(arguments, probing[i].key))
            return error_hint(
                error_create("%s needs probes, and --no-calls places none", probing[i].name),
                "for calls and samples together, use --sample %d instead", DEFAULT_SAMPLE_HZ);
    return NULL;
}

static struct error *read_sampling(const struct arguments *arguments,
                                   struct recorder_options *options) {
    struct plan_options *plan = &options->plan;
    plan->no_calls = arguments_flag(arguments, OPT_NO_CALLS);
    TRY(plan->no_calls ? check_no_calls(arguments) : NULL);
    bool chosen = plan->functions.count || plan->sources.count || plan->signatures.count;
    uint64_t rate = chosen ? 0 : DEFAULT_SAMPLE_HZ;
    const char *text = arguments_value(arguments, OPT_SAMPLE);
    if (text && text_equal(text, "off")) {
        rate = 0;
    } else if (text) {
        AUTO(error_destroyp) struct error *error = parse_count(text, &rate);
        if (error || !rate || rate > HIGHEST_SAMPLE_HZ)
            return error_create("--sample: '%s' is neither off nor a rate from 1 to %d", text,
                                HIGHEST_SAMPLE_HZ);
    }
    if (plan->no_calls && !rate)
        return error_create("--no-calls with --sample off would record nothing");
    options->sample_hz = options->pipeline.writer.sample_hz = rate;
    return NULL;
}

static struct error *read_failure_options(const struct arguments *arguments,
                                          struct failure_options *options) {
    int mode = SNAPSHOT_FAILED;
    TRY(arguments_choice(arguments, OPT_SNAPSHOT, &mode));
    *options = (struct failure_options){
        .mode = (enum snapshot_mode)mode,
        .cache_depth = DEFAULT_CACHE_DEPTH,
        .recursion_cap = DEFAULT_RECURSION_CAP,
    };
    TRY(arguments_count(arguments, OPT_DEBUG_CACHE_DEPTH, &options->cache_depth));
    TRY(arguments_size(arguments, OPT_DEBUG_CACHE_MAX, &options->cache_max));
    return arguments_count(arguments, OPT_DEBUG_RECURSION_CAP, &options->recursion_cap);
}

static struct error *read_writer_options(const struct arguments *arguments,
                                         struct writer_options *options) {
    *options = (struct writer_options){
        .rotate_size = DEFAULT_ROTATE_SIZE,
        .compress = arguments_flag(arguments, OPT_COMPRESS),
        .stream = arguments_value(arguments, OPT_OUTPUT),
    };
    TRY(arguments_size(arguments, OPT_ROTATE_SIZE, &options->rotate_size));
    return arguments_count(arguments, OPT_ROTATE_KEEP, &options->rotate_keep);
}

static struct error *read_options(const struct arguments *arguments,
                                  struct recorder_options *options) {
    TRY(location_from_arguments(arguments, &options->location));
    TRY(plan_options_from_arguments(arguments, &options->plan));
    TRY(read_failure_options(arguments, &options->pipeline.sinks.failures));
    TRY(keep_options_from_arguments(arguments, &options->pipeline.sinks.keep));
    TRY(read_writer_options(arguments, &options->pipeline.writer));
    if (options->command.count && options->pipeline.writer.stream &&
        text_equal(options->pipeline.writer.stream, "-"))
        return error_hint(
            error_create("-o - works only with attach: standard output is the program's"),
            "give -o a file or a named pipe");
    options->pipeline.max_value = DEFAULT_MAX_VALUE;
    TRY(arguments_count(arguments, OPT_MAX_VALUE, &options->pipeline.max_value));
    if (!options->pipeline.max_value)
        return error_create("--max-value must be 1 or more");
    TRY(read_sampling(arguments, options));
    TRY(read_ring_size(arguments, &options->ring_size));
    TRY(arguments_time(arguments, OPT_HANG_AFTER, &options->hang_after));
    if (arguments_flag(arguments, OPT_HANG_AFTER) && !options->hang_after)
        return error_create("--hang-after must be more than 0");
    TRY(parse_overhead(arguments_value(arguments, OPT_MAX_OVERHEAD), &options->max_overhead));
    options->follow = !arguments_flag(arguments, OPT_NO_FOLLOW);
    options->debuginfod = arguments_flag(arguments, OPT_DEBUGINFOD);
    options->paused = arguments_flag(arguments, OPT_PAUSED);
    options->pipeline.sinks.live = arguments_flag(arguments, OPT_LIVE);
    options->capture_output = arguments_flag(arguments, OPT_CAPTURE_OUTPUT);
    options->chrome = !arguments_flag(arguments, OPT_NO_CHROME);
    options->print_graph = arguments_flag(arguments, OPT_PRINT_GRAPH);
    return NULL;
}

// If a standard stream is closed, the next file opened would get its descriptor and then our
// messages. So a placeholder takes the number; the traced program still finds the stream closed.
static void reserve_standard_streams(void) {
    int fd;
    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    closep(&fd);
}

struct error *record_from_arguments(const struct arguments *arguments,
                                    struct recorder_options options,
                                    struct recorder_result *result) {
    reserve_standard_streams();
    TRY(read_options(arguments, &options));
    AUTO(identity_deinit) struct identity owner = {0};
    AUTO(identity_deinit) struct identity user = {0};
    TRY(identity_init_caller(&owner));
    const char *user_name = arguments_value(arguments, OPT_USER);
    if (user_name)
        TRY(error_wrap(identity_init_user(user_name, &user), "--user"));
    options.owner = &owner;
    options.user = user_name ? &user : &owner;

    AUTO(names_deinit) struct names filters = {0};
    call_filters_describe(arguments, &filters);
    options.pipeline.writer.filters =
        (struct strings){(const char *const *)filters.list.items, filters.list.count};

    AUTO(monitor_deinit) struct monitor monitor;
    monitor_init(arguments_flag(arguments, OPT_QUIET), options.command.count, &monitor);
    options.notices = &monitor.notices;
    options.pipeline.sinks.display = monitor.display;
    return record(&options, result);
}
