#include "report/text/goroutines.h"

#include <inttypes.h>

#include "base/order.h"
#include "base/units.h"
#include "query/describe.h"

enum {
    PROCESSES_SHOWN = 3,
    GROUPS_SHOWN = 5,
};

void goroutines_print(struct goroutine_groups *groups, const struct run_facts *facts, bool whole,
                      struct output *out) {
    goroutine_groups_finish(groups);
    size_t shown = whole ? groups->listings.count : MIN(groups->listings.count, PROCESSES_SHOWN);
    bool left_out = shown < groups->listings.count;
    for (size_t i = 0; i < shown; i++) {
        const struct goroutine_listing *listing = groups->listings.items[i];
        output_heading(out, "Where the %s of process %" PRIu64 " were, %s into the run",
                       describe_count(listing->count, "goroutine").text, listing->pid,
                       format_duration(listing->time - MIN(facts->first_time, listing->time)).text);
        left_out |= goroutine_listing_describe(&out->buf, listing, whole ? SIZE_MAX : GROUPS_SHOWN);
        output_commit(out);
    }
    if (left_out)
        buf_add_text(&out->buf, "  `tracer report --format stacks` shows all goroutines whole\n");
}
