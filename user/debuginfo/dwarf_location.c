#include "debuginfo/dwarf_location.h"

#include <gelf.h>

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/order.h"
#include "base/text.h"

enum {
    MAX_STACK = 8,
    MAX_HOMES = 8,
    MAX_CONSTANT_SIZE = 4096,
    // View 0 is the function's own row. What begins after this one is a statement's doing.
    FIRST_STATEMENT_VIEW = 1,
};

enum base {
    BASE_NONE,
    BASE_REGISTER,
    BASE_CFA,
    BASE_FRAME, // a frame that is yet to be made
    BASE_FILE,
};

// A value on the expression stack: base plus offset, or the word in memory there.
struct term {
    enum base base;
    unsigned reg;
    uint64_t offset;
    bool loaded;
};

struct evaluation {
    const struct location_context *context;
    Dwarf_Attribute *attribute;
    bool listed;
    struct term stack[MAX_STACK];
    size_t depth;
};

struct expression {
    Dwarf_Op *ops;
    size_t count;
};

typedef VEC(struct piece) piece_list;

static bool names_register(const Dwarf_Op *op, unsigned *reg) {
    *reg = op->atom == DW_OP_regx ? op->number : (unsigned)op->atom - DW_OP_reg0;
    return op->atom == DW_OP_regx || (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31);
}

static bool adds_to_register(const Dwarf_Op *op, unsigned *reg, uint64_t *offset) {
    *reg = op->atom == DW_OP_bregx ? op->number : (unsigned)op->atom - DW_OP_breg0;
    *offset = op->atom == DW_OP_bregx ? op->number2 : op->number;
    return op->atom == DW_OP_bregx || (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31);
}

static bool push(struct evaluation *evaluation, struct term term) {
    if (evaluation->depth == MAX_STACK)
        return false;
    evaluation->stack[evaluation->depth++] = term;
    return true;
}

// Only gcc's lists follow the stack pointer through the prologue. All else that is relative to it,
// or to the frame pointer, means their values afterwards.
static bool push_register(struct evaluation *evaluation, unsigned reg, uint64_t offset) {
    const struct location_context *context = evaluation->context;
    bool exact = evaluation->listed && context->compiler == COMPILER_GCC;
    if (context->at_entry && !exact && (reg == DWARF_FP || reg == DWARF_SP))
        return push(evaluation, (struct term){.base = BASE_FRAME});
    return push(evaluation, (struct term){BASE_REGISTER, reg, .offset = offset});
}

static bool push_cfa(struct evaluation *evaluation, uint64_t offset) {
    const struct location_context *context = evaluation->context;
    if (context->at_entry || context->keeps_cfa)
        return push(evaluation, (struct term){BASE_CFA, .offset = offset});
    unsigned reg;
    uint64_t above;
    return context->cfa && adds_to_register(context->cfa, &reg, &above) &&
           push_register(evaluation, reg, above + offset);
}

// Go writes expressions in the block form of DWARF 3, which libdw refuses in a later unit. A short
// block has the same bytes as an exprloc.
static bool location_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute) {
    Dwarf_Block block;
    if (!dwarf_attr(die, name, attribute))
        return false;
    if (attribute->form == DW_FORM_block1 && dwarf_formblock(attribute, &block) == 0 &&
        block.length < 0x80)
        attribute->form = DW_FORM_exprloc;
    return true;
}

static bool push_frame_base(struct evaluation *evaluation, uint64_t offset) {
    const struct location_context *context = evaluation->context;
    Dwarf_Die function = context->function;
    Dwarf_Attribute attribute;
    struct expression base;
    if (!location_attribute(&function, DW_AT_frame_base, &attribute) ||
        dwarf_getlocation_addr(&attribute, context->address, &base.ops, &base.count, 1) != 1 ||
        base.count != 1)
        return false;
    if (base.ops->atom == DW_OP_call_frame_cfa)
        return push_cfa(evaluation, offset);
    if (context->at_entry)
        return push(evaluation, (struct term){.base = BASE_FRAME});
    unsigned reg;
    uint64_t above = 0;
    return (names_register(base.ops, &reg) || adds_to_register(base.ops, &reg, &above)) &&
           push_register(evaluation, reg, above + offset);
}

