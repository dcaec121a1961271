// A thread on each CPU that a probe wakes in order to be switched out, which makes the kernel save
// the vector registers where BPF can read them.
#pragma once

#include <stdbool.h>

struct nudgers;

// Fills the map of rings by CPU. On a CPU that can't have a thread, vector registers go unread.
struct nudgers *nudgers_create(int rings_map, bool realtime);
void nudgers_destroy(struct nudgers *nudgers);
