// Maps, sets, lists and queues. The probe has walked them, and has said where each entry lies.
#pragma once

#include "decode/show.h"

struct entries {
    uint64_t address; // of the container
    bool is_map;
    bool hashed;     // so it is shown in the order of its keys
    bool plain_keys; // they are strings or numbers, and no two are equal
    uint64_t entry_size;
    // Shows the key or element at that address, or else the value.
    const char *(*show)(struct viewer *viewer, const void *context, bool is_value,
                        uint64_t address);
    const void *context;
};

const char *show_entries(struct viewer *viewer, const struct entries *entries);
const char *show_container(struct viewer *viewer, const struct shape *shape, struct source source);