static bool push_indexed_address(struct evaluation *evaluation, const Dwarf_Op *op) {
    Dwarf_Attribute entry;
    struct term term = {.base = BASE_FILE};
    return dwarf_getlocation_attr(evaluation->attribute, op, &entry) == 0 &&
           dwarf_formaddr(&entry, &term.offset) == 0 && term.offset && push(evaluation, term);
}

static bool push_typed_constant(struct evaluation *evaluation, const Dwarf_Op *op) {
    Dwarf_Attribute constant;
    Dwarf_Block block;
    struct term term = {.base = BASE_NONE};
    if (dwarf_getlocation_attr(evaluation->attribute, op, &constant) != 0 ||
        dwarf_formblock(&constant, &block) != 0 || block.length > sizeof term.offset)
        return false;
    memcpy(&term.offset, block.data, block.length);
    return push(evaluation, term);
}

static bool push_entry_value(struct evaluation *evaluation, const Dwarf_Op *op) {
    Dwarf_Attribute block;
    struct expression inner;
    unsigned reg;
    return evaluation->context->at_entry &&
           dwarf_getlocation_attr(evaluation->attribute, op, &block) == 0 &&
           dwarf_getlocation(&block, &inner.ops, &inner.count) == 0 && inner.count == 1 &&
           names_register(inner.ops, &reg) && push_register(evaluation, reg, 0);
}

static struct term *top(struct evaluation *evaluation) {
    struct term *term = evaluation->depth ? &evaluation->stack[evaluation->depth - 1] : NULL;
    return term && !term->loaded ? term : NULL;
}

static bool add(struct evaluation *evaluation, uint64_t amount) {
    struct term *term = top(evaluation);
    if (term)
        term->offset += amount;
    return term != NULL;
}

static bool add_top(struct evaluation *evaluation, bool negate) {
    struct term *term = top(evaluation);
    if (!term || term->base != BASE_NONE)
        return false;
    evaluation->depth--;
    return add(evaluation, negate ? -term->offset : term->offset);
}

static bool load_top(struct evaluation *evaluation) {
    struct term *term = top(evaluation);
    if (term)
        term->loaded = true;
    return term != NULL;
}

// False for an operation whose result is no term.
static bool step(struct evaluation *evaluation, const Dwarf_Op *op) {
    unsigned reg;
    uint64_t offset;
    if (adds_to_register(op, &reg, &offset))
        return push_register(evaluation, reg, offset);
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(evaluation, (struct term){.offset = op->atom - DW_OP_lit0});
    case DW_OP_const1u ... DW_OP_consts:
        return push(evaluation, (struct term){.offset = op->number});
    case DW_OP_addr: // 0 if the linker discarded it
        return op->number && push(evaluation, (struct term){BASE_FILE, .offset = op->number});
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return push_indexed_address(evaluation, op);
    case DW_OP_fbreg:
        return push_frame_base(evaluation, op->number);
    case DW_OP_call_frame_cfa:
        return push_cfa(evaluation, 0);
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return push_entry_value(evaluation, op);
    case DW_OP_plus_uconst:
        return add(evaluation, op->number);
    case DW_OP_plus:
    case DW_OP_minus:
        return add_top(evaluation, op->atom == DW_OP_minus);
    case DW_OP_deref:
        return load_top(evaluation);
    default:
        return op->atom == DW_OP_nop;
    }
}

static struct piece constant_piece(struct arena *arena, const void *bytes, size_t length,
                                   uint64_t size) {
    if (length < size || size > MAX_CONSTANT_SIZE)
        return (struct piece){.kind = PIECE_MISSING};
    return (struct piece){.kind = PIECE_CONSTANT, .bytes = arena_copy(arena, bytes, size)};
}

