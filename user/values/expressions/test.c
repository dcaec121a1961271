#include "values/expressions/test.h"

#include "base/order.h"
#include "values/walks.h"

// A text with no known length is taken to end at most this far on. Long before that, the list has
// used up its steps, and the call is kept.
static const uint64_t longest_text = 1ULL << 32;

enum {
    MAX_KEPT_LOOKUPS = 4,
    // What a lookup needs besides: three to compare a text, and two for a key that is kept apart.
    LOOKUP_SLOTS = WALK_SLOTS + 6,
};

// ---- Registers ----

static void add_term(const struct term *term, struct register_set *registers) {
    struct part part = {PART_WORD, .size = 8, .term = term};
    location_add_registers(&(struct value_location){.parts = &part, .count = 1}, registers);
    registers->memory |= term_cost(term) > 0;
}

static void gather_registers(const struct test *test, struct register_set *registers) {
    if (!test)
        return;
    gather_registers(test->left, registers);
    gather_registers(test->right, registers);
    add_term(test->a, registers);
    add_term(test->b, registers);
    registers->memory |= test->kind == TEST_TEXT;
    for (size_t i = 0; test->kind == TEST_FLOATS && i < 2; i++) {
        struct part part = {PART_VECTOR, .size = 8, .at = test->vector_at[i]};
        if (!(i ? test->b : test->a))
            location_add_registers(&(struct value_location){.parts = &part, .count = 1}, registers);
    }
}

void test_add_registers(const struct test *test, struct register_set *registers) {
    struct register_set own = {0};
    gather_registers(test, &own);
    registers->general |= own.general;
    registers->spare &= ~own.general;
    registers->vector |= own.vector;
    registers->memory |= own.memory;
}

// ---- Terms ----

struct test_compiler {
    struct op_list *list;
    const struct capture_layout *layout;
    struct op_label unreadable; // where to go when something can't be read,
    struct op_label absent;     // and when a guard fails
    bool out_of_slots;
    struct walk_entry entry; // within a lookup

    // The lookups whose results the comparison in hand keeps in slots.
    struct {
        const struct lookup *lookup;
        uint8_t slot;
    } found[MAX_KEPT_LOOKUPS];
    size_t found_count;
};

// A slot plus a constant.
struct sum {
    uint8_t slot;
    uint64_t offset;
};

// The functions below may overwrite the slot `to` and all those after it.
static uint8_t slot_after(struct test_compiler *compiler, uint8_t slot) {
    compiler->out_of_slots |= slot + 1 == SLOT_COUNT;
    return MIN(slot + 1, SLOT_COUNT - 1);
}

static struct sum compute(struct test_compiler *compiler, struct read_op op) {
    ops_add(compiler->list, op);
    return (struct sum){op.to, 0};
}

// For the operations that skip the next one unless they fail.
static struct sum attempt(struct test_compiler *compiler, struct read_op op) {
    ops_add(compiler->list, op);
    ops_jump(compiler->list, compiler->unreadable);
    return (struct sum){op.to, 0};
}

static struct sum give_up(struct test_compiler *compiler) {
    ops_jump(compiler->list, compiler->unreadable);
    return (struct sum){SLOT_ZERO, 0};
}

static uint8_t in_slot(struct test_compiler *compiler, struct sum sum, uint8_t to) {
    if (!sum.offset)
        return sum.slot;
    ops_move(compiler->list, to, sum.slot, (int64_t)sum.offset);
    return to;
}

static struct sum evaluate(struct test_compiler *compiler, const struct term *term, uint8_t to);

static uint8_t evaluate_to_slot(struct test_compiler *compiler, const struct term *term,
                                uint8_t to) {
    return in_slot(compiler, evaluate(compiler, term, to), to);
}

