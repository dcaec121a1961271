// What attach says first: where each thread is, and then that it is attached. Finding that
// can mean reading much debug information, so another thread does it while the recording begins.
#pragma once

#include "record/processes.h"

struct survey;

// `functions` is how many have probes, or will after a pause.
struct survey *survey_begin(const struct features *features, const struct processes *processes,
                            size_t functions, bool paused);
bool survey_is_done(const struct survey *survey);
// Waits for it, records and shows what it found, says that the tracer is attached, and destroys it.
void survey_end(struct survey *survey, struct pipeline *pipeline, const struct notices *notices);
