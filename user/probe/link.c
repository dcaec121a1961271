#include "probe/link.h"

#include <errno.h>

#include "probe/closer.h"
#include "probe/internal.h"
#include "probe/multi_link.h"

enum {
    KERNEL_ENOTSUPP = 524,
    NO_SUCH_SITE = MAX_SITES,
};

struct link {
    VEC(struct attachment) attachments;
};

static uint64_t cookie_of(const struct probes *probes, const struct link_request *request,
                          const struct site *site) {
    return (uint64_t)probes->generation << COOKIE_GENERATION_SHIFT |
           (request->silent ? NO_SUCH_SITE : site->id);
}

static int attach_multi(struct probes *probes, const struct link_request *request, const char *path,
                        struct link *link) {
    size_t count = request->sites.count;
    AUTO_FREE uint64_t *offsets = mem_zeroed(3 * count, sizeof *offsets);
    uint64_t *semaphores = offsets + count, *cookies = semaphores + count;
    for (size_t i = 0; i < count; i++) {
        const struct site *site = request->sites.items[i];
        offsets[i] = site->offset;
        semaphores[i] = site->semaphore_offset;
        cookies[i] = cookie_of(probes, request, site);
    }
    struct multi_link multi = {
        .path = path,
        .offsets = offsets,
        .semaphore_offsets = semaphores,
        .cookies = cookies,
        .count = count,
        .returns = request->sites.items[0]->kind == SITE_KIND_URETPROBE,
        .pid = request->pid,
    };
    int fd = multi_link_create(bpf_program__fd(probes->skeleton->progs.on_site), &multi);
    if (fd < 0)
        return -fd;
    VEC_PUSH(&link->attachments, (struct attachment){.fd = fd});
    return 0;
}

static int attach_perf(struct probes *probes, const struct link_request *request, const char *path,
                       struct link *link) {
    // To the kernel, -1 would mean every process.
    if (request->pid <= 0)
        return ESRCH;
    for (size_t i = 0; i < request->sites.count; i++) {
        const struct site *site = request->sites.items[i];
        LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = site->semaphore_offset,
                    .bpf_cookie = cookie_of(probes, request, site),
                    .retprobe = site->kind == SITE_KIND_URETPROBE);
        struct bpf_link *perf = bpf_program__attach_uprobe_opts(
            probes->skeleton->progs.on_site, request->pid, path, site->offset, &options);
        if (!perf)
            return errno;
        VEC_PUSH(&link->attachments, (struct attachment){.perf = perf});
    }
    return 0;
}

// Returns 0 or an errno.
static int attach(struct probes *probes, const struct link_request *request, struct link **link) {
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", request->file);
    *link = NEW(struct link);
    probes->generation++;
    int failure =
        (probes->features.multi_links ? attach_multi : attach_perf)(probes, request, path, *link);
    if (failure)
        link_close(probes, TAKE(*link));
    return failure;
}

struct error *link_open(struct probes *probes, const struct link_request *request,
                        struct link **link) {
    *link = NULL;
    if (!request->sites.count)
        return NULL;
    for (size_t i = 0; !request->silent && i < request->sites.count; i++)
        TRY(probes_add_site(probes, request->sites.items[i]));
    int failure = attach(probes, request, link);
    if (failure == EACCES && !probes->features.multi_links)
        return error_hint(error_errno(failure, "can't set probes"),
                          "without multi-uprobe links, that takes root or CAP_SYS_ADMIN");
    if (failure)
        return error_errno(failure == KERNEL_ENOTSUPP ? EOPNOTSUPP : failure, "can't set probes");
    return NULL;
}

void link_close(struct probes *probes, struct link *link) {
    if (!link)
        return;
    VEC_FOREACH (attachment, &link->attachments)
        closer_add(probes->closer, *attachment);
    vec_deinit(&link->attachments);
    free(link);
}

void links_wait_closed(struct probes *probes) {
    closer_wait(probes->closer);
}

void link_find_refused(struct probes *probes, const struct link_request *request,
                       site_vec *refused) {
    struct link_request part = *request;
    part.silent = true;
    struct link *link;
    int failure = attach(probes, &part, &link);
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