static struct sum read_register(struct test_compiler *compiler, const struct term *term) {
    const struct register_view *view = &compiler->layout->view;
    uint8_t holder = view->holder[term->reg];
    if (holder == HOLDER_CONSTANT)
        return (struct sum){SLOT_ZERO, term->addend + view->constant[term->reg]};
    if (holder == CPU_NO_REGISTER)
        return give_up(compiler);
    return (struct sum){holder, term->addend + (term->reg == CPU_SP ? view->stack_offset : 0)};
}

static struct sum take_bits(struct test_compiler *compiler, const struct term *term, uint8_t to) {
    uint8_t slot = evaluate_to_slot(compiler, term->a, to);
    if (term->addend || !term->is_signed)
        slot = compute(compiler, (struct read_op){READ_BITS, to, slot, SLOT_ZERO, term->addend,
                                                  (int64_t)low_bits(term->size)})
                   .slot;
    return term->is_signed
               ? compute(compiler, (struct read_op){READ_SIGN_EXTEND, to, slot, .size = term->size})
               : (struct sum){slot, 0};
}

static struct sum combine(struct test_compiler *compiler, enum read_code code,
                          const struct term *term, uint8_t to) {
    uint8_t a = evaluate_to_slot(compiler, term->a, to);
    uint8_t b = evaluate_to_slot(compiler, term->b, slot_after(compiler, to));
    ops_add(compiler->list, (struct read_op){code, to, a, b, term->size, 0});
    return (struct sum){to, term->addend};
}

static void compile(struct test_compiler *compiler, const struct test *test, uint8_t to,
                    struct op_label no);

struct search {
    struct test_compiler *compiler;
    const struct lookup *lookup;
    uint8_t result;
    struct op_label found;
};

static void try_entry(void *context, const struct walk_entry *entry) {
    const struct search *search = context;
    struct test_compiler inner = *search->compiler;
    struct op_label next = ops_label(inner.list);
    inner.entry = *entry;
    compile(&inner, search->lookup->matches, entry->first_free, next);
    ops_move(inner.list, search->result,
             search->lookup->container.value ? entry->value : entry->key, 0);
    ops_jump(inner.list, search->found);
    ops_place_label(inner.list, next);
    search->compiler->out_of_slots |= inner.out_of_slots;
}

static struct sum look_up(struct test_compiler *compiler, const struct term *term, uint8_t to) {
    for (size_t i = 0; i < compiler->found_count; i++)
        if (compiler->found[i].lookup == term->lookup)
            return (struct sum){compiler->found[i].slot, 0};
    compiler->out_of_slots |= to + LOOKUP_SLOTS >= SLOT_COUNT;
    if (compiler->out_of_slots)
        return give_up(compiler);
    struct op_list *list = compiler->list;
    struct search search = {compiler, term->lookup, to, ops_label(list)};
    uint8_t address = evaluate_to_slot(compiler, term->a, to);
    // A walk takes memory that it can't read for an empty container, as a nil map of Go is.
    enum container_kind kind = term->lookup->container.kind;
    if (kind == CONTAINER_GO_BUCKETS || kind == CONTAINER_GO_SWISS)
        ops_jump_if(list, address, 0, compiler->absent);
    attempt(compiler, (struct read_op){READ_FETCH, to + 1, address, .size = 1});
    ops_add(list, (struct read_op){READ_STEPS, .size = READ_LOOP_STEPS});
    walk_container(&(struct walk_request){list, &term->lookup->container, address, to + 1,
                                          compiler->unreadable, try_entry, .context = &search});
    ops_jump(list, compiler->absent);
    ops_place_label(list, search.found);
    return (struct sum){to, 0};
}

// A comparison may use what a lookup finds several times, so it is done first, and once. Returns
// the first slot that is still free.
static uint8_t look_up_first(struct test_compiler *compiler, const struct term *term, uint8_t to) {
    if (!term)
        return to;
    to = look_up_first(compiler, term->b, look_up_first(compiler, term->a, to));
    if (!term->lookup || compiler->found_count == MAX_KEPT_LOOKUPS ||
        look_up(compiler, term, to).slot != to)
        return to;
    compiler->found[compiler->found_count].lookup = term->lookup;
    compiler->found[compiler->found_count++].slot = to;
    return slot_after(compiler, to);
}

