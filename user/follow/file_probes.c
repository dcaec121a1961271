#include "follow/file_probes.h"

#include <inttypes.h>
#include <xxhash.h>

struct wanted {
    site_vec sites[LINK_PURPOSES];
};

static void wanted_deinit(struct wanted *wanted) {
    for (size_t i = 0; i < LINK_PURPOSES; i++)
        vec_deinit(&wanted->sites[i]);
}

static void add_sites(site_vec *sites, struct site_list list) {
    for (size_t i = 0; i < list.count; i++)
        VEC_PUSH(sites, list.items[i]);
}

// For a hook or a mark.
static void add_if_possible(site_vec *sites, const struct site *site,
                            const struct file_probes *file, const struct probe_policy *policy) {
    if (!map_get(&policy->functions->refused_sites, site->id) &&
        !layout_has_lost(&file->layout, site) && (!site->semaphore_alias || file->layout.relocated))
        VEC_PUSH(sites, site);
}

bool file_probes_lack(const struct file_probes *file, const struct function_plan *function) {
    if (!file->layout.lost.count)
        return false;
    AUTO(vec_deinit) site_vec sites = {0};
    function_add_sites(function, &sites);
    VEC_FOREACH (site, &sites)
        if (layout_has_lost(&file->layout, *site))
            return true;
    return false;
}

// Exits come first and entries last. So no entry is placed before its exits are, and at a shared
// address the entry runs first.
static void choose_sites(const struct file_probes *file, const struct probe_policy *policy,
                         struct wanted *wanted) {
    const struct file_plan *plan = file->plan->plan;
    site_vec *sites = &wanted->sites[LINK_SITES];
    AUTO(vec_deinit) site_vec entries = {0};
    for (size_t i = 0; i < plan->function_count; i++) {
        const struct function_plan *function = plan->functions[i];
        const struct function_state *state = function_state(policy->functions, function);
        if (!function_is_active(state) || file_probes_lack(file, function))
            continue;
        bool by_uretprobe =
            function_uses_uretprobe(function, policy->hazards) && state->exits != EXITS_BY_PROBES;
        if (by_uretprobe)
            VEC_PUSH(&wanted->sites[LINK_RETURNS], function->uretprobe);
        if (!by_uretprobe || policy->deep || state->exits == EXITS_BY_BOTH)
            add_sites(sites, function->exits);
        add_sites(sites, function->inner);
        VEC_PUSH(&entries, function->entry);
    }
    // The functions of the C library itself may be left by a longjmp or an exit of its own making.
    unsigned hooks =
        file->plan->file->is_runtime && !entries.count ? policy->runtime_hooks : policy->hooks;
    for (size_t i = 0; i < plan->hooks.count; i++)
        if (hooks >> plan->hooks.items[i]->kind & 1)
            add_if_possible(sites, plan->hooks.items[i], file, policy);
    for (size_t i = plan->marks.count; i--;) // at a shared address, the last runs first
        add_if_possible(sites, plan->marks.items[i], file, policy);
    add_sites(sites, (struct site_list){entries.items, entries.count});
}

// The link that the process should have for these sites, not yet opened.
static struct held_link link_for(const struct file_probes *file, const struct probe_policy *policy,
                                 const struct wanted *wanted, enum link_purpose purpose) {
    const site_vec *sites = &wanted->sites[purpose];
    if (!sites->count)
        return (struct held_link){0};
    struct sharing *sharing = sharing_applies(policy->sharing, file->plan) ? policy->sharing : NULL;
    uint64_t seed = (sharing ? sharing->epoch + 1 : 0) * LINK_PURPOSES + purpose;
    uint64_t digest = XXH3_64bits_withSeed(sites->items, sites->count * sizeof *sites->items, seed);
    return (struct held_link){NULL, digest, sites->count, sharing};
}

