// Stands between the reader and a walk, and makes one call of the polls of each future. Its entry
// is the first poll's, its exit the last one's, and what any poll calls lies beneath it.
#pragma once

#include "query/run_index.h"
#include "query/run_summary.h"
#include "store/reader.h"

enum {
    FUTURES_RECENT_POLLS = 1024
};

// All zeros is empty.
struct futures {
    struct map by_number, by_id; // the futures that are open
    struct map polls;            // the open calls that the walk does not see, by id
    struct map polled;           // the time of the polls directly beneath each open call, by its id
    // A sample may be written after the poll that it was taken in. By the poll's remainder:
    struct recent_poll {
        uint64_t id, shown_as;
    } recent[FUTURES_RECENT_POLLS];
    const struct record *held; // read, and still to be joined
    struct joined_future *ended;
    VEC(struct joined_future *) closing; // at the end of a run
    bool at_end;
    struct record made;
};

// Leaves it empty.
void futures_deinit(struct futures *futures);

// The next record, valid until the next call; NULL at the end. `index` and `summary` are the
// walk's.
const struct record *futures_next(struct futures *futures, struct reader *reader,
                                  struct run_index *index, struct run_summary *summary);
// For a call that ends, or is left open, at `time`. Sets its `future` and `thread` if it is one,
// and returns the time of the polls directly beneath it.
uint64_t futures_end_call(struct futures *futures, struct traced_call *call, uint64_t time);
