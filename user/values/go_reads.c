#include "values/go_reads.h"

#include "runtimes/go_records.h"
#include "values/walks.h"

enum {
    WORD = 8,

    // Slots. The first three are the arguments of each part of the routine.
    TYPE = ROUTINE_ARGUMENTS,
    AT,
    POINTERS,
    LEFT, // the elements or fields that are still to come
    STEP, // the size of an element, or the address of a field's record
    FIRST_FREE,
    HAS_METHODS = LEFT,
    KIND = STEP,

    // While a map is walked.
    VALUE_TYPE = LEFT,
    LAYOUT = FIRST_FREE,
};

// The parts of the routine, which jump to one another and call one another.
struct parts {
    struct op_list *list;
    unsigned offset_shift;
    struct op_label interface;
    struct op_label object;  // sends the value of TYPE at AT, and goes on to:
    struct op_label value;   // sends what it leads to
    struct op_label pointer; // AT is the value of the pointer type TYPE
    struct op_label map;     // the same for a map
    struct op_label done;
};

static void load(const struct parts *parts, uint8_t to, uint8_t base, int64_t offset) {
    ops_load(parts->list, to, base, offset, WORD);
}

static void bits(const struct parts *parts, uint8_t slot, unsigned shift, uint64_t mask) {
    ops_add(parts->list, (struct read_op){READ_BITS, slot, slot, SLOT_ZERO, shift, (int64_t)mask});
}

static void load_kind(const struct parts *parts, uint8_t to, uint8_t type) {
    ops_load(parts->list, to, type, GO_TYPE_KIND, 1);
    bits(parts, to, 0, GO_KIND_MASK);
}

static void send(const struct parts *parts, uint8_t address, uint8_t size) {
    ops_add(parts->list, (struct read_op){READ_ARRAY, 0, address, size, 1, 0});
}

static struct op_label begin_loop(const struct parts *parts) {
    struct op_label top = ops_label(parts->list);
    ops_place_label(parts->list, top);
    ops_branch(parts->list, READ_JUMP_SPENT, SLOT_ZERO, SLOT_ZERO, parts->done);
    return top;
}

// Calls a part whose TYPE and AT have been put in place.
static void call(const struct parts *parts, uint8_t first_free, struct op_label part) {
    ops_move(parts->list, routine_argument(first_free, 2), POINTERS, 0);
    ops_call_label(parts->list, first_free, part);
}

static void call_with(const struct parts *parts, uint8_t first_free, struct op_label part,
                      uint8_t type, uint8_t address) {
    ops_move(parts->list, routine_argument(first_free, 0), type, 0);
    ops_move(parts->list, routine_argument(first_free, 1), address, 0);
    call(parts, first_free, part);
}

// ---- Interfaces ----

// The interface's second word is the value. It may be wrapped in arrays and structs of one item.
static void add_direct_value(const struct parts *parts) {
    struct op_list *list = parts->list;
    struct op_label top = begin_loop(parts), is_struct = ops_label(list);
    load_kind(parts, KIND, TYPE);
    ops_jump_if(list, KIND, GO_POINTER, parts->pointer);
    ops_jump_if(list, KIND, GO_MAP, parts->map);
    ops_jump_if(list, KIND, GO_STRUCT, is_struct);
    ops_jump_unless(list, KIND, GO_ARRAY, parts->done);
    load(parts, TYPE, TYPE, GO_TYPE_ELEMENT);
    ops_jump(list, top);

    ops_place_label(list, is_struct);
    load(parts, STEP, TYPE, GO_TYPE_FIELDS);
    struct op_label field = begin_loop(parts);
    load(parts, TYPE, STEP, GO_FIELD_TYPE);
    ops_move(list, STEP, STEP, GO_FIELD_SIZE);
    load(parts, LEFT, TYPE, GO_TYPE_SIZE);
    ops_jump_unless(list, LEFT, 0, top);
    ops_jump_unless(list, TYPE, 0, field);
    ops_return(list);
}

