#include "follow/sharing/shared_links.h"

bool sharing_is_possible(const struct scope *scope, const struct features *features) {
    return scope->kind == SCOPE_EXE && features->multi_links && features->ptrace &&
           procfs_shows_all();
}

void sharing_deinit(struct sharing *sharing) {
    vec_deinit(&sharing->links);
}

// The kernel raises a semaphore in every writable mapping of the file, also in one that is data.
static bool has_semaphores(const struct plan_state *plan) {
    for (size_t i = 0; i < plan->plan->marks.count; i++)
        if (plan->plan->marks.items[i]->semaphore_offset)
            return true;
    return false;
}

bool sharing_concerns(const struct sharing *sharing, const struct plan_state *plan) {
    return sharing->is_possible && !has_semaphores(plan) &&
           scope_is_file(sharing->scope, object_fd(plan->file->object));
}

bool sharing_applies(const struct sharing *sharing, const struct plan_state *plan) {
    return !sharing->suspended && sharing_concerns(sharing, plan);
}

void sharing_renew(struct sharing *sharing) {
    sharing->epoch++;
    MAP_FOREACH (slot, &sharing->functions->plans) {
        struct plan_state *plan = slot->value;
        plan->changed |= plan->holders && sharing_concerns(sharing, plan);
    }
}

void sharing_suspend(struct sharing *sharing, pid_t pid, const char *why) {
    if (sharing->suspended || !sharing->is_possible)
        return;
    sharing->suspended = true;
    sharing_renew(sharing);
    notice(sharing->notices, NOTICE_INFO,
           "process %d %s, so for now each process that runs it gets probes of its own\n"
           "  among many processes, that makes a call dearer",
           pid, why);
}

void sharing_resume(struct sharing *sharing) {
    if (!sharing->suspended)
        return;
    sharing->suspended = false;
    sharing->obstacle = 0;
    sharing_renew(sharing);
}

static struct shared_link *find(const struct sharing *sharing, uint64_t digest) {
    VEC_FOREACH (shared, &sharing->links)
        if (shared->digest == digest)
            return shared;
    return NULL;
}

bool sharing_has_link(const struct sharing *sharing, uint64_t digest) {
    return find(sharing, digest);
}

struct error *sharing_acquire(struct sharing *sharing, uint64_t digest, struct link_request request,
                              struct link **link) {
    struct shared_link *shared = find(sharing, digest);
    if (shared) {
        shared->users++;
        *link = shared->link;
        return NULL;
    }
    request.pid = EVERY_PROCESS;
    TRY(link_open(sharing->probes, &request, link));
    if (*link)
        VEC_PUSH(&sharing->links, (struct shared_link){*link, digest, 1});
    return NULL;
}

uint64_t sharing_release(struct sharing *sharing, struct link *link, bool silence) {
    size_t at = 0;
    while (sharing->links.items[at].link != link)
        at++;
    if (--sharing->links.items[at].users)
        return 0;
    VEC_SWAP_REMOVE(&sharing->links, at);
    if (silence)
        link_silence(sharing->probes, link);
    return sharing->close_ticket = link_close(sharing->probes, link);
}
