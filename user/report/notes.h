// Notes on what a report lacks: lines of text, as `omissions_describe` writes them.
#pragma once

#include "report/output.h"

// Takes the first note off `rest`; false if there is none.
bool notes_next(struct slice *rest, struct slice *note);
// As an array of strings.
void notes_add_json(struct buf *out, struct slice notes);
// Shows each as a notice.
void notes_announce(const struct output *out, struct slice notes);