static struct piece memory_piece(struct term address) {
    struct piece piece = {
        .reg = address.reg, .offset = (int64_t)address.offset, .indirect = address.loaded};
    static const enum piece_kind kinds[] = {
        [BASE_NONE] = PIECE_MISSING, [BASE_REGISTER] = PIECE_MEMORY, [BASE_CFA] = PIECE_FRAME,
        [BASE_FRAME] = PIECE_FRAME,  [BASE_FILE] = PIECE_STATIC,
    };
    piece.kind = kinds[address.base];
    if (address.base == BASE_FRAME)
        piece.offset = FRAME_OFFSET_UNKNOWN;
    return piece;
}

static struct piece value_piece(struct arena *arena, struct term value, uint64_t size) {
    if (size > sizeof value.offset)
        return (struct piece){.kind = PIECE_MISSING};
    if (value.loaded) {
        value.loaded = false;
        return memory_piece(value);
    }
    if (value.base == BASE_NONE)
        return constant_piece(arena, &value.offset, sizeof value.offset, size);
    if (value.base == BASE_FILE)
        return (struct piece){.kind = PIECE_ADDRESS, .offset = (int64_t)value.offset};
    if (value.base != BASE_REGISTER)
        return (struct piece){.kind = PIECE_MISSING};
    return (struct piece){.kind = value.offset ? PIECE_COMPUTED : PIECE_REGISTER,
                          .reg = value.reg,
                          .offset = (int64_t)value.offset};
}

static struct piece evaluate(struct evaluation *evaluation, struct expression expression,
                             uint64_t size) {
    struct arena *arena = evaluation->context->arena;
    const struct piece missing = {.kind = PIECE_MISSING};
    unsigned reg;
    Dwarf_Block block;
    if (expression.count == 1 && names_register(expression.ops, &reg))
        return (struct piece){.kind = PIECE_REGISTER, .reg = reg};
    if (expression.count == 1 && expression.ops->atom == DW_OP_implicit_value)
        return dwarf_getlocation_implicit_value(evaluation->attribute, expression.ops, &block) == 0
                   ? constant_piece(arena, block.data, block.length, size)
                   : missing;

    bool is_value =
        expression.count && expression.ops[expression.count - 1].atom == DW_OP_stack_value;
    evaluation->depth = 0;
    for (size_t i = 0; i < expression.count - is_value; i++)
        if (!step(evaluation, &expression.ops[i]))
            return missing;
    if (!evaluation->depth)
        return missing;
    struct term result = evaluation->stack[evaluation->depth - 1];
    return is_value ? value_piece(arena, result, size) : memory_piece(result);
}

static void add_piece(piece_list *pieces, struct piece piece, uint64_t size) {
    piece.size = size;
    VEC_PUSH(pieces, piece);
}

// What follows a piece that is no whole number of bytes is missing.
static void evaluate_pieces(struct evaluation *evaluation, struct expression whole, uint64_t size,
                            piece_list *pieces) {
    size_t start = 0;
    uint64_t left = size;
    for (size_t i = 0; i < whole.count; i++) {
        const Dwarf_Op *op = &whole.ops[i];
        if (op->atom != DW_OP_piece && op->atom != DW_OP_bit_piece)
            continue;
        struct expression part = {whole.ops + start, i - start};
        start = i + 1;
        if (op->atom == DW_OP_bit_piece && (op->number % 8 || op->number2))
            break;
        uint64_t bytes = op->atom == DW_OP_piece ? op->number : op->number / 8;
        bytes = MIN(bytes, left);
        if (bytes)
            add_piece(pieces, evaluate(evaluation, part, bytes), bytes);
        left -= bytes;
    }
    if (!start)
        add_piece(pieces, evaluate(evaluation, whole, size), size);
    else if (left)
        add_piece(pieces, (struct piece){.kind = PIECE_MISSING}, left);
}

