// Writes what is read at a call's exit besides its result: `o` and `errno`.
#pragma once

#include "decode/show.h"

struct output_viewer {
    struct viewer *viewer; // it inspects the exit, and has the entry too
    size_t max_value;
    struct buf *lossy; // collects the names of the values that were cut, each after a comma
    struct buf before, after;
};

void output_viewer_deinit(struct output_viewer *outputs);

// Appends a JSON object, or nothing if none of the list's outputs is to be shown.
void show_outputs(struct output_viewer *outputs, const struct value_list *list, struct buf *out);
// Appends a JSON value, or nothing if the call did not fail.
void show_errno(struct output_viewer *outputs, const struct value *error_number, struct buf *out);
