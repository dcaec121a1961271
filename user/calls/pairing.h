// Turns the events of the call ring into calls. An exit is matched with its entry by stack and
// frame address, never by counting, so one missing event can't shift the pairs after it.
#pragma once

#include "calls/call.h"
#include "decode/values.h"

enum ending {
    ENDING_RETURNED,
    ENDING_RAISED, // it was left without returning
    ENDING_UNSEEN,
};

struct call_end {
    enum ending ending;
    uint64_t time;
    const struct capture *capture; // these two only if it returned
    const struct hit_data *hit_data;
    struct slice text; // otherwise: by what it was left, or why that is unknown
    bool is_exact;     // it ended unseen, but a probe saw it leave: by a tail call
    bool frees_frame;  // see `struct site`
};

// One hit of a probe, with its fragments joined.
struct hit {
    const struct call_event *event;
    const struct site *site;
    struct hit_data hit_data;
};

// Pointers passed to a callback are valid only until it returns.
struct pairing_sink {
    void *context;
    void (*began)(void *context, const struct call *call);
    void (*ended)(void *context, const struct call *call, const struct call_end *end);
    void (*marked)(void *context, const struct hit *hit, const struct call *parent);
    void (*lost)(void *context, uint32_t pid, uint32_t tid, uint64_t count, uint64_t time);
    // `innermost` is NULL if no call is open there.
    void (*failed)(void *context, const char *cause, bool fatal, uint32_t pid, uint32_t tid,
                   const struct call *innermost);
    // Optional. The call stays in flight and is forgotten, since its process has ended.
    void (*left_open)(void *context, const struct call *call);
};

// What pairing must know of a process.
struct process_facts {
    struct address_range program; // the main program's code
    unsigned hazards;             // which decide the kind of each function's exit
};

struct pairing;

struct pairing *pairing_create(const struct pairing_sink *sink, struct decoder *decoder);
void pairing_destroy(struct pairing *pairing);

// Events of a process that was not announced are ignored. The facts hold from `time` on.
void pairing_set_process(struct pairing *pairing, uint32_t pid, struct process_facts facts,
                         uint64_t time);

// `site` is the event's, and is not used for an EVENT_LOSS. `size` counts the event and its
// payload.
void pairing_add_event(struct pairing *pairing, const struct call_event *event, size_t size,
                       const struct site *site);
// Takes over the stack, which may be NULL, for the thread's next entry with EVENT_STACK_SENT.
void pairing_set_next_stack(struct pairing *pairing, uint32_t pid, uint32_t tid,
                            struct numbered_stack *stack);
// Ends the calls whose exits may be among the lost events. Telling of a loss twice does no harm.
void pairing_add_loss(struct pairing *pairing, uint32_t tid, const struct loss *loss);
// Says that the process may have run unprobed.
void pairing_add_gap(struct pairing *pairing, uint32_t pid);

// `alone` says that the thread ends while its process goes on, and then its calls end too.
// Otherwise they stay in flight, as what the process was doing when it ended.
void pairing_end_thread(struct pairing *pairing, uint32_t tid, bool alone, uint64_t time);
// Ends the calls that were open at the exec.
void pairing_exec(struct pairing *pairing, uint32_t pid, uint64_t time);
// Forgets the process. Its open calls stay in flight.
void pairing_end_process(struct pairing *pairing, uint32_t pid);
// Ends as unseen the open calls for which `test` holds, or with NULL all of them.
typedef bool call_test(const struct call *call, const void *argument);
void pairing_abandon(struct pairing *pairing, call_test *test, const void *argument,
                     const char *why, uint64_t time);

// The thread's innermost open call, or NULL. With a `*tid` of 0 it picks a thread of the process.
const struct call *pairing_innermost(struct pairing *pairing, uint32_t pid, uint32_t *tid);
// The innermost open call of what the thread is running now, or NULL. `goroutine` may be 0.
const struct call *pairing_call_at(struct pairing *pairing, uint32_t pid, uint32_t tid,
                                   uint64_t goroutine);
// Whether the call is on the stack that the thread which began it is running on.
bool pairing_is_on_thread(struct pairing *pairing, const struct call *call);
// The open calls of live processes, oldest first: NULL gives the first, and follows the last.
const struct call *pairing_next_open(const struct pairing *pairing, const struct call *previous);

uint64_t pairing_call_count(const struct pairing *pairing);
// Those of ended processes too.
uint64_t pairing_in_flight(const struct pairing *pairing);
