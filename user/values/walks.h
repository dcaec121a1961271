// Emits the loop that visits each entry of a container. The loop itself sends nothing.
#pragma once

#include "values/op_list.h"
#include "values/shapes/containers.h"

enum {
    WALK_SLOTS = 16 // the most that a walk takes
};

// Slots, which a visit must leave as they are. `value` is the one after `key`.
struct walk_entry {
    uint8_t index;
    uint8_t key, value; // their addresses
    uint8_t first_free; // this and the rest are the visit's own
};

// For a Go map whose type is only known at run time: the slots that say how its groups are laid
// out, in place of the container's numbers. They follow one another.
enum {
    GROUP_SIZE,
    GROUP_KEY_STRIDE,
    GROUP_VALUE_OFFSET,
    GROUP_VALUE_STRIDE,
    GROUP_LAYOUT_SLOTS,
};

struct walk_request {
    struct op_list *list;
    const struct container *container;
    uint8_t address; // the slot that holds the container's; for a Go map, the map itself
    uint8_t first_free;
    // Where it goes unless it has visited every entry: the budget or the steps were used up, or the
    // container was found in the middle of a change.
    struct op_label incomplete;
    // Called once, to emit the loop's body. That may jump out of the loop.
    void (*visit)(void *context, const struct walk_entry *entry);
    void *context;
    uint8_t group_layout; // the first of the slots above, or 0
};

// Afterwards, the slot `first_free` holds the number of entries.
void walk_container(const struct walk_request *request);
// The same, for a visit that sends a READ_ENTRY. This sends the one that follows the last, and
// places the label `incomplete` after it.
void walk_and_send_end(const struct walk_request *request);
