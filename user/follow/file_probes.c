#include "follow/file_probes.h"

#include <inttypes.h>
#include <xxhash.h>

struct wanted {
    site_vec sites, returns;
};

static void wanted_deinit(struct wanted *wanted) {
    vec_deinit(&wanted->sites);
    vec_deinit(&wanted->returns);
}

static void add_sites(site_vec *sites, struct site_list list, const struct probe_policy *policy) {
    for (size_t i = 0; i < list.count; i++)
        if (!map_get(policy->refused_sites, list.items[i]->id))
            VEC_PUSH(sites, list.items[i]);
}

// Exits come first and entries last. So no entry is placed before its exits are, and at a shared
// address the entry runs first.
static void choose_sites(const struct file_plan *plan, const struct probe_policy *policy,
                         struct wanted *wanted) {
    AUTO(vec_deinit) site_vec entries = {0};
    for (size_t i = 0; i < plan->function_count; i++) {
        const struct function_plan *function = plan->functions[i];
        const struct function_state *state = function_state(policy->functions, function);
        if (state->muted || state->refused)
            continue;
        bool by_uretprobe = function_uses_uretprobe(function, policy->hazards);
        if (by_uretprobe)
            VEC_PUSH(&wanted->returns, function->uretprobe);
        if (!by_uretprobe || policy->deep)
            add_sites(&wanted->sites, function->exits, policy);
        add_sites(&wanted->sites, function->loops, policy);
        VEC_PUSH(&entries, function->entry);
    }
    add_sites(&wanted->sites, (struct site_list){&plan->loader, plan->loader != NULL}, policy);
    if (policy->hooks)
        add_sites(&wanted->sites, plan->hooks, policy);
    for (size_t i = plan->marks.count; i--;) // at a shared address, the last runs first
        add_sites(&wanted->sites, (struct site_list){&plan->marks.items[i], 1}, policy);
    add_sites(&wanted->sites, (struct site_list){entries.items, entries.count}, policy);
}

static struct link_request request_for(const struct file_probes *file, pid_t pid,
                                       const site_vec *sites) {
    return (struct link_request){pid, object_fd(file->object), {sites->items, sites->count}, false};
}

// Returns whether there were any.
static bool note_refusals(const struct file_probes *file, const struct probe_policy *policy,
                          const struct link_request *request) {
    AUTO(vec_deinit) site_vec refused = {0};
    link_find_refused(policy->probes, request, &refused);
    VEC_FOREACH (item, &refused) {
        const struct site *site = *item;
        if (site->function)
            function_state(policy->functions, site->function)->refused = true;
        else
            map_put(policy->refused_sites, site->id, (void *)site);
        notice(policy->notices, NOTICE_INFO,
               "skipped %s: the kernel will not probe the instruction at 0x%" PRIx64 " in %s",
               site->function ? site->function->name : site->mark_name ?: "a runtime hook",
               site->address, object_path(file->object));
    }
    return refused.count;
}

// Leaves `fresh` as `held` if that already has these sites.
static struct error *open_if_different(const struct file_probes *file,
                                       const struct probe_policy *policy, const site_vec *sites,
                                       struct held_link *fresh, bool *try_again) {
    uint64_t digest =
        sites->count ? XXH3_64bits(sites->items, sites->count * sizeof *sites->items) : 0;
    if (digest == fresh->digest)
        return NULL;
    *fresh = (struct held_link){.digest = digest, .count = sites->count};
    struct link_request request = request_for(file, policy->pid, sites);
    TRY(object_check_unchanged(file->object));
    struct error *error = link_open(policy->probes, &request, &fresh->link);
    *try_again = error && note_refusals(file, policy, &request);
    return error_wrap(error, "%s in process %d", object_path(file->object), policy->pid);
}

static void close_unless_same(struct probes *probes, struct link *link, const struct link *kept) {
    if (link != kept)
        link_close(probes, link);
}

static struct error *try_update(struct file_probes *file, const struct probe_policy *policy,
                                struct probe_changes *changes, bool *try_again) {
    AUTO(wanted_deinit) struct wanted wanted = {0};
    choose_sites(file->plan, policy, &wanted);
    struct held_link sites = file->sites, returns = file->returns;
    struct error *error = open_if_different(file, policy, &wanted.returns, &returns, try_again)
                              ?: open_if_different(file, policy, &wanted.sites, &sites, try_again);
    if (error) {
        close_unless_same(policy->probes, returns.link, file->returns.link);
        return error;
    }
    changes->placed |= sites.link && sites.link != file->sites.link;
    changes->withdrawn |= returns.count < file->returns.count;
    close_unless_same(policy->probes, file->returns.link, returns.link);
    close_unless_same(policy->probes, file->sites.link, sites.link);
    file->sites = sites;
    file->returns = returns;
    return NULL;
}

struct error *file_probes_update(struct file_probes *file, const struct probe_policy *policy,
                                 struct probe_changes *changes) {
    for (;;) {
        bool try_again = false;
        struct error *error = try_update(file, policy, changes, &try_again);
        if (!try_again)
            return error;
        error_destroy(error);
    }
}

void file_probes_close(struct file_probes *file, struct probes *probes) {
    link_close(probes, file->returns.link);
    link_close(probes, file->sites.link);
    file->sites = file->returns = (struct held_link){0};
}

// When a link closes, the kernel clears its breakpoints from every process that no other covers.
void file_probes_strip(const struct file_probes *file, const struct probe_policy *policy,
                       pid_t other) {
    if (!file->sites.link)
        return;
    AUTO(wanted_deinit) struct wanted wanted = {0};
    choose_sites(file->plan, policy, &wanted);
    struct link_request request = request_for(file, other, &wanted.sites);
    request.silent = true;
    struct link *link;
    error_destroy(link_open(policy->probes, &request, &link));
    link_close(policy->probes, link);
}
