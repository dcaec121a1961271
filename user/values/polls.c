#include "values/polls.h"

#include "base/text.h"
#include "values/locations/witnesses.h"
#include "values/shapes/members.h"

enum {
    RUST_UNRESUMED = 0,
    RUST_RETURNED = 1,
    // gcc counts in twos, and adds 1 to destroy. The ramp enters at 0, and a coroutine that was
    // suspended before its first statement goes on at 2.
    GCC_LAST_STAGE_BEFORE_BODY = 2,
    // Every C++ frame begins with its body's address, which is null once it has finished, and that
    // of its destroyer.
    FRAME_DESTROYER = 8,
};

static const struct term *is_below(struct arena *arena, const struct term *term, uint64_t limit) {
    return term_binary(arena, TERM_BELOW, term, term_constant(arena, limit));
}

static const struct term *are_equal(struct arena *arena, const struct term *a,
                                    const struct term *b) {
    return is_below(arena, term_binary(arena, TERM_SUBTRACT, a, b), 1);
}

static const struct term *load_member(struct arena *arena, const struct term *frame,
                                      const struct member *member) {
    return term_load(arena, term_plus(arena, frame, member->bit_offset / 8), member->type->size);
}

// It is the first argument, though DWARF often leaves it out. No optimiser drops or moves it, since
// the function writes through it.
static const struct term *find_frame(struct arena *arena, const struct value_subject *subject,
                                     const struct function_locations *located) {
    const struct prototype *prototype = subject->prototype;
    bool is_rust = subject->function->language == LANGUAGE_RUST;
    unsigned place = is_rust && located->passed.hidden_result;
    struct part part = {PART_WORD,
                        .term = term_register(arena, arch_c_convention.arguments.items[place], 0)};
    if (!is_rust)
        return part.term;
    if (prototype->parameter_count && prototype->parameters->type->kind == TYPE_STRUCT &&
        located->passed.parameters->count)
        return location_word(arena, located->passed.parameters, 8);
    AUTO(witnesses_deinit) struct witnesses witnesses;
    witnesses_init(&witnesses, arena, subject);
    return code_reads_part(&witnesses, &part, 8) ? part.term : NULL;
}

struct parameters {
    const struct member *members;
    size_t count;
};

static void replace_parameters(struct arena *arena, const struct poll_terms *entry,
                               struct parameters source, struct value_subject *subject,
                               struct function_locations *located) {
    struct prototype *prototype = arena_copy(arena, subject->prototype, sizeof *prototype);
    struct variable *variables = arena_alloc(arena, source.count * sizeof *variables);
    struct value_location *places = arena_alloc(arena, source.count * sizeof *places);
    for (size_t i = 0; i < source.count; i++) {
        const struct member *member = &source.members[i];
        const struct term *address = term_plus(arena, entry->frame, member->bit_offset / 8);
        variables[i] = (struct variable){member->name, .type = member->type};
        places[i] = location_witnessed(
            arena,
            location_in_memory(arena, term_binary(arena, TERM_GUARD, address, entry->starts)),
            WITNESS_DWARF | WITNESS_CONVENTION);
    }
    prototype->parameters = located->parameters = variables;
    prototype->parameter_count = source.count;
    located->passed.parameters = places;
    subject->prototype = prototype;
}

static bool is_number(const struct member *member) {
    return member && member->type->kind == TYPE_INTEGER && member->type->size <= 8;
}

static bool locate_in_future(struct arena *arena, struct poll_draft *poll,
                             struct value_subject *subject, struct function_locations *located) {
    const struct type *future = subject->prototype->coroutine_frame;
    if (!is_number(future->discriminant) || future->variant_count <= RUST_RETURNED ||
        future->variants[RUST_UNRESUMED].discriminant != RUST_UNRESUMED)
        return false;
    poll->entry.stage = load_member(arena, poll->entry.frame, future->discriminant);
    poll->entry.starts = is_below(arena, poll->entry.stage, RUST_RETURNED);
    poll->exit.finished = are_equal(
        arena, load_member(arena, term_kept(arena, poll->entry.frame), future->discriminant),
        term_constant(arena, RUST_RETURNED));
    const struct type *unresumed = future->variants[RUST_UNRESUMED].member.type;
    replace_parameters(arena, &poll->entry,
                       (struct parameters){unresumed->members, unresumed->member_count}, subject,
                       located);
    return true;
}

