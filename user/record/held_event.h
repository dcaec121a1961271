// A copy of a mark, a sample or a wait, which outlives what the event pointed at.
#pragma once

#include "format/event.h"

struct held_event {
    struct held_event *next; // for whoever holds it
    size_t size;
    struct event event;
    max_align_t bytes[];
};

// One allocation, for `free`. The copy of a sample or a wait has no tag.
struct held_event *held_event_create(const struct event *event);
