#include "values/reads.h"

#include "base/order.h"
#include "values/expressions/test.h"
#include "values/read_routines.h"

enum {
    FIRST_BUDGET = 4096,
    // A value's pointers are followed until its part of the list is this long.
    MAX_VALUE_OPS = 320,
    DEEP_STEPS_PER_BYTE = 16, // of --capture-max, for walking containers
    NO_SLOT = 0xff,
    SPARE_SLOTS = 6, // what following one shape may take

    // Without --depth, only a number or a string is shown of what an interface holds. So this much
    // of it is sent, with the text if it looks like a string.
    GO_DATA_SIZE = 16,
    GO_STRING_MAX = 1 << 16,
};

struct read_compiler {
    const struct capture_layout *layout;
    uint64_t capture_max;
    struct op_list list;
    unsigned free_slot;

    uint64_t budget_left; // as far as is known
    size_t value_start;   // the first operation of the current value
    struct routine_maker *routines;
};

// A slot plus a constant.
struct address {
    unsigned slot;
    uint64_t offset;
};

// Where a shape's own bytes are: in a place, or else in memory.
struct origin {
    const struct value_location *location;
    struct address at;
};

static struct origin origin_plus(struct origin origin, uint64_t offset) {
    origin.at.offset += offset;
    return origin;
}

// ---- Operations ----

// Emits an operation that leaves its result in a new slot.
static unsigned compute(struct read_compiler *compiler, enum read_code code, unsigned a, unsigned b,
                        uint32_t size, uint64_t immediate) {
    if (a == NO_SLOT || b == NO_SLOT || compiler->free_slot == SLOT_COUNT)
        return NO_SLOT;
    ops_add(&compiler->list,
            (struct read_op){code, compiler->free_slot, a, b, size, (int64_t)immediate});
    return compiler->free_slot++;
}

static unsigned add(struct read_compiler *compiler, unsigned slot, uint64_t addend) {
    return compute(compiler, READ_ADD, slot, SLOT_ZERO, 0, addend);
}

static unsigned slot_of(struct read_compiler *compiler, struct address address) {
    return address.offset ? add(compiler, address.slot, address.offset) : address.slot;
}

static unsigned bits(struct read_compiler *compiler, unsigned slot, unsigned first,
                     unsigned count) {
    return count == 64 ? slot
                       : compute(compiler, READ_BITS, slot, SLOT_ZERO, first, low_bits(count));
}

static void send(struct read_compiler *compiler, enum read_code code, struct address address,
                 unsigned count_slot, uint64_t size) {
    if (address.slot == NO_SLOT || count_slot == NO_SLOT || (!size && code != READ_STRING))
        return;
    ops_add(&compiler->list,
            (struct read_op){code, code == READ_ARRAY ? UNLESS_JUST_SENT : 0, address.slot,
                             count_slot, size, (int64_t)address.offset});
}

static void send_bytes(struct read_compiler *compiler, struct address address, uint64_t size) {
    send(compiler, READ_BYTES, address, SLOT_ZERO, size);
}

// A jump to a label that is yet to be placed.
static struct op_label skip_if(struct read_compiler *compiler, enum read_code test, unsigned a,
                               unsigned b) {
    struct op_label label = ops_label(&compiler->list);
    ops_branch(&compiler->list, test, a, b, label);
    return label;
}

// ---- Terms ----

static unsigned minimum(struct read_compiler *compiler, unsigned a, unsigned b) {
    unsigned least = b == NO_SLOT ? NO_SLOT : add(compiler, a, 0);
    if (least == NO_SLOT)
        return NO_SLOT;
    struct op_label done = skip_if(compiler, READ_JUMP_BELOW, a, b);
    ops_move(&compiler->list, least, b, 0);
    ops_place_label(&compiler->list, done);
    return least;
}

static struct address evaluate(struct read_compiler *compiler, const struct term *term);

static unsigned evaluate_to_slot(struct read_compiler *compiler, const struct term *term) {
    return slot_of(compiler, evaluate(compiler, term));
}

// The decoder checks a guard, so here it is only sent. Where it fails, what is read is not shown.
static struct address evaluate_guarded(struct read_compiler *compiler, const struct term *term) {
    unsigned first_free = compiler->free_slot;
    evaluate(compiler, term->b);
    compiler->free_slot = first_free;
    return evaluate(compiler, term->a);
}

