// A user on whose behalf root works.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct identity {
    uid_t uid;
    gid_t gid;
    gid_t *groups; // none if it is this process's own user
    int group_count;
    char *name, *home, *shell; // NULL for a user id with no account
};

// Whoever called sudo; without sudo, this process's user.
MUST_USE struct error *identity_init_caller(struct identity *identity);
// By name or number.
MUST_USE struct error *identity_init_user(const char *user, struct identity *identity);
void identity_deinit(struct identity *identity);

// Makes the process that user for good. For a child between fork and exec: it allocates nothing,
// and returns 0 or an errno.
int identity_become(const struct identity *identity);

// Until the end of the scope, this thread reaches files as that user: root's power over files is
// off, and what it creates is theirs. Scopes nest; NULL changes nothing.
#define AS_USER(identity)                                                                          \
    AUTO(identity_scope_leave)                                                                     \
    __attribute__((unused)) struct identity_scope as_user_ = identity_scope_enter(identity)

struct identity_scope {
    bool entered;
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    int group_count;
};

struct identity_scope identity_scope_enter(const struct identity *identity);
void identity_scope_leave(struct identity_scope *scope);
