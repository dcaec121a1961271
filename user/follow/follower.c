#include "follow/follower.h"

#include <errno.h>

#include "base/clock.h"
#include "target/shadow_stack.h"

struct traced {
    pid_t pid;
    VEC(struct file_probes) files; // the main program first
    struct process_facts facts;
    // Until the loader has passed its gate this often, files that are not yet mapped are kept.
    unsigned gates_to_come;
    unsigned earlier_hazards; // before the latest came
    uint64_t hazards_since;
    bool deep;
    bool leader_gone; // a link made now would see nothing
};

struct follower {
    struct follower_parts parts;
    struct map processes, refused_sites;
    bool paused;
};

struct follower *follower_create(const struct follower_parts *parts) {
    struct follower *follower = NEW(struct follower);
    follower->parts = *parts;
    follower->paused = true;
    return follower;
}

static void close_links(struct follower *follower, struct traced *process) {
    VEC_FOREACH (file, &process->files)
        file_probes_close(file, follower->parts.probes);
}

void follower_remove(struct follower *follower, pid_t pid) {
    struct traced *process = map_remove(&follower->processes, pid);
    if (!process)
        return;
    close_links(follower, process);
    vec_deinit(&process->files);
    free(process);
}

void follower_destroy(struct follower *follower) {
    if (!follower)
        return;
    while (follower->processes.count)
        follower_remove(follower, (pid_t)map_next(&follower->processes, NULL)->key);
    map_deinit(&follower->processes);
    map_deinit(&follower->refused_sites);
    free(follower);
}

bool follower_has(const struct follower *follower, pid_t pid) {
    return map_get(&follower->processes, pid);
}

size_t follower_count(const struct follower *follower) {
    return follower->processes.count;
}

void follower_list(const struct follower *follower, pid_list *pids) {
    MAP_FOREACH (slot, &follower->processes)
        VEC_PUSH(pids, (pid_t)slot->key);
}

size_t follower_function_count(const struct follower *follower) {
    size_t count = 0;
    VEC_FOREACH (state, &follower->parts.functions->states)
        count += state->plan && !state->muted && !state->refused;
    return count;
}

static struct traced *find_or_add(struct follower *follower, pid_t pid) {
    struct traced *process = map_get(&follower->processes, pid);
    if (!process) {
        process = NEW(struct traced);
        process->pid = pid;
        map_put(&follower->processes, pid, process);
    }
    return process;
}

static void add_hazards(struct traced *process, unsigned hazards) {
    // Fibers that arrive with a library could run under functions that were judged without them.
    if (process->facts.hazards && hazards & ~process->facts.hazards & HAZARD_SWITCHES)
        hazards |= HAZARD_FORBIDDEN;
    process->facts.hazards |= hazards;
}

static void register_functions(struct follower *follower, const struct file_plan *plan,
                               unsigned hazards) {
    for (size_t i = 0; i < plan->function_count; i++) {
        const struct function_plan *function = plan->functions[i];
        function_table_add(follower->parts.functions, function)->cost =
            function_cost(follower->parts.costs, function, hazards);
    }
}

// Takes the object's entry out of the process's list, or makes an empty one.
static struct file_probes take_file(struct traced *process, struct object *object) {
    for (size_t i = 0; i < process->files.count; i++) {
        struct file_probes file = process->files.items[i];
        if (file.object == object) {
            VEC_SWAP_REMOVE(&process->files, i);
            return file;
        }
    }
    return (struct file_probes){.object = object};
}

static struct image image_of(const struct traced *process, const object_list *objects) {
    return (struct image){
        .objects = objects->items,
        .count = objects->count,
        .role = ROLE_ATTACHED,
        .shadow_stack =
            objects->count && process_may_use_shadow_stack(process->pid, objects->items[0]),
    };
}

