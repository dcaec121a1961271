#include "code/origins.h"

#include "base/order.h"
#include "code/helper_calls.h"

enum {
    WORD = 8,
    MAX_STEPS = 512,
    MAX_OFFSET = 1 << 28,
    MAX_STACK_WORDS = BASE_REALIGNED - BASE_STACK_WORD,
    STORE_GAP = 64,      // steps between the stores that fill one slot
    PROBE_STRIDE = 4096, // a large frame is made, and touched, this much at a time
    STACK_ALIGNMENT = 16,
};

// A store, or a change to a register.
struct write {
    int step;                 // the first at which it shows
    uint16_t general, vector; // a bit for each register that gets `bytes`
    struct entry_address address;
    uint16_t size; // of a store; bytes after those in `bytes` are unknown
    struct origin bytes[CPU_VECTOR_SIZE];
};

struct origins {
    struct object *object;
    const struct function *function;
    VEC(uint64_t) steps; // the address of each; the last has not run yet
    VEC(struct write) registers, stores;
    VEC(struct write) loads; // with no bytes
    bool ended;
    int first_branch;  // step; MAX_STEPS until there is one
    int last_straight; // step; ORIGINS_NO_STEP while the path is still straight
    int frame_made;    // the step after the prologue's latest change of the stack pointer
    int maybe_made; // the step after a change that is for a call's arguments, if one follows; or 0
    bool frame_closed; // further changes are for the arguments of calls
    int frame_used;    // the first step that uses the frame, or ORIGINS_NO_STEP
    uint16_t realignments;
};

struct origins *origins_create(struct object *object, const struct function *function) {
    struct origins *origins = NEW(struct origins);
    origins->object = object;
    origins->function = function;
    origins->first_branch = MAX_STEPS;
    origins->last_straight = origins->frame_used = ORIGINS_NO_STEP;
    VEC_PUSH(&origins->steps, function->address);
    return origins;
}

void origins_destroy(struct origins *origins) {
    if (!origins)
        return;
    vec_deinit(&origins->steps);
    vec_deinit(&origins->registers);
    vec_deinit(&origins->stores);
    vec_deinit(&origins->loads);
    free(origins);
}

// ---- The state at a step ----

static int now(const struct origins *origins) {
    return (int)origins->steps.count - 1;
}

void origins_of_register(struct origins *origins, int step, bool vector, unsigned reg,
                         struct origin *bytes) {
    for (size_t i = origins->registers.count; i-- > 0;) {
        const struct write *write = &origins->registers.items[i];
        if (write->step <= step && (vector ? write->vector : write->general) >> reg & 1) {
            memcpy(bytes, write->bytes, sizeof write->bytes);
            return;
        }
    }
    for (int i = 0; i < CPU_VECTOR_SIZE; i++)
        bytes[i] = (struct origin){vector     ? ORIGIN_VECTOR
                                   : i < WORD ? ORIGIN_REGISTER
                                              : ORIGIN_UNKNOWN,
                                   .base = reg, .offset = i};
}

static bool is_same_origin(struct origin a, struct origin b, int32_t distance) {
    return a.kind == b.kind && a.base == b.base && a.offset + distance == b.offset &&
           !a.cleared_bits && !b.cleared_bits;
}

bool origins_as_address(const struct origin *bytes, struct entry_address *address) {
    struct origin first = bytes[0];
    for (int i = 1; i < WORD; i++)
        if (!is_same_origin(first, bytes[i], first.kind == ORIGIN_ADDRESS ? 0 : i))
            return false;
    *address = (struct entry_address){first.base, first.offset};
    if (first.kind != ORIGIN_MEMORY)
        return first.kind == ORIGIN_ADDRESS || first.kind == ORIGIN_REGISTER;
    *address = (struct entry_address){.base = BASE_STACK_WORD + first.offset / WORD};
    return first.base == CPU_SP && first.offset % WORD == 0 &&
           first.offset / WORD < MAX_STACK_WORDS;
}

// Copies the stored bytes that fall in the range; with `gaps`, only onto ORIGIN_UNSTORED ones.
static bool overlay(const struct write *store, struct entry_address address, unsigned size,
                    bool gaps, struct origin *bytes) {
    int32_t shift = store->address.offset - address.offset;
    int32_t end = store->address.base == address.base ? MIN(shift + store->size, (int32_t)size) : 0;
    bool copied = false;
    for (int32_t i = MAX(shift, 0); i < end; i++) {
        if (gaps && bytes[i].kind != ORIGIN_UNSTORED)
            continue;
        bytes[i] = i - shift < CPU_VECTOR_SIZE ? store->bytes[i - shift] : (struct origin){0};
        copied = true;
    }
    return copied;
}

