// The tables that compilers make of a switch: 32-bit offsets from the table's own address in
// position-independent code, and whole addresses elsewhere and in Go.
#include "base/cursor.h"
#include "code/references.h"

enum {
    OFFSET_SIZE = 4,
    ADDRESS_SIZE = 8,
    MAX_LOOK_BACK = 16,
    MAX_TABLE_ENTRIES = 1 << 16,
};

struct table {
    unsigned entry_size;
    uint8_t base;     // the register that holds its address, or CPU_NO_REGISTER
    uint64_t address; // if there is no such register
    int32_t read_at;  // the node that reads an entry
};

// The last node that writes the register in the straight code before `index`, or NO_NODE.
static int32_t find_writer(const struct cfg *cfg, int32_t index, uint8_t reg) {
    for (int i = 0; i < MAX_LOOK_BACK && (index = cfg_previous(cfg, index)) != NO_NODE; i++) {
        const struct instruction *instruction = &cfg->nodes.items[index].instruction;
        if (!instruction_falls_through(instruction) || instruction_is_call(instruction))
            break;
        if (instruction->writes & register_bit(reg))
            return index;
    }
    return NO_NODE;
}

static bool reads_address_table(const struct cfg *cfg, int32_t index, struct table *table) {
    const struct operand *operand = &cfg->nodes.items[index].instruction.operand;
    *table = (struct table){ADDRESS_SIZE, operand->base, (uint64_t)operand->displacement, index};
    return operand->memory && operand->scale == 8 && operand->index != CPU_NO_REGISTER &&
           (operand->base == CPU_NO_REGISTER || operand->displacement == 0);
}

// Whether the register has been loaded with 32 bits from an array. Unoptimised code scales the
// index beforehand, and extends the sign afterwards.
static bool holds_offset(const struct cfg *cfg, int32_t index, uint8_t reg) {
    for (int i = 0; i < 2 && (index = find_writer(cfg, index, reg)) != NO_NODE; i++) {
        const struct instruction *load = &cfg->nodes.items[index].instruction;
        if (load->loads)
            return load->operand.index != CPU_NO_REGISTER && load->operand.displacement == 0 &&
                   (load->operand.scale == 4 || load->narrow);
    }
    return false;
}

static bool find_table(const struct cfg *cfg, int32_t jump, struct table *table) {
    const struct operand *destination = &cfg->nodes.items[jump].instruction.operand;
    if (destination->memory)
        return reads_address_table(cfg, jump, table);
    int32_t writer = find_writer(cfg, jump, destination->base);
    if (writer == NO_NODE)
        return false;
    const struct instruction *sum = &cfg->nodes.items[writer].instruction;
    if (sum->operand.memory)
        return sum->operation == OPERATION_ASSIGN && reads_address_table(cfg, writer, table);
    uint8_t left = sum->operation == OPERATION_ASSIGN ? sum->operand.index : sum->reg;
    uint8_t right = sum->operand.base;
    if (left >= CPU_PC || right >= CPU_PC)
        return false;
    bool left_is_offset = holds_offset(cfg, writer, left);
    *table = (struct table){OFFSET_SIZE, left_is_offset ? right : left, 0, writer};
    return left_is_offset || holds_offset(cfg, writer, right);
}

static bool names_address(const struct instruction *instruction) {
    return instruction->operation == OPERATION_ASSIGN && !instruction->operand.memory &&
           instruction->operand.base == CPU_PC;
}

static uint64_t offset_table_entry(struct cursor *cursor, uint64_t table) {
    return table + (uint64_t)cursor_signed(cursor, OFFSET_SIZE);
}

// A table of offsets ends where the function's next table begins. That one's entries count from
// another address, and read as part of this table they would give wrong targets.
static uint64_t offset_table_length(const struct cfg *cfg, uint64_t address) {
    uint64_t length = MAX_TABLE_ENTRIES;
    VEC_FOREACH (node, &cfg->nodes) {
        uint64_t named = instruction_target(&node->instruction);
        if (!names_address(&node->instruction) || named <= address ||
            (named - address) / OFFSET_SIZE >= length)
            continue;
        struct slice bytes = object_bytes(cfg->object, named);
        struct cursor cursor = cursor_over(bytes.data, bytes.length);
        if (cfg_node_at(cfg, offset_table_entry(&cursor, named)) != NO_NODE)
            length = (named - address) / OFFSET_SIZE;
    }
    return length;
}

// Whether an entry that is none of the graph's nodes may still be the table's own: it leads to a
// cold part that has lost its name, or, for a case that can't occur, to the function's end.
static bool may_be_case(const struct cfg *cfg, uint64_t target) {
    if (cfg_holds(cfg, target))
        return false;
    const struct function *owner = object_function_at(cfg->object, target);
    return cfg_holds(cfg, target - 1) || (owner && owner->symbols.count == 0);
}

static bool read_table(const struct cfg *cfg, uint64_t address, unsigned entry_size,
                       node_list *targets) {
    if (cfg_holds(cfg, address))
        return false;
    struct slice bytes = object_bytes(cfg->object, address);
    struct cursor cursor = cursor_over(bytes.data, bytes.length);
    uint64_t entries =
        entry_size == OFFSET_SIZE ? offset_table_length(cfg, address) : MAX_TABLE_ENTRIES;
    size_t before = targets->count;
    for (uint64_t i = 0; i < entries; i++) {
        uint64_t target = entry_size == OFFSET_SIZE ? offset_table_entry(&cursor, address)
                                                    : cursor_unsigned(&cursor, ADDRESS_SIZE);
        int32_t index = cursor.failed ? NO_NODE : cfg_node_at(cfg, target);
        // If the first address is a function's entry, this is an array of function pointers.
        if (entry_size == ADDRESS_SIZE && targets->count == before &&
            object_function_entered_at(cfg->object, target))
            break;
        if (index != NO_NODE)
            VEC_PUSH(targets, index);
        else if (cursor.failed || !may_be_case(cfg, target))
            break;
    }
    return targets->count > before;
}

bool jump_uses_array(const struct cfg *cfg, int32_t jump) {
    struct table table;
    return find_table(cfg, jump, &table);
}

bool jump_table_targets(const struct cfg *cfg, int32_t jump, node_list *targets) {
    struct table table;
    if (!find_table(cfg, jump, &table))
        return false;
    if (table.base == CPU_NO_REGISTER)
        return read_table(cfg, table.address, table.entry_size, targets);

    int32_t writer = find_writer(cfg, table.read_at, table.base);
    if (writer != NO_NODE) {
        const struct instruction *nearest = &cfg->nodes.items[writer].instruction;
        return names_address(nearest) &&
               read_table(cfg, instruction_target(nearest), table.entry_size, targets);
    }
    // The address was loaded before a loop, so take any that the register is ever given.
    bool found = false;
    VEC_FOREACH (node, &cfg->nodes) {
        const struct instruction *any = &node->instruction;
        if (names_address(any) && any->reg == table.base)
            found |= read_table(cfg, instruction_target(any), table.entry_size, targets);
    }
    return found;
}