// Makes these the process's files, and plans them. An error leaves them all planned.
static struct error *set_files(struct follower *follower, struct traced *process,
                               const object_list *objects) {
    struct image image = image_of(process, objects);
    add_hazards(process, planner_hazards(follower->parts.planner, &image).kinds);
    struct error *error = NULL;
    __typeof__(process->files) files = {0};
    VEC_FOREACH (object, objects) {
        struct file_probes file = take_file(process, *object);
        const struct file_plan *before = file.plan;
        error_keep_first(&error,
                         planner_plan_file(follower->parts.planner, &image, *object, &file.plan));
        if (file.plan != before)
            register_functions(follower, file.plan, process->facts.hazards);
        VEC_PUSH(&files, file);
    }
    close_links(follower, process);
    vec_deinit(&process->files);
    process->files = files;
    return error;
}

static struct probe_policy policy_for(struct follower *follower, const struct traced *process) {
    struct probe_policy policy = {
        .probes = follower->parts.probes,
        .functions = follower->parts.functions,
        .refused_sites = &follower->refused_sites,
        .notices = follower->parts.notices,
        .pid = process->pid,
        .hazards = process->facts.hazards,
        .deep = process->deep,
    };
    VEC_FOREACH (file, &process->files)
        policy.hooks |= file->plan->function_count > 0;
    return policy;
}

static struct error *place(struct follower *follower, struct traced *process,
                           struct probe_changes *changes) {
    struct probe_policy policy = policy_for(follower, process);
    struct error *error = NULL;
    if (process->leader_gone)
        error = error_create("the main thread of process %d has exited, so the kernel lets no "
                             "new probe see its other threads",
                             process->pid);
    else if (!follower->paused)
        VEC_FOREACH (file, &process->files)
            error_keep_first(&error,
                             error_unless(file_probes_update(file, &policy, changes), ESRCH));
    struct process_facts facts = process->facts;
    if (process->deep && !error)
        facts.hazards |= HAZARD_FORBIDDEN;
    pairing_set_process(follower->parts.pairing, process->pid, facts, clock_monotonic());
    probes_update_process(follower->parts.probes, process->pid,
                          facts.hazards & HAZARD_FORBIDDEN ? PROCESS_NO_URETPROBES : 0);
    return error;
}

struct error *follower_add_first(struct follower *follower, pid_t pid, const object_list *files) {
    struct traced *process = find_or_add(follower, pid);
    TRY(set_files(follower, process, files));
    struct image image = image_of(process, files);
    planner_explain(follower->parts.planner, &image);
    return place(follower, process, &(struct probe_changes){0});
}

static struct address_range program_range(const struct mappings *mappings) {
    struct address_range range = {mappings->list.items[0].start, mappings->list.items[0].end};
    VEC_FOREACH (mapping, &mappings->list)
        if (mapping->main)
            range.end = mapping->end;
    return range;
}

static bool is_exec(enum process_change change) {
    return change == PROCESS_EXECUTED || change == PROCESS_EXECUTED_BY_THREAD;
}

static struct error *find_files(struct follower *follower, struct traced *process,
                                enum process_change change, object_list *objects) {
    AUTO(mappings_deinit) struct mappings mappings;
    TRY(mappings_init(process->pid, &mappings));
    TRY(objects_add_mapped(follower->parts.objects, &mappings, objects));
    process->facts.program = program_range(&mappings);
    process->leader_gone = mappings.pid != process->pid;

    // The libraries decide how the program's own functions are probed, so look ahead to them.
    if (is_exec(change)) {
        objects_add_needed(follower->parts.objects, process->pid, objects);
        process->gates_to_come = LOADER_GATES_AT_START;
    } else if (change == PROCESS_LIBRARIES && process->gates_to_come && --process->gates_to_come) {
        VEC_FOREACH (file, &process->files)
            if (!object_list_has(objects, file->object))
                VEC_PUSH(objects, file->object);
    }
    return NULL;
}