static struct slice location_lists(Dwarf_Die *die) {
    Dwarf_Half version = 0;
    dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(die->cu));
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return (struct slice){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (!name || !text_equal(name, version >= 5 ? ".debug_loclists" : ".debug_loc"))
            continue;
        Elf_Data *data = elf_getdata(section, NULL); // libdw has decompressed it
        if (data && data->d_buf)
            return (struct slice){data->d_buf, data->d_size};
    }
    return (struct slice){0};
}

// gcc's pairs of view numbers, one for each entry of the list; a failed cursor if there are none.
static struct cursor open_views(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    if (!dwarf_attr(die, DW_AT_GNU_locviews, &attribute) || attribute.form != DW_FORM_sec_offset)
        return (struct cursor){.failed = true};
    struct slice lists = location_lists(die);
    struct cursor views = cursor_over(lists.data, lists.length);
    // libdw does not know which section this attribute points into, and so won't give its value.
    uint32_t offset;
    memcpy(&offset, attribute.valp, sizeof offset);
    cursor_seek(&views, offset);
    return views;
}

static bool find_in_list(const struct location_context *context, Dwarf_Die *die,
                         Dwarf_Attribute *attribute, struct expression *found) {
    struct cursor views = open_views(die);
    uint64_t address = context->address;
    Dwarf_Addr base, start, end;
    ptrdiff_t at = 0;
    while ((at = dwarf_getlocations(attribute, at, &base, &start, &end, &found->ops,
                                    &found->count)) > 0) {
        uint64_t start_view = cursor_uleb128(&views), end_view = cursor_uleb128(&views);
        bool covers = start <= address && address < end;
        // At the entry, an empty range means that a statement changes it before any instruction.
        if (context->at_entry && start == address)
            covers = start <= end && start_view <= FIRST_STATEMENT_VIEW;
        else if (!context->at_entry && !views.failed)
            covers = (start < address || (start == address && start_view <= context->view)) &&
                     (address < end || (address == end && context->view < end_view));
        if (covers)
            return true;
    }
    return false;
}

static bool reads_machine_state(const Dwarf_Op *op) {
    unsigned reg;
    uint64_t offset;
    return names_register(op, &reg) || adds_to_register(op, &reg, &offset) ||
           op->atom == DW_OP_fbreg || op->atom == DW_OP_entry_value ||
           op->atom == DW_OP_GNU_entry_value;
}

static bool is_outside_memory(const Dwarf_Op *op) {
    unsigned reg;
    return names_register(op, &reg) || op->atom == DW_OP_stack_value;
}

// Whether any operation passes the test, in the one expression or anywhere in the list.
static bool any_operation(Dwarf_Attribute *attribute, bool (*test)(const Dwarf_Op *op)) {
    struct expression entry;
    Dwarf_Addr base, start, end;
    ptrdiff_t at = 0;
    while ((at = dwarf_getlocations(attribute, at, &base, &start, &end, &entry.ops, &entry.count)) >
           0)
        for (size_t i = 0; i < entry.count; i++)
            if (test(&entry.ops[i]))
                return true;
    return false;
}

bool dwarf_location_leaves_memory(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    return dwarf_attr(die, DW_AT_location, &attribute) &&
           any_operation(&attribute, is_outside_memory);
}

static bool is_constant(const Dwarf_Op *op) {
    return op->atom == DW_OP_consts || op->atom == DW_OP_constu ||
           op->atom == DW_OP_implicit_value || (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31);
}

bool dwarf_location_has_constant(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    return location_attribute(die, DW_AT_location, &attribute) &&
           any_operation(&attribute, is_constant);
}

static struct piece read_constant(struct arena *arena, Dwarf_Attribute *attribute, uint64_t size) {
    Dwarf_Block block;
    if (dwarf_formblock(attribute, &block) == 0)
        return constant_piece(arena, block.data, block.length, size);
    uint64_t words[2] = {0};
    if (!attribute_constant(attribute, &words[0]))
        return (struct piece){.kind = PIECE_MISSING};
    if (attribute->form == DW_FORM_sdata || attribute->form == DW_FORM_implicit_const)
        words[1] = (int64_t)words[0] < 0 ? UINT64_MAX : 0;
    return constant_piece(arena, words, sizeof words, size);
}