void origins_of_memory(struct origins *origins, int step, struct entry_address address,
                       unsigned size, struct origin *bytes) {
    for (unsigned i = 0; i < size; i++)
        bytes[i] =
            (struct origin){entry_address_is_in_frame(address) ? ORIGIN_UNSTORED : ORIGIN_MEMORY,
                            .base = address.base, .offset = address.offset + (int32_t)i};
    VEC_FOREACH (store, &origins->stores)
        if (store->step <= step)
            overlay(store, address, size, false, bytes);
}

bool origins_address_at(struct origins *origins, int step, unsigned reg, int64_t displacement,
                        struct entry_address *address) {
    struct origin bytes[CPU_VECTOR_SIZE];
    if (reg >= CPU_PC || displacement > MAX_OFFSET || displacement < -MAX_OFFSET)
        return false;
    origins_of_register(origins, step, false, reg, bytes);
    if (!origins_as_address(bytes, address))
        return false;
    address->offset += (int32_t)displacement;
    return abs(address->offset) < MAX_OFFSET;
}

// ---- Running an instruction ----

static bool address_in(struct origins *origins, unsigned reg, int64_t displacement,
                       struct entry_address *address) {
    return origins_address_at(origins, now(origins), reg, displacement, address);
}

static bool address_of(struct origins *origins, const struct instruction *instruction,
                       struct entry_address *address) {
    const struct operand *operand = &instruction->operand;
    return operand->index == CPU_NO_REGISTER && !instruction->thread_local &&
           address_in(origins, operand->base, operand->displacement, address);
}

// Its bytes start as unknown.
static struct write *add_write(struct origins *origins, struct write write) {
    write.step = now(origins) + 1;
    if (write.size) {
        VEC_PUSH(&origins->stores, write);
        return &VEC_LAST(&origins->stores);
    }
    VEC_PUSH(&origins->registers, write);
    return &VEC_LAST(&origins->registers);
}

static void note_load(struct origins *origins, struct entry_address address, uint16_t size) {
    if (!entry_address_is_in_frame(address))
        VEC_PUSH(&origins->loads, (struct write){now(origins), .address = address, .size = size});
}

static void set_address(struct origins *origins, unsigned reg, struct entry_address address) {
    struct write *write = add_write(origins, (struct write){.general = register_bit(reg)});
    for (int i = 0; i < WORD; i++)
        write->bytes[i] =
            (struct origin){ORIGIN_ADDRESS, .base = address.base, .offset = address.offset};
}

static void lose_stack_pointer(struct origins *origins) {
    set_address(origins, CPU_SP,
                (struct entry_address){.base = BASE_REALIGNED + origins->realignments++});
}

static void fill_with_constant(struct origin *bytes) {
    for (int i = 0; i < CPU_VECTOR_SIZE; i++)
        bytes[i] = (struct origin){.kind = ORIGIN_CONSTANT};
}

static void read_operand(struct origins *origins, const struct instruction *instruction,
                         const struct data_move *move, struct move_operand operand,
                         struct origin *bytes) {
    struct origin whole[CPU_VECTOR_SIZE] = {0};
    struct entry_address address;
    if (operand.kind == MOVE_OPERAND_GENERAL || operand.kind == MOVE_OPERAND_VECTOR)
        origins_of_register(origins, now(origins), operand.kind == MOVE_OPERAND_VECTOR, operand.reg,
                            whole);
    else if (operand.kind == MOVE_OPERAND_MEMORY && address_of(origins, instruction, &address))
        origins_of_memory(origins, now(origins), address, move->size, whole);
    else if (operand.kind == MOVE_OPERAND_CONSTANT)
        fill_with_constant(whole);
    // The bytes of an address are not told apart, so it can only be copied whole.
    bool intact = move->kind == MOVE_COPY && move->size >= WORD;
    for (unsigned i = 0; i < move->size; i++) {
        bytes[i] = whole[operand.first + i];
        if (bytes[i].kind == ORIGIN_UNSTORED || (bytes[i].kind == ORIGIN_ADDRESS && !intact))
            bytes[i] = (struct origin){.kind = ORIGIN_UNKNOWN};
    }
}

