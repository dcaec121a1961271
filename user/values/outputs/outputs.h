// Plans what is read at a function's exit besides its result: --outputs, --read-exit, a --buffer
// that is as long as the result, and errno.
#pragma once

#include "values/value_rules.h"

// The caller sets the members up to `result_count`, and zeroes the rest.
struct output_draft {
    struct shaper *shaper;
    struct declarations *declarations;
    const struct value_subject *subject;
    const struct call_locations *passed; // NULL if there is no prototype
    struct value_list *arguments;        // the entry's
    const struct value *results;
    size_t result_count;

    const struct prototype *libc;     // the table's, if it is a known call of the C library
    const struct value *error_number; // NULL unless it is known to set errno
    VEC(struct output) all;
    VEC(const struct value *) earlier; // what the entry must read only to be compared with
    const struct value *hidden;        // what the exit must read and not show; or NULL
    uint64_t filled; // a bit for each parameter whose output was given by a rule or by the table
};

void output_draft_deinit(struct output_draft *draft);

// Whether it is a --read-exit, or a --buffer whose length depends on the result.
bool rule_is_for_exit(const struct rule *rule);
// How to show at entry a parameter that leads to a buffer which the call is to fill.
const struct shape *shape_before_filling(struct shaper *shaper, const struct value *parameter);

// Call these in this order. The first finds errno.
void outputs_begin(struct output_draft *draft);
MUST_USE struct error *outputs_add_rule(struct output_draft *draft, const struct rule *rule);
// For --outputs.
void outputs_add_parameters(struct output_draft *draft);
// Puts the outputs in the exit's list, and what they need in the entry's.
void outputs_finish(struct output_draft *draft, struct value_list *exit);

// ---- Between the files of this folder ----

// Where the exit finds what was at that place of the entry, and is of that type.
struct value_location location_as_at_entry(const struct output_draft *draft,
                                           const struct value_location *location,
                                           const struct type *type);
// Gives each list what it must keep or recall.
void kept_words_plan(struct arena *arena, const struct function *function, struct value_list *entry,
                     struct value_list *exit);

// `count` elements at `address`, or bytes if `element` is NULL.
struct value output_of_buffer(struct shaper *shaper, const struct type *element,
                              const struct term *address, const struct term *count);
void outputs_add(struct output_draft *draft, const char *name, struct value value);

// NULL unless the subject is one of the C library's calls that the table of prototypes has.
const struct prototype *libc_prototype_of(const struct output_draft *draft);
// NULL unless the call's result tells when it has set errno, and errno can be found.
const struct value *libc_errno(const struct output_draft *draft);
// Adds what the call is known to write through that parameter. False if nothing is known.
bool libc_add_output(struct output_draft *draft, size_t parameter);
