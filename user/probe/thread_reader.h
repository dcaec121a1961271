// Asks the kernel about threads that are off their CPUs, without waking them.
#pragma once

#include "bpf/shared.h"
#include "probe/features.h"
#include "target/stack.h"

struct thread_reader;

// NULL where the kernel can't tell. It takes some tens of milliseconds.
struct thread_reader *thread_reader_create(const struct features *features);
void thread_reader_destroy(struct thread_reader *reader);
DEFINE_GUARD(struct thread_reader *, thread_reader_destroy)

// Valid until the next call. NULL if the thread is gone, or `reader` is NULL.
const struct thread_state *thread_reader_read(struct thread_reader *reader, pid_t tid);
// Of the thread that was read last.
struct thread_turn thread_reader_turn(const struct thread_reader *reader);