static struct origin masked(struct origin byte, uint8_t mask) {
    if (!mask)
        return (struct origin){.kind = ORIGIN_ZERO};
    if (mask & (mask + 1))
        return (struct origin){.kind = ORIGIN_UNKNOWN};
    byte.cleared_bits = MAX(byte.cleared_bits, 8 - __builtin_popcount(mask));
    return byte;
}

static struct origin moved_byte(const struct data_move *move, const struct origin *to,
                                const struct origin *from, unsigned i) {
    struct origin zero = {.kind = ORIGIN_ZERO}, unknown = {.kind = ORIGIN_UNKNOWN};
    struct origin filler = move->is_signed ? unknown : zero;
    if (i >= move->size)
        return filler;
    switch (move->kind) {
    case MOVE_SHIFT_LEFT:
        return i >= move->constant ? to[i - move->constant] : zero;
    case MOVE_SHIFT_RIGHT:
        return i + move->constant < move->size ? to[i + move->constant] : filler;
    case MOVE_AND:
        return masked(to[i], move->constant >> 8 * i);
    case MOVE_OR:
        return to[i].kind == ORIGIN_ZERO ? from[i] : from[i].kind == ORIGIN_ZERO ? to[i] : unknown;
    default:
        return from[i];
    }
}

static void run_move(struct origins *origins, const struct instruction *instruction,
                     const struct data_move *move) {
    struct origin to[CPU_VECTOR_SIZE] = {0}, from[CPU_VECTOR_SIZE] = {0};
    if (move->kind != MOVE_COPY)
        read_operand(origins, instruction, move, move->to, to);
    read_operand(origins, instruction, move, move->from, from);
    struct write write = {.general = instruction->writes, .vector = instruction->vector_writes};
    if (move->to.kind != MOVE_OPERAND_MEMORY)
        origins_of_register(origins, now(origins), write.vector, move->to.reg, write.bytes);
    else if (address_of(origins, instruction, &write.address))
        write.size = move->size;
    else
        return;
    for (unsigned i = 0; i < move->written; i++)
        write.bytes[move->to.first + i] = moved_byte(move, to, from, i);
    add_write(origins, write);
}

// The callee may read, or fill in, what its arguments point at.
static void run_call(struct origins *origins) {
    for (unsigned i = 0; i < arch_c_convention.arguments.count; i++) {
        struct write store = {.size = 1};
        unsigned reg = arch_c_convention.arguments.items[i];
        if (!address_in(origins, reg, 0, &store.address))
            continue;
        // A register that is as it was at the entry is surely for this call only if it is the
        // first.
        if (i == 0 || store.address.base != reg)
            note_load(origins, store.address, MAX_ORIGIN_BYTES);
        if (entry_address_is_in_frame(store.address))
            add_write(origins, store);
    }
    add_write(origins, (struct write){.general = ~(arch_callee_saved() | register_bit(CPU_SP)),
                                      .vector = UINT16_MAX});
}

// Notes where the prologue ends: it saves registers, makes room once, and may align the stack.
static void note_growth(struct origins *origins, const struct instruction *instruction,
                        struct entry_address after, int64_t growth) {
    struct entry_address saved;
    bool saves = instruction->operation == OPERATION_PUSH && !instruction->loads &&
                 address_in(origins, instruction->reg, 0, &saved) &&
                 saved.base == instruction->reg && saved.base != RESULT_REGISTER;
    bool misaligns = growth == WORD && after.base == CPU_SP && after.offset % STACK_ALIGNMENT == 0;
    if (!origins->frame_closed && growth > 0)
        *(saves || !misaligns ? &origins->frame_made : &origins->maybe_made) = now(origins) + 1;
    origins->frame_closed |= !saves && growth % PROBE_STRIDE;
}

