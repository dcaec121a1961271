#include "probe/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"
#include "probe/internal.h"
#include "probe/link.h"
#include "probe/multi_link.h"
#include "probe/nudgers.h"
#include "probe/sampling.h"
#include "probe/scheduler.h"
#include "probe/syscall_watch.h"
#include "probe/type_excerpt.h"
#include "values/routines.h"

enum {
    LOG_TAIL = 2000,
    MANY_KEPT_WORDS = 1 << 17,
    FILTER_TABLE_SIZE = 1 << 15,
    SITE_HITS_SIZE = MAX_SITES * sizeof(uint64_t),
};

// libbpf has one printer for the whole process.
static const struct notices *libbpf_notices;

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments) {
    if (level != LIBBPF_WARN)
        return 0;
    AUTO_FREE char *text = str_vformat(format, arguments);
    size_t length = strlen(text) - text_ends_with(text, "\n");
    // The verifier's log is long, and ends with its verdict.
    size_t start = length > LOG_TAIL ? length - LOG_TAIL : 0;
    notice(libbpf_notices, getenv("TRACER_DEBUG_BPF") ? NOTICE_ERROR : NOTICE_DETAIL, "%.*s",
           (int)(length - start), text + start);
    return 0;
}

static bool uses_sessions(const struct probes_options *options) {
    return options->filtering && options->features.multi_links && options->features.session_links;
}

static void configure_filters(struct tracer_bpf *skeleton, const struct probes_options *options) {
    skeleton->rodata->filtering = options->filtering;
    if (options->filtering) {
        bpf_map__set_max_entries(skeleton->maps.site_filters, MAX_SITES);
        bpf_map__set_max_entries(skeleton->maps.rejected_calls, FILTER_TABLE_SIZE);
        bpf_map__set_max_entries(skeleton->maps.stack_roots, FILTER_TABLE_SIZE);
    }
    bpf_program__set_autoload(skeleton->progs.on_session, uses_sessions(options));
    bpf_program__set_expected_attach_type(skeleton->progs.on_session,
                                          (enum bpf_attach_type)SESSION_LINK_ATTACH_TYPE);
}

static struct error *configure(struct tracer_bpf *skeleton, const struct probes_options *options) {
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace))
        return error_errno(errno, "can't read /proc/self/ns/pid");
    skeleton->rodata->pid_namespace = namespace.st_ino;
    skeleton->rodata->wakeup_mark = options->ring_size / 4;
    skeleton->rodata->sends_stacks = options->copies_stacks;
    skeleton->rodata->follow_children = options->follow_children;
    if (options->scope && options->scope->kind == SCOPE_EXE)
        skeleton->rodata->scope_inode = options->scope->file.st_ino;
    skeleton->rodata->scope_cgroup = options->scope ? options->scope->cgroup_id : 0;
    skeleton->rodata->shares_links = options->shares_links;
    skeleton->rodata->tracer_pid = getpid();
    bpf_map__set_max_entries(skeleton->maps.call_ring, options->ring_size);
    bpf_map__set_max_entries(skeleton->maps.nudge_rings, libbpf_num_possible_cpus());
    if (options->reads_at_exit)
        bpf_map__set_max_entries(skeleton->maps.kept_words, MANY_KEPT_WORDS);
    configure_filters(skeleton, options);
    if (options->features.multi_links)
        bpf_program__set_expected_attach_type(skeleton->progs.on_site,
                                              (enum bpf_attach_type)MULTI_LINK_ATTACH_TYPE);
    return NULL;
}

static struct error *map_ring(const struct bpf_map *map, struct ring *ring) {
    return ring_init(bpf_map__fd(map), bpf_map__max_entries(map), ring);
}

// libbpf takes the path of the kernel's types only as it opens the programs, and which of them are
// wanted is known only after that. `*types` must stay open until they are loaded.
static struct tracer_bpf *open_programs(int *types) {
    struct tracer_bpf *plain = tracer_bpf__open();
    *types = plain ? type_excerpt_open(bpf_object__btf(plain->obj)) : -1;
    if (*types < 0)
        return plain;
    tracer_bpf__destroy(plain);
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", *types);
    LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);
    return tracer_bpf__open_opts(&options);
}