// gcc puts the parameters between members of its own, and the index of the stage after them.
static bool locate_in_gcc_frame(struct arena *arena, struct poll_terms *entry,
                                struct value_subject *subject, struct function_locations *located) {
    const struct type *frame = subject->prototype->coroutine_frame;
    struct parameters source = {frame->members, 0};
    for (size_t i = 0; i < frame->member_count; i++) {
        const struct member *member = &frame->members[i];
        const char *name = member->name ?: "";
        if (text_equal(name, "_Coro_resume_index") && is_number(member)) {
            entry->stage = load_member(arena, entry->frame, member);
            entry->starts = is_below(arena, entry->stage, GCC_LAST_STAGE_BEFORE_BODY + 1);
            entry->destroys = term_bits(arena, entry->stage, 0, 1, false);
            replace_parameters(arena, entry, source, subject, located);
            return true;
        }
        if (text_equal(name, "_Coro_promise") || text_equal(name, "_Coro_self_handle"))
            source = (struct parameters){member + 1, 0};
        else
            source.count++;
    }
    return false;
}

// An allocator writes over the start of a frame that has been freed.
static void locate_promise(struct shaper *shaper, const struct type *frame,
                           struct poll_draft *poll) {
    struct arena *arena = shaper->arena;
    struct found promise = member_at(frame, "_Coro_promise|__promise");
    if (!promise.type)
        return;
    const struct term *kept = term_kept(arena, poll->entry.frame);
    const struct term *destroyer =
        term_load(arena, term_plus(arena, poll->entry.frame, FRAME_DESTROYER), 8);
    const struct term *intact =
        are_equal(arena, term_load(arena, term_plus(arena, kept, FRAME_DESTROYER), 8),
                  term_kept(arena, destroyer));
    poll->promise = (struct value){
        .type_name = promise.type->name ?: "?",
        .shape = shape_of(shaper, promise.type),
        .location = location_in_memory(arena, term_plus(arena, kept, promise.offset)),
        .condition =
            term_binary(arena, TERM_AND, is_below(arena, term_load(arena, kept, 8), 1), intact),
    };
}

static void locate_in_coroutine(struct shaper *shaper, struct poll_draft *poll,
                                struct value_subject *subject, struct function_locations *located) {
    struct arena *arena = shaper->arena;
    const struct prototype *prototype = subject->prototype;
    const struct type *frame = prototype ? prototype->coroutine_frame : NULL;
    const struct term *body = term_load(arena, poll->entry.frame, 8);
    if (subject->coroutine.part == COROUTINE_DESTROY) {
        poll->entry.destroys = term_constant(arena, 1);
    } else {
        const struct term *now = term_load(arena, term_kept(arena, poll->entry.frame), 8);
        poll->exit.finished = is_below(arena, are_equal(arena, now, term_kept(arena, body)), 1);
    }
    if (frame)
        locate_promise(shaper, frame, poll);
    if (!prototype || (frame && locate_in_gcc_frame(arena, &poll->entry, subject, located)))
        return;
    // What DWARF places in the frame may have been assigned to since the call.
    for (size_t i = 0; i < prototype->parameter_count; i++)
        located->passed.parameters[i] =
            location_refused(WHY_ABSENT, "only the call that makes the coroutine has it");
}

struct poll_draft polls_locate(struct shaper *shaper, struct value_subject *subject,
                               struct function_locations *located) {
    enum coroutine_part part = subject->coroutine.part;
    if (part != COROUTINE_BODY && part != COROUTINE_DESTROY)
        return (struct poll_draft){0};
    struct poll_draft poll = {.entry.frame = find_frame(shaper->arena, subject, located)};
    if (subject->function->language != LANGUAGE_RUST)
        locate_in_coroutine(shaper, &poll, subject, located);
    else if (!poll.entry.frame || !locate_in_future(shaper->arena, &poll, subject, located))
        return (struct poll_draft){0};
    return poll;
}

static const struct value *value_of_term(struct shaper *shaper, const struct term *term) {
    struct value value = {.shape = shape_plain(shaper, SHAPE_INTEGER, 8),
                          .location = location_of_word(shaper->arena, term),
                          .integer_register = CPU_NO_REGISTER};
    return arena_copy(shaper->arena, &value, sizeof value);
}

void polls_add_reads(const struct poll_draft *poll, struct output_draft *outputs,
                     struct value_list *exit) {
    if (!poll->entry.frame)
        return;
    struct shaper *shaper = outputs->shaper;
    outputs->arguments->poll = arena_copy(shaper->arena, &poll->entry, sizeof poll->entry);
    exit->poll = arena_copy(shaper->arena, &poll->exit, sizeof poll->exit);
    const struct term *const at_entry[] = {poll->entry.frame, poll->entry.stage};
    for (size_t i = 0; i < ARRAY_SIZE(at_entry); i++)
        if (at_entry[i])
            VEC_PUSH(&outputs->earlier, value_of_term(shaper, at_entry[i]));
    if (poll->exit.finished)
        outputs->hidden = value_of_term(shaper, poll->exit.finished);
}