void dwarf_location_read(const struct location_context *context, Dwarf_Die *die,
                         struct variable *variable) {
    AUTO(vec_deinit) piece_list pieces = {0};
    uint64_t size = variable->type->size;
    Dwarf_Attribute attribute;
    if (location_attribute(die, DW_AT_location, &attribute)) {
        variable->listed = attribute_is_location_list(&attribute);
        variable->located_later =
            variable->listed && any_operation(&attribute, reads_machine_state);
        struct evaluation evaluation = {context, &attribute, .listed = variable->listed};
        struct expression expression;
        if (variable->listed
                ? find_in_list(context, die, &attribute, &expression)
                : dwarf_getlocation(&attribute, &expression.ops, &expression.count) == 0)
            evaluate_pieces(&evaluation, expression, size, &pieces);
    } else if (dwarf_attr_integrate(die, DW_AT_const_value, &attribute)) {
        add_piece(&pieces, read_constant(context->arena, &attribute, size), size);
    }
    bool located = false;
    VEC_FOREACH (piece, &pieces)
        located = located || piece->kind != PIECE_MISSING;
    variable->piece_count = located ? pieces.count : 0;
    variable->pieces = located ? ARENA_ITEMS(context->arena, &pieces) : NULL;
}

static bool is_all_in_registers(const struct variable *variable) {
    for (size_t i = 0; i < variable->piece_count; i++)
        if (variable->pieces[i].kind != PIECE_REGISTER)
            return false;
    return variable->piece_count;
}

void dwarf_location_read_homes(const struct location_context *entry, Dwarf_Die *die,
                               struct variable *parameter) {
    // gcc's lists are exact from the first instruction, so what follows are assignments.
    Dwarf_Attribute attribute;
    if ((parameter->listed &&
         (entry->compiler == COMPILER_GCC || is_all_in_registers(parameter))) ||
        !location_attribute(die, DW_AT_location, &attribute))
        return;
    struct location_context later = *entry;
    later.at_entry = false;
    later.keeps_cfa = true;
    struct evaluation evaluation = {&later, &attribute, .listed = parameter->listed};
    struct home homes[MAX_HOMES];
    size_t count = 0;
    struct expression expression;
    Dwarf_Addr base, start, end;
    ptrdiff_t at = 0;
    while (count < MAX_HOMES && (at = dwarf_getlocations(&attribute, at, &base, &start, &end,
                                                         &expression.ops, &expression.count)) > 0) {
        AUTO(vec_deinit) piece_list pieces = {0};
        evaluate_pieces(&evaluation, expression, parameter->type->size, &pieces);
        homes[count++] = (struct home){parameter->listed ? start : 0, parameter->listed ? end : 0,
                                       ARENA_ITEMS(entry->arena, &pieces), pieces.count};
    }
    parameter->homes = arena_copy(entry->arena, homes, count * sizeof *homes);
    parameter->home_count = count;
}

void dwarf_value_read(const struct location_context *context, Dwarf_Attribute *attribute,
                      struct variable *variable) {
    struct evaluation evaluation = {context, .attribute = attribute};
    struct expression expression;
    if (dwarf_getlocation(attribute, &expression.ops, &expression.count) != 0)
        return;
    for (const Dwarf_Op *op = expression.ops; op < expression.ops + expression.count; op++) {
        // No arithmetic on a float is understood, so it counts only by itself.
        bool typed = op->atom == DW_OP_const_type || op->atom == DW_OP_GNU_const_type;
        if (typed ? expression.count > 1 || !push_typed_constant(&evaluation, op)
                  : !step(&evaluation, op))
            return;
    }
    if (!evaluation.depth)
        return;
    struct piece piece =
        value_piece(context->arena, evaluation.stack[evaluation.depth - 1], variable->type->size);
    piece.size = variable->type->size;
    variable->pieces = arena_copy(context->arena, &piece, sizeof piece);
    variable->piece_count = 1;
}