static void add_interface(const struct parts *parts) {
    struct op_list *list = parts->list;
    struct op_label typed = ops_label(list);
    ops_place_label(list, parts->interface);
    ops_jump_if(list, TYPE, 0, parts->done);
    ops_jump_if(list, HAS_METHODS, 0, typed);
    ops_add(list, (struct read_op){READ_BYTES, 0, TYPE, SLOT_ZERO, WORD, GO_ITAB_TYPE});
    load(parts, STEP, TYPE, GO_ITAB_INTERFACE);
    load(parts, TYPE, TYPE, GO_ITAB_TYPE);
    // `error` belongs to no package, and has one method.
    ops_move(list, LEFT, SLOT_ZERO, GO_ERROR_POINTERS);
    ops_branch(list, READ_JUMP_BELOW, LEFT, POINTERS, typed);
    load(parts, LEFT, STEP, GO_TYPE_PACKAGE);
    ops_jump_unless(list, LEFT, 0, typed);
    load(parts, LEFT, STEP, GO_TYPE_LENGTH);
    ops_jump_unless(list, LEFT, 1, typed);
    ops_move(list, POINTERS, SLOT_ZERO, GO_ERROR_POINTERS);

    ops_place_label(list, typed);
    ops_load(list, KIND, TYPE, GO_TYPE_FLAGS, GO_TYPE_KIND + 1 - GO_TYPE_FLAGS);
    bits(parts, KIND, GO_DIRECT_BIT, 1 | 1 << 8 * (GO_TYPE_KIND - GO_TYPE_FLAGS));
    ops_jump_if(list, KIND, 0, parts->object);
    add_direct_value(parts);
}

// ---- Values in memory ----

// Calls the part for each of LEFT elements of TYPE, from AT on.
static void add_elements(const struct parts *parts, struct op_label part) {
    struct op_list *list = parts->list;
    struct op_label top = begin_loop(parts);
    ops_jump_if(list, LEFT, 0, parts->done);
    call_with(parts, FIRST_FREE, part, TYPE, AT);
    ops_sum(list, AT, AT, STEP, 1);
    ops_move(list, LEFT, LEFT, -1);
    ops_jump(list, top);
}

static void add_slice(const struct parts *parts) {
    struct op_list *list = parts->list;
    struct op_label has_pointers = ops_label(list);
    load(parts, LEFT, AT, WORD);
    load(parts, AT, AT, 0);
    load(parts, TYPE, TYPE, GO_TYPE_ELEMENT);
    load(parts, STEP, TYPE, GO_TYPE_SIZE);
    load(parts, OPS_TEMPORARY, TYPE, GO_TYPE_POINTER_BYTES);
    ops_jump_unless(list, OPS_TEMPORARY, 0, has_pointers);
    ops_add(list, (struct read_op){READ_MULTIPLY, LEFT, LEFT, STEP, 0, 0});
    send(parts, AT, LEFT);
    ops_return(list);
    ops_place_label(list, has_pointers);
    add_elements(parts, parts->object);
}

static void add_array(const struct parts *parts) {
    load(parts, LEFT, TYPE, GO_TYPE_LENGTH);
    load(parts, TYPE, TYPE, GO_TYPE_ELEMENT);
    load(parts, STEP, TYPE, GO_TYPE_SIZE);
    add_elements(parts, parts->value);
}

static void add_struct(const struct parts *parts) {
    struct op_list *list = parts->list;
    uint8_t type = routine_argument(FIRST_FREE, 0), at = routine_argument(FIRST_FREE, 1);
    load(parts, LEFT, TYPE, GO_TYPE_LENGTH);
    load(parts, STEP, TYPE, GO_TYPE_FIELDS);
    struct op_label top = begin_loop(parts);
    ops_jump_if(list, LEFT, 0, parts->done);
    load(parts, type, STEP, GO_FIELD_TYPE);
    load(parts, at, STEP, GO_FIELD_OFFSET);
    if (parts->offset_shift)
        bits(parts, at, parts->offset_shift, UINT64_MAX);
    ops_sum(list, at, at, AT, 1);
    call(parts, FIRST_FREE, parts->value);
    ops_move(list, STEP, STEP, GO_FIELD_SIZE);
    ops_move(list, LEFT, LEFT, -1);
    ops_jump(list, top);
}

