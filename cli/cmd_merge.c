#include <inttypes.h>
#include <xxhash.h>

#include "base/files.h"
#include "cli/console.h"
#include "cli/destination.h"
#include "cli/query_options.h"
#include "cli/shared_options.h"
#include "report/timeline/chrome.h"

struct walks {
    VEC(struct walk *) list;
};

static void walks_deinit(struct walks *walks) {
    VEC_FOREACH (walk, &walks->list)
        walk_destroy(*walk);
    vec_deinit(&walks->list);
}

static struct error *merge_to_path(const struct walks *walks, const char *path) {
    AUTO(destination_deinit) struct destination destination = {0};
    TRY(destination_init(&destination, path));
    TRY(chrome_merge(walks->list.items, walks->list.count, &destination.out));
    return destination_finish(&destination);
}

// The same runs, in any order, give the same name.
static char *merged_name(const struct walks *walks) {
    uint64_t sum = 0;
    VEC_FOREACH (walk, &walks->list) {
        AUTO_FREE char *path = path_absolute(walk_facts(*walk)->path);
        sum += XXH3_64bits(path, strlen(path));
    }
    return str_format("trace_merged-%016" PRIx64 ".json", sum);
}

static struct error *merge_to_store(const struct walks *walks, const struct location *location) {
    AUTO(directory_deinit) struct directory traces = {0};
    AUTO(draft_deinit) struct draft draft = {0};
    AUTO_FREE char *name = merged_name(walks);
    TRY(error_hint(area_make(location, AREA_TRACES, NULL, &traces), "-o FILE writes elsewhere"));
    TRY(draft_init(&traces, name, &draft));
    AUTO(output_deinit)
    struct output out = {.fd = draft.fd, .name = draft.path, .notices = console_notices(false)};
    TRY(chrome_merge(walks->list.items, walks->list.count, &out));
    TRY(output_finish(&out));
    TRY(draft_publish(&draft));
    AUTO_FREE char *line = str_format("%s\n", draft.path);
    return console_print(slice_of(line));
}

static struct error *run_merge(const struct arguments *arguments, int *status) {
    (void)status;
    AUTO(walks_deinit) struct walks walks = {0};
    struct strings runs = arguments_operands(arguments);
    for (size_t i = 0; i < runs.count; i++) {
        struct walk *walk = NULL;
        TRY(walk_from_arguments(arguments, runs.items[i], &walk));
        VEC_PUSH(&walks.list, walk);
    }
    const char *path = arguments_value(arguments, OPT_OUTPUT);
    if (path)
        return merge_to_path(&walks, path);
    struct location location;
    TRY(location_from_arguments(arguments, &location));
    return merge_to_store(&walks, &location);
}

static const struct option_group merge_options = {
    "Output",
    (const struct option_spec[]){
        {OPT_OUTPUT, "output", 'o', "FILE", "write there instead of under __host__/trace", NULL},
        {0},
    },
};

static const struct command merge_command = {
    .name = "merge",
    .order = 110,
    .operands = "RUN... [OPTIONS]",
    .summary = "put several nodes' runs on one timeline",
    .description =
        "Writes one Chrome trace, with a track for each node and process, under the cluster's "
        "__host__/trace, and prints its path. Calls are placed by each node's wall clock, so the "
        "nodes line up as well as their clocks do. Give --since and --until as dates: a TIME "
        "counts from each run's own start.",
    .examples = "# Every run of the cluster \"prod\"\n"
                "tracer merge --cluster prod .tracer/prod/node*/trace/*\n"
                "# One request, across two runs\n"
                "tracer merge 20261225T0841 20261225T0842 --tag 1017 -o request.json\n",
    .groups = (const struct option_group *const[]){&merge_options, &filter_options,
                                                   &location_options, NULL},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run_merge,
};
REGISTER_COMMAND(merge_command);