static struct address look_up(struct read_compiler *compiler, const struct term *term) {
    bool fits = lookup_compile(term, compiler->layout, compiler->free_slot, &compiler->list);
    return (struct address){fits ? compiler->free_slot++ : NO_SLOT, 0};
}

static struct address evaluate(struct read_compiler *compiler, const struct term *term) {
    const struct capture_layout *layout = compiler->layout;
    if (term->kind == TERM_GUARD || term->kind == TERM_LOOKUP)
        return term->lookup ? look_up(compiler, term) : evaluate_guarded(compiler, term);
    struct address a = term->a ? evaluate(compiler, term->a) : (struct address){.slot = SLOT_ZERO};
    unsigned b = term->b ? evaluate_to_slot(compiler, term->b) : SLOT_ZERO;
    unsigned slot = NO_SLOT;
    switch (term->kind) {
    case TERM_GUARD:
    case TERM_LOOKUP:
    case TERM_ENTRY:
        break;
    case TERM_AND:
        slot = compute(compiler, READ_AND, slot_of(compiler, a), b, 0, 0);
        break;
    case TERM_CONSTANT:
        return (struct address){add(compiler, SLOT_ZERO, term->addend), 0};
    case TERM_REGISTER:
        if (layout->view.holder[term->reg] == HOLDER_CONSTANT)
            return (struct address){add(compiler, SLOT_ZERO, layout->view.constant[term->reg]),
                                    term->addend};
        return (struct address){layout->view.holder[term->reg],
                                term->addend +
                                    (term->reg == CPU_SP ? layout->view.stack_offset : 0)};
    case TERM_STATIC:
        return (struct address){layout->address ? CPU_PC : NO_SLOT, term->addend - layout->address};
    case TERM_THREAD:
        return (struct address){compute(compiler, READ_THREAD_POINTER, SLOT_ZERO, SLOT_ZERO, 0, 0),
                                term->addend};
    case TERM_KEPT:
        slot = compute(compiler, READ_RECALL, SLOT_ZERO, SLOT_ZERO,
                       kept_words_number(&layout->list->recalls, term->entry), 0);
        break;
    case TERM_MULTIPLY:
        slot = compute(compiler, READ_MULTIPLY, slot_of(compiler, a), b, 0, 0);
        break;
    case TERM_BELOW:
        slot = compute(compiler, READ_BELOW, slot_of(compiler, a), b, 0, 0);
        break;
    case TERM_MINIMUM:
        slot = minimum(compiler, slot_of(compiler, a), b);
        break;
    case TERM_LOAD:
        send_bytes(compiler, a, term->size);
        slot = compute(compiler, READ_LOAD, a.slot, SLOT_ZERO, term->size, a.offset);
        break;
    case TERM_ADD:
        slot = term->b ? compute(compiler, READ_ADD, a.slot, b, term->size, 0) : a.slot;
        return (struct address){slot, a.offset + term->addend};
    case TERM_SUBTRACT:
        return (struct address){compute(compiler, READ_SUBTRACT, a.slot, b, 0, 0), a.offset};
    case TERM_BITS:
        slot = slot_of(compiler, a);
        if (term->addend || !term->is_signed)
            slot = bits(compiler, slot, term->addend, term->size);
        if (term->is_signed)
            slot = compute(compiler, READ_SIGN_EXTEND, slot, SLOT_ZERO, term->size, 0);
        break;
    }
    return (struct address){slot, 0};
}

// ---- Following pointers ----

// A slot that holds the `size` bytes at the origin, or NO_SLOT.
static unsigned load(struct read_compiler *compiler, struct origin origin, unsigned size) {
    if (!origin.location)
        return compute(compiler, READ_LOAD, origin.at.slot, SLOT_ZERO, size, origin.at.offset);
    const struct part *part = location_part_at(origin.location, origin.at.offset);
    uint64_t within = part ? origin.at.offset - part->offset : 0;
    if (!part || part->size - within < size || part->kind == PART_VECTOR)
        return NO_SLOT;
    if (part->kind == PART_BYTES) {
        uint64_t constant = 0;
        memcpy(&constant, part->bytes + within, size);
        return add(compiler, SLOT_ZERO, constant);
    }
    struct address word = evaluate(compiler, part->term);
    if (part->kind == PART_MEMORY)
        return compute(compiler, READ_LOAD, word.slot, SLOT_ZERO, size, word.offset + within);
    return bits(compiler, slot_of(compiler, word), within * 8, size * 8);
}

