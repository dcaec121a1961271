#include "target/stack.h"

#include <fcntl.h>

#include "base/arena.h"
#include "base/map.h"
#include "binary/locator.h"
#include "target/blocked.h"
#include "target/mappings.h"
#include "target/unwind.h"

enum {
    MOST_FRAMES = 256,
    MOST_TRIES = 8, // for a thread that keeps waking
};

// A mapped file, opened when a frame is first found in it.
struct module {
    struct object *object; // NULL if it can't be read
    Dwarf_CFI *eh_frame;
    struct locator *locator;
};

// A frame as the walk leaves it. Naming takes long, so it comes after the stack has been checked.
struct found_frame {
    uint64_t pc;
    const struct mapping *mapping; // NULL outside files
    struct module *module;         // NULL if there is no object
    uint64_t address;              // in the object
};

struct unwinder {
    struct mappings mappings;
    struct debug_search search;
    int memory;
    struct map modules; // by the start of the mapping
    struct arena arena;

    VEC(struct found_frame) found;
    VEC(struct stack_frame) frames;
};

struct unwinder *unwinder_create(pid_t pid) {
    struct unwinder *unwinder = NEW(struct unwinder);
    AUTO(error_destroyp) struct error *error = mappings_init(pid, &unwinder->mappings);
    pid = error ? pid : unwinder->mappings.pid;
    unwinder->search.root = arena_format(&unwinder->arena, "/proc/%d/root", pid);
    // Unlike process_vm_readv, this does not wait for a page that userfaultfd has yet to supply.
    unwinder->memory =
        open(arena_format(&unwinder->arena, "/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);
    if (!error && unwinder->memory >= 0)
        return unwinder;
    unwinder_destroy(unwinder);
    return NULL;
}

void unwinder_destroy(struct unwinder *unwinder) {
    if (!unwinder)
        return;
    MAP_FOREACH (slot, &unwinder->modules) {
        struct module *module = slot->value;
        locator_destroy(module->locator);
        dwarf_cfi_end(module->eh_frame);
        object_destroy(module->object);
    }
    map_deinit(&unwinder->modules);
    vec_deinit(&unwinder->found);
    vec_deinit(&unwinder->frames);
    arena_deinit(&unwinder->arena);
    closep(&unwinder->memory);
    mappings_deinit(&unwinder->mappings);
    free(unwinder);
}

static const struct mapping *mapping_at(const struct unwinder *unwinder, uint64_t address) {
    VEC_FOREACH (mapping, &unwinder->mappings.list)
        if (address >= mapping->start && address < mapping->end)
            return mapping;
    return NULL;
}

static struct module *module_of(struct unwinder *unwinder, const struct mapping *mapping) {
    struct module *module = map_get(&unwinder->modules, mapping->start);
    if (module)
        return module;
    module = ARENA_NEW(&unwinder->arena, struct module);
    map_put(&unwinder->modules, mapping->start, module);
    int fd;
    AUTO(error_destroyp) struct error *error = mapping_open(&unwinder->mappings, mapping, &fd);
    if (!error)
        error = object_open(fd, mapping->path, &unwinder->search, &module->object);
    if (!error) {
        module->eh_frame = dwarf_getcfi_elf(object_elf(module->object));
        module->locator = locator_create(module->object);
    }
    return module;
}

// A return address may lie past the end of the function that made the call, so look just before it.
static struct found_frame find_frame(struct unwinder *unwinder, const struct frame *frame) {
    uint64_t at = frame_pc(frame) - !frame->interrupted;
    struct found_frame found = {.pc = frame_pc(frame), .mapping = mapping_at(unwinder, at)};
    if (!found.mapping)
        return found;
    struct module *module = module_of(unwinder, found.mapping);
    uint64_t offset = found.mapping->offset + (at - found.mapping->start);
    if (module->object && object_offset_address(module->object, offset, &found.address))
        found.module = module;
    return found;
}

static struct frame_code code_of(const struct found_frame *found) {
    if (!found->module)
        return (struct frame_code){0};
    struct object *object = found->module->object;
    struct frame_code code = {object, {found->module->eh_frame}, found->address};
    AUTO_FREE Dwarf_Frame *rules = NULL;
    bool covered = code.cfi[0] && dwarf_cfi_addrframe(code.cfi[0], code.address, &rules) == 0;
    if (!covered && !object_is_runtime(object) && !object_go_version(object))
        code.cfi[1] = dwarf_getcfi(object_dwarf(object));
    return code;
}

// A pending uretprobe has put the address of the kernel's trampoline, which is in no file, there.
static void undo_uretprobe(const struct unwinder *unwinder, const struct thread_state *state,
                           struct frame *frame) {
    if (!state || mapping_at(unwinder, frame_pc(frame)))
        return;
    for (size_t i = 0; i < state->return_count; i++) {
        if (state->returns[i].frame == frame->return_slot) {
            frame_set_pc(frame, state->returns[i].address);
            return;
        }
    }
}

static void walk(struct unwinder *unwinder, const struct blocked_thread *thread,
                 const struct thread_state *state) {
    unwinder->found.count = 0;
    struct frame frame = frame_innermost(thread->sp, thread->pc, state), caller;
    // The pc is then past the instruction that made the call, which may be its function's last.
    frame.interrupted = thread->syscall < 0;
    while (frame_pc(&frame) && unwinder->found.count < MOST_FRAMES) {
        VEC_PUSH(&unwinder->found, find_frame(unwinder, &frame));
        struct frame_code code = code_of(&VEC_LAST(&unwinder->found));
        if (!frame_unwind(&frame, &code, unwinder->memory, &caller))
            return;
        // No call leads to a signal's trampoline, so the pc itself is what names it.
        VEC_LAST(&unwinder->found).address += caller.interrupted && !frame.interrupted;
        undo_uretprobe(unwinder, state, &caller);
        frame = caller;
    }
}

static void name_frame(struct unwinder *unwinder, const struct found_frame *found) {
    struct stack_frame frame = {.pc = found->pc,
                                .file = found->mapping ? found->mapping->path : NULL};
    if (!found->module) {
        VEC_PUSH(&unwinder->frames, frame);
        return;
    }
    size_t count;
    const struct code_place *places =
        locator_places(found->module->locator, found->address, &count);
    for (size_t i = 0; i < count; i++) {
        frame.function = places[i].function;
        frame.source = places[i].position.file;
        frame.line = places[i].position.line;
        frame.inlined = i + 1 < count;
        VEC_PUSH(&unwinder->frames, frame);
    }
}

static const char *describe_syscall(struct unwinder *unwinder, long number) {
    const char *name = syscall_name(number);
    return name || number < 0 ? name : arena_format(&unwinder->arena, "system call %ld", number);
}

bool unwinder_unwind(struct unwinder *unwinder, pid_t tid, const struct thread_state *state,
                     struct thread_stack *stack) {
    for (unsigned tries = 0; tries < MOST_TRIES; tries++) {
        struct blocked_thread thread;
        if (!blocked_thread_read(tid, &thread))
            continue;
        walk(unwinder, &thread, state);
        if (!blocked_thread_stayed(tid, &thread))
            continue;
        unwinder->frames.count = 0;
        VEC_FOREACH (found, &unwinder->found)
            name_frame(unwinder, found);
        *stack = (struct thread_stack){describe_syscall(unwinder, thread.syscall),
                                       unwinder->frames.items, unwinder->frames.count};
        return true;
    }
    return false;
}
