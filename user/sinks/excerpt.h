// A record that gets only some of a run's lines, and still reads as a whole one. Each line is
// either kept or dropped, in order. What a kept line refers to is written before it: its function,
// stack, process and thread. A call whose entry was written always gets its exit.
#pragma once

#include "sinks/line.h"
#include "sinks/snapshot_taker.h"
#include "store/writer.h"

struct excerpt;

// The arguments outlive it.
struct excerpt *excerpt_create(struct writer *writer, struct snapshot_taker *snapshots);
void excerpt_destroy(struct excerpt *excerpt);

// Takes a `fn` line, to write it in each part before its first use.
void excerpt_define(struct excerpt *excerpt, const struct line *line);
// These take lines that were unpacked.
void excerpt_keep(struct excerpt *excerpt, const struct line *line);
// Leaves the line out, unless the record can't do without it.
void excerpt_drop(struct excerpt *excerpt, const struct line *line);
// Whether keeping and dropping this line come to the same, so that it need not wait for a choice.
bool excerpt_is_settled(const struct excerpt *excerpt, const struct line *line);
// Writes the dropped entries of the calls that are still open.
void excerpt_keep_open_calls(struct excerpt *excerpt);
// Restates what a new part of the record needs.
void excerpt_begin_part(struct excerpt *excerpt);

struct excerpt_counts {
    uint64_t calls_kept;
    uint64_t calls_dropped, failures_dropped; // the calls include those that failed
    uint64_t processes_dropped;               // that have no line at all
};

const struct excerpt_counts *excerpt_counts(const struct excerpt *excerpt);