static struct address load_address(struct read_compiler *compiler, struct origin origin) {
    return (struct address){load(compiler, origin, 8), 0};
}

static void follow(struct read_compiler *compiler, const struct shape *shape, struct origin origin);

// Sends the shape's own bytes and all that they lead to.
static void send_shape(struct read_compiler *compiler, const struct shape *shape,
                       struct address at) {
    // A large struct leaves half of the budget to its strings.
    uint64_t head = shape->size, half = compiler->capture_max / 2;
    if (shape->follows && head > half && head > 64)
        head = half;
    send_bytes(compiler, at, head);
    follow(compiler, shape, (struct origin){.at = at});
    at.offset += head;
    send_bytes(compiler, at, shape->size - head);
}

// Calls a routine whose arguments are these addresses.
static void call(struct read_compiler *compiler, const struct routine *routine,
                 const struct address *arguments, unsigned count) {
    if (routine_argument(compiler->free_slot, count) > SLOT_COUNT)
        return;
    for (unsigned i = 0; i < count; i++) {
        if (arguments[i].slot == NO_SLOT)
            return;
        ops_move(&compiler->list, routine_argument(compiler->free_slot, i), arguments[i].slot,
                 (int64_t)arguments[i].offset);
    }
    ops_call(&compiler->list, compiler->free_slot, routine);
}

// Whether the code that reads what a shape leads to is worth sharing.
static bool has_routine(const struct shape *holder) {
    const struct shape *shape = holder->target;
    return holder->deep && shape->follows &&
           (shape->field_count || shape->deep || (shape->target && shape->target->follows));
}

// For each element from `at` up to the address in the slot `end`.
static void loop(struct read_compiler *compiler, const struct shape *holder, struct address at,
                 unsigned end) {
    const struct shape *element = holder->target;
    struct address cursor = {add(compiler, at.slot, at.offset), 0};
    if (cursor.slot == NO_SLOT || end == NO_SLOT)
        return;
    struct op_list *list = &compiler->list;
    struct op_label top = ops_label(list), test = ops_label(list), done = ops_label(list);
    ops_jump(list, test);
    ops_place_label(list, top);
    ops_branch(list, READ_JUMP_SPENT, SLOT_ZERO, SLOT_ZERO, done);
    if (has_routine(holder)) {
        call(compiler, routine_sending(compiler->routines, element), &cursor, 1);
    } else {
        if (holder->kind != SHAPE_ARRAY)
            send_bytes(compiler, cursor, element->size);
        follow(compiler, element, (struct origin){.at = cursor});
    }
    ops_move(list, cursor.slot, cursor.slot, (int64_t)element->size);
    ops_place_label(list, test);
    ops_branch(list, READ_JUMP_BELOW, cursor.slot, end, top);
    ops_place_label(list, done);
}

static void follow_array(struct read_compiler *compiler, const struct shape *shape,
                         struct origin origin) {
    if (!origin.location) {
        unsigned end = add(compiler, origin.at.slot, origin.at.offset + shape->size);
        loop(compiler, shape, origin.at, end);
        return;
    }
    for (uint64_t i = 0; i < shape->count && i < MAX_VALUE_OPS; i++)
        follow(compiler, shape->target, origin_plus(origin, i * shape->target->size));
}

// A slot that holds a sequence's number of elements or, for LENGTH_END, the address of its end.
static unsigned load_length(struct read_compiler *compiler, const struct span *span,
                            struct origin origin, struct address first) {
    if (span->length_kind == LENGTH_FIXED)
        return add(compiler, SLOT_ZERO, span->length);
    if (span->length_kind != LENGTH_HEADER)
        return load(compiler, origin_plus(origin, span->length), 8);
    struct origin header = {.at = {first.slot, -span->length}};
    send_bytes(compiler, header.at, 8);
    return load(compiler, header, 8);
}

