#include "target/goroutines.h"

#include <fcntl.h>
#include <xxhash.h>

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/order.h"
#include "base/text.h"
#include "debuginfo/locator.h"
#include "runtimes/go_runtime.h"
#include "runtimes/go_scheduler.h"
#include "target/objects.h"

enum {
    WORD = 8,
    MOST_GOROUTINES = 1 << 24,
    MOST_FRAMES = 128,
    MOST_TRIES = 8, // for a goroutine that keeps moving
    STACK_WINDOW = 8 << 10,
};

// A file that holds a Go runtime.
struct program {
    struct object *object;
    struct locator *locator;
    struct go_offsets offsets;
    uint64_t list;
    struct strings wait_reasons;
    struct map places; // `struct place`, by address in the file
};

// What is needed to unwind through one address.
struct place {
    uint32_t frame_size;
    bool is_entry;
    bool is_outermost; // runtime.goexit, to which each goroutine's function returns
    bool interrupts;   // its caller made no call, but was stopped by a signal
};

struct goroutine_reader {
    struct objects *objects;
    struct map programs; // by object
    struct map stacks;   // `struct named_stack`, by a hash of the program and the pcs
    struct arena arena;
};

struct named_stack {
    const struct stack_frame *frames;
    size_t count;
};

// One runtime in one process.
struct runtime {
    struct goroutine_reader *reader;
    struct program *program;
    uint64_t bias;
    int memory;
};

// What is read of a `g`. It has no padding, so that two can be compared.
struct g {
    uint64_t id, status, wait_reason, switches, created_at, m;
    uint64_t stack_low, stack_high, sp, pc;
};

struct walk {
    uint64_t pcs[MOST_FRAMES];
    size_t count;
    const char *cut;
};

struct goroutine_reader *goroutine_reader_create(void) {
    struct goroutine_reader *reader = NEW(struct goroutine_reader);
    reader->objects = objects_create(&(struct debug_search){0});
    return reader;
}

void goroutine_reader_destroy(struct goroutine_reader *reader) {
    if (!reader)
        return;
    MAP_FOREACH (slot, &reader->programs) {
        struct program *program = slot->value;
        locator_destroy(program->locator);
        map_deinit(&program->places);
    }
    map_deinit(&reader->programs);
    map_deinit(&reader->stacks);
    objects_destroy(reader->objects);
    arena_deinit(&reader->arena);
    free(reader);
}

// ---- Memory ----

