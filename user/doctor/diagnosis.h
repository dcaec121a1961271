// What the facts about a host mean for recording, and what to do about them.
#pragma once

#include "base/vec.h"
#include "doctor/host.h"

// From best to worst.
enum health {
    HEALTH_OK,
    HEALTH_UNTRIED,
    HEALTH_LIMITED,    // recording works, with a loss
    HEALTH_NEEDS_SUDO, // this user can't record, but root should
    HEALTH_BROKEN,     // not even root can record
};

struct finding {
    const char *topic;
    enum health health;
    char *state;
    const char *loss, *fix; // either may be NULL
};

struct diagnosis {
    VEC(struct finding) findings;
    enum health worst;
};

void diagnosis_init(const struct host *host, struct diagnosis *diagnosis);
void diagnosis_deinit(struct diagnosis *diagnosis);
