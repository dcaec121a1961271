#include "plan/functions.h"

#include "base/order.h"
#include "base/text.h"
#include "plan/function_sites.h"
#include "select/ranking.h"

enum {
    // Of the kernel's tables of sites and of operations, this much is kept for the function in hand
    // and for hooks, and as much again for the functions that are named exactly.
    ROOM_TO_SPARE = 1 << 14,
    FEWEST_SITES = 2,    // of a function: its entry and one exit
    TRIES_WHEN_FULL = 8, // once this many functions have found no room, the rest are not tried
};

// See `room_for`.
enum {
    MOST_CODE_TAKEN_WHOLE = 1 << 20, // bytes; planning them takes a few tenths of a second
    LARGE_SELECTION_DIVISOR = 8,
    DEPENDENCY_DIVISOR = 3,
};

// How many sites the functions that are not named exactly may take; 0 is no limit.
struct room {
    size_t sites;
    size_t with_dependencies; // a dependency's function is not taken beyond this total
};

// One way of tracing a function. Programs that load the same file may choose it differently.
struct planned_function {
    struct choice choice;
    bool shadow_stack;                       // it was planned for a process that has one
    const struct function_plan *plan;        // NULL if it was skipped
    struct planned_function *next;           // for the same address
    const struct planned_function *namesake; // the one taken before it with the same name
};

struct taker {
    struct planner *planner;
    struct planned_file *file;
    struct code_request process;
    struct text_map wholes; // by name, the last function taken that is not a .part clone
    VEC(const struct function_plan *) taken;
    size_t sites; // of those taken that are not named exactly
    struct room room;
    struct chosen_functions chosen;
};

static bool has_shadow_stack(const struct taker *taker) {
    return taker->process.hazards & HAZARD_SHADOW_STACK;
}

static struct planned_function *find_planned(const struct taker *taker,
                                             const struct choice *choice) {
    struct planned_function *planned = map_get(&taker->file->functions, choice->function->address);
    while (planned && !(planned->choice.reason == choice->reason &&
                        planned->shadow_stack == has_shadow_stack(taker) &&
                        text_equal(planned->choice.name, choice->name)))
        planned = planned->next;
    return planned;
}

static bool tables_have_room(const struct planner *planner, unsigned room) {
    return planner->site_count + room <= MAX_SITES &&
           (planner->options.only_listing || planner->op_count + room <= MAX_READ_OPS);
}

static struct error *make_plan(struct taker *taker, const struct choice *choice,
                               const struct function_plan **plan) {
    if (!tables_have_room(taker->planner, ROOM_TO_SPARE))
        return error_create("there are too many probes already");
    AUTO(vec_deinit) function_list wholes = {0};
    const struct planned_function *whole =
        text_map_get(&taker->wholes, choice->name, strlen(choice->name));
    for (; whole && choice->function->partial; whole = whole->namesake)
        VEC_PUSH(&wholes, whole->choice.function);
    return function_sites_plan(taker->planner, taker->file, &taker->process, choice, &wholes,
                               &taker->chosen, plan);
}

static struct planned_function *add_planned(struct taker *taker, const struct choice *choice) {
    struct planned_file *file = taker->file;
    uint64_t address = choice->function->address;
    struct planned_function *planned = ARENA_NEW(&taker->planner->arena, struct planned_function);
    planned->choice = *choice;
    planned->shadow_stack = has_shadow_stack(taker);
    planned->next = map_get(&file->functions, address);
    map_put(&file->functions, address, planned);

    AUTO(error_destroyp) struct error *why = make_plan(taker, choice, &planned->plan);
    if (why)
        planner_skip(taker->planner, file, choice->name, error_message(why));
    else
        taker->planner->unnamed_count += !planned->plan->named;
    return planned;
}

// Whether the whole run has room for one more function that is not named exactly.
static bool run_has_room(const struct planner *planner, const struct choice *choice) {
    // libc comes late among a program's libraries, so most of the room is kept for it.
    bool minor = choice->reason == CHOSEN_AS_IMPORT && !name_is_outside_call(choice->name);
    if (planner->options.slow_links &&
        planner->unnamed_count >= (minor ? SLOW_LINK_FUNCTIONS / 4 : SLOW_LINK_FUNCTIONS))
        return false;
    return tables_have_room(planner, 2 * ROOM_TO_SPARE);
}

