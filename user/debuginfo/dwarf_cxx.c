// What the C++ ABI says of a class, where DWARF does not.
#include "debuginfo/dwarf_types.h"

#include "base/text.h"

enum {
    MAX_QUALIFIERS = 16
};

enum self_parameter {
    SELF_NONE,
    SELF_COPY,
    SELF_MOVE,
    SELF_AND_MORE, // it is a copy or move constructor if the others have default arguments
};

struct special_members {
    bool nontrivial;
    bool constructor_declared, constructor_usable; // of copy and move constructors
    bool move_assignment;
    bool unsure;
    unsigned destructors, constructors[SELF_AND_MORE + 1];
};

static bool plain_type_of(Dwarf_Die *owner, Dwarf_Die *type) {
    Dwarf_Die at = *owner;
    for (int i = 0; i < MAX_QUALIFIERS && die_type(&at, type); i++) {
        int tag = dwarf_tag(type);
        if (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type)
            return true;
        at = *type;
    }
    return false;
}

// Whether the method's first parameter is a reference to its own class.
static enum self_parameter self_parameter(Dwarf_Die *method, Dwarf_Die *class) {
    Dwarf_Die child, parameter, reference, target;
    size_t count = 0;
    DIE_FOREACH_CHILD (child, method) {
        if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
            !die_has_flag(&child, DW_AT_artificial)) {
            parameter = count++ ? parameter : child;
        }
    }
    if (!count || !plain_type_of(&parameter, &reference) || !plain_type_of(&reference, &target) ||
        die_key(&target) != die_key(class))
        return SELF_NONE;
    int tag = dwarf_tag(&reference);
    if (count > 1 && tag != DW_TAG_pointer_type)
        return SELF_AND_MORE;
    return tag == DW_TAG_reference_type          ? SELF_COPY
           : tag == DW_TAG_rvalue_reference_type ? SELF_MOVE
                                                 : SELF_NONE;
}

// A constructor template has its arguments in its name, and is never the copy constructor.
static bool is_constructor(const char *method, const char *class) {
    size_t length = strcspn(class, "<");
    return strncmp(method, class, length) == 0 && !method[length];
}

static void judge_method(Dwarf_Die *method, Dwarf_Die *class, struct special_members *special) {
    const char *name = die_string(method, DW_AT_name);
    if (!name || die_has_flag(method, DW_AT_artificial))
        return;
    bool deleted = die_has_flag(method, DW_AT_deleted);
    bool provided = !deleted && die_number_or(method, DW_AT_defaulted, 0) != DW_DEFAULTED_in_class;
    if (name[0] == '~') {
        special->nontrivial |= provided;
        special->unsure |= special->destructors++;
    } else if (text_equal(name, "operator=")) {
        special->move_assignment |= self_parameter(method, class) == SELF_MOVE;
    } else if (is_constructor(name, die_string(class, DW_AT_name) ?: "")) {
        enum self_parameter self = self_parameter(method, class);
        special->unsure |= self == SELF_AND_MORE || (self && special->constructors[self]++);
        if (self == SELF_COPY || self == SELF_MOVE) {
            special->nontrivial |= provided;
            special->constructor_declared = true;
            special->constructor_usable |= !deleted;
        }
    }
}

// DWARF shows neither default arguments nor constraints. Of several destructors, or several
// constructors of one kind, only the one whose constraints hold counts.
void dwarf_cxx_judge_passing(Dwarf_Die *die, struct type *type) {
    uint64_t convention;
    if (die_number(die, DW_AT_calling_convention, &convention)) {
        type->by_reference = convention == DW_CC_pass_by_reference;
        return;
    }
    struct special_members special = {0};
    bool certain = false; // that it goes by reference
    for (size_t i = 0; i < type->member_count; i++) {
        const struct type *member = type->members[i].type;
        type->by_reference |= member->by_reference;
        type->passing_unsure |= member->passing_unsure;
        certain |= member->by_reference && !member->passing_unsure;
    }
    Dwarf_Die child;
    DIE_FOREACH_CHILD (child, die) {
        if (certain || (certain = die_number_or(&child, DW_AT_virtuality, 0)))
            break;
        if (dwarf_tag(&child) == DW_TAG_subprogram)
            judge_method(&child, die, &special);
    }
    // A move assignment deletes the implicit copy constructor, and there is no implicit move.
    bool immovable =
        special.constructor_declared ? !special.constructor_usable : special.move_assignment;
    certain |= (special.nontrivial || immovable) && !special.unsure;
    type->by_reference |= certain || special.nontrivial || immovable;
    type->passing_unsure = !certain && (type->passing_unsure || special.unsure);
}

static struct type *create_class(struct arena *arena, const char *name, uint64_t size,
                                 const struct member *members, size_t count) {
    struct type *type = type_create(arena, TYPE_STRUCT, spell_word(name), size);
    type->language = LANGUAGE_CXX;
    type->own_name = name;
    type->alignment = POINTER_SIZE;
    type->by_reference = true;
    type->members = arena_copy(arena, members, count * sizeof *members);
    type->member_count = count;
    return type;
}

// clang leaves std::string to the debug information of libstdc++, which is seldom installed.
struct type *dwarf_cxx_known_class(struct arena *arena, const char *name) {
    if (!text_equal(name, "std::__cxx11::basic_string<char, std::char_traits<char>, "
                          "std::allocator<char> >"))
        return NULL;
    struct type *character = type_create(arena, TYPE_INTEGER, spell_word("char"), 1);
    character->character = character->is_signed = true;
    const struct member pointer = {.name = "_M_p", .type = type_create_pointer(arena, character)};
    const struct member members[] = {
        {.name = "_M_dataplus", .type = create_class(arena, "_Alloc_hider", 8, &pointer, 1)},
        {.name = "_M_string_length",
         .type = type_create(arena, TYPE_INTEGER, spell_word("size_t"), 8),
         .bit_offset = 64},
        {.name = "_M_local_buf",
         .type = type_create_array(arena, character, 16),
         .bit_offset = 128},
    };
    struct type *string = create_class(arena, name, 32, members, ARRAY_SIZE(members));
    const struct type *arguments[] = {character};
    string->template_types = arena_copy(arena, arguments, sizeof arguments);
    string->template_type_count = ARRAY_SIZE(arguments);
    return string;
}
