#include "target/stack.h"

#include <fcntl.h>

#include "base/arena.h"
#include "base/map.h"
#include "debuginfo/locator.h"
#include "target/blocked.h"
#include "target/objects.h"
#include "target/unwind.h"

enum {
    MOST_FRAMES = 256,
    MOST_TRIES = 8, // for a thread that keeps waking
};

// A mapped file, opened when a frame is first found in it.
struct module {
    struct object *object;
    Dwarf_CFI *eh_frame;
    struct locator *locator;
};

// A frame as the walk leaves it. Naming takes long, so it comes after the stack has been checked.
struct found_frame {
    uint64_t pc;
    const char *file;      // NULL outside files
    struct module *module; // NULL if there is no object
    uint64_t address;      // in the object
};

// The one whose threads are being walked.
struct process {
    pid_t pid;
    struct mappings mappings;
    int memory;       // -1 if it is gone
    struct map files; // `struct mapped_file`, by the start of the mapping
};

struct mapped_file {
    const char *path;
    struct module *module; // NULL if it can't be read
};

struct unwinder {
    struct objects *objects;
    struct map modules; // by object
    struct process process;
    struct arena arena;
    VEC(struct found_frame) found;
};

struct unwinder *unwinder_create(void) {
    struct unwinder *unwinder = NEW(struct unwinder);
    unwinder->objects = objects_create(&(struct debug_search){0});
    unwinder->process.memory = -1;
    return unwinder;
}

static void process_deinit(struct process *process) {
    map_deinit(&process->files);
    closep(&process->memory);
    mappings_deinit(&process->mappings);
}

void unwinder_destroy(struct unwinder *unwinder) {
    if (!unwinder)
        return;
    MAP_FOREACH (slot, &unwinder->modules) {
        struct module *module = slot->value;
        locator_destroy(module->locator);
        dwarf_cfi_end(module->eh_frame);
    }
    map_deinit(&unwinder->modules);
    objects_destroy(unwinder->objects);
    process_deinit(&unwinder->process);
    vec_deinit(&unwinder->found);
    arena_deinit(&unwinder->arena);
    free(unwinder);
}

static void process_init(pid_t pid, struct process *process) {
    *process = (struct process){.pid = pid, .memory = -1};
    AUTO(error_destroyp) struct error *error = mappings_init(pid, &process->mappings);
    // Unlike process_vm_readv, this does not wait for a page that userfaultfd has yet to supply.
    AUTO_FREE char *memory = str_format("/proc/%d/mem", process->mappings.pid);
    if (!error)
        process->memory = open(memory, O_RDONLY | O_CLOEXEC);
}

static const struct mapping *mapping_at(const struct unwinder *unwinder, uint64_t address) {
    VEC_FOREACH (mapping, &unwinder->process.mappings.list)
        if (address >= mapping->start && address < mapping->end)
            return mapping;
    return NULL;
}

static struct module *module_of(struct unwinder *unwinder, struct object *object) {
    struct module *module = map_get(&unwinder->modules, (uintptr_t)object);
    if (!module) {
        module = ARENA_NEW(&unwinder->arena, struct module);
        *module =
            (struct module){object, dwarf_getcfi_elf(object_elf(object)), locator_create(object)};
        map_put(&unwinder->modules, (uintptr_t)object, module);
    }
    return module;
}

static const struct mapped_file *file_of(struct unwinder *unwinder, const struct mapping *mapping) {
    struct process *process = &unwinder->process;
    struct mapped_file *file = map_get(&process->files, mapping->start);
    if (file)
        return file;
    file = ARENA_NEW(&unwinder->arena, struct mapped_file);
    file->path = arena_string(&unwinder->arena, mapping->path);
    map_put(&process->files, mapping->start, file);
    struct object *object = NULL;
    error_destroy(objects_open_mapping(unwinder->objects, &process->mappings, mapping, &object));
    file->module = object ? module_of(unwinder, object) : NULL;
    return file;
}

// A return address may lie past the end of the function that made the call, so look just before it.
static struct found_frame find_frame(struct unwinder *unwinder, const struct frame *frame) {
    uint64_t at = frame_pc(frame) - !frame->interrupted;
    struct found_frame found = {.pc = frame_pc(frame)};
    const struct mapping *mapping = mapping_at(unwinder, at);
    if (!mapping)
        return found;
    const struct mapped_file *file = file_of(unwinder, mapping);
    uint64_t offset = mapping->offset + (at - mapping->start);
    found.file = file->path;
    if (file->module && object_offset_address(file->module->object, offset, &found.address))
        found.module = file->module;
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
        if (!frame_unwind(&frame, &code, unwinder->process.memory, &caller))
            return;
        // No call leads to a signal's trampoline, so the pc itself is what names it.
        VEC_LAST(&unwinder->found).address += caller.interrupted && !frame.interrupted;
        undo_uretprobe(unwinder, state, &caller);
        frame = caller;
    }
}

typedef VEC(struct stack_frame) frame_list;

static void name_frame(const struct found_frame *found, frame_list *frames) {
    struct stack_frame frame = {.pc = found->pc, .file = found->file};
    if (!found->module) {
        VEC_PUSH(frames, frame);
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
        VEC_PUSH(frames, frame);
    }
}

static const char *describe_syscall(struct unwinder *unwinder, long number) {
    const char *name = syscall_name(number);
    return name || number < 0 ? name : arena_format(&unwinder->arena, "system call %ld", number);
}

static struct thread_stack name_stack(struct unwinder *unwinder, long syscall) {
    AUTO(vec_deinit) frame_list frames = {0};
    VEC_FOREACH (found, &unwinder->found)
        name_frame(found, &frames);
    return (struct thread_stack){.syscall = describe_syscall(unwinder, syscall),
                                 .frames = ARENA_ITEMS(&unwinder->arena, &frames),
                                 .frame_count = frames.count};
}

static void turn_to(struct unwinder *unwinder, pid_t pid) {
    if (unwinder->process.pid != pid) {
        process_deinit(&unwinder->process);
        process_init(pid, &unwinder->process);
    }
}

bool unwinder_unwind_state(struct unwinder *unwinder, pid_t pid, const struct thread_state *state,
                           struct thread_stack *stack) {
    turn_to(unwinder, pid);
    struct blocked_thread thread = {
        .syscall = -1, .sp = state->registers[CPU_SP], .pc = state->registers[CPU_PC]};
    walk(unwinder, &thread, state);
    *stack = name_stack(unwinder, thread.syscall);
    return unwinder->process.memory >= 0;
}

bool unwinder_unwind(struct unwinder *unwinder, pid_t pid, pid_t tid,
                     const struct thread_state *state, struct thread_stack *stack) {
    turn_to(unwinder, pid);
    for (unsigned tries = 0; tries < MOST_TRIES && unwinder->process.memory >= 0; tries++) {
        struct blocked_thread thread;
        if (!blocked_thread_read(tid, &thread))
            continue;
        walk(unwinder, &thread, state);
        if (!blocked_thread_stayed(tid, &thread))
            continue;
        *stack = name_stack(unwinder, thread.syscall);
        return true;
    }
    return false;
}