static struct sum evaluate(struct test_compiler *compiler, const struct term *term, uint8_t to) {
    struct sum a;
    switch (term->kind) {
    case TERM_CONSTANT:
        return (struct sum){SLOT_ZERO, term->addend};
    case TERM_REGISTER:
        return read_register(compiler, term);
    case TERM_STATIC:
        return compiler->layout->address
                   ? (struct sum){CPU_PC, term->addend - compiler->layout->address}
                   : give_up(compiler);
    case TERM_THREAD:
        ops_add(compiler->list, (struct read_op){READ_THREAD_POINTER, .to = to, .size = 1});
        return (struct sum){to, term->addend};
    case TERM_LOAD:
        a = evaluate(compiler, term->a, to);
        return attempt(compiler, (struct read_op){READ_FETCH, to, a.slot, SLOT_ZERO, term->size,
                                                  (int64_t)a.offset});
    case TERM_ADD:
        if (term->b)
            return combine(compiler, READ_ADD, term, to);
        a = evaluate(compiler, term->a, to);
        return (struct sum){a.slot, a.offset + term->addend};
    case TERM_SUBTRACT:
        return combine(compiler, READ_SUBTRACT, term, to);
    case TERM_AND:
        return combine(compiler, READ_AND, term, to);
    case TERM_BELOW:
        return combine(compiler, READ_BELOW, term, to);
    case TERM_MULTIPLY:
        return combine(compiler, READ_MULTIPLY, term, to);
    case TERM_LOOKUP:
        return look_up(compiler, term, to);
    case TERM_ENTRY:
        return (struct sum){term->size ? compiler->entry.index : compiler->entry.key, 0};
    case TERM_BITS:
        return take_bits(compiler, term, to);
    case TERM_GUARD:
        ops_branch(compiler->list, READ_JUMP_EQUAL, evaluate_to_slot(compiler, term->b, to),
                   SLOT_ZERO, compiler->absent);
        return evaluate(compiler, term->a, to);
    default: // the rest are of exits
        return give_up(compiler);
    }
}

// ---- Numbers ----

// From here on, a test goes on with the next operation if it holds, and else jumps to `no`.

static void jump_unless(struct test_compiler *compiler, enum comparison comparison, uint8_t a,
                        uint8_t b, struct op_label no) {
    struct op_list *list = compiler->list;
    if (comparison == COMPARE_EQUAL) {
        ops_branch(list, READ_JUMP_UNEQUAL, a, b, no);
        return;
    }
    bool less = comparison == COMPARE_LESS || comparison == COMPARE_LESS_OR_EQUAL;
    ops_branch(list, READ_JUMP_BELOW, less ? b : a, less ? a : b, no);
    if (comparison == COMPARE_LESS || comparison == COMPARE_GREATER)
        ops_branch(list, READ_JUMP_EQUAL, a, b, no);
}

// The machine compares without sign. Adding this to two signed numbers keeps their order.
static const uint64_t sign_bias = 1ULL << 63;

static void compare_integers(struct test_compiler *compiler, const struct test *test, uint8_t to,
                             struct op_label no) {
    uint8_t slots[2] = {to, slot_after(compiler, to)};
    for (size_t i = 0; i < 2; i++) {
        struct sum sum = evaluate(compiler, i ? test->b : test->a, slots[i]);
        sum.offset += test->is_signed && test->comparison != COMPARE_EQUAL ? sign_bias : 0;
        slots[i] = in_slot(compiler, sum, slots[i]);
    }
    jump_unless(compiler, test->comparison, slots[0], slots[1], no);
}

