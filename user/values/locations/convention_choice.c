#include "values/locations/convention_choice.h"

#include "base/text.h"
#include "code/definitions.h"

enum {
    MAX_CANDIDATES = 16,
    MAX_HIDDEN_REGISTERS = 2,
};

struct candidate {
    struct call_locations passed;
    bool contradicted;
    bool pinned;        // DWARF confirms a register that only C uses, and has nothing out of place
    unsigned confirmed; // parts
    unsigned unexplained; // registers that the code reads, and in which it passes nothing
};

// ---- What is possible ----

// DWARF doesn't mark `extern "C"`, but those functions mostly keep their names unmangled.
static enum convention_kind usual_kind(const struct value_subject *subject) {
    struct strings symbols = subject->function->symbols;
    if (subject->prototype->language == LANGUAGE_RUST &&
        (!symbols.count || text_starts_with(symbols.items[0], "_ZN") ||
         text_starts_with(symbols.items[0], "_R")))
        return CONVENTION_RUST;
    return subject->prototype->calling == CALLING_MS ? CONVENTION_MS : CONVENTION_C;
}

bool has_hidden_parameters(const struct prototype *prototype) {
    if (prototype->language != LANGUAGE_RUST || prototype->name[0] != '{')
        return false;
    const struct variable *first = prototype->parameter_count ? prototype->parameters : NULL;
    return !first || first->name || !strstr(first->type->name ?: "", "_env#");
}

static struct parameter_hint hint_of(const struct prototype *prototype,
                                     const struct sighting *sighting) {
    const struct part *part = sighting->seen.count ? sighting->seen.parts : sighting->hinted.parts;
    struct parameter_hint hint = {CLASS_PASSING_UNKNOWN, .stack_offset = -1};
    if (!part || part_is_constant(part))
        return hint;
    if (part_is_reference(part))
        hint.class = CLASS_BY_REFERENCE;
    else if (prototype->compiler == COMPILER_GCC) // LLVM may leave out that it is a reference
        hint.class = CLASS_BY_VALUE;
    if (!part_is_reference(part) && part_is_on_stack(part))
        hint.stack_offset = (int64_t)(part->term->addend - part->offset) - RETURN_ADDRESS_SIZE;
    return hint;
}

static struct call_locations apply_to(struct arena *arena, const struct prototype *prototype,
                                      const struct sighting *sightings,
                                      struct convention_guess guess) {
    AUTO_FREE struct parameter_hint *hints =
        mem_zeroed(prototype->parameter_count + 1, sizeof *hints);
    for (size_t i = 0; i < prototype->parameter_count; i++)
        hints[i] = hint_of(prototype, &sightings[i]);
    struct call_locations passed = call_locations_unknown(arena, prototype);
    passed.guess = guess;
    passed.hints = hints;
    if (guess.kind == CONVENTION_RUST)
        convention_rust(arena, prototype, &passed);
    else if (guess.kind == CONVENTION_MS)
        convention_ms(arena, prototype, &passed);
    else
        convention_c(arena, prototype, &passed);
    passed.hints = NULL;
    return passed;
}

static struct call_locations apply(struct witnesses *witnesses, struct convention_guess guess) {
    return apply_to(witnesses->arena, witnesses->subject->prototype, witnesses->sightings, guess);
}

struct call_locations convention_by_types(struct witnesses *witnesses) {
    return apply(witnesses, (struct convention_guess){.kind = usual_kind(witnesses->subject)});
}

struct value_location convention_for_one(struct witnesses *witnesses, size_t index) {
    struct prototype alone = *witnesses->subject->prototype;
    alone.parameters += index;
    alone.parameter_count = 1;
    alone.result_count = 0;
    struct convention_guess guess = {.kind = usual_kind(witnesses->subject)};
    return apply_to(witnesses->arena, &alone, &witnesses->sightings[index], guess).parameters[0];
}

static bool returns_unstated_class(const struct prototype *prototype) {
    const struct type *type = prototype->result_count ? prototype->results[0].type : NULL;
    return type && type->language == LANGUAGE_CXX && type_is_aggregate(type) &&
           prototype->compiler != COMPILER_CLANG;
}