static void follow_sequence(struct read_compiler *compiler, const struct shape *shape,
                            struct origin origin) {
    const struct shape *element = shape->target;
    uint64_t stride = element ? element->size : 1;
    struct address first = load_address(compiler, origin_plus(origin, shape->span.pointer));
    unsigned length = load_length(compiler, &shape->span, origin, first);
    first.offset = shape->span.header;
    bool ends = shape->span.length_kind == LENGTH_END;
    if (element && element->follows) {
        if (first.slot == NO_SLOT)
            return;
        struct op_label null = skip_if(compiler, READ_JUMP_EQUAL, first.slot, SLOT_ZERO);
        unsigned end =
            ends ? length : compute(compiler, READ_ADD, first.slot, length, stride, first.offset);
        loop(compiler, shape, first, end);
        ops_place_label(&compiler->list, null);
    } else if (ends) {
        unsigned bytes = compute(compiler, READ_SUBTRACT, length, first.slot, 0, 0);
        send(compiler, READ_ARRAY, first, bytes, 1);
    } else {
        send(compiler, READ_ARRAY, first, length, stride);
    }
}

static void follow_libcxx_string(struct read_compiler *compiler, struct origin origin) {
    unsigned on_heap = bits(compiler, load(compiler, origin, 1), 0, 1);
    if (on_heap == NO_SLOT)
        return;
    struct op_label is_inline = skip_if(compiler, READ_JUMP_EQUAL, on_heap, SLOT_ZERO);
    struct address text = load_address(compiler, origin_plus(origin, LIBCXX_STRING_POINTER));
    unsigned length = load(compiler, origin_plus(origin, LIBCXX_STRING_LENGTH), 8);
    send(compiler, READ_ARRAY, text, length, 1);
    ops_place_label(&compiler->list, is_inline);
}

static void follow_case(struct read_compiler *compiler, const struct shape *shape,
                        const struct field *chosen, unsigned tag, struct origin origin) {
    struct op_label skip = ops_label(&compiler->list);
    for (size_t i = 0; shape->discriminant.shape && i < shape->field_count; i++) {
        const struct field *other = &shape->fields[i];
        if (chosen->otherwise == (other == chosen))
            continue;
        unsigned constant =
            other->discriminant ? add(compiler, SLOT_ZERO, other->discriminant) : SLOT_ZERO;
        enum read_code code = chosen->otherwise ? READ_JUMP_EQUAL : READ_JUMP_UNEQUAL;
        ops_branch(&compiler->list, code, tag, constant, skip);
        compiler->free_slot -= constant != SLOT_ZERO;
    }
    follow(compiler, chosen->shape, origin_plus(origin, chosen->offset));
    ops_place_label(&compiler->list, skip);
}

static bool has_room(const struct read_compiler *compiler) {
    return compiler->list.ops.count - compiler->value_start < MAX_VALUE_OPS &&
           compiler->free_slot + SPARE_SLOTS <= SLOT_COUNT;
}

static void follow_variant(struct read_compiler *compiler, const struct shape *shape,
                           struct origin origin) {
    const struct field *field = &shape->discriminant;
    unsigned tag = field->shape
                       ? load(compiler, origin_plus(origin, field->offset), field->shape->size)
                       : SLOT_ZERO;
    if (field->shape && field->shape->bit_count)
        tag = bits(compiler, tag, 0, field->shape->bit_count);
    for (size_t i = 0; tag != NO_SLOT && i < shape->field_count && has_room(compiler); i++)
        if (shape->fields[i].shape && shape->fields[i].shape->follows)
            follow_case(compiler, shape, &shape->fields[i], tag, origin);
}

static void send_likely_string(struct read_compiler *compiler, struct origin header) {
    unsigned most = add(compiler, SLOT_ZERO, GO_STRING_MAX);
    unsigned length = load(compiler, origin_plus(header, 8), 8);
    if (most == NO_SLOT || length == NO_SLOT)
        return;
    struct op_label too_long = skip_if(compiler, READ_JUMP_BELOW, most, length);
    send(compiler, READ_ARRAY, load_address(compiler, header), length, 1);
    ops_place_label(&compiler->list, too_long);
}

static void follow_interface(struct read_compiler *compiler, const struct shape *shape,
                             struct origin origin) {
    struct address table = load_address(compiler, origin);
    if (table.slot == NO_SLOT)
        return;
    struct op_label nil = skip_if(compiler, READ_JUMP_EQUAL, table.slot, SLOT_ZERO);
    if (shape->error || shape->deep) {
        const struct address arguments[] = {table,
                                            load_address(compiler, origin_plus(origin, 8)),
                                            {SLOT_ZERO, shape->pointers},
                                            {SLOT_ZERO, shape->has_methods}};
        call(compiler, routine_for_go_interfaces(compiler->routines), arguments,
             ARRAY_SIZE(arguments));
    } else if (shape->has_methods) {
        send_bytes(compiler, table, GO_ITAB_SIZE);
    } else {
        struct address data = load_address(compiler, origin_plus(origin, 8));
        send_bytes(compiler, data, GO_DATA_SIZE);
        send_likely_string(compiler, (struct origin){.at = data});
    }
    ops_place_label(&compiler->list, nil);
}

