#include "base/text.h"
#include "cli/destination.h"
#include "cli/query_options.h"
#include "cli/shared_options.h"
#include "report/diff/diff.h"
#include "store/catalog.h"

enum {
    DEFAULT_LIMIT = 50
};

static const struct option_group diff_options = {
    "Output",
    (const struct option_spec[]){
        {OPT_JSON, "json", 0, NULL, "print JSON", NULL},
        {OPT_TIMING, "timing", 0, NULL,
         "add the functions that got slower, and compare the runs' samples and waits", NULL},
        {OPT_IGNORE, "ignore", 0, "PATTERN",
         "don't compare the parameters and members that have this name, or match this glob; "
         "repeatable",
         NULL},
        {OPT_LIMIT, "limit", 0, "N", "show at most this many differences; default 50, and 0 is all",
         NULL},
        {0},
    },
};

static struct error *find_last_two(const struct arguments *arguments, struct catalog *catalog,
                                   const char *names[2]) {
    struct location location;
    TRY(location_from_arguments(arguments, &location));
    TRY(catalog_list(&location, CATALOG_HERE, catalog));
    size_t count = catalog->runs.count;
    if (count < 2)
        return error_hint(error_create("there is %s run to compare in %s",
                                       count ? "only one" : "no",
                                       location.log_dir ?: location.data_root),
                          "record two, or name them: tracer diff RUN_A RUN_B");
    names[0] = catalog->runs.items[count - 2].path;
    names[1] = catalog->runs.items[count - 1].path;
    return NULL;
}

static struct error *run_diff(const struct arguments *arguments, int *status) {
    struct diff_options options = {
        .json = arguments_flag(arguments, OPT_JSON),
        .timing = arguments_flag(arguments, OPT_TIMING),
        .ignored = arguments_values(arguments, OPT_IGNORE),
        .limit = DEFAULT_LIMIT,
    };
    TRY(arguments_count(arguments, OPT_LIMIT, &options.limit));
    const char *names[2] = {arguments_operand(arguments, 0), arguments_operand(arguments, 1)};
    AUTO(catalog_deinit) struct catalog catalog = {0};
    if (!names[0])
        TRY(find_last_two(arguments, &catalog, names));
    else if (!names[1])
        return error_create("name two runs, or none for the last two");
    else if (text_equal(names[0], "-") && text_equal(names[1], "-"))
        return error_create("only one of the runs can come from standard input");

    AUTO(walk_destroyp) struct walk *a = NULL, *b = NULL;
    TRY(walk_from_arguments(arguments, names[0], &a));
    TRY(walk_from_arguments(arguments, names[1], &b));
    AUTO(destination_deinit) struct destination destination = {0};
    TRY(destination_init(&destination, NULL));
    bool differ;
    TRY(report_diff(a, b, &options, &destination.out, &differ));
    TRY(destination_finish(&destination));
    *status = differ ? EXIT_DIFFERENT : 0;
    return NULL;
}

static const struct command diff_command = {
    .name = "diff",
    .order = 80,
    .operands = "[RUN_A RUN_B] [OPTIONS]",
    .summary = "show the calls in which two runs differ",
    .description =
        "Lists the calls whose arguments, result, outcome or presence differ, the first divergence "
        "first. Addresses, ids, hash seeds, timing and the interleaving of threads make no "
        "difference. The "
        "default is the last two runs. The exit status is 0 if they agree, and 1 if they differ.",
    .examples = "tracer run -- ./app good.txt\n"
                "tracer run -- ./app bad.txt\n"
                "tracer diff\n"
                "# What got slower?\n"
                "tracer diff --timing\n",
    .groups = (const struct option_group *const[]){&diff_options, &filter_options,
                                                   &location_options, NULL},
    .max_operands = 2,
    .run = run_diff,
};
REGISTER_COMMAND(diff_command);
