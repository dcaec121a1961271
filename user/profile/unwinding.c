#include "profile/unwinding.h"

#include <errno.h>
#include <semaphore.h>

#include "base/clock.h"
#include "base/mailbox.h"
#include "base/units.h"
#include "format/names.h"
#include "profile/jit_names.h"
#include "target/unwind/probed.h"

enum {
    TIDY_INTERVAL = SECOND
};

struct job {
    enum job_kind {
        JOB_MAPPING,
        JOB_ADOPT,
        JOB_FORGET,
        JOB_UNWIND,
        JOB_FINISH,
        JOB_END,
    } kind;
    pid_t pid;
    void *subject; // a mapping event that the job owns, a request or a semaphore
};

struct known_process {
    struct code_map code;
    struct jit_names *jit; // NULL until a frame is in no file
    bool inherits_clocks;
};

struct unwinding {
    struct mailbox jobs;
    pthread_t thread;
    bool has_thread;
    _Atomic uint64_t backlog;

    // The rest is the thread's.
    struct clocks *clocks;
    struct text_map names;
    struct jit_pool jit_pool;
    struct map processes;
    struct stack_walk walk;
    uint64_t tidied;
};

// ---- Processes ----

static void process_destroy(struct known_process *process) {
    if (!process)
        return;
    code_map_deinit(&process->code);
    jit_names_destroy(process->jit);
    free(process);
}

static struct known_process *process_of(struct unwinding *unwinding, pid_t pid) {
    struct known_process *process = map_get(&unwinding->processes, pid);
    if (!process) {
        process = NEW(struct known_process);
        code_map_init(pid, &unwinding->names, &process->code);
        map_put(&unwinding->processes, pid, process);
    }
    return process;
}

static void forget_processes(struct unwinding *unwinding) {
    MAP_FOREACH (slot, &unwinding->processes)
        process_destroy(slot->value);
    map_deinit(&unwinding->processes);
}

static const char *path_of(struct unwinding *unwinding, const struct mapping_event *event) {
    AUTO(buf_deinit) struct buf path = {0};
    for (size_t end = event->path_size; end;) {
        size_t start = end - 1;
        while (start && event->path[start - 1])
            start--;
        buf_add_char(&path, '/');
        buf_add(&path, event->path + start, end - 1 - start);
        end = start;
    }
    return name_pool_add(&unwinding->names, buf_text(&path));
}

static void add_code(struct unwinding *unwinding, const struct mapping_event *event) {
    struct code_range range = {.start = event->range.start, .end = event->range.end};
    if (event->change == MAPPING_FILE) {
        range.offset = event->offset;
        range.path = path_of(unwinding, event);
        range.identity = (struct file_identity){event->inode, event->size, event->change_time};
    } else if (event->change == MAPPING_VDSO) {
        range.kind = CODE_VDSO;
        range.path = name_pool_add(&unwinding->names, "[vdso]");
    } else {
        range.kind = CODE_ANONYMOUS;
    }
    code_map_add(&process_of(unwinding, (pid_t)event->pid)->code, range);
}

static void add_child(struct unwinding *unwinding, const struct mapping_event *event) {
    process_destroy(map_remove(&unwinding->processes, event->pid));
    struct known_process *child = process_of(unwinding, (pid_t)event->pid);
    child->inherits_clocks = true;
    const struct known_process *parent = map_get(&unwinding->processes, event->parent);
    if (parent)
        VEC_FOREACH (range, &parent->code.ranges)
            VEC_PUSH(&child->code.ranges, *range);
}

// A process that is followed from its exec on, as with --exe, has inherited no clock.
static void begin_program(struct unwinding *unwinding, pid_t pid) {
    if (unwinding->clocks && !map_get(&unwinding->processes, pid))
        clocks_add_process(unwinding->clocks, pid);
    struct known_process *process = process_of(unwinding, pid);
    process->code.ranges.count = process->code.next_look = 0;
    jit_names_destroy(TAKE(process->jit));
}

static void change_mappings(struct unwinding *unwinding, const struct mapping_event *event) {
    if (event->change == MAPPING_FORK) {
        add_child(unwinding, event);
    } else if (event->change == MAPPING_EXIT) {
        process_destroy(map_remove(&unwinding->processes, event->pid));
    } else if (event->change == MAPPING_EXEC) {
        begin_program(unwinding, (pid_t)event->pid);
    } else if (event->change == MAPPING_UNKNOWN) {
        struct code_map *code = &process_of(unwinding, (pid_t)event->pid)->code;
        code_map_clear(code, event->range.start, event->range.end);
        code->next_look = 0;
    } else {
        add_code(unwinding, event);
    }
}

static void adopt(struct unwinding *unwinding, pid_t pid) {
    struct known_process *process = process_of(unwinding, pid);
    code_map_fill(&process->code);
    if (unwinding->clocks && !process->inherits_clocks)
        clocks_add_process(unwinding->clocks, pid);
    // One that has ended already will have no exit logged.
    if (!process->code.ranges.count)
        process_destroy(map_remove(&unwinding->processes, pid));
}

// ---- Stacks ----

static const char *why_cut(const struct stack_walk *walk, const struct register_copy *state) {
    if (walk->end == WALK_WHOLE)
        return NULL;
    if (!state->first_sp)
        return "the process was replacing its program, or ending";
    if (walk->end == WALK_NO_MEMORY && state->flags & COPY_NO_ROOM)
        return "the rest of the stack did not fit in the ring";
    if (walk->end == WALK_NO_MEMORY && state->flags & COPY_TOO_LARGE)
        return "the stack is larger than what is copied of it";
    return walk_end_describe(walk->end);
}