static size_t sites_placed(const struct function_plan *plan, unsigned hazards) {
    return 1 + plan->inner.count + (function_uses_uretprobe(plan, hazards) ? 1 : plan->exits.count);
}

// False if there is no room for it.
static bool take(struct taker *taker, const struct choice *choice) {
    bool named = choice->reason == CHOSEN_BY_NAME;
    struct planned_function *planned = find_planned(taker, choice);
    if (!planned && !named && !run_has_room(taker->planner, choice))
        return false;
    planned = planned ?: add_planned(taker, choice);
    if (!planned->plan)
        return true;

    size_t limit =
        rank_is_of_dependency(choice->rank) ? taker->room.with_dependencies : taker->room.sites;
    size_t sites = named ? 0 : sites_placed(planned->plan, taker->process.hazards);
    if (limit && taker->sites + sites > limit)
        return false;
    taker->sites += sites;
    VEC_PUSH(&taker->taken, planned->plan);
    if (!choice->function->partial) {
        size_t length = strlen(choice->name);
        planned->namesake = text_map_get(&taker->wholes, choice->name, length);
        text_map_put(&taker->wholes, choice->name, length, planned);
    }
    return true;
}

static bool can_be_taken_whole(const struct file_selection *selection, size_t max_sites) {
    size_t count = 0, bytes = 0;
    VEC_FOREACH (choice, &selection->choices) {
        if (choice->reason != CHOSEN_BY_NAME) {
            count++;
            bytes += choice->function->ranges->end - choice->function->ranges->start;
        }
    }
    return count * FEWEST_SITES <= max_sites && bytes <= MOST_CODE_TAKEN_WHOLE;
}

// A small selection is worth much for being complete. One that must be cut anyway gets only a part
// of `max_sites`, since the program waits while it is planned, and its best ranked functions tell
// nearly as much. Nor does the default then fill the room with the insides of dependencies.
static struct room room_for(const struct planner *planner, const struct file_selection *selection) {
    size_t limit = planner->options.max_sites;
    if (can_be_taken_whole(selection, limit))
        return (struct room){limit, limit};
    limit = howmany(limit, LARGE_SELECTION_DIVISOR);
    bool by_default = selection_uses_default(&planner->selection);
    return (struct room){limit, by_default ? howmany(limit, DEPENDENCY_DIVISOR) : limit};
}

static int compare_places(const void *left, const void *right) {
    const struct function *a = (*(const struct function_plan *const *)left)->function;
    const struct function *b = (*(const struct function_plan *const *)right)->function;
    return COMPARE(a->partial, b->partial) ?: COMPARE(a->address, b->address);
}

void functions_plan(struct planner *planner, const struct image *image, struct planned_file *file,
                    struct file_selection *selection, struct file_plan *plan) {
    AUTO(vec_deinit) VEC(struct code *) loaded = {0};
    for (size_t i = 0; i < image->count; i++)
        VEC_PUSH(&loaded, planner_file(planner, image->objects[i])->code);
    struct taker taker = {planner, file,
                          .process = {.hazards = planner_hazards(planner, image).kinds,
                                      .loaded = loaded.items,
                                      .loaded_count = loaded.count},
                          .chosen.all = &selection->choices};
    coroutines_init(&taker.chosen.coroutines, file->object, &selection->choices);

    planner->has_large_selection |= !can_be_taken_whole(selection, DEFAULT_MAX_SITES);
    taker.room = room_for(planner, selection);
    ranking_apply(selection, taker.room.sites / FEWEST_SITES);
    size_t failed_tries = 0;
    VEC_FOREACH (choice, &selection->choices) {
        // One function with a great many exits must not keep out all that come after it.
        if (failed_tries >= TRIES_WHEN_FULL) {
            plan->left_out++;
        } else if (selection_confirm(selection, choice) && !take(&taker, choice)) {
            plan->left_out++;
            failed_tries++;
        }
    }

    planner->left_out += plan->left_out;
    plan->function_count = taker.taken.count;
    if (taker.taken.count) {
        qsort(taker.taken.items, taker.taken.count, sizeof *taker.taken.items, compare_places);
        plan->functions = ARENA_ITEMS(&planner->arena, &taker.taken);
    }
    coroutines_deinit(&taker.chosen.coroutines);
    text_map_deinit(&taker.wholes);
    vec_deinit(&taker.taken);
}