static void follow_pointer(struct read_compiler *compiler, const struct shape *shape,
                           struct origin origin) {
    struct address target = load_address(compiler, origin_plus(origin, shape->span.pointer));
    target.offset = shape->span.header;
    if (target.slot == NO_SLOT)
        return;
    if (!has_routine(shape)) {
        send_shape(compiler, shape->target, target);
        return;
    }
    struct op_label null = skip_if(compiler, READ_JUMP_EQUAL, target.slot, SLOT_ZERO);
    call(compiler, routine_sending(compiler->routines, shape->target), &target, 1);
    ops_place_label(&compiler->list, null);
}

// Its slot is NO_SLOT unless the bytes lie together in memory.
static struct address address_of(struct read_compiler *compiler, struct origin origin,
                                 uint64_t size) {
    if (!origin.location)
        return origin.at;
    const struct part *part = location_memory_at(origin.location, origin.at.offset, size);
    if (!part)
        return (struct address){NO_SLOT, 0};
    struct address address = evaluate(compiler, part->term);
    address.offset += origin.at.offset - part->offset;
    return address;
}

static void follow_container(struct read_compiler *compiler, const struct shape *shape,
                             struct origin origin) {
    struct address address = container_is_pointer(shape->container)
                                 ? load_address(compiler, origin)
                                 : address_of(compiler, origin, shape->size);
    call(compiler, routine_walking(compiler->routines, shape), &address, 1);
}

static void follow_trait_object(struct read_compiler *compiler, const struct shape *shape,
                                struct origin origin) {
    struct address data = load_address(compiler, origin_plus(origin, shape->span.pointer));
    if (shape->vtable_first)
        send_bytes(compiler, data, 8);
    const struct address arguments[] = {
        data, load_address(compiler, shape->vtable_first ? (struct origin){.at = data}
                                                         : origin_plus(origin, shape->vtable))};
    call(compiler, routine_dispatching(compiler->routines, shape->implementers), arguments,
         ARRAY_SIZE(arguments));
}

// Sends what the shape leads to, but not its own bytes.
static void follow(struct read_compiler *compiler, const struct shape *shape,
                   struct origin origin) {
    if (!shape->follows || !has_room(compiler))
        return;
    unsigned first_free = compiler->free_slot;
    switch (shape->kind) {
    case SHAPE_C_STRING:
        send(compiler, READ_STRING, load_address(compiler, origin), SLOT_ZERO, 0);
        break;
    case SHAPE_POINTER:
        follow_pointer(compiler, shape, origin);
        break;
    case SHAPE_ARRAY:
        follow_array(compiler, shape, origin);
        break;
    case SHAPE_SEQUENCE:
        follow_sequence(compiler, shape, origin);
        break;
    case SHAPE_LIBCXX_STRING:
        follow_libcxx_string(compiler, origin);
        break;
    case SHAPE_VARIANT:
        follow_variant(compiler, shape, origin);
        break;
    case SHAPE_GO_INTERFACE:
        follow_interface(compiler, shape, origin);
        break;
    case SHAPE_CONTAINER:
        follow_container(compiler, shape, origin);
        break;
    case SHAPE_TRAIT_OBJECT:
        follow_trait_object(compiler, shape, origin);
        break;
    default:
        for (size_t i = 0; i < shape->field_count; i++)
            follow(compiler, shape->fields[i].shape, origin_plus(origin, shape->fields[i].offset));
    }
    compiler->free_slot = first_free;
}

void reads_add_shape(struct routine_maker *routines, struct op_list *list,
                     const struct shape *shape, uint8_t address, uint8_t first_free, bool sent) {
    struct read_compiler compiler = {.capture_max = routines->capture_max,
                                     .list = *list,
                                     .free_slot = first_free,
                                     .value_start = list->ops.count,
                                     .routines = routines};
    if (sent)
        follow(&compiler, shape, (struct origin){.at = {address, 0}});
    else
        send_shape(&compiler, shape, (struct address){address, 0});
    *list = compiler.list;
}

