#include "base/identity.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/units.h"

static bool parse_id(const char *text, uint32_t *id) {
    uint64_t number = 0;
    AUTO(error_destroyp) struct error *error = parse_count(text, &number);
    *id = (uint32_t)number;
    return !error && number < UINT32_MAX;
}

static void init_from_account(const struct passwd *account, struct identity *identity) {
    *identity = (struct identity){
        .uid = account->pw_uid,
        .gid = account->pw_gid,
        .name = str_copy(account->pw_name),
        .home = str_copy(account->pw_dir),
        .shell = str_copy(account->pw_shell),
    };
    // This process keeps its own groups, and looking them up can take milliseconds.
    if (identity->uid == geteuid())
        return;
    // When the list is too small, getgrouplist fails and gives the size that it needs.
    while (getgrouplist(identity->name, identity->gid, identity->groups, &identity->group_count) <
           0)
        identity->groups = mem_resize(identity->groups, identity->group_count, sizeof(gid_t));
}

static void init_from_uid(uid_t uid, struct identity *identity) {
    const struct passwd *account = getpwuid(uid);
    if (account)
        init_from_account(account, identity);
    else
        *identity = (struct identity){.uid = uid, .gid = uid};
}

struct error *identity_init_caller(struct identity *identity) {
    const char *sudo_uid = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
    const char *sudo_gid = sudo_uid ? getenv("SUDO_GID") : NULL;
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if ((sudo_uid && !parse_id(sudo_uid, &uid)) || (sudo_gid && !parse_id(sudo_gid, &gid)))
        return error_create("SUDO_UID or SUDO_GID is not a number, so the caller is unknown");
    init_from_uid(uid, identity);
    if (sudo_gid || !sudo_uid)
        identity->gid = gid;
    return NULL;
}

struct error *identity_init_user(const char *user, struct identity *identity) {
    const struct passwd *account = getpwnam(user);
    uid_t uid;
    if (account)
        init_from_account(account, identity);
    else if (parse_id(user, &uid))
        init_from_uid(uid, identity);
    else
        return error_create("there is no user '%s'", user);
    return NULL;
}

void identity_deinit(struct identity *identity) {
    free(identity->groups);
    free(identity->name);
    free(identity->home);
    free(identity->shell);
    *identity = (struct identity){0};
}

// libc's setgroups would change every thread.
static long set_thread_groups(int count, const gid_t *groups) {
    return syscall(SYS_setgroups, count, groups);
}

int identity_become(const struct identity *identity) {
    if (identity->uid == geteuid())
        return 0;
    if (set_thread_groups(identity->group_count, identity->groups) || setgid(identity->gid) ||
        setuid(identity->uid))
        return errno;
    return 0;
}

struct identity_scope identity_scope_enter(const struct identity *identity) {
    if (!identity || identity->uid == geteuid())
        return (struct identity_scope){0};
    struct identity_scope scope = {.entered = true, .group_count = getgroups(0, NULL)};
    scope.groups = mem_zeroed(scope.group_count, sizeof(gid_t));
    scope.group_count = getgroups(scope.group_count, scope.groups);
    set_thread_groups(identity->group_count, identity->groups);
    scope.gid = setfsgid(identity->gid);
    scope.uid = setfsuid(identity->uid);
    return scope;
}

void identity_scope_leave(struct identity_scope *scope) {
    if (!scope->entered)
        return;
    int errnum = errno;
    setfsuid(scope->uid);
    setfsgid(scope->gid);
    set_thread_groups(scope->group_count, scope->groups);
    free(scope->groups);
    errno = errnum;
}
