// Each link has a thread, its keeper, which opens it in a descriptor table of its own and later
// closes it. A close can block for long, and this way none waits for another. That also holds when
// the tracer is killed: the kernel closes one table's descriptors in turn, but all tables at once.
#include "probe/link.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include "base/units.h"
#include "probe/internal.h"
#include "probe/pinned.h"

enum {
    KERNEL_ENOTSUPP = 524,
    NO_SUCH_SITE = MAX_SITES,
    KEEPER_STACK_SIZE = 256 << 10,
    KEEPER_PRIORITY = PINNED_PRIORITY - 1,
};

struct link {
    struct probes *probes;
    const struct link_request *request; // only while it is being opened
    uint32_t generation;
    pthread_t keeper;
    sem_t opened, unwanted;
    int failure; // an errno
    uint64_t ticket;

    // The keeper's own: a multi-uprobe link, or else a perf event for each site.
    int fd;
    VEC(struct bpf_link *) perf_links;
};

static uint64_t cookie_of(const struct link *link, const struct site *site) {
    return (uint64_t)link->generation << COOKIE_GENERATION_SHIFT |
           (link->request->silent ? NO_SUCH_SITE : site->id);
}

static int attach_multi(struct link *link, const struct bpf_program *program, const char *path) {
    const struct link_request *request = link->request;
    size_t count = request->sites.count;
    AUTO_FREE uint64_t *offsets = mem_zeroed(3 * count, sizeof *offsets);
    uint64_t *semaphores = offsets + count, *cookies = semaphores + count;
    for (size_t i = 0; i < count; i++) {
        const struct site *site = request->sites.items[i];
        offsets[i] = site->offset;
        semaphores[i] = site->semaphore_offset;
        cookies[i] = cookie_of(link, site);
    }
    struct multi_link multi = {
        .path = path,
        .offsets = offsets,
        .semaphore_offsets = semaphores,
        .cookies = cookies,
        .count = count,
        .returns = request->sites.items[0]->kind == SITE_KIND_URETPROBE,
        .session = request->session,
        .pid = request->pid,
    };
    link->fd = multi_link_create(bpf_program__fd(program), &multi);
    return link->fd < 0 ? -link->fd : 0;
}

static int attach_perf(struct link *link, const struct bpf_program *program, const char *path) {
    const struct link_request *request = link->request;
    // To the kernel, -1 would mean every process.
    if (request->pid <= 0)
        return ESRCH;
    for (size_t i = 0; i < request->sites.count; i++) {
        const struct site *site = request->sites.items[i];
        LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = site->semaphore_offset,
                    .bpf_cookie = cookie_of(link, site),
                    .retprobe = site->kind == SITE_KIND_URETPROBE);
        struct bpf_link *perf =
            bpf_program__attach_uprobe_opts(program, request->pid, path, site->offset, &options);
        if (!perf)
            return errno;
        VEC_PUSH(&link->perf_links, perf);
    }
    return 0;
}

// Returns 0 or an errno.
static int attach(struct link *link) {
    const struct tracer_bpf *skeleton = link->probes->skeleton;
    const struct bpf_program *program =
        link->request->session ? skeleton->progs.on_session : skeleton->progs.on_site;
    unsigned kept = bpf_program__fd(program);
    if (close_range(kept + 1, ~0U, CLOSE_RANGE_UNSHARE))
        return errno;
    close_range(STDERR_FILENO + 1, kept - 1, 0);
    // /proc/self shows the main thread's descriptors.
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", link->request->file);
    return (link->probes->features.multi_links ? attach_multi : attach_perf)(link, program, path);
}

static void *keep(void *argument) {
    struct link *link = argument;
    // The kernel takes a lock anew for each probe that is placed or removed. Keepers that hand it
    // to and fro on busy CPUs would each time wait for a time slice to end.
    if (link->probes->features.realtime)
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = KEEPER_PRIORITY});
    link->failure = attach(link);
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    link->probes->opening_time += used.tv_sec * SECOND + used.tv_nsec;
    sem_post(&link->opened);
    TEMP_FAILURE_RETRY(sem_wait(&link->unwanted));
    closep(&link->fd);
    VEC_FOREACH (perf, &link->perf_links)
        bpf_link__destroy(*perf);
    vec_deinit(&link->perf_links);
    return NULL;
}