// ---- Values ----

static bool loops(const struct shape *shape, unsigned *visits) {
    if (!shape || !shape->follows)
        return false;
    if (++*visits > MAX_VALUE_OPS || shape->deep || shape->error ||
        (shape->kind != SHAPE_POINTER && shape->target && shape->target->follows))
        return true;
    for (size_t i = 0; i < shape->field_count; i++)
        if (loops(shape->fields[i].shape, visits))
            return true;
    return loops(shape->target, visits);
}

static bool value_loops(const struct value *value) {
    unsigned visits = 0;
    return loops(value->shape, &visits);
}

static bool is_aggregate(const struct shape *shape) {
    return shape->kind == SHAPE_CHAR_ARRAY || shape->kind == SHAPE_ARRAY ||
           shape->kind == SHAPE_RECORD || shape->kind == SHAPE_TUPLE ||
           shape->kind == SHAPE_VARIANT;
}

// The bytes that are sent only to find a value's contents, which --capture-max does not count.
static uint64_t overhead(const struct value *value) {
    const struct shape *shape = value->shape;
    uint64_t bytes = 0;
    for (size_t i = 0; i < value->location.count; i++) {
        const struct part *part = &value->location.parts[i];
        bytes += term_cost(part->term);
        if (part->kind == PART_MEMORY && !is_aggregate(shape))
            bytes += part_size_within(part, shape);
    }
    if (shape->kind == SHAPE_POINTER && !is_aggregate(shape->target))
        bytes += shape->target->size;
    const struct shape *shown = shape->kind == SHAPE_POINTER ? shape->target : shape;
    if (shown->kind == SHAPE_SEQUENCE && shown->span.length_kind == LENGTH_HEADER)
        bytes += 8;
    return bytes;
}

// Returns whether the budget that earlier values left will do.
static bool set_budget(struct read_compiler *compiler, const struct value *value) {
    const struct shape *shape = value->shape;
    uint64_t budget = compiler->capture_max + overhead(value);
    bool fixed = !shape->follows && shape->size <= compiler->capture_max;
    uint64_t most = fixed ? overhead(value) + shape->size : budget;
    bool enough = fixed ? most <= compiler->budget_left : budget == compiler->budget_left;
    if (!enough) {
        ops_budget(&compiler->list, budget);
        compiler->budget_left = budget;
    }
    compiler->budget_left -= MIN(most, compiler->budget_left);
    return enough;
}

// Makes one read of two that are neighbours, as arguments on the stack are.
static void join_last_reads(struct read_compiler *compiler) {
    struct read_op *last = &VEC_LAST(&compiler->list.ops), *before = last - 1;
    uint64_t gap = (uint64_t)last->immediate - before->immediate - before->size;
    if (before->code != READ_BYTES || last->code != READ_BYTES || before->a != last->a ||
        last->a >= CPU_REGISTER_COUNT || gap >= 8 || gap > compiler->budget_left)
        return;
    before->size += gap + last->size;
    compiler->budget_left -= gap;
    compiler->list.ops.count--;
}

static void send_value(struct read_compiler *compiler, const struct value *value) {
    const struct value_location *location = &value->location;
    const struct shape *shape = value->shape;
    if (location_is_memory(location)) {
        send_shape(compiler, shape, evaluate(compiler, location->parts[0].term));
        return;
    }
    for (size_t i = 0; i < location->count; i++) {
        const struct part *part = &location->parts[i];
        unsigned first_free = compiler->free_slot;
        // A word that is followed is evaluated then.
        if (part->kind == PART_MEMORY)
            send_bytes(compiler, evaluate(compiler, part->term), part_size_within(part, shape));
        else if (term_cost(part->term) && (!shape->follows || is_aggregate(shape)))
            evaluate(compiler, part->term);
        compiler->free_slot = first_free;
    }
    follow(compiler, shape, (struct origin){.location = location});
}

static void send_value_if_wanted(struct read_compiler *compiler, const struct value *value) {
    unsigned first_free = compiler->free_slot;
    unsigned wanted = evaluate_to_slot(compiler, value->condition);
    if (wanted == NO_SLOT)
        return;
    struct op_label unwanted = skip_if(compiler, READ_JUMP_EQUAL, wanted, SLOT_ZERO);
    compiler->free_slot = first_free;
    send_value(compiler, value);
    ops_place_label(&compiler->list, unwanted);
}

