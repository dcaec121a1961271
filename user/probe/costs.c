#include "probe/costs.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/order.h"
#include "probe/link.h"

enum {
    ROUNDS = 8,
    CALLS_A_ROUND = 4,
    // The measured probes are silent, so these are added for what a real one does.
    EVENT_NS = 100,
    VECTORS_NS = 8000,
};

// Turns an address in the main program, which comes first, into its offset in the file.
static int to_file_offset(struct dl_phdr_info *program, size_t size, void *argument) {
    (void)size;
    uint64_t *place = argument, address = *place - program->dlpi_addr;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            *place = address - segment->p_vaddr + segment->p_offset;
    }
    return 1;
}

static struct site site_at(void (*function)(void), enum site_kind kind) {
    struct site site = {.kind = kind, .offset = (uintptr_t)function};
    dl_iterate_phdr(to_file_offset, &site.offset);
    return site;
}

uint32_t time_call(void (*function)(void)) {
    uint64_t best = UINT32_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = clock_monotonic();
        for (int call = 0; call < CALLS_A_ROUND; call++)
            function();
        uint64_t each = (clock_monotonic() - start) / CALLS_A_ROUND;
        best = MIN(each, best);
    }
    return best;
}

struct error *probe_costs_measure(struct probes *probes, struct probe_costs *costs) {
    AUTO_CLOSE int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (self < 0)
        return error_errno(errno, "can't open /proc/self/exe");
    const struct site emulated = site_at(emulated_sample, SITE_KIND_ENTRY);
    const struct site stepped = site_at(stepped_sample, SITE_KIND_ENTRY);
    const struct site uretprobe = site_at(uretprobe_sample, SITE_KIND_URETPROBE);
    const struct site *sites[] = {&emulated, &stepped, &uretprobe};

    struct link_request request = {getpid(), self, {sites, 2}, .silent = true};
    struct link *entries, *returns;
    TRY(link_open(probes, &request, &entries));
    request.sites = (struct site_list){sites + 2, probes_features(probes)->uretprobes};
    struct error *error = link_open(probes, &request, &returns);

    uint32_t entry = time_call(emulated_sample), pair = time_call(uretprobe_sample);
    *costs = (struct probe_costs){
        .emulated = entry + EVENT_NS,
        .stepped = time_call(stepped_sample) + EVENT_NS,
        .uretprobe = (pair > entry ? pair - entry : 0) + EVENT_NS,
    };
    link_close(probes, entries);
    link_close(probes, returns);
    return error;
}

uint32_t site_cost(const struct probe_costs *costs, const struct site *site) {
    uint32_t trap = site->kind == SITE_KIND_URETPROBE ? costs->uretprobe
                    : site->stepped                   ? costs->stepped
                                                      : costs->emulated;
    return trap + (site->spec.flags & SITE_VECTORS ? VECTORS_NS : 0);
}

uint32_t function_cost(const struct probe_costs *costs, const struct function_plan *function,
                       unsigned hazards) {
    uint32_t entry = site_cost(costs, function->entry), exit = 0;
    if (function_uses_uretprobe(function, hazards))
        return entry + site_cost(costs, function->uretprobe);
    for (size_t i = 0; i < function->exits.count; i++) {
        uint32_t cost = site_cost(costs, function->exits.items[i]);
        exit = !exit || cost < exit ? cost : exit;
    }
    return entry + exit;
}