// How many sites the kernel would have to place for it.
static size_t count_new_sites(struct held_link wanted, struct held_link held) {
    bool is_open = wanted.digest == held.digest ||
                   (wanted.sharing && sharing_has_link(wanted.sharing, wanted.digest));
    return is_open ? 0 : wanted.count;
}

// ---- Session links ----

// Appends the entries of the filtered functions whose exits only a uretprobe sees. The kernel side
// takes two links that fire at one address for an old and a new one, so an entry that shares its
// address with another site stays in that site's link.
static void find_session_entries(const struct probe_policy *policy, struct wanted *wanted) {
    AUTO(map_deinit) struct map shared = {0};
    VEC_FOREACH (site, &wanted->sites[LINK_SITES])
        if ((*site)->kind != SITE_KIND_ENTRY)
            map_put(&shared, (*site)->offset, wanted);
    VEC_FOREACH (site, &wanted->sites[LINK_RETURNS]) {
        const struct function_plan *function = (*site)->function;
        if (function->entry->filter.flags & (FILTER_WHERE | FILTER_BENEATH) &&
            function_state(policy->functions, function)->exits == EXITS_BY_URETPROBE &&
            !map_get(&shared, function->entry->offset))
            VEC_PUSH(&wanted->sites[function->named ? LINK_NAMED_SESSIONS : LINK_OTHER_SESSIONS],
                     function->entry);
    }
}

static void remove_sites(site_vec *sites, const struct map *ids) {
    size_t kept = 0;
    VEC_FOREACH (site, sites)
        if (!map_get(ids, (*site)->id))
            sites->items[kept++] = *site;
    sites->count = kept;
}

// A session link sees only the returns of calls whose entries it saw, so one that replaced another
// link would miss the ends of the calls that are open. A plain link of uretprobes sees them all. So
// a session link is opened only with a file's first probes, and if its functions ever change, they
// go to the plain links.
static void move_to_sessions(const struct file_probes *file, const struct probe_policy *policy,
                             struct wanted *wanted) {
    if (!probes_features(policy->probes)->session_links || policy->deep)
        return;
    find_session_entries(policy, wanted);
    AUTO(map_deinit) struct map moved = {0};
    for (size_t i = LINK_NAMED_SESSIONS; i < LINK_PURPOSES; i++) {
        if (file_probes_are_placed(file) &&
            link_for(file, policy, wanted, i).digest != file->links[i].digest)
            wanted->sites[i].count = 0;
        VEC_FOREACH (entry, &wanted->sites[i]) {
            map_put(&moved, (*entry)->id, wanted);
            map_put(&moved, (*entry)->function->uretprobe->id, wanted);
        }
    }
    remove_sites(&wanted->sites[LINK_SITES], &moved);
    remove_sites(&wanted->sites[LINK_RETURNS], &moved);
}

// ---- Opening and closing ----

size_t file_probes_pending(const struct file_probes *file, const struct probe_policy *policy,
                           bool *differ) {
    AUTO(wanted_deinit) struct wanted wanted = {0};
    choose_sites(file, policy, &wanted);
    move_to_sessions(file, policy, &wanted);
    size_t count = 0;
    *differ = false;
    for (size_t i = 0; i < LINK_PURPOSES; i++) {
        struct held_link link = link_for(file, policy, &wanted, i);
        *differ |= link.digest != file->links[i].digest;
        count += count_new_sites(link, file->links[i]);
    }
    return count;
}

static struct link_request request_for(const struct file_probes *file, pid_t pid,
                                       const site_vec *sites) {
    return (struct link_request){
        pid, object_fd(file->plan->file->object), {sites->items, sites->count}, .silent = false};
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
            map_put(&policy->functions->refused_sites, site->id, (void *)site);
        notice(policy->notices, NOTICE_INFO,
               "skipped %s: the kernel will not probe the instruction at 0x%" PRIx64 " in %s",
               site->function ? site->function->name : site->mark_name ?: "a runtime hook",
               site->address, object_path(file->plan->file->object));
    }
    function_table_recount(policy->functions, file->plan);
    return refused.count;
}

