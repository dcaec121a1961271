#include "cli/query_options.h"

#include <sys/stat.h>

#include "cli/destination.h"
#include "cli/shared_options.h"
#include "store/catalog.h"

const struct option_group filter_options = {
    "Filters",
    (const struct option_spec[]){
        {OPT_FUNCTION, "function", 'f', "PATTERN",
         "calls with this in the function's name, in any case, or that match it as in run; "
         "repeatable",
         NULL},
        {OPT_CONTAINS, "contains", 'c', "TEXT", "calls with this in their arguments or outcome",
         NULL},
        {OPT_REGEX, "regex", 0, NULL, "--function and --contains are extended regular expressions",
         NULL},
        {OPT_OUTCOME, "outcome", 0, "result|raised|failed|unknown", "calls that ended this way",
         NULL},
        {OPT_MIN_DURATION, "min-duration", 0, "TIME", "calls that took at least this long", NULL},
        {OPT_THREAD, "thread", 0, "LABEL", "calls of one thread: PID.TID, TID or its name", NULL},
        {OPT_TAG, "tag", 0, "VALUE", "calls with this tag", NULL},
        {OPT_SINCE, "since", 0, "WHEN",
         "calls that had not ended by then: a TIME into the run, or a date and time", NULL},
        {OPT_UNTIL, "until", 0, "WHEN", "calls that had begun by then", NULL},
        {OPT_POLLS, "polls", 0, NULL, "each poll of a future or coroutine as a call of its own",
         NULL},
        {0},
    },
};

static struct error *filter_from_arguments(const struct arguments *arguments,
                                           struct filter_options *filter) {
    *filter = (struct filter_options){
        .functions = arguments_values(arguments, OPT_FUNCTION),
        .contains = arguments_value(arguments, OPT_CONTAINS),
        .regex = arguments_flag(arguments, OPT_REGEX),
        .thread = arguments_value(arguments, OPT_THREAD),
        .tag = arguments_value(arguments, OPT_TAG),
        .since = arguments_value(arguments, OPT_SINCE),
        .until = arguments_value(arguments, OPT_UNTIL),
        .polls = arguments_flag(arguments, OPT_POLLS),
    };
    int outcome = -1;
    TRY(arguments_choice(arguments, OPT_OUTCOME, &outcome));
    filter->outcome = ONLY_RESULT + outcome;
    int samples = -1;
    TRY(arguments_choice(arguments, OPT_SAMPLES, &samples));
    filter->samples = TIME_ON_CPU + samples;
    return arguments_time(arguments, OPT_MIN_DURATION, &filter->min_duration);
}

struct error *walk_from_arguments(const struct arguments *arguments, const char *run,
                                  struct walk **walk) {
    struct location location;
    struct filter_options filter;
    TRY(location_from_arguments(arguments, &location));
    TRY(filter_from_arguments(arguments, &filter));
    AUTO(stored_run_deinit) struct stored_run stored = {0};
    TRY(catalog_resolve(&location, run, &stored));
    return walk_create(stored.kind == STORED_STDIN ? "-" : stored.path, &filter, walk);
}

static bool same_file(const char *a, const char *b) {
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static struct error *check_not_input(const char *output, const char *input) {
    AUTO_FREE char *newest_part = str_format("%s/calls.jsonl", input);
    if (output && (same_file(output, input) || same_file(output, newest_part)))
        return error_create("%s holds the records: write the report to another file", output);
    return NULL;
}

struct error *report_from_arguments(const struct arguments *arguments, report_format *format) {
    AUTO(walk_destroyp) struct walk *walk = NULL;
    TRY(walk_from_arguments(arguments, arguments_operand(arguments, 0), &walk));
    TRY(check_not_input(arguments_value(arguments, OPT_OUTPUT), walk_facts(walk)->path));
    AUTO(destination_deinit) struct destination destination = {0};
    TRY(destination_init(&destination, arguments_value(arguments, OPT_OUTPUT)));
    TRY(format(walk, &destination.out));
    return destination_finish(&destination);
}
