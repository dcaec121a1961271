#include "probe/scheduler.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"
#include "probe/internal.h"
#include "probe/kernel_types.h"
#include "target/blocked.h"
#include "target/procfs.h"

enum {
    PROGRAM_COUNT = 5
};

struct scheduler_programs {
    struct {
        struct bpf_program *program;
        struct bpf_link **link;
        bool wanted;
    } all[PROGRAM_COUNT];
};

// A wait begins only at a switch, so that program comes last: the others are then in place.
static struct scheduler_programs programs_of(struct tracer_bpf *skeleton) {
    bool tracks = skeleton->rodata->tracks_waits, resume = skeleton->rodata->has_resume_tracepoint;
#define PROGRAM(name, wanted)                                                                      \
    { skeleton->progs.name, &skeleton->links.name, wanted }
    return (struct scheduler_programs){{
        PROGRAM(on_last_wait, tracks),
        PROGRAM(on_resume, tracks && resume),
        PROGRAM(on_wait_return, tracks && !resume),
        PROGRAM(on_waking, tracks),
        PROGRAM(on_switch, tracks),
    }};
#undef PROGRAM
}

enum scheduler_support scheduler_find_support(const struct features *features) {
    AUTO(kernel_types_deinit) struct kernel_types types;
    kernel_types_init(&types);
    // If the types can't be read, attaching will tell.
    bool has_both = !types.by_id.count ||
                    (kernel_types_have(&types, BTF_KIND_TYPEDEF, "btf_trace_sched_switch") &&
                     kernel_types_have(&types, BTF_KIND_TYPEDEF, "btf_trace_sched_waking"));
    if (!features->scheduler || !has_both)
        return SCHEDULER_NONE;
    return features->resume_tracepoint &&
                   kernel_types_have(&types, BTF_KIND_TYPEDEF, "btf_trace_sched_exit_tp")
               ? SCHEDULER_FULL
               : SCHEDULER_PARTIAL;
}

void scheduler_configure(struct tracer_bpf *skeleton, const struct probes_options *options) {
    enum scheduler_support support =
        options->sample_hz ? scheduler_find_support(&options->features) : SCHEDULER_NONE;
    skeleton->rodata->tracks_waits = support != SCHEDULER_NONE;
    skeleton->rodata->has_resume_tracepoint = support == SCHEDULER_FULL;
    if (!skeleton->rodata->tracks_waits)
        bpf_map__set_max_entries(skeleton->maps.thread_waits, 1);
    struct scheduler_programs programs = programs_of(skeleton);
    for (size_t i = 0; i < PROGRAM_COUNT; i++) {
        bpf_program__set_autoload(programs.all[i].program, programs.all[i].wanted);
        bpf_program__set_autoattach(programs.all[i].program, false);
    }
    if (options->sample_hz && support == SCHEDULER_NONE)
        notice(options->notices, NOTICE_INFO,
               "waits are not recorded: this kernel lacks the scheduler's tracepoints");
}

void scheduler_attach(struct probes *probes, const struct notices *notices) {
    struct scheduler_programs programs = programs_of(probes->skeleton);
    for (size_t i = 0; i < PROGRAM_COUNT; i++) {
        if (!programs.all[i].wanted)
            continue;
        *programs.all[i].link = bpf_program__attach(programs.all[i].program);
        if (!*programs.all[i].link) {
            notice(notices, NOTICE_INFO, "waits are not recorded: can't attach to %s: %s",
                   bpf_program__section_name(programs.all[i].program), strerror(errno));
            return;
        }
    }
}

bool scheduler_is_attached(const struct probes *probes) {
    return probes->skeleton->links.on_switch;
}

static int table_of(const struct probes *probes) {
    return bpf_map__fd(probes->skeleton->maps.thread_waits);
}

// Unlike a walk from key to key, this does not start again when a thread exits meanwhile.
void scheduler_list(const struct probes *probes, scheduled_threads *threads) {
    enum {
        BATCH = 256
    };
    uint32_t tids[BATCH], position;
    AUTO_FREE struct thread_waits *values = mem_zeroed(BATCH, sizeof *values);
    int failure = 0;
    for (uint32_t *from = NULL; !failure; from = &position) {
        uint32_t count = BATCH;
        failure =
            bpf_map_lookup_batch(table_of(probes), from, &position, tids, values, &count, NULL);
        for (uint32_t i = 0; i < count && (!failure || failure == -ENOENT); i++)
            VEC_PUSH(threads, (struct scheduled_thread){tids[i], values[i]});
    }
}

uint64_t scheduler_wait_start(const struct probes *probes, pid_t tid) {
    struct thread_waits waits;
    return bpf_map_lookup_elem(table_of(probes), &tid, &waits) == 0 ? waits.left : 0;
}

void scheduler_add_sleeper(struct probes *probes, pid_t pid, pid_t tid) {
    struct blocked_thread blocked;
    struct process_status status;
    if (!blocked_thread_read(tid, &blocked) || !procfs_status(tid, &status))
        return;
    struct thread_waits waits = {
        .left = clock_monotonic(),
        .state = status.state == 'D' ? WAIT_DISK : WAIT_SLEEP,
        .syscall = blocked.syscall < 0 ? NO_SYSCALL : (int)blocked.syscall,
        .stack_pointer = blocked.syscall < 0 ? 0 : blocked.sp,
        .pid = pid,
    };
    // If it woke just before it was added, nothing else would end that wait.
    if (bpf_map_update_elem(table_of(probes), &tid, &waits, BPF_NOEXIST) == 0 &&
        !blocked_thread_stayed(tid, &blocked) && scheduler_wait_start(probes, tid) == waits.left)
        bpf_map_delete_elem(table_of(probes), &tid);
}