static void name_frames(struct unwinding *unwinding, struct known_process *process) {
    struct stack_walk *walk = &unwinding->walk;
    VEC_FOREACH (frame, &walk->frames) {
        stack_walk_name(walk, frame);
        if (frame->point)
            continue;
        process->jit = process->jit ?: jit_names_create(process->code.pid, &unwinding->jit_pool);
        VEC_LAST(&walk->named).function = jit_names_find(process->jit, frame->place);
    }
}

static void unwind(struct unwinding *unwinding, struct unwind_request *request) {
    struct stack_walk *walk = &unwinding->walk;
    struct stack_copy *copy = TAKE(request->copy);
    struct known_process *process = process_of(unwinding, request->pid);
    walk->code = &process->code;
    walk->memory = (struct stack_memory){.read = stack_copy_read, .context = copy};
    bool in_probe = stack_walk_copy(walk, &copy->state, request->in_kernel);

    walk->named.count = walk->slots.count = 0;
    if (request->in_kernel || (in_probe && request->is_sample))
        stack_walk_add_name(
            walk, (struct stack_frame){.function = in_probe ? FRAME_TRACER : FRAME_KERNEL}, 0);
    name_frames(unwinding, process);
    struct numbered_stack stack = {.frames = walk->named.items,
                                   .frame_count = walk->named.count,
                                   .slots = walk->slots.items,
                                   .cut = why_cut(walk, &copy->state)};
    numbered_stack_hash(&stack);
    request->stack = numbered_stack_copy(&stack);
    unwinding->backlog -= copy->bytes.length + sizeof *copy;
    stack_copy_destroy(copy);
    request->done = true;
}

static void tidy(struct unwinding *unwinding) {
    uint64_t now = clock_monotonic();
    if (unwinding->clocks)
        clocks_adapt(unwinding->clocks, now);
    if (now - unwinding->tidied < TIDY_INTERVAL)
        return;
    modules_tidy(unwinding->walk.modules);
    unwinding->tidied = now;
}

static void *work(void *argument) {
    struct unwinding *unwinding = argument;
    pthread_setname_np(pthread_self(), "tracer-unwind");
    for (;;) {
        AUTO_FREE struct job *job = mailbox_wait(&unwinding->jobs);
        switch (job->kind) {
        case JOB_MAPPING:
            change_mappings(unwinding, job->subject);
            free(job->subject);
            break;
        case JOB_ADOPT:
            adopt(unwinding, job->pid);
            break;
        case JOB_FORGET:
            forget_processes(unwinding);
            unwinding->clocks = NULL; // it is no longer known who has inherited one
            break;
        case JOB_UNWIND:
            unwind(unwinding, job->subject);
            tidy(unwinding);
            break;
        case JOB_FINISH:
            sem_post(job->subject);
            break;
        case JOB_END:
            return NULL;
        }
    }
}

// ---- The other thread's side ----

static void send_job(struct unwinding *unwinding, struct job job) {
    mailbox_send(&unwinding->jobs, mem_copy(&job, sizeof job));
}

DEFINE_GUARD(struct unwinding *, unwinding_destroy)

struct error *unwinding_create(const struct debug_search *search, struct clocks *clocks,
                               struct unwinding **unwinding) {
    AUTO(unwinding_destroyp) struct unwinding *made = NEW(struct unwinding);
    made->clocks = clocks;
    made->walk.modules = modules_create(search, &made->names);
    TRY(mailbox_init(&made->jobs));
    int failure = pthread_create(&made->thread, NULL, work, made);
    if (failure)
        return error_errno(failure, "can't start a thread");
    made->has_thread = true;
    *unwinding = TAKE(made);
    return NULL;
}

void unwinding_destroy(struct unwinding *unwinding) {
    if (!unwinding)
        return;
    if (unwinding->has_thread) {
        send_job(unwinding, (struct job){.kind = JOB_END});
        pthread_join(unwinding->thread, NULL);
    }
    mailbox_deinit(&unwinding->jobs);
    forget_processes(unwinding);
    modules_destroy(unwinding->walk.modules);
    stack_walk_deinit(&unwinding->walk);
    text_map_deinit(&unwinding->jit_pool.names);
    text_map_deinit(&unwinding->names);
    free(unwinding);
}

void unwinding_add_mapping(struct unwinding *unwinding, const struct mapping_event *event,
                           size_t size) {
    if (event->change == MAPPING_FILE)
        size = offsetof(struct mapping_event, path) + event->path_size;
    send_job(unwinding, (struct job){.kind = JOB_MAPPING, .subject = mem_copy(event, size)});
}

void unwinding_adopt(struct unwinding *unwinding, pid_t pid) {
    send_job(unwinding, (struct job){.kind = JOB_ADOPT, .pid = pid});
}

void unwinding_forget_mappings(struct unwinding *unwinding) {
    send_job(unwinding, (struct job){.kind = JOB_FORGET});
}

void unwinding_request(struct unwinding *unwinding, struct unwind_request *request) {
    unwinding->backlog += request->copy->bytes.length + sizeof *request->copy;
    send_job(unwinding, (struct job){.kind = JOB_UNWIND, .subject = request});
}

uint64_t unwinding_backlog(const struct unwinding *unwinding) {
    return unwinding->backlog;
}

void unwinding_finish(struct unwinding *unwinding) {
    sem_t done;
    sem_init(&done, 0, 0);
    send_job(unwinding, (struct job){.kind = JOB_FINISH, .subject = &done});
    TEMP_FAILURE_RETRY(sem_wait(&done));
}
