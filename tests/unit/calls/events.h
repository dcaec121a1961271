// Made-up functions and the events that their probes would send, for the tests of pairing.
#pragma once

#include "calls/pairing.h"
#include "values/layout.h"

enum {
    PID = 100
};

struct test_function {
    struct function_plan plan;
    struct site sites[SITE_KIND_MARK + 1]; // by kind
};

// Each of its sites sends one register. HAZARD_UNWINDS takes its uretprobe away.
static inline void test_function_init(struct test_function *function, const char *name,
                                      bool has_uretprobe) {
    static const struct value_list no_values;
    static const struct capture_layout layout = {.list = &no_values};
    static const struct capture capture = {.register_count = 1, .layout = &layout};
    function->plan = (struct function_plan){
        .name = name,
        .uretprobe = has_uretprobe ? &function->sites[SITE_KIND_URETPROBE] : NULL,
        .unsafe_with = HAZARD_UNWINDS,
    };
    for (enum site_kind kind = 0; kind <= SITE_KIND_MARK; kind++)
        function->sites[kind] = (struct site){
            .kind = kind,
            .spec.register_count = 1,
            .capture = &capture,
            .function = kind == SITE_KIND_MARK ? NULL : &function->plan,
        };
}

static inline const struct site *exit_of(const struct test_function *function) {
    return function->plan.uretprobe ?: &function->sites[SITE_KIND_RETURN];
}

static const struct site SWITCH_HOOK = {.kind = SITE_KIND_SWITCH};
static const struct site LONGJMP_HOOK = {.kind = SITE_KIND_LONGJMP};

static inline void send_event(struct pairing *pairing, const struct site *site,
                              struct call_event event, uint64_t value) {
    struct {
        struct call_event event;
        uint64_t value;
    } record = {event, value};
    record.event.pid = event.pid ?: PID;
    pairing_add_event(pairing, &record.event, sizeof record, site);
}