static uint32_t take_generation(struct probes *probes) {
    while (probes->slots_taken[++probes->generation % LINK_SLOTS])
        ;
    probes->slots_taken[probes->generation % LINK_SLOTS] = true;
    probes->skeleton->bss->silent_links[probes->generation % LINK_SLOTS] = false;
    return probes->generation;
}

static void link_destroy(struct link *link) {
    link->probes->slots_taken[link->generation % LINK_SLOTS] = false;
    free(link);
}

// Returns 0 or an errno.
static int start_keeper(struct probes *probes, const struct link_request *request,
                        struct link **result) {
    struct link *link = NEW(struct link);
    *link = (struct link){probes, request, take_generation(probes), .fd = -1};
    sem_init(&link->opened, 0, 0);
    sem_init(&link->unwanted, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, KEEPER_STACK_SIZE);
    int failure = pthread_create(&link->keeper, &attributes, keep, link);
    pthread_attr_destroy(&attributes);
    if (failure) {
        link_destroy(link);
        return failure;
    }
    TEMP_FAILURE_RETRY(sem_wait(&link->opened));
    link->request = NULL;
    failure = link->failure;
    if (failure)
        link_close(probes, link);
    else
        *result = link;
    return failure;
}

struct error *link_open(struct probes *probes, const struct link_request *request,
                        struct link **link) {
    *link = NULL;
    if (!request->sites.count)
        return NULL;
    for (size_t i = 0; !request->silent && i < request->sites.count; i++) {
        const struct site *site = request->sites.items[i];
        TRY(probes_add_site(probes, site));
        if (request->session)
            TRY(probes_add_site(probes, site->function->uretprobe));
    }
    int failure = start_keeper(probes, request, link);
    if (failure == EACCES && !probes->features.multi_links)
        return error_hint(error_errno(failure, "can't set probes"),
                          "without multi-uprobe links, that takes root or CAP_SYS_ADMIN");
    if (failure)
        return error_errno(failure == KERNEL_ENOTSUPP ? EOPNOTSUPP : failure, "can't set probes");
    return NULL;
}

void link_silence(struct probes *probes, const struct link *link) {
    if (link)
        __atomic_store_n(&probes->skeleton->bss->silent_links[link->generation % LINK_SLOTS], true,
                         __ATOMIC_SEQ_CST);
}

uint64_t link_close(struct probes *probes, struct link *link) {
    if (!link)
        return 0;
    link->ticket = ++probes->close_count;
    VEC_PUSH(&probes->closing, link);
    sem_post(&link->unwanted);
    return link->ticket;
}

bool links_are_closed(struct probes *probes, uint64_t ticket) {
    size_t done = 0;
    while (done < probes->closing.count &&
           pthread_tryjoin_np(probes->closing.items[done]->keeper, NULL) == 0)
        link_destroy(probes->closing.items[done++]);
    if (done) {
        probes->closing.count -= done;
        memmove(probes->closing.items, probes->closing.items + done,
                probes->closing.count * sizeof *probes->closing.items);
    }
    return !probes->closing.count || probes->closing.items[0]->ticket > ticket;
}

uint64_t links_opening_time(const struct probes *probes) {
    return probes->opening_time;
}

uint64_t links_last_ticket(const struct probes *probes) {
    return probes->close_count;
}

void links_wait_closed(struct probes *probes) {
    VEC_FOREACH (link, &probes->closing) {
        pthread_join((*link)->keeper, NULL);
        link_destroy(*link);
    }
    probes->closing.count = 0;
}

void link_find_refused(struct probes *probes, const struct link_request *request,
                       site_vec *refused) {
    struct link_request part = *request;
    part.silent = true;
    struct link *link = NULL;
    int failure = start_keeper(probes, &part, &link);
    link_close(probes, link);
    if (failure != KERNEL_ENOTSUPP && failure != EOPNOTSUPP && failure != ENOEXEC)
        return;
    if (request->sites.count == 1) {
        VEC_PUSH(refused, request->sites.items[0]);
        return;
    }
    size_t half = request->sites.count / 2;
    part.sites.count = half;
    link_find_refused(probes, &part, refused);
    part.sites = (struct site_list){request->sites.items + half, request->sites.count - half};
    link_find_refused(probes, &part, refused);
}
