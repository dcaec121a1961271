#include "query/model.h"

const char *outcome_name(enum outcome outcome) {
    static const char *const names[] = {
        [OUTCOME_IN_FLIGHT] = "in_flight",
        [OUTCOME_RESULT] = "result",
        [OUTCOME_RAISED] = "raised",
        [OUTCOME_UNKNOWN] = "unknown",
    };
    return names[outcome];
}

struct slice call_parent_id(const struct traced_call *call) {
    if (call->parent)
        return call->parent->id_json;
    return call->future.number ? (struct slice){0} : json_scan_member(call->entry, KEY_PAR);
}

const char *activity_name(enum activity activity) {
    static const char *const names[] = {
        [ACTIVITY_RUNNING] = "running",
        [ACTIVITY_SLEEP] = STATE_SLEEP,
        [ACTIVITY_DISK] = STATE_DISK,
        [ACTIVITY_QUEUED] = STATE_QUEUED,
    };
    return names[activity];
}