static size_t list_other_guesses(const struct prototype *prototype, enum convention_kind usual,
                                 struct convention_guess *guesses) {
    size_t count = 0;
    if (has_hidden_parameters(prototype)) {
        for (unsigned total = 1; total <= MAX_HIDDEN_REGISTERS; total++)
            for (unsigned vectors = 0; vectors <= total; vectors++)
                guesses[count++] = (struct convention_guess){
                    usual, .hidden_integers = total - vectors, .hidden_vectors = vectors};
    } else if (prototype->language == LANGUAGE_RUST) {
        guesses[count++] = (struct convention_guess){CONVENTION_RUST, .c_structs = true};
        guesses[count++] = (struct convention_guess){
            .kind = usual == CONVENTION_RUST ? CONVENTION_C : CONVENTION_RUST};
    } else if (prototype->compiler != COMPILER_CLANG) { // which states both of these
        guesses[count++] = (struct convention_guess){.kind = CONVENTION_MS};
        if (returns_unstated_class(prototype)) {
            guesses[count++] = (struct convention_guess){CONVENTION_C, .other_result = true};
            guesses[count++] = (struct convention_guess){CONVENTION_MS, .other_result = true};
        }
    }
    return count;
}

// ---- What the witnesses say of each ----

static bool is_displaced(struct witnesses *witnesses, const struct part *part,
                         const struct value_location *expected) {
    return expected->count && !part_is_constant(part) && !part_agrees(witnesses, part, expected);
}

bool sighting_contradicts(struct witnesses *witnesses, const struct sighting *sighting,
                          const struct value_location *expected) {
    for (size_t i = 0; i < sighting->seen.count; i++)
        if (is_displaced(witnesses, &sighting->seen.parts[i], expected) &&
            !sighting_is_shared(witnesses, sighting, &sighting->seen.parts[i]))
            return true;
    return false;
}

// Whether it is seen just where another of its type is passed, as after `a = b`.
static bool may_be_assigned(struct witnesses *witnesses, const struct sighting *sighting,
                            const struct call_locations *passed) {
    const struct prototype *prototype = witnesses->subject->prototype;
    if (!prototype->optimised || prototype->compiler == COMPILER_GCC)
        return false;
    for (size_t i = 0; i < passed->placed; i++)
        if (prototype->parameters[i].type == sighting->variable->type &&
            !sighting_contradicts(witnesses, sighting, &passed->parameters[i]))
            return true;
    return false;
}

static void weigh_parameters(struct witnesses *witnesses, struct candidate *candidate) {
    const struct call_locations *passed = &candidate->passed;
    register_mask telling = register_list_bits(arch_c_convention.arguments) &
                            ~register_list_bits(arch_ms_convention.arguments);
    bool displaced = false;
    for (size_t i = 0; i < passed->placed; i++) {
        const struct sighting *sighting = &witnesses->sightings[i];
        const struct value_location *expected = &passed->parameters[i];
        if (sighting_contradicts(witnesses, sighting, expected)) {
            displaced = true;
            candidate->contradicted |= !may_be_assigned(witnesses, sighting, passed);
        }
        for (size_t k = 0; k < expected->count; k++) {
            const struct part *part = &expected->parts[k];
            if (sighting_confirms(witnesses, sighting, expected, part)) {
                candidate->confirmed++;
                candidate->pinned |= part_registers(part) & telling;
            }
        }
    }
    candidate->pinned &= !displaced;
}

bool saves_as_ms(struct witnesses *witnesses) {
    return witnesses_entry_uses(witnesses).read.vector & 1U << MS_SAVED_VECTOR;
}

static void weigh_code(struct witnesses *witnesses, struct candidate *candidate) {
    const struct prototype *prototype = witnesses->subject->prototype;
    const struct call_locations *passed = &candidate->passed;
    struct entry_uses uses = witnesses_entry_uses(witnesses);
    register_mask read = mask_of(uses.read), kept = read | mask_of(uses.passed_on);
    register_mask filled = passed->hidden_registers;
    if (passed->guess.kind != CONVENTION_MS && saves_as_ms(witnesses))
        candidate->unexplained++;
    read &= ~mask_of((struct register_set){.vector = 1U << MS_SAVED_VECTOR});
    if (passed->hidden_result)
        candidate->contradicted |= !(kept & register_bit(passed->hidden_result_register));
    for (size_t i = 0; i < passed->placed; i++) {
        const struct value_location *expected = &passed->parameters[i];
        filled |= location_registers(expected);
        // Unoptimised code stores every argument that it gets by value.
        for (size_t k = 0; k < expected->count; k++)
            candidate->contradicted |= !prototype->optimised &&
                                       expected->parts[k].kind != PART_MEMORY &&
                                       !(read & part_registers(&expected->parts[k]));
    }
    if (!prototype->variadic && passed->placed == witnesses->count)
        candidate->unexplained += __builtin_popcountll(read & ~filled);
    if (prototype->result_count && !passed->hidden_result) {
        register_mask needed = location_registers(passed->results) & ~filled;
        struct definitions found =
            find_definitions(witnesses->subject->object, witnesses->subject->function,
                             set_of(needed), DEFINITIONS_ANY);
        candidate->unexplained += __builtin_popcountll(needed & ~mask_of(found.written));
    }
}

