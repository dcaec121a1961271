// The text of a Go error or a Rust `Err`, with its causes. No code of the program's is run: a type
// whose text is not known shows its name and its fields.
#pragma once

#include "decode/show.h"

// Goes from a value's `error` shape to the error itself. False if the value is none, or if that
// can't be told.
bool find_error(struct inspector *inspector, const struct shape **shape, struct source *source);
// Writes it as a string. Returns as `show` does.
const char *show_error_text(struct viewer *viewer, const struct shape *shape, struct source source);

// ---- Between error_text*.c ----

struct error_writer {
    struct viewer *viewer;
    struct buf text;
    size_t limit;
    bool cut;   // the text ends here, and nothing more is added
    bool lossy; // some of it is not UTF-8, or is cut within
    struct buf json;
};

void error_add(struct error_writer *writer, struct slice text);
void error_add_text(struct error_writer *writer, const char *text);
// Adds a marker such as <fault>, or cuts the text. NULL adds nothing.
void error_add_why(struct error_writer *writer, const char *why);
// For a pointer that is not followed. Its address is left out, so that an error reads the same in
// every run.
void error_add_pointer(struct error_writer *writer, struct source source, const char *null);
// What the viewer shows between these two is added: as JSON, or, if it is a string and `bare` is
// set, as its text. `why` is what `show` returned.
void error_begin_value(struct error_writer *writer);
void error_end_value(struct error_writer *writer, const char *why, bool bare);

void error_add_go(struct error_writer *writer, struct source source);
