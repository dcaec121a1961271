#include "target/mutexes.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/arena.h"
#include "base/map.h"
#include "bpf/shared.h"
#include "elf/names.h"
#include "elf/symbols.h"
#include "target/objects.h"
#include "target/procfs.h"

// The start of glibc's pthread_mutex_t, which std::mutex is too. The layout is part of its ABI.
struct glibc_mutex {
    uint32_t lock, recursion;
    int32_t owner;
    uint32_t users, kind;
};

enum {
    LOCKED_WITH_WAITERS = 2, // the value of `lock` on which a thread sleeps
    KIND_BITS = 0x3ff,       // all that `kind` can hold, but for a priority ceiling
    LOCKING_FRAMES = 5,      // the function that locks is among this many innermost frames
    LARGEST_TID = 1 << 22,
    // The arguments of the futex system call.
    FUTEX_ADDRESS = 0,
    FUTEX_OPERATION = 1,
    FUTEX_VALUE = 2,
    FUTEX_TIMEOUT = 3,
};

struct mutex_finder {
    struct objects *objects;
    struct arena arena;
    // The process that was last asked about.
    pid_t pid;
    struct mappings mappings;
    int memory;
    struct map threads; // their ids here, by their ids in the process's own pid namespace
    bool nested;        // those differ
    struct map names;   // of its mutexes, by address; empty for one that has none
};

struct mutex_finder *mutex_finder_create(void) {
    struct mutex_finder *finder = NEW(struct mutex_finder);
    finder->objects = objects_create(&(struct debug_search){0});
    finder->memory = -1;
    return finder;
}

static void forget_process(struct mutex_finder *finder) {
    mappings_deinit(&finder->mappings);
    closep(&finder->memory);
    map_deinit(&finder->threads);
    map_deinit(&finder->names);
    finder->nested = false;
}

void mutex_finder_destroy(struct mutex_finder *finder) {
    if (!finder)
        return;
    forget_process(finder);
    objects_destroy(finder->objects);
    arena_deinit(&finder->arena);
    free(finder);
}

// The last number on the line is the id in the innermost namespace.
static pid_t own_tid(pid_t tid) {
    AUTO(buf_deinit) struct buf status = {0};
    AUTO(error_destroyp) struct error *error = procfs_read(tid, "status", &status);
    const char *line = error ? NULL : strstr(buf_text(&status), "\nNSpid:");
    const char *last = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : tid;
}

static void look_at_process(struct mutex_finder *finder, pid_t pid, pid_t tid) {
    forget_process(finder);
    finder->pid = pid;
    error_destroy(mappings_init(pid, &finder->mappings));
    AUTO_FREE char *memory = str_format("/proc/%d/mem", tid);
    finder->memory = open(memory, O_RDONLY | O_CLOEXEC);
    finder->nested = own_tid(tid) != tid;
    AUTO(vec_deinit) pid_list threads = {0};
    procfs_threads(pid, &threads);
    VEC_FOREACH (each, &threads)
        map_put(&finder->threads, finder->nested ? own_tid(*each) : *each, (void *)(intptr_t)*each);
}

static bool is_locking(const struct thread_stack *stack) {
    for (size_t i = 0; i < stack->frame_count && i < LOCKING_FRAMES; i++) {
        const char *name = stack->frames[i].function;
        if (name && strstr(name, "pthread_mutex_") && strstr(name, "lock"))
            return true;
    }
    return false;
}

// The id that the holder wrote into the mutex, or 0 if the futex does not look like one. A robust
// or priority-inheriting mutex has it in the futex itself.
static pid_t read_owner(const struct mutex_finder *finder, const struct blocked_thread *thread) {
    unsigned command = (unsigned)thread->arguments[FUTEX_OPERATION] & FUTEX_CMD_MASK;
    uint32_t expected = thread->arguments[FUTEX_VALUE];
    bool inherits = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
    struct glibc_mutex mutex;
    if ((!inherits && command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) ||
        pread(finder->memory, &mutex, sizeof mutex, (off_t)thread->arguments[FUTEX_ADDRESS]) !=
            sizeof mutex)
        return 0;
    if (inherits || (expected & FUTEX_WAITERS && mutex.lock == expected))
        return (pid_t)(mutex.lock & FUTEX_TID_MASK);
    bool plausible =
        expected == LOCKED_WITH_WAITERS && mutex.lock && mutex.users && !(mutex.kind & ~KIND_BITS);
    return plausible ? mutex.owner : 0;
}

// A file's variables lie in its writable mapping, or in the anonymous one that follows that.
static const struct mapping *code_of_variable(const struct mappings *mappings, uint64_t address) {
    const struct mapping *code = NULL;
    VEC_FOREACH (mapping, &mappings->list)
        if (mapping->start <= address && (!code || mapping->start > code->start))
            code = mapping;
    return code;
}

// "table_lock", or "accounts+48" for one within a larger variable; NULL on the heap or a stack.
static const char *name_mutex(struct mutex_finder *finder, uint64_t address) {
    const struct mapping *code = code_of_variable(&finder->mappings, address);
    struct object *object = NULL;
    if (code)
        error_destroy(objects_open_mapping(finder->objects, &finder->mappings, code, &object));
    // The end of the mapping's first page, since a segment need not start where its mapping does.
    uint64_t known = CPU_PAGE_SIZE - 1, in_file;
    if (!object || (!object_offset_address(object, code->offset + known, &in_file) &&
                    !object_offset_address(object, code->offset + (known = 0), &in_file)))
        return NULL;
    in_file += address - (code->start + known);
    const struct symbol *variable = object_variable_at(object, in_file);
    if (!variable)
        return NULL;
    AUTO(buf_deinit) struct buf name = {0};
    name_add_source(&name, variable->name, name_traits(variable->name).language);
    if (in_file != variable->address) {
        buf_add_char(&name, '+');
        buf_add_u64(&name, in_file - variable->address);
    }
    return arena_string(&finder->arena, buf_text(&name));
}

bool mutex_finder_find(struct mutex_finder *finder, pid_t pid, pid_t tid,
                       const struct blocked_thread *thread, const struct thread_stack *stack,
                       struct mutex_wait *wait) {
    if (thread->syscall != SYS_futex)
        return false;
    if (finder->pid != pid)
        look_at_process(finder, pid, tid);
    pid_t owner = read_owner(finder, thread);
    if (owner <= 0 || owner > LARGEST_TID)
        return false;
    *wait = (struct mutex_wait){
        .address = thread->arguments[FUTEX_ADDRESS],
        .holder_pid = pid,
        .holder_tid = (uintptr_t)map_get(&finder->threads, owner),
        .timed = thread->arguments[FUTEX_TIMEOUT],
    };
    if (!wait->holder_tid) {
        // Other memory can pass for a mutex, so with no such thread the stack must bear it out.
        if (finder->nested || !is_locking(stack))
            return false;
        struct process_status holder;
        wait->holder_tid = owner;
        wait->holder_exited = !procfs_status(owner, &holder);
        wait->holder_pid = wait->holder_exited ? pid : holder.process;
    }
    const char *name =
        map_get(&finder->names, wait->address) ?: name_mutex(finder, wait->address) ?: "";
    map_put(&finder->names, wait->address, (void *)name);
    wait->name = *name ? name : NULL;
    return true;
}