static bool read_memory(const struct runtime *runtime, uint64_t address, void *bytes, size_t size) {
    return pread(runtime->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static uint64_t field(struct cursor *bytes, unsigned offset, size_t size) {
    cursor_seek(bytes, offset);
    return cursor_unsigned(bytes, size);
}

static bool read_g(const struct runtime *runtime, uint64_t address, struct g *g) {
    const struct go_offsets *at = &runtime->program->offsets;
    AUTO_FREE char *copy = mem_alloc(at->g_size);
    if (!read_memory(runtime, address, copy, at->g_size))
        return false;
    struct cursor bytes = cursor_over(copy, at->g_size);
    bool in_syscall = field(&bytes, at->syscall_sp, WORD);
    *g = (struct g){
        .id = field(&bytes, at->id, WORD),
        .status = field(&bytes, at->status, sizeof(uint32_t)) & ~GO_STATUS_SCANNED,
        .wait_reason = field(&bytes, at->wait_reason, 1),
        .switches = field(&bytes, at->switches, 1),
        .created_at = field(&bytes, at->created_at, WORD),
        .m = field(&bytes, at->m, WORD),
        .stack_low = field(&bytes, at->stack_low, WORD),
        .stack_high = field(&bytes, at->stack_high, WORD),
        .sp = field(&bytes, in_syscall ? at->syscall_sp : at->sp, WORD),
        .pc = field(&bytes, in_syscall ? at->syscall_pc : at->pc, WORD),
    };
    return !bytes.failed;
}

static bool is_unchanged(const struct runtime *runtime, uint64_t address, const struct g *before) {
    struct g now;
    return read_g(runtime, address, &now) && memcmp(&now, before, sizeof now) == 0;
}

// ---- Unwinding ----

// NULL outside the program's Go code.
static const struct place *place_at(const struct runtime *runtime, uint64_t pc) {
    struct program *program = runtime->program;
    uint64_t address = pc - runtime->bias;
    struct place *place = map_get(&program->places, address);
    if (place)
        return place;
    struct go_position position;
    const struct function *function = object_function_at(program->object, address);
    if (!function || !function->symbols.count ||
        !object_go_position(program->object, address, &position) ||
        position.frame_size == UINT32_MAX)
        return NULL;
    const char *name = function->symbols.items[0];
    place = ARENA_NEW(&runtime->reader->arena, struct place);
    *place = (struct place){
        .frame_size = position.frame_size,
        .is_entry = address == function->address,
        .is_outermost = text_equal(name, "runtime.goexit"),
        .interrupts =
            text_equal(name, "runtime.asyncPreempt") || text_equal(name, "runtime.sigpanic"),
    };
    map_put(&program->places, address, place);
    return place;
}

static void walk_stack(const struct runtime *runtime, const struct g *g, struct walk *walk) {
    char window[STACK_WINDOW];
    struct address_range held = {0};
    *walk = (struct walk){.cut = "its caller is not known"};
    for (uint64_t pc = g->pc, sp = g->sp;;) {
        const struct place *place = place_at(runtime, pc);
        if (!place)
            return;
        if (place->is_outermost || walk->count == MOST_FRAMES) {
            walk->cut = place->is_outermost ? NULL : "too deep";
            return;
        }
        walk->pcs[walk->count++] = pc;
        sp += place->frame_size;
        if (sp < g->stack_low || sp >= g->stack_high || g->stack_high - sp < RETURN_ADDRESS_SIZE)
            return;
        if (sp < held.start || sp + RETURN_ADDRESS_SIZE > held.end) {
            held = (struct address_range){sp, sp + MIN(g->stack_high - sp, STACK_WINDOW)};
            if (!read_memory(runtime, sp, window, held.end - sp))
                return;
        }
        memcpy(&pc, window + (sp - held.start), sizeof pc);
        sp += RETURN_ADDRESS_SIZE;
    }
}

// A goroutine can wake, run and park again in the same function between two looks at its `g`. The
// count of its switches then differs, unless it has wrapped or is about to be raised. A torn stack
// would also have to be torn in the same way twice.
static bool walk_steadily(const struct runtime *runtime, uint64_t address, const struct g *g,
                          struct walk *walk) {
    struct walk again;
    walk_stack(runtime, g, walk);
    if (!is_unchanged(runtime, address, g))
        return false;
    walk_stack(runtime, g, &again);
    return is_unchanged(runtime, address, g) && again.count == walk->count &&
           memcmp(again.pcs, walk->pcs, walk->count * sizeof *walk->pcs) == 0;
}

// ---- Names ----

typedef VEC(struct stack_frame) frame_list;

// A return address may lie in the line after its call, so that is looked up just before it.
static void name_frame(const struct runtime *runtime, uint64_t pc, bool exact, frame_list *frames) {
    const struct program *program = runtime->program;
    size_t count;
    const struct code_place *places =
        locator_places(program->locator, pc - runtime->bias - !exact, &count);
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(frames, (struct stack_frame){.pc = pc,
                                              .function = places[i].function,
                                              .file = object_path(program->object),
                                              .source = places[i].position.file,
                                              .line = places[i].position.line,
                                              .inlined = i + 1 < count});
}

// Most goroutines share their stack with many others.
static const struct named_stack *name_stack(const struct runtime *runtime, const uint64_t *pcs,
                                            size_t count) {
    struct goroutine_reader *reader = runtime->reader;
    uint64_t hash = XXH3_64bits_withSeed(pcs, count * sizeof *pcs,
                                         (uintptr_t)runtime->program ^ runtime->bias << 16);
    struct named_stack *stack = map_get(&reader->stacks, hash);
    if (stack)
        return stack;
    AUTO(vec_deinit) frame_list frames = {0};
    bool interrupted = false;
    for (size_t i = 0; i < count; i++) {
        const struct place *place = place_at(runtime, pcs[i]);
        name_frame(runtime, pcs[i], interrupted || (place && place->is_entry), &frames);
        interrupted = place && place->interrupts;
    }
    stack = ARENA_NEW(&reader->arena, struct named_stack);
    *stack = (struct named_stack){ARENA_ITEMS(&reader->arena, &frames), frames.count};
    map_put(&reader->stacks, hash, stack);
    return stack;
}

static const char *state_of(const struct program *program, const struct g *g) {
    switch (g->status) {
    case GO_STATUS_RUNNABLE:
        return "runnable";
    case GO_STATUS_RUNNING:
        return "running";
    case GO_STATUS_SYSCALL:
        return "syscall";
    case GO_STATUS_COPYING_STACK:
        return "copystack";
    case GO_STATUS_PREEMPTED:
        return "preempted";
    case GO_STATUS_WAITING:
    case GO_STATUS_LEAKED:
        return g->wait_reason < program->wait_reasons.count &&
                       *program->wait_reasons.items[g->wait_reason]
                   ? program->wait_reasons.items[g->wait_reason]
                   : "waiting";
    default:
        return "unknown";
    }
}

// ---- Goroutines ----

static bool is_alive(const struct g *g) {
    return g->id && g->status != GO_STATUS_IDLE && g->status != GO_STATUS_DEAD &&
           g->status != GO_STATUS_DEAD_EXTRA;
}

static bool has_saved_registers(const struct g *g) {
    return g->status != GO_STATUS_RUNNING && g->status != GO_STATUS_COPYING_STACK;
}

// The runtime knows its threads by their ids in the process's own pid namespace.
static uint32_t thread_of(const struct runtime *runtime, pid_t pid, const struct g *g) {
    uint64_t tid = 0;
    if ((g->status != GO_STATUS_RUNNING && g->status != GO_STATUS_SYSCALL) || !g->m ||
        !read_memory(runtime, g->m + runtime->program->offsets.m_thread, &tid, sizeof tid))
        return 0;
    AUTO_FREE char *path = str_format("/proc/%d/task/%ju", pid, (uintmax_t)tid);
    return access(path, F_OK) == 0 ? tid : 0;
}

static bool read_goroutine(const struct runtime *runtime, pid_t pid, uint64_t address,
                           struct goroutine_stack *goroutine) {
    struct g g;
    struct walk walk;
    bool steady = false;
    for (int tries = 0; tries < MOST_TRIES && !steady; tries++) {
        if (!read_g(runtime, address, &g) || !is_alive(&g))
            return false;
        steady = has_saved_registers(&g) && walk_steadily(runtime, address, &g, &walk);
    }
    *goroutine = (struct goroutine_stack){
        .id = g.id,
        .tid = thread_of(runtime, pid, &g),
        .running = g.status == GO_STATUS_RUNNING,
        .state = state_of(runtime->program, &g),
        .cut = g.status == GO_STATUS_RUNNING ? "it is running" : "it kept changing",
    };
    if (steady) {
        const struct named_stack *stack = name_stack(runtime, walk.pcs, walk.count);
        goroutine->frames = stack->frames;
        goroutine->frame_count = stack->count;
        goroutine->cut = walk.cut;
    }
    // The main goroutine is started by the runtime's first instructions, not by a `go` statement.
    if (g.id != 1 && place_at(runtime, g.created_at))
        goroutine->creator = name_stack(runtime, &g.created_at, 1)->frames[0];
    return true;
}

struct list_header {
    uint64_t items, count, capacity;
};

// The list only grows, but it moves when it does, and the old one is then collected.
static struct error *read_list(const struct runtime *runtime, uint64_t **items, size_t *count) {
    uint64_t address = runtime->program->list + runtime->bias;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        struct list_header before, after;
        if (!read_memory(runtime, address, &before, sizeof before))
            return NULL; // the process has gone
        if (before.count > before.capacity || before.count > MOST_GOROUTINES)
            continue;
        *items = mem_resize(*items, before.count + 1, WORD);
        if (read_memory(runtime, before.items, *items, before.count * WORD) &&
            read_memory(runtime, address, &after, sizeof after) && after.items == before.items) {
            *count = before.count;
            return NULL;
        }
    }
    return error_create("the runtime's list of them can't be read");
}

static struct error *find_program(struct goroutine_reader *reader, struct object *object,
                                  struct program **result) {
    if ((*result = map_get(&reader->programs, (uintptr_t)object)))
        return NULL;
    if (object_go_version(object) < GO_FIRST_REGISTER_ABI)
        return error_create("it was built by a Go before 1.%d", GO_FIRST_REGISTER_ABI);
    struct program program = {object, .list = go_goroutine_list_address(object)};
    if (!program.list)
        return error_create("the runtime's list of them was not found");
    AUTO(debug_info_destroyp) struct debug_info *types = debug_info_create(object);
    TRY(go_offsets_find(types, &program.offsets));
    program.wait_reasons = go_wait_reasons(&reader->arena, object);
    program.locator = locator_create(object);
    *result = arena_copy(&reader->arena, &program, sizeof program);
    map_put(&reader->programs, (uintptr_t)object, *result);
    return NULL;
}

// What the process adds to the file's addresses. The mapping holds some of the file's code.
static bool find_bias(const struct object *object, const struct mapping *mapping, uint64_t *bias) {
    size_t count;
    const struct address_range *code = object_code_ranges(object, &count);
    uint64_t offset;
    if (!count || !object_file_offset(object, code->start, &offset))
        return false;
    *bias = mapping->start - mapping->offset + offset - code->start;
    return true;
}

static struct error *list_runtime(struct goroutine_reader *reader, const struct mappings *mappings,
                                  const struct mapping *mapping, struct object *object,
                                  goroutine_list *goroutines) {
    // Unlike process_vm_readv, this does not wait for a page that userfaultfd has yet to supply.
    AUTO_FREE char *path = str_format("/proc/%d/mem", mappings->pid);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    struct runtime runtime = {reader, .memory = memory};
    if (memory < 0 || !find_bias(object, mapping, &runtime.bias))
        return NULL;
    TRY(find_program(reader, object, &runtime.program));
    AUTO_FREE uint64_t *addresses = NULL;
    size_t count = 0;
    TRY(read_list(&runtime, &addresses, &count));
    for (size_t i = 0; i < count; i++) {
        struct goroutine_stack goroutine;
        if (read_goroutine(&runtime, mappings->pid, addresses[i], &goroutine))
            VEC_PUSH(goroutines, goroutine);
    }
    return NULL;
}

static int compare_ids(const void *left, const void *right) {
    const struct goroutine_stack *a = left, *b = right;
    return COMPARE(a->id, b->id);
}

struct error *goroutine_reader_list(struct goroutine_reader *reader, pid_t pid,
                                    goroutine_list *goroutines) {
    AUTO(mappings_deinit) struct mappings mappings = {0};
    AUTO(error_destroyp) struct error *gone = mappings_init(pid, &mappings);
    // The runtime is in the main program, or else in a library that was built as c-shared.
    VEC_FOREACH (mapping, &mappings.list) {
        struct object *object = NULL;
        error_destroy(objects_open_mapping(reader->objects, &mappings, mapping, &object));
        if (!object || !object_go_version(object))
            continue;
        TRY(list_runtime(reader, &mappings, mapping, object, goroutines));
        VEC_SORT(goroutines, compare_ids);
        break;
    }
    return NULL;
}
