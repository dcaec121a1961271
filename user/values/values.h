// Which values are read at a probe and where they are: types and calling conventions in, read
// lists out. What is returned lives as long as the `value_planner`.
#pragma once

#include "cdecl/declarations.h"
#include "code/code.h"
#include "debuginfo/debug_info.h"
#include "runtimes/coroutine_parts.h"
#include "values/mark_values.h"

// The command line's words.
struct value_options {
    struct strings reads, buffers, redactions, fail_ifs, tags;
    struct strings exit_reads;
    struct strings wheres, unders;
    uint64_t capture_max;
    unsigned depth; // of --depth; 0 is the same as 1
    bool outputs;
    bool vectors; // the kernel side can read vector registers
};

static inline bool value_options_read_at_exit(const struct value_options *options) {
    return options->outputs || options->exit_reads.count || options->buffers.count;
}

static inline bool value_options_filter(const struct value_options *options) {
    return options->wheres.count || options->unders.count;
}

// What one site sends, and how to make values of it.
struct capture {
    uint8_t register_count;
    bool vectors;
    const struct read_op *ops; // they leave SLOT_FRAME, SLOT_GOROUTINE and SLOT_TARGET alone
    size_t op_count;
    const struct capture_layout *layout; // for decode/values.h
};

struct value_subject {
    struct object *object;
    struct debug_info *debug_info;
    struct code *code;
    const struct function *function;
    const char *name;                  // as the records call it
    const struct prototype *prototype; // NULL if there is no type information
    const struct folding *folding; // NULL unless `prototype` is just one of several for this code
    bool inlined; // `name` and `prototype` are those of a copy that was inlined in `function`
    struct coroutine coroutine;
};

struct value_planner;
struct function_values;
struct function_filter;

// Finds every mistake that can be seen without the program, and shows its position.
MUST_USE struct error *value_planner_create(const struct value_options *options,
                                            struct declarations *declarations,
                                            struct value_planner **planner);
void value_planner_destroy(struct value_planner *planner);
DEFINE_GUARD(struct value_planner *, value_planner_destroy)

// What is planned from now on is for this file, and lives until the file is forgotten.
void value_planner_turn_to(struct value_planner *planner, const struct object *object);
void value_planner_forget_file(struct value_planner *planner, const struct object *object);

// The FUNC of each --read, --read-exit, --buffer, --tag, --where and --fail-if that has one.
struct strings value_planner_functions(const struct value_planner *planner);

// Fails only where an option does not fit this function, such as a parameter that it lacks. Then
// `*values` is still set, without that option.
MUST_USE struct error *values_plan(struct value_planner *planner,
                                   const struct value_subject *subject,
                                   struct function_values **values);
// The subject's; but for a poll, with the parameters of the source's function.
const struct prototype *values_prototype(const struct function_values *values);
// Whether its entry says which future or coroutine it is about.
bool values_have_frame(const struct function_values *values);
// Whether its exit reads errno, or anything else besides the result.
bool values_have_outputs(const struct function_values *values);
// Which of its calls are recorded; NULL if the run has no --where or --under.
const struct function_filter *values_filter(const struct function_values *values);
// After a file's functions: fails for a --where that has fitted none of those that it matches.
MUST_USE struct error *value_planner_check_filters(struct value_planner *planner);
struct register_set values_argument_registers(const struct function_values *values);
struct register_set values_result_registers(const struct function_values *values);
// `address` is the probe's own, by which static data is found; 0 for a uretprobe.
const struct capture *values_capture_arguments(struct function_values *values, uint64_t address,
                                               const struct register_view *view);
const struct capture *values_capture_result(struct function_values *values, uint64_t address,
                                            const struct register_view *view);

// How one of a mark's values has fared at its places so far. All zeros to begin with.
struct mark_value_fit {
    bool somewhere;
    struct error *mistake; // at the first place where it meant nothing; the caller's to destroy
};

// For a checkpoint: the wanted values, and in `a` a USDT probe's arguments. There is one of `fits`
// for each wanted value.
const struct capture *values_capture_mark(struct value_planner *planner,
                                          const struct value_subject *subject,
                                          const struct mark_point *point, struct mark_values wanted,
                                          struct mark_value_fit *fits);
// For the start of an inlined copy: its arguments, whose pieces are meant for `address`. It fails
// as `values_plan` does.
MUST_USE struct error *values_capture_inlined(struct value_planner *planner,
                                              const struct value_subject *subject, uint64_t address,
                                              const struct capture **result);