static void add_string(const struct parts *parts) {
    load(parts, LEFT, AT, WORD);
    load(parts, AT, AT, 0);
    send(parts, AT, LEFT);
    ops_return(parts->list);
}

static void add_nested_interface(const struct parts *parts) {
    load(parts, HAS_METHODS, TYPE, GO_TYPE_LENGTH);
    load(parts, TYPE, AT, 0);
    load(parts, AT, AT, WORD);
    ops_jump(parts->list, parts->interface);
}

static void add_value(const struct parts *parts) {
    static const struct {
        enum go_kind kind;
        void (*add)(const struct parts *parts); // its code never runs on into what follows
    } kinds[] = {{GO_STRING, add_string},
                 {GO_STRUCT, add_struct},
                 {GO_INTERFACE, add_nested_interface},
                 {GO_SLICE, add_slice},
                 {GO_ARRAY, add_array}};
    struct op_list *list = parts->list;
    ops_place_label(list, parts->object);
    load(parts, STEP, TYPE, GO_TYPE_SIZE);
    send(parts, AT, STEP);

    ops_place_label(list, parts->value);
    load(parts, STEP, TYPE, GO_TYPE_POINTER_BYTES);
    ops_jump_if(list, STEP, 0, parts->done);
    begin_loop(parts);
    load_kind(parts, KIND, TYPE);
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        struct op_label other = ops_label(list);
        ops_jump_unless(list, KIND, kinds[i].kind, other);
        kinds[i].add(parts);
        ops_place_label(list, other);
    }
    load(parts, AT, AT, 0);
    ops_jump_if(list, KIND, GO_MAP, parts->map);
    ops_jump_unless(list, KIND, GO_POINTER, parts->done);

    ops_place_label(list, parts->pointer);
    ops_jump_if(list, AT, 0, parts->done);
    ops_jump_if(list, POINTERS, 0, parts->done);
    ops_move(list, POINTERS, POINTERS, -1);
    load(parts, TYPE, TYPE, GO_TYPE_ELEMENT);
    ops_jump(list, parts->object);
}

// ---- Maps ----

// to = the address of a key or value of that type, whose slot is at `slot`
static void find_in_slot(const struct parts *parts, uint8_t to, uint8_t slot, uint8_t type) {
    struct op_list *list = parts->list;
    struct op_label small = ops_label(list);
    load(parts, OPS_TEMPORARY, type, GO_TYPE_SIZE);
    ops_move(list, STEP, SLOT_ZERO, GO_LARGEST_SLOT + 1);
    ops_move(list, to, slot, 0);
    ops_branch(list, READ_JUMP_BELOW, OPS_TEMPORARY, STEP, small);
    load(parts, to, slot, 0);
    ops_place_label(list, small);
}

static void send_entry(void *context, const struct walk_entry *entry) {
    const struct parts *parts = context;
    uint8_t key = entry->first_free, value = key + 1;
    find_in_slot(parts, key, entry->key, TYPE);
    find_in_slot(parts, value, entry->value, VALUE_TYPE);
    ops_jump_if(parts->list, key, 0, parts->done);
    ops_add(parts->list, (struct read_op){READ_ENTRY, entry->index, AT, key, 0, 0});
    call_with(parts, value + 1, parts->object, TYPE, key);
    call_with(parts, value + 1, parts->object, VALUE_TYPE, value);
}