// Gives `to` a number that is in the same order as the float. No comparison holds for a NaN.
static void rank_float(struct test_compiler *compiler, const struct test *test, size_t side,
                       uint8_t to, struct op_label no) {
    struct op_list *list = compiler->list;
    const struct term *term = side ? test->b : test->a;
    uint8_t bits = term ? evaluate_to_slot(compiler, term, to)
                        : attempt(compiler, (struct read_op){READ_VECTOR, to,
                                                             .immediate = test->vector_at[side]})
                              .slot;
    unsigned sign_bit = 8 * test->size - 1;
    uint8_t sign = slot_after(compiler, to), infinity = slot_after(compiler, sign);
    ops_add(list, (struct read_op){READ_BITS, sign, bits, SLOT_ZERO, sign_bit, 1});
    ops_add(list, (struct read_op){READ_BITS, to, bits, SLOT_ZERO, 0, (int64_t)low_bits(sign_bit)});
    ops_move(list, infinity, SLOT_ZERO, test->size == 4 ? 0xffLL << 23 : 0x7ffLL << 52);
    ops_branch(list, READ_JUMP_BELOW, infinity, to, no);
    struct op_label positive = ops_label(list);
    ops_jump_if(list, sign, 0, positive);
    ops_subtract(list, to, SLOT_ZERO, to);
    ops_place_label(list, positive);
    ops_move(list, to, to, (int64_t)sign_bias);
}

static void compare_floats(struct test_compiler *compiler, const struct test *test, uint8_t to,
                           struct op_label no) {
    uint8_t other = slot_after(compiler, to);
    rank_float(compiler, test, 0, to, no);
    rank_float(compiler, test, 1, other, no);
    jump_unless(compiler, test->comparison, to, other, no);
}

// ---- Text ----

// The slots of a text's first byte and of the address after its last, and one to work in.
struct text_slots {
    uint8_t start, end, spare;
};

static void scan(struct test_compiler *compiler, uint8_t cursor, uint8_t end, char byte) {
    attempt(compiler, (struct read_op){READ_SCAN, cursor, SLOT_ZERO, end, 0, (unsigned char)byte});
}

// Of a text that ends at a NUL, only as much is looked at as can matter.
static void find_text(struct test_compiler *compiler, const struct test *test,
                      struct text_slots text) {
    struct op_list *list = compiler->list;
    struct sum start = evaluate(compiler, test->a, text.start);
    if (start.slot != text.start || start.offset)
        ops_move(list, text.start, start.slot, (int64_t)start.offset);
    if (!test->ends_at_nul) {
        ops_sum(list, text.end, text.start, evaluate_to_slot(compiler, test->b, text.end), 1);
        return;
    }
    uint64_t most = test->any_before ? longest_text : test->literal.length + !test->any_after;
    ops_move(list, text.spare, text.start, (int64_t)(test->b ? MIN(most, test->b->addend) : most));
    ops_branch(list, READ_JUMP_BELOW, text.spare, text.start, compiler->unreadable);
    ops_move(list, text.end, text.start, 0);
    scan(compiler, text.end, text.spare, 0);
}

static void jump_unless_literal_at(struct test_compiler *compiler, struct slice literal,
                                   struct text_slots text, struct op_label no) {
    for (size_t at = 0; at < literal.length; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        size_t size = MIN(literal.length - at, sizeof word);
        memcpy(&word, literal.data + at, size);
        attempt(compiler,
                (struct read_op){READ_FETCH, text.spare, text.start, SLOT_ZERO, size, (int64_t)at});
        ops_jump_unless(compiler->list, text.spare, word, no);
    }
}

// `end` is the last place at which the literal could start.
static void search_text(struct test_compiler *compiler, struct slice literal,
                        struct text_slots text, struct op_label no) {
    struct op_list *list = compiler->list;
    struct op_label next = ops_label(list), look = ops_label(list);
    ops_move(list, text.end, text.end, 1);
    ops_jump(list, look);
    ops_place_label(list, next);
    ops_move(list, text.start, text.start, 1);
    ops_place_label(list, look);
    scan(compiler, text.start, text.end, literal.data[0]);
    ops_branch(list, READ_JUMP_EQUAL, text.start, text.end, no);
    jump_unless_literal_at(compiler, literal, text, next);
}