static void move_stack_pointer(struct origins *origins, const struct instruction *instruction) {
    struct entry_address before, after;
    bool pushes = instruction->operation == OPERATION_PUSH;
    bool known =
        pushes || instruction->operation == OPERATION_POP
            ? address_in(origins, CPU_SP, pushes ? -WORD : WORD, &after)
            : instruction_offsets_register(instruction) && address_of(origins, instruction, &after);
    if (known && address_in(origins, CPU_SP, 0, &before)) {
        note_growth(origins, instruction, after, before.offset - after.offset);
        set_address(origins, CPU_SP, after);
    } else {
        origins->frame_made = origins->frame_closed ? origins->frame_made : now(origins) + 1;
        lose_stack_pointer(origins);
    }
    // Compilers push this register only to make room.
    if (known && pushes &&
        (instruction->reg != RESULT_REGISTER || origins->frame_used != ORIGINS_NO_STEP))
        add_write(origins, (struct write){.address = after, .size = WORD});
}

static void run_plain(struct origins *origins, const struct instruction *instruction) {
    struct entry_address address;
    struct data_move move = {.kind = MOVE_NONE};
    if (instruction->writes & register_bit(CPU_SP)) {
        move_stack_pointer(origins, instruction);
    } else if (instruction_offsets_register(instruction) && !instruction->narrow &&
               instruction->operand.displacement && address_of(origins, instruction, &address)) {
        set_address(origins, instruction->reg, address);
        return;
    } else if (instruction->stores || instruction->writes || instruction->vector_writes) {
        move = arch_decode_move(object_bytes(origins->object, instruction->address));
    }
    if (instruction->loads && address_of(origins, instruction, &address))
        note_load(origins, address, move.kind == MOVE_NONE ? MAX_ORIGIN_BYTES : move.size);
    if (move.kind != MOVE_NONE) {
        run_move(origins, instruction, &move);
        return;
    }
    if (instruction->stores && move.store_size && address_of(origins, instruction, &address))
        add_write(origins, (struct write){.address = address, .size = move.store_size});
    struct write lost = {.general = instruction->writes & ~register_bit(CPU_SP),
                         .vector = instruction->vector_writes};
    if (instruction->plain && !instruction->reads && !instruction->vector_reads &&
        !instruction->loads)
        fill_with_constant(lost.bytes); // as when a register is cleared
    if (lost.general || lost.vector)
        add_write(origins, lost);
}

static bool uses_frame(struct origins *origins, const struct instruction *instruction) {
    struct entry_address address;
    const struct operand *operand = &instruction->operand;
    bool probes = operand->base == CPU_SP && !operand->displacement && !origins->frame_closed &&
                  instruction->reg == CPU_NO_REGISTER && !instruction->vector_reads;
    bool points = instruction->takes_address && instruction->reg != CPU_SP && origins->frame_made &&
                  (operand->base != CPU_SP || operand->displacement >= 0);
    return (operand->memory || points) && !probes &&
           (operand->base == CPU_SP || operand->base == CPU_FP || operand->base == BASE_POINTER) &&
           address_of(origins, instruction, &address) &&
           (address.base == CPU_SP || address.base >= BASE_REALIGNED);
}

// Runs one more instruction. No conditional branch is taken.
static bool advance(struct origins *origins) {
    if (origins->ended)
        return false;
    struct instruction instruction = instruction_at(origins->object, VEC_LAST(&origins->steps));
    bool calls =
        instruction_is_call(&instruction) && !is_transparent_call(origins->object, &instruction);
    if (origins->frame_used == ORIGINS_NO_STEP && (calls || uses_frame(origins, &instruction))) {
        origins->frame_used = now(origins);
        origins->frame_closed = true;
    }
    bool unwinds =
        instruction.operation == OPERATION_POP || instruction.operation == OPERATION_LEAVE;
    if (origins->last_straight == ORIGINS_NO_STEP &&
        (calls || unwinds || instruction.flow == FLOW_BRANCH))
        origins->last_straight = now(origins);
    // A function that calls nothing need not align its stack.
    if (origins->maybe_made && (calls || unwinds || instruction.flow != FLOW_NEXT)) {
        origins->frame_made = calls ? origins->frame_made : origins->maybe_made;
        origins->maybe_made = 0;
    }
    if (instruction.flow == FLOW_BRANCH)
        origins->first_branch = MIN(origins->first_branch, now(origins));

    uint64_t next = instruction_end(&instruction), target = instruction_target(&instruction);
    if (calls)
        run_call(origins);
    else if (instruction.flow == FLOW_NEXT)
        run_plain(origins, &instruction);
    else if (instruction.flow == FLOW_JUMP)
        next = target;
    else if (instruction.flow == FLOW_BRANCH && target < next && !origins->frame_closed &&
             origins->frame_made && target < origins->steps.items[origins->frame_made])
        lose_stack_pointer(origins); // a loop that makes a large frame
    origins->ended = instruction.flow > FLOW_JUMP || now(origins) == MAX_STEPS ||
                     !function_holds(origins->function, next);
    if (!origins->ended)
        VEC_PUSH(&origins->steps, next);
    return !origins->ended;
}