// A copy whose shape leads to all that an error's text needs, and then to the rest.
static const struct value *with_error(struct shaper *shaper, const struct value *value) {
    const struct field both[] = {{.shape = value->error}, {.shape = value->shape}};
    struct value copy = *value;
    copy.shape =
        shape_make(shaper, (struct shape){SHAPE_TUPLE, .size = value->shape->size,
                                          .fields = arena_copy(shaper->arena, both, sizeof both),
                                          .field_count = ARRAY_SIZE(both)});
    return arena_copy(shaper->arena, &copy, sizeof copy);
}

static void compile_value(struct read_compiler *compiler, const struct value *value,
                          uint64_t steps) {
    if (!value_reads_memory(value))
        return;
    if (value->error && value->error != value->shape && value->error->follows)
        value = with_error(compiler->routines->shaper, value);
    compiler->free_slot = SLOT_SCRATCH;
    bool same_budget = set_budget(compiler, value);
    compiler->value_start = compiler->list.ops.count;
    if (value_loops(value))
        ops_add(&compiler->list, (struct read_op){READ_STEPS, .size = steps});
    if (value->condition)
        send_value_if_wanted(compiler, value);
    else
        send_value(compiler, value);
    if (same_budget && compiler->value_start &&
        compiler->list.ops.count == compiler->value_start + 1)
        join_last_reads(compiler);
}

static void keep_words(struct read_compiler *compiler, const struct kept_words *kept) {
    for (uint32_t i = 0; i < kept->count; i++) {
        unsigned slot = evaluate_to_slot(compiler, kept->terms[i]);
        ops_add(&compiler->list,
                (struct read_op){READ_KEEP, .a = slot == NO_SLOT ? SLOT_ZERO : slot,
                                 .size = kept->first_number + i});
        compiler->budget_left -= MIN(term_cost(kept->terms[i]), compiler->budget_left);
        compiler->free_slot = SLOT_SCRATCH;
    }
}

static void forget_words(struct read_compiler *compiler, const struct kept_words *kept) {
    for (uint32_t i = 0; i < kept->count; i++)
        ops_add(&compiler->list, (struct read_op){READ_FORGET, .size = kept->first_number + i});
}

// What the loops of each value may run. The rest is for the list's other operations and for pages.
static uint64_t share_of_steps(const struct shaper *shaper, uint64_t capture_max,
                               unsigned looping) {
    uint64_t share = READ_LOOP_STEPS / MAX(looping, 1),
             most = READ_MAX_STEPS * 3 / 4 / MAX(looping, 1);
    return shaper->depth > 1 ? MAX(share, MIN(capture_max * DEEP_STEPS_PER_BYTE, most)) : share;
}

const struct capture *reads_compile(struct shaper *shaper, const struct capture_layout *layout,
                                    uint64_t capture_max) {
    struct arena *arena = shaper->arena;
    struct routine_maker routines = {shaper, capture_max, .go = layout->list->go};
    const struct value_list *list = layout->list;
    struct read_compiler compiler = {layout, capture_max, .budget_left = FIRST_BUDGET,
                                     .free_slot = SLOT_SCRATCH, .routines = &routines};
    keep_words(&compiler, &list->keeps);
    unsigned looping = 0;
    for (size_t i = 0; i < value_list_sent_count(list); i++)
        looping += value_loops(value_list_sent(list, i));
    for (size_t i = 0; i < value_list_sent_count(list); i++)
        compile_value(&compiler, value_list_sent(list, i),
                      share_of_steps(shaper, capture_max, looping));
    // A poll begins with a jump through a table, which is probed as an exit and is none.
    if (!list->poll)
        forget_words(&compiler, &list->recalls);
    op_list_resolve(&compiler.list);
    routine_maker_finish(&routines);

    struct register_set registers = value_list_registers(list);
    struct capture *capture = ARENA_NEW(arena, struct capture);
    *capture = (struct capture){
        .register_count = layout_register_count(layout, registers.general),
        .vectors = registers.vector || registers.float_stack,
        .ops = ARENA_ITEMS(arena, &compiler.list.ops),
        .op_count = compiler.list.ops.count,
        .layout = arena_copy(arena, layout, sizeof *layout),
    };
    op_list_deinit(&compiler.list);
    return capture;
}