static struct error *replan(struct follower *follower, struct traced *process,
                            enum process_change change, struct probe_changes *changes) {
    if (change == PROCESS_DEEP) {
        process->deep = true;
        return NULL;
    }
    if (is_exec(change)) {
        process->facts.hazards = 0;
        process->deep = false;
    }
    AUTO(vec_deinit) object_list objects = {0};
    struct error *error = find_files(follower, process, change, &objects);
    if (change == PROCESS_EXECUTED_BY_THREAD || (error && change == PROCESS_EXECUTED)) {
        close_links(follower, process);
        process->files.count = 0;
    }
    if (!error) {
        VEC_FOREACH (file, &process->files)
            changes->withdrawn |=
                !is_exec(change) && file->sites.link && !object_list_has(&objects, file->object);
        return set_files(follower, process, &objects);
    }
    error = error_unless(error_unless(error, ESRCH), ENOENT);
    // A library that could not be read may do anything.
    if (error)
        process->facts.hazards |= HAZARD_FORBIDDEN;
    return error;
}

struct error *follower_update(struct follower *follower, pid_t pid, enum process_change change,
                              struct probe_changes *changes) {
    struct traced *process = find_or_add(follower, pid);
    unsigned hazards = process->facts.hazards;
    struct error *error = replan(follower, process, change, changes);
    struct error *unplaced = place(follower, process, changes);
    bool more_hazards = process->facts.hazards & ~hazards;
    if (more_hazards) {
        process->earlier_hazards = hazards;
        process->hazards_since = clock_monotonic();
    }
    if (unplaced && more_hazards) {
        close_links(follower, process);
        changes->withdrawn = true;
    }
    // The new code must not run while a uretprobe that it makes unsafe can still be set.
    if (changes->withdrawn && more_hazards)
        links_wait_closed(follower->parts.probes);
    error_keep_first(&error, unplaced);
    return error;
}

static bool can_leave_by_jump(const struct function_plan *function) {
    for (size_t i = 0; i < function->exits.count; i++)
        if (function->exits.items[i]->kind != SITE_KIND_RETURN)
            return true;
    return false;
}

static bool is_unwatched(const struct call *call, const void *argument) {
    const struct traced *process = argument;
    const struct function_plan *function = call->function;
    if ((pid_t)call->pid != process->pid)
        return false;
    // One that has lost its uretprobe may be past the probe on its jump already.
    if (call->time < process->hazards_since && can_leave_by_jump(function) &&
        function_uses_uretprobe(function, process->earlier_hazards) &&
        !function_uses_uretprobe(function, process->facts.hazards))
        return true;
    VEC_FOREACH (file, &process->files)
        if (file->object == function->object)
            return !file->sites.link;
    return true;
}

void follower_end_unwatched_calls(struct follower *follower, pid_t pid) {
    const struct traced *process = map_get(&follower->processes, pid);
    if (process)
        pairing_abandon(follower->parts.pairing, is_unwatched, process, "unprobed",
                        clock_monotonic());
}

void follower_lose_probes(struct follower *follower, pid_t pid) {
    struct traced *process = map_get(&follower->processes, pid);
    if (process)
        close_links(follower, process);
    follower_end_unwatched_calls(follower, pid);
}

void follower_strip(struct follower *follower, pid_t parent, pid_t child) {
    const struct traced *process = map_get(&follower->processes, parent);
    if (!process)
        return;
    struct probe_policy policy = policy_for(follower, process);
    VEC_FOREACH (file, &process->files)
        file_probes_strip(file, &policy, child);
}

struct error *follower_place(struct follower *follower) {
    follower->paused = false;
    struct error *error = NULL;
    MAP_FOREACH (slot, &follower->processes) {
        struct traced *process = slot->value;
        process->leader_gone = procfs_live_thread(process->pid) != process->pid;
        error_keep_first(&error, place(follower, process, &(struct probe_changes){0}));
    }
    return error;
}

void follower_pause(struct follower *follower) {
    follower->paused = true;
    MAP_FOREACH (slot, &follower->processes)
        close_links(follower, slot->value);
}