// ---- The choice ----

static bool is_better(const struct candidate *a, const struct candidate *b) {
    if (a->contradicted || b->contradicted)
        return !a->contradicted;
    return a->confirmed != b->confirmed ? a->confirmed > b->confirmed
                                        : a->unexplained < b->unexplained;
}

static void keep_if_same(struct value_location *location, const struct value_location *other) {
    if (!location_equal(location, other))
        *location = location_refused(WHY_LOCATION, "more than one convention fits");
}

// Whether the code computes something in the last of the result's registers that only a caller
// could read. Rust's convention takes more registers than C's, or other ones.
static bool is_result_evident(struct witnesses *witnesses, const struct value_location *result,
                              const struct value_location *other) {
    const struct value_subject *subject = witnesses->subject;
    register_mask own = location_registers(result), others = location_registers(other);
    register_mask telling = own & ~others;
    struct definitions found = find_definitions(subject->object, subject->function,
                                                set_of(own | others), DEFINITIONS_EACH);
    return telling &&
           ((telling & mask_of(found.unread) && !(others & ~own & mask_of(found.unread))) ||
            code_result_is_read(subject->code, subject->function, set_of(telling)));
}

// Of two that fit equally, the first is the likelier.
static void settle_tie(struct witnesses *witnesses, struct candidate *best,
                       const struct call_locations *second) {
    const struct prototype *prototype = witnesses->subject->prototype;
    struct call_locations *first = &best->passed;
    bool may_be_ms = second->guess.kind == CONVENTION_MS && !best->confirmed;
    bool unsure = has_hidden_parameters(prototype) ||
                  (first->guess.other_result != second->guess.other_result &&
                   prototype->results[0].type->passing_unsure);
    for (size_t i = 0; (unsure || may_be_ms) && i < witnesses->count; i++)
        keep_if_same(&first->parameters[i], &second->parameters[i]);
    if (!prototype->result_count || location_equal(first->results, second->results))
        return;
    bool both_in_registers = !first->hidden_result && !second->hidden_result &&
                             first->results->count && second->results->count;
    if (prototype->language == LANGUAGE_RUST && both_in_registers) {
        if (is_result_evident(witnesses, second->results, first->results))
            first->results[0] = second->results[0];
        else
            unsure = !is_result_evident(witnesses, first->results, second->results);
    }
    if (unsure)
        keep_if_same(first->results, second->results);
}

static bool has_aggregates(const struct prototype *prototype) {
    bool any = prototype->result_count && type_is_aggregate(prototype->results[0].type);
    for (size_t i = 0; i < prototype->parameter_count; i++)
        any |= type_is_aggregate(prototype->parameters[i].type);
    return any;
}

// Most functions need no second guess, and no look at their code.
static bool is_settled(const struct prototype *prototype, const struct candidate *usual) {
    if (usual->contradicted || has_hidden_parameters(prototype))
        return false;
    if (prototype->language == LANGUAGE_RUST)
        return !has_aggregates(prototype);
    return usual->pinned || (!prototype->parameter_count && !has_aggregates(prototype));
}

bool convention_choose(struct witnesses *witnesses, struct call_locations *passed) {
    const struct prototype *prototype = witnesses->subject->prototype;
    struct candidate candidates[MAX_CANDIDATES] = {{.passed = *passed}}, *best = candidates;
    weigh_parameters(witnesses, best);
    if (is_settled(prototype, best))
        return true;
    struct convention_guess guesses[MAX_CANDIDATES - 1];
    size_t count = 1 + list_other_guesses(prototype, passed->guess.kind, guesses);
    for (size_t i = 0; i < count; i++) {
        if (i) {
            candidates[i].passed = apply(witnesses, guesses[i - 1]);
            weigh_parameters(witnesses, &candidates[i]);
            // One that leaves parameters unplaced is safe from contradiction, so must earn its
            // place.
            candidates[i].contradicted |=
                candidates[i].passed.placed < passed->placed && !candidates[i].confirmed;
        }
        if (!candidates[i].contradicted)
            weigh_code(witnesses, &candidates[i]);
        best = is_better(&candidates[i], best) ? &candidates[i] : best;
    }
    if (best->contradicted)
        return false;
    for (const struct candidate *other = best + 1; other < candidates + count; other++)
        if (!is_better(best, other))
            settle_tie(witnesses, best, &other->passed);
    *passed = best->passed;
    return true;
}