// to = the size of each of the eight items of the array that is the field at STEP + offset
static void load_stride(const struct parts *parts, uint8_t to, int64_t offset) {
    load(parts, to, STEP, offset + GO_FIELD_TYPE);
    load(parts, to, to, GO_TYPE_ELEMENT);
    load(parts, to, to, GO_TYPE_SIZE);
}

// After its control bytes, a group has an array of keys and one of values, or one array of both.
// This leaves the address of the group's fields in STEP.
static void add_group_layout(const struct parts *parts) {
    struct op_list *list = parts->list;
    struct op_label paired = ops_label(list), known = ops_label(list);
    uint8_t value_offset = LAYOUT + GROUP_VALUE_OFFSET;
    load(parts, LEFT, TYPE, GO_TYPE_MAP_GROUP);
    load(parts, LAYOUT + GROUP_SIZE, LEFT, GO_TYPE_SIZE);
    load(parts, STEP, LEFT, GO_TYPE_FIELDS);
    load_stride(parts, LAYOUT + GROUP_KEY_STRIDE, GO_FIELD_SIZE);
    load(parts, LEFT, LEFT, GO_TYPE_LENGTH);
    ops_jump_if(list, LEFT, 2, paired);
    load_stride(parts, LAYOUT + GROUP_VALUE_STRIDE, 2 * GO_FIELD_SIZE);
    load(parts, value_offset, STEP, 2 * GO_FIELD_SIZE + GO_FIELD_OFFSET);
    bits(parts, value_offset, parts->offset_shift, UINT64_MAX);
    ops_jump(list, known);

    ops_place_label(list, paired);
    ops_move(list, LAYOUT + GROUP_VALUE_STRIDE, LAYOUT + GROUP_KEY_STRIDE, 0);
    load(parts, LEFT, STEP, GO_FIELD_SIZE + GO_FIELD_TYPE);
    load(parts, LEFT, LEFT, GO_TYPE_ELEMENT);
    load(parts, LEFT, LEFT, GO_TYPE_FIELDS);
    load(parts, value_offset, LEFT, GO_FIELD_SIZE + GO_FIELD_OFFSET);
    ops_move(list, value_offset, value_offset, GO_GROUP_SLOTS);
    ops_place_label(list, known);
}

static void add_walk(const struct parts *parts, enum container_kind kind) {
    struct container map = {kind, .count = GO_MAP_COUNT};
    walk_and_send_end(&(struct walk_request){parts->list, &map, AT, LAYOUT + GROUP_LAYOUT_SLOTS,
                                             ops_label(parts->list), send_entry, (void *)parts,
                                             LAYOUT});
    ops_return(parts->list);
}

// A bucket's control bytes are an array, and a Swiss table's are one number.
static void add_map(const struct parts *parts) {
    struct op_list *list = parts->list;
    struct op_label swiss = ops_label(list);
    ops_place_label(list, parts->map);
    ops_jump_if(list, AT, 0, parts->done);
    add_group_layout(parts);
    load(parts, VALUE_TYPE, TYPE, GO_TYPE_MAP_VALUE);
    load(parts, TYPE, TYPE, GO_TYPE_ELEMENT);
    load(parts, STEP, STEP, GO_FIELD_TYPE);
    load_kind(parts, KIND, STEP);
    ops_jump_unless(list, KIND, GO_ARRAY, swiss);
    add_walk(parts, CONTAINER_GO_BUCKETS);
    ops_place_label(list, swiss);
    add_walk(parts, CONTAINER_GO_SWISS);
}

void go_reads_add(struct op_list *list, unsigned offset_shift) {
    struct parts parts = {.list = list, .offset_shift = offset_shift};
    struct op_label *labels[] = {&parts.interface, &parts.object, &parts.value,
                                 &parts.pointer,   &parts.map,    &parts.done};
    for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
        *labels[i] = ops_label(list);
    add_interface(&parts);
    add_value(&parts);
    add_map(&parts);
    ops_place_label(list, parts.done);
}