struct error *probes_create(const struct probes_options *options, struct probes **probes) {
    libbpf_notices = options->notices;
    libbpf_set_print(print_libbpf);
    AUTO(probes_destroyp) struct probes *made = NEW(struct probes);
    made->features = options->features;
    made->features.session_links = uses_sessions(options);
    made->sites = mem_zeroed(MAX_SITES, sizeof *made->sites);
    AUTO_CLOSE int types = -1;
    struct tracer_bpf *skeleton = made->skeleton = open_programs(&types);
    if (!skeleton)
        return error_errno(errno, "can't open the built-in BPF programs");
    TRY(configure(skeleton, options));
    sampling_configure(made, options);
    scheduler_configure(skeleton, options);
    syscall_watch_configure(made, options);
    int failure = tracer_bpf__load(skeleton) ?: syscall_watch_attach(made) ?: tracer_bpf__attach(skeleton);
    if (failure)
        return error_hint(error_errno(-failure, "the kernel refused the BPF programs"),
                          "`tracer doctor` checks this machine; TRACER_DEBUG_BPF=1 shows why");
    TRY(map_ring(skeleton->maps.call_ring, &made->call_ring));
    TRY(map_ring(skeleton->maps.control_ring, &made->control_ring));
    TRY(sampling_attach(made, options->notices));
    scheduler_attach(made, options->notices);
    void *hits =
        mmap(NULL, SITE_HITS_SIZE, PROT_READ, MAP_SHARED, bpf_map__fd(skeleton->maps.site_hits), 0);
    if (hits == MAP_FAILED)
        return error_errno(errno, "can't map the probes' counters");
    made->site_hits = hits;
    *probes = TAKE(made);
    return NULL;
}

void probes_destroy(struct probes *probes) {
    if (!probes)
        return;
    nudgers_destroy(probes->nudgers);
    ring_deinit(&probes->call_ring);
    ring_deinit(&probes->control_ring);
    sampling_detach(probes);
    if (probes->site_hits)
        munmap((void *)probes->site_hits, SITE_HITS_SIZE);
    tracer_bpf__destroy(probes->skeleton);
    links_wait_closed(probes);
    vec_deinit(&probes->closing);
    free(probes->sites);
    text_map_deinit(&probes->op_lists);
    map_deinit(&probes->routines);
    free(probes);
    libbpf_notices = NULL;
}

const struct features *probes_features(const struct probes *probes) {
    return &probes->features;
}

struct ring *probes_call_ring(struct probes *probes) {
    return &probes->call_ring;
}

struct ring *probes_control_ring(struct probes *probes) {
    return &probes->control_ring;
}

void probes_set_recording(struct probes *probes, bool recording) {
    __atomic_store_n(&probes->skeleton->bss->recording, recording, __ATOMIC_SEQ_CST);
}

static int write_filter(struct probes *probes, const struct site *site) {
    int map = bpf_map__fd(probes->skeleton->maps.site_filters);
    return site->filter.role ? bpf_map_update_elem(map, &site->id, &site->filter, 0) : 0;
}

static int write_spec(struct probes *probes, const struct site *site, uint32_t first_op,
                      uint8_t more_flags) {
    struct site_spec spec = site->spec;
    spec.first_op = first_op;
    spec.flags |= more_flags;
    if (!site->function && site->kind != SITE_KIND_MARK)
        spec.flags |= SITE_MOVES_STACK;
    return bpf_map_update_elem(bpf_map__fd(probes->skeleton->maps.sites), &site->id, &spec, 0);
}

// A copy in which each call names its routine by its place in the kernel's table.
static struct read_op *link_ops(const struct probes *probes, const struct read_op *ops,
                                size_t count) {
    struct read_op *linked = mem_copy(ops, count * sizeof *ops);
    for (size_t i = 0; i < count; i++)
        if (ops[i].code == READ_CALL)
            linked[i].immediate = (intptr_t)map_get(&probes->routines, routine_of(&ops[i])->id) - 1;
    return linked;
}

static struct error *write_ops(struct probes *probes, const struct read_op *ops, uint32_t count,
                               uint32_t first_op) {
    AUTO_FREE uint32_t *keys = mem_zeroed(count, sizeof *keys);
    for (uint32_t i = 0; i < count; i++)
        keys[i] = first_op + i;
    int map = bpf_map__fd(probes->skeleton->maps.read_ops);
    int failure = bpf_map_update_batch(map, keys, ops, &count, NULL);
    return failure ? error_errno(-failure, "can't give the kernel more values to read") : NULL;
}