// Leaves `fresh` as `held` if that already has these sites.
static struct error *open_if_different(const struct file_probes *file,
                                       const struct probe_policy *policy, const struct wanted *all,
                                       enum link_purpose purpose, struct held_link *fresh,
                                       bool *try_again) {
    struct held_link wanted = link_for(file, policy, all, purpose);
    if (wanted.digest == fresh->digest)
        return NULL;
    *fresh = wanted;
    struct link_request request = request_for(file, policy->pid, &all->sites[purpose]);
    request.session = purpose >= LINK_NAMED_SESSIONS;
    TRY(object_check_unchanged(file->plan->file->object));
    struct error *error =
        wanted.sharing ? sharing_acquire(wanted.sharing, wanted.digest, request, &fresh->link)
                       : link_open(policy->probes, &request, &fresh->link);
    *try_again = error && note_refusals(file, policy, &request);
    return error_wrap(error, "%s in process %d", object_path(file->plan->file->object),
                      policy->pid);
}

static void close_unless_same(struct file_probes *file, struct probes *probes,
                              struct held_link held, struct held_link kept, bool silence) {
    if (!held.link || held.link == kept.link)
        return;
    if (held.sharing) {
        file->close_ticket =
            sharing_release(held.sharing, held.link, silence) ?: file->close_ticket;
        return;
    }
    if (silence)
        link_silence(probes, held.link);
    file->close_ticket = link_close(probes, held.link);
}

static void set_links(struct file_probes *file, struct probes *probes,
                      const struct held_link *links, bool silence) {
    file->plan->holders -= file_probes_are_placed(file);
    // Entries stop first, so that no call is left without its exit.
    for (size_t i = LINK_PURPOSES; i--;) {
        close_unless_same(file, probes, file->links[i], links[i], silence);
        file->links[i] = links[i];
    }
    file->plan->holders += file_probes_are_placed(file);
}

static struct error *try_update(struct file_probes *file, const struct probe_policy *policy,
                                bool *try_again) {
    AUTO(wanted_deinit) struct wanted wanted = {0};
    choose_sites(file, policy, &wanted);
    move_to_sessions(file, policy, &wanted);
    struct held_link links[LINK_PURPOSES];
    memcpy(links, file->links, sizeof links);
    struct error *error = NULL;
    for (size_t i = 0; !error && i < LINK_PURPOSES; i++)
        error = open_if_different(file, policy, &wanted, i, &links[i], try_again);
    for (size_t i = 0; error && i < LINK_PURPOSES; i++)
        close_unless_same(file, policy->probes, links[i], file->links[i], false);
    if (!error)
        set_links(file, policy->probes, links, false);
    return error;
}

struct error *file_probes_update(struct file_probes *file, const struct probe_policy *policy) {
    for (;;) {
        bool try_again = false;
        struct error *error = try_update(file, policy, &try_again);
        if (!try_again)
            return error;
        error_destroy(error);
    }
}

void file_probes_forget_sites(struct file_probes *file) {
    for (size_t i = LINK_SITES; i < LINK_PURPOSES; i++) {
        file->links[i].digest += file->links[i].link != NULL;
        if (file->links[i].sharing)
            sharing_renew(file->links[i].sharing);
    }
}

void file_probes_close(struct file_probes *file, struct probes *probes) {
    set_links(file, probes, (struct held_link[LINK_PURPOSES]){0}, true);
}

// When a link closes, the kernel clears its breakpoints from every process that no other covers.
void file_probes_strip(const struct file_probes *file, const struct probe_policy *policy,
                       pid_t other) {
    if (!file_probes_are_placed(file))
        return;
    AUTO(wanted_deinit) struct wanted wanted = {0};
    choose_sites(file, policy, &wanted);
    struct link_request request = request_for(file, other, &wanted.sites[LINK_SITES]);
    request.silent = true;
    struct link *link;
    error_destroy(link_open(policy->probes, &request, &link));
    link_close(policy->probes, link);
}
