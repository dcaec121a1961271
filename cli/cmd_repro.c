#include "cli/destination.h"
#include "cli/query_options.h"
#include "cli/shared_options.h"
#include "report/repro/repro.h"

static struct error *run_repro(const struct arguments *arguments, int *status) {
    (void)status;
    uint64_t id = 0;
    TRY(arguments_count(arguments, OPT_CALL, &id));
    if (!id && arguments_value(arguments, OPT_CALL))
        return error_create("--call: calls are numbered from 1");
    struct location location;
    AUTO(stored_run_deinit) struct stored_run run = {0};
    AUTO(destination_deinit) struct destination destination = {0};
    TRY(location_from_arguments(arguments, &location));
    TRY(catalog_resolve(&location, arguments_operand(arguments, 0), &run));
    TRY(destination_init(&destination, arguments_value(arguments, OPT_OUTPUT)));
    TRY(repro_write(&location, &run, id, &destination.out));
    return destination_finish(&destination);
}

static const struct option_group repro_options = {
    "Options",
    (const struct option_spec[]){
        {OPT_CALL, "call", .value = "ID",
         .help = "the call to make; default: the one that the run failed in"},
        {OPT_OUTPUT, "output", 'o', "FILE",
         .help = "write the script there, not to standard output"},
        {0},
    },
};

static const struct command repro_command = {
    .name = "repro",
    .order = 100,
    .operands = "[RUN]",
    .summary = "write a gdb script that makes a recorded call again",
    .description = "The script starts the same binary, stops it at main, rebuilds the arguments of "
                   "a C or C++ function and calls it. It names any argument that it can't rebuild. "
                   "Global state is not restored.\n\n" RUN_OPERAND_HELP,
    .examples = "# Crash again, in the debugger\n"
                "tracer repro -o crash.gdb && gdb -q -x crash.gdb\n"
                "# Any other call, by the id that `tracer trace` shows\n"
                "tracer repro --call 31 -o call.gdb\n",
    .groups = (const struct option_group *const[]){&repro_options, &location_options, NULL},
    .max_operands = 1,
    .run = run_repro,
};
REGISTER_COMMAND(repro_command);
