// Lists the goroutines of Go processes: at attach, and when a call in one passes --hang-after.
// Another thread reads them, so the recording goes on meanwhile.
#pragma once

#include "record/processes.h"

struct goroutine_survey;

// `hang_after` is 0 if hangs are not sought. The pointers outlive the result.
struct goroutine_survey *goroutine_survey_create(uint64_t hang_after, struct pipeline *pipeline,
                                                 const struct notices *notices);
void goroutine_survey_destroy(struct goroutine_survey *survey);

// Begins to list those of each of the processes that is Go.
void goroutine_survey_add_all(struct goroutine_survey *survey, const struct processes *processes);
// Records and shows a listing that is complete, and begins one if a call has newly hung. All events
// up to `now` must have been drained.
void goroutine_survey_check(struct goroutine_survey *survey, uint64_t now);
bool goroutine_survey_is_idle(const struct goroutine_survey *survey);
// Waits for a listing that has begun, and records and shows it.
void goroutine_survey_finish(struct goroutine_survey *survey);
