#include "code/go_argument_uses.h"

#include "arch/arch.h"
#include "base/map.h"
#include "base/text.h"
#include "code/cfg.h"

enum {
    LONGEST_CHECK = 6, // instructions up to the first branch
    MOST_STEPS = 2048,
};

// Where the check of the stack's size at the entry branches to; or 0.
static uint64_t find_growth(struct object *object, const struct function *function) {
    uint64_t address = function->address;
    for (int i = 0; i < LONGEST_CHECK; i++) {
        struct instruction instruction = instruction_at(object, address);
        if (instruction.flow != FLOW_NEXT)
            return instruction.flow == FLOW_BRANCH ? instruction_target(&instruction) : 0;
        address = instruction_end(&instruction);
    }
    return 0;
}

static bool calls_morestack(struct object *object, const struct instruction *instruction) {
    const struct function *callee = object_function_at(object, instruction_target(instruction));
    return instruction->flow == FLOW_CALL && callee && callee->symbols.count &&
           text_starts_with(callee->symbols.items[0], "runtime.morestack");
}

bool go_spills_find(struct object *object, const struct function *function,
                    struct go_spills *spills) {
    spills->count = 0;
    for (uint64_t address = find_growth(object, function); function_holds(function, address);) {
        struct instruction instruction = instruction_at(object, address);
        if (calls_morestack(object, &instruction))
            return true;
        struct data_move move = arch_decode_move(object_bytes(object, address));
        address = instruction_end(&instruction);
        if (instruction.operation == OPERATION_NOTHING)
            continue;
        const struct operand *slot = &instruction.operand;
        if (move.kind != MOVE_COPY || move.to.kind != MOVE_OPERAND_MEMORY ||
            move.from.kind == MOVE_OPERAND_CONSTANT || slot->base != CPU_SP ||
            slot->displacement < RETURN_ADDRESS_SIZE || spills->count == GO_MOST_SPILLS)
            break;
        spills->items[spills->count++] =
            (struct go_spill){slot->displacement - RETURN_ADDRESS_SIZE, move.store_size,
                              move.from.reg, move.from.kind == MOVE_OPERAND_VECTOR};
    }
    spills->count = 0;
    return false;
}

struct path {
    uint64_t address;
    uint16_t written, vectors_written;
};

// Each instruction is visited on only one of the paths to it.
struct register_set go_registers_read(struct object *object, const struct function *function) {
    struct register_set read = {0};
    AUTO(map_deinit) struct map visited = {0};
    AUTO(vec_deinit) VEC(struct path) paths = {0};
    VEC_PUSH(&paths, (struct path){.address = function->address});
    while (paths.count && visited.count < MOST_STEPS) {
        struct path path = paths.items[--paths.count];
        if (!function_holds(function, path.address) || map_get(&visited, path.address))
            continue;
        map_put(&visited, path.address, &visited);
        struct instruction instruction = instruction_at(object, path.address);
        // An instruction can clear a register, or convert into it, and still count as reading it.
        // So one that has no other input shows nothing.
        uint16_t only_vector =
            __builtin_popcount(instruction.vector_reads) == 1 && !instruction.loads
                ? instruction.vector_writes
                : 0;
        uint16_t only_general = __builtin_popcount(instruction.reads) == 1 &&
                                        instruction.operand.base == instruction.reg &&
                                        instruction.operation == OPERATION_OTHER &&
                                        !instruction.operand.memory
                                    ? instruction.writes
                                    : 0;
        read.general |= instruction.reads & ~path.written & ~only_general;
        read.vector |= instruction.vector_reads & ~path.vectors_written & ~only_vector;
        path.written |= instruction.writes;
        path.vectors_written |= instruction.vector_writes;
        if (instruction_is_direct_jump(&instruction)) {
            path.address = instruction_target(&instruction);
            VEC_PUSH(&paths, path);
        }
        path.address = instruction_end(&instruction);
        if (instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH)
            VEC_PUSH(&paths, path);
    }
    read.general &= register_list_bits(arch_go_convention.arguments);
    read.vector &= (1U << arch_go_convention.vector_arguments) - 1;
    return read;
}

bool go_uses_stack(struct object *object, const struct function *function,
                   struct address_range offsets) {
    uint64_t address = function->address;
    for (int steps = 0; steps < MOST_STEPS && address < function->ranges->end; steps++) {
        struct instruction instruction = instruction_at(object, address);
        const struct operand *operand = &instruction.operand;
        struct go_position position;
        if (operand->base == CPU_SP && (operand->memory || instruction.takes_address) &&
            object_go_position(object, address, &position)) {
            uint64_t offset = operand->displacement - position.frame_size - RETURN_ADDRESS_SIZE;
            if (offset >= offsets.start && offset < offsets.end)
                return true;
        }
        address = instruction_end(&instruction);
    }
    return false;
}