// ---- Questions that follow the path further ----

int origins_step_in(struct origins *origins, struct address_range range, bool straight) {
    for (int step = 0; step <= now(origins) || advance(origins); step++) {
        if (straight && origins->last_straight != ORIGINS_NO_STEP && step > origins->last_straight)
            break;
        if (origins->steps.items[step] >= range.start && origins->steps.items[step] < range.end)
            return step;
    }
    return ORIGINS_NO_STEP;
}

int origins_step_in_frame(struct origins *origins, unsigned reg) {
    while (origins->frame_used == ORIGINS_NO_STEP || origins->maybe_made)
        if (!advance(origins))
            break;
    if (origins->frame_used != ORIGINS_NO_STEP)
        return reg == CPU_SP ? origins->frame_made : origins->frame_used;
    if (origins->first_branch < MAX_STEPS)
        return ORIGINS_NO_STEP; // a frame may be made on other paths only
    return reg == CPU_SP ? origins->frame_made : origins_last_straight_step(origins);
}

int origins_return_step(struct origins *origins) {
    while (!origins->ended)
        advance(origins);
    struct instruction last = instruction_at(origins->object, VEC_LAST(&origins->steps));
    return is_return(origins->object, &last) ? now(origins) : ORIGINS_NO_STEP;
}

int origins_last_straight_step(struct origins *origins) {
    while (origins->last_straight == ORIGINS_NO_STEP)
        if (!advance(origins))
            return now(origins);
    return origins->last_straight;
}

static bool has_gaps(const struct origin *bytes, unsigned size) {
    for (unsigned i = 0; i < size; i++)
        if (bytes[i].kind == ORIGIN_UNSTORED)
            return true;
    return false;
}

void origins_fill_gaps(struct origins *origins, int from, int limit, struct entry_address address,
                       unsigned size, struct origin *bytes) {
    for (size_t i = 0; has_gaps(bytes, size); i++) {
        while (i == origins->stores.count)
            if (now(origins) > limit || (!advance(origins) && i == origins->stores.count))
                return;
        const struct write *store = &origins->stores.items[i];
        if (store->step > limit)
            return;
        if (store->step > from && overlay(store, address, size, true, bytes))
            limit = store->step + STORE_GAP; // padding is never stored
    }
}

static void advance_to_first_branch(struct origins *origins) {
    while (now(origins) < origins->first_branch)
        if (!advance(origins))
            break;
}

// A bit for each byte from the address on that the access covers.
static uint64_t bytes_touched(const struct write *access, struct entry_address address) {
    int32_t start = MAX(access->address.offset - address.offset, 0);
    int32_t end = MIN(access->address.offset - address.offset + access->size, MAX_ORIGIN_BYTES);
    if (access->address.base != address.base || start >= end)
        return 0;
    return UINT64_MAX >> (MAX_ORIGIN_BYTES - (end - start)) << start;
}

uint64_t origins_overwritten_unread(struct origins *origins, struct entry_address address) {
    while (!origins->ended)
        advance(origins);
    uint64_t overwritten = 0;
    VEC_FOREACH (store, &origins->stores) {
        uint64_t bytes = bytes_touched(store, address);
        for (size_t i = 0; bytes && i < origins->loads.count; i++)
            if (origins->loads.items[i].step < store->step)
                bytes &= ~bytes_touched(&origins->loads.items[i], address);
        overwritten |= bytes;
    }
    return overwritten;
}

bool origins_accesses(const struct origins *origins, uint16_t base) {
    bool found = false;
    VEC_FOREACH (store, &origins->stores)
        found |= store->address.base == base;
    VEC_FOREACH (load, &origins->loads)
        found |= load->address.base == base;
    return found;
}

bool origins_loads_through(struct origins *origins, uint16_t base) {
    advance_to_first_branch(origins);
    VEC_FOREACH (load, &origins->loads)
        if (load->step < origins->first_branch && load->address.base == base &&
            load->size <= CPU_VECTOR_SIZE) // so not just passed to a call
            return true;
    return false;
}