static void compare_text(struct test_compiler *compiler, const struct test *test, uint8_t to,
                         struct op_label no) {
    struct op_list *list = compiler->list;
    struct text_slots text = {.start = to, .end = slot_after(compiler, to)};
    text.spare = slot_after(compiler, text.end);
    find_text(compiler, test, text);
    int64_t length = (int64_t)test->literal.length;
    bool whole = !test->any_before && !test->any_after;
    ops_move(list, text.spare, text.start, length);
    ops_branch(list, whole ? READ_JUMP_UNEQUAL : READ_JUMP_BELOW, text.end, text.spare, no);
    if (test->any_before)
        ops_move(list, test->any_after ? text.end : text.start, text.end, -length);
    if (test->any_before && test->any_after && length)
        search_text(compiler, test->literal, text, no);
    else
        jump_unless_literal_at(compiler, test->literal, text, no);
}

// ---- Tests ----

static void compile(struct test_compiler *compiler, const struct test *test, uint8_t to,
                    struct op_label no) {
    struct op_list *list = compiler->list;
    struct op_label otherwise = ops_label(list), yes = ops_label(list);
    size_t found_before = compiler->found_count;
    compiler->absent = no;
    to = look_up_first(compiler, test->b, look_up_first(compiler, test->a, to));
    switch (test->kind) {
    case TEST_UNREADABLE:
        give_up(compiler);
        break;
    case TEST_PRESENT:
        evaluate(compiler, test->a, to);
        break;
    case TEST_INTEGERS:
        compare_integers(compiler, test, to, no);
        break;
    case TEST_FLOATS:
        compare_floats(compiler, test, to, no);
        break;
    case TEST_TEXT:
        compare_text(compiler, test, to, no);
        break;
    case TEST_NOT:
        compile(compiler, test->left, to, yes);
        ops_jump(list, no);
        break;
    case TEST_AND:
        compile(compiler, test->left, to, no);
        compile(compiler, test->right, to, no);
        break;
    case TEST_OR:
        compile(compiler, test->left, to, otherwise);
        ops_jump(list, yes);
        ops_place_label(list, otherwise);
        compile(compiler, test->right, to, no);
        break;
    }
    ops_place_label(list, yes);
    compiler->found_count = found_before;
}

bool test_compile(const struct test *test, const struct capture_layout *layout,
                  struct op_list *list) {
    struct op_label keep = ops_label(list), reject = ops_label(list);
    struct test_compiler compiler = {list, layout, .unreadable = keep};
    compile(&compiler, test, OPS_FIRST_FREE_SLOT, reject);
    ops_jump(list, keep);
    ops_place_label(list, reject);
    ops_move(list, SLOT_TARGET, SLOT_ZERO, 1);
    ops_place_label(list, keep);
    return !compiler.out_of_slots;
}

bool lookup_compile(const struct term *term, const struct capture_layout *layout, unsigned to,
                    struct op_list *list) {
    if (to + LOOKUP_SLOTS >= SLOT_COUNT)
        return false;
    struct op_label send = ops_label(list), done = ops_label(list);
    struct test_compiler compiler = {list, layout, ops_label(list), .absent = ops_label(list)};
    uint8_t id = to + 1;
    look_up(&compiler, term, to);
    ops_jump(list, compiler.out_of_slots ? compiler.unreadable : send);
    ops_place_label(list, compiler.unreadable);
    ops_move(list, to, SLOT_ZERO, 0);
    ops_jump(list, done);
    ops_place_label(list, compiler.absent);
    ops_move(list, to, SLOT_ZERO, 0);
    ops_place_label(list, send);
    ops_move(list, id, SLOT_ZERO, (int64_t)term->lookup->id);
    ops_add(list, (struct read_op){READ_ENTRY, .to = SLOT_ZERO, .a = id, .b = to});
    ops_place_label(list, done);
    return true;
}