// Routines may call one another in a circle, so all get their places before any is written.
static struct error *add_routines(struct probes *probes, const struct site *site) {
    AUTO(vec_deinit) routine_list added = {0};
    routines_find_new(site->ops, site->spec.op_count, &probes->routines, &added);
    uint32_t end = probes->op_count;
    VEC_FOREACH (routine, &added) {
        map_put(&probes->routines, (*routine)->id, (void *)(uintptr_t)(end + 1));
        end += (*routine)->op_count;
    }
    struct error *error = NULL;
    for (size_t i = 0, at = probes->op_count; !error && i < added.count; i++) {
        const struct routine *routine = added.items[i];
        AUTO_FREE struct read_op *ops = link_ops(probes, routine->ops, routine->op_count);
        error = write_ops(probes, ops, routine->op_count, at);
        at += routine->op_count;
    }
    for (size_t i = 0; error && i < added.count; i++)
        map_remove(&probes->routines, added.items[i]->id);
    if (!error)
        probes->op_count = end;
    return error;
}

// Many sites have the same list, and share it.
static struct error *add_ops(struct probes *probes, const struct site *site, uint32_t *first_op) {
    uint32_t count = site->spec.op_count + site->filter.op_count;
    *first_op = 0;
    if (!count)
        return NULL;
    TRY(add_routines(probes, site));
    AUTO_FREE struct read_op *ops = link_ops(probes, site->ops, count);
    uintptr_t known = (uintptr_t)text_map_get(&probes->op_lists, ops, count * sizeof *ops);
    *first_op = known ? known - 1 : probes->op_count;
    if (known)
        return NULL;
    TRY(write_ops(probes, ops, count, *first_op));
    probes->op_count += count;
    text_map_put(&probes->op_lists, ops, count * sizeof *ops, (void *)(uintptr_t)(*first_op + 1));
    return NULL;
}

struct error *probes_add_site(struct probes *probes, const struct site *site) {
    if (probes_site(probes, site->id))
        return NULL;
    uint32_t first_op;
    TRY(add_ops(probes, site, &first_op));
    int failure = write_filter(probes, site) ?: write_spec(probes, site, first_op, 0);
    if (failure)
        return error_errno(-failure, "can't give the kernel probe %u of at most %d", site->id,
                           MAX_SITES);
    bool reads_vectors = site->spec.flags & SITE_VECTORS || site->filter.flags & FILTER_VECTORS;
    if (reads_vectors && !probes->nudgers)
        probes->nudgers = nudgers_create(bpf_map__fd(probes->skeleton->maps.nudge_rings),
                                         probes->features.realtime);
    probes->sites[site->id].first_op = first_op;
    probes->sites[site->id].site = site;
    return NULL;
}

const struct site *probes_site(const struct probes *probes, uint32_t id) {
    return id < MAX_SITES ? probes->sites[id].site : NULL;
}

void probes_mute_site(struct probes *probes, const struct site *site) {
    if (site && probes_site(probes, site->id))
        write_spec(probes, site, probes->sites[site->id].first_op, SITE_MUTED);
}

const volatile uint64_t *probes_hit_counters(const struct probes *probes) {
    return probes->site_hits;
}

struct loss_counts probes_loss_counts(const struct probes *probes) {
    const struct tracer_bpf__bss *shared = probes->skeleton->bss;
    return (struct loss_counts){
        .calls = __atomic_load_n(&shared->lost_events, __ATOMIC_ACQUIRE),
        .unplaced = __atomic_load_n(&shared->unplaced_events, __ATOMIC_ACQUIRE),
        .control = __atomic_load_n(&shared->lost_control_events, __ATOMIC_ACQUIRE),
    };
}

void probes_unreported_losses(struct probes *probes, loss_list *losses) {
    int map = bpf_map__fd(probes->skeleton->maps.losses);
    struct thread_loss entry = {0};
    for (const uint32_t *previous = NULL; bpf_map_get_next_key(map, previous, &entry.tid) == 0;
         previous = &entry.tid)
        if (bpf_map_lookup_elem(map, &entry.tid, &entry.loss) == 0 &&
            entry.loss.total > entry.loss.reported)
            VEC_PUSH(losses, entry);
}

bool probes_find_loss(struct probes *probes, uint32_t tid, struct loss *loss) {
    return probes_loss_counts(probes).calls &&
           bpf_map_lookup_elem(bpf_map__fd(probes->skeleton->maps.losses), &tid, loss) == 0;
}

void probes_forget_loss(struct probes *probes, uint32_t tid) {
    if (probes_loss_counts(probes).calls)
        bpf_map_delete_elem(bpf_map__fd(probes->skeleton->maps.losses), &tid);
}
