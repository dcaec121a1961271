#include "probe/thread_reader.h"

#include <bpf/bpf.h>

#include <threads.skel.h>

struct thread_reader {
    struct threads_bpf *skeleton;
    struct thread_state state;
    struct thread_turn turn;
};

DEFINE_GUARD(struct bpf_link *, bpf_link__destroy)

struct thread_reader *thread_reader_create(const struct features *features) {
    struct threads_bpf *skeleton = features->thread_reports ? threads_bpf__open_and_load() : NULL;
    if (!skeleton)
        return NULL;
    struct thread_reader *reader = NEW(struct thread_reader);
    reader->skeleton = skeleton;
    return reader;
}

void thread_reader_destroy(struct thread_reader *reader) {
    if (reader)
        threads_bpf__destroy(reader->skeleton);
    free(reader);
}

const struct thread_state *thread_reader_read(struct thread_reader *reader, pid_t tid) {
    // To the kernel, 0 would mean every thread.
    if (!reader || tid <= 0)
        return NULL;
    union bpf_iter_link_info only = {.task = {.tid = tid}};
    LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &only, .link_info_len = sizeof only);
    AUTO(bpf_link__destroyp) struct bpf_link *link = NULL;
    link = bpf_program__attach_iter(reader->skeleton->progs.report_thread, &options);
    AUTO_CLOSE int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
    struct thread_report report;
    if (fd < 0 || read(fd, &report, sizeof report) != sizeof report)
        return NULL;
    reader->turn = report.turn;
    struct thread_state *state = &reader->state;
    memcpy(state->registers, report.registers, sizeof report.registers);
    state->return_count = report.return_count;
    for (size_t i = 0; i < report.return_count; i++)
        state->returns[i] =
            (struct swapped_return){report.returns[i].frame, report.returns[i].address};
    return state;
}

struct thread_turn thread_reader_turn(const struct thread_reader *reader) {
    return reader->turn;
}
