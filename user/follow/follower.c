#include "follow/follower.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>

#include "base/clock.h"
#include "base/order.h"
#include "follow/adoption.h"
#include "follow/gate_events.h"
#include "follow/waiters.h"
#include "probe/watch.h"

enum {
    COUNT_INTERVAL_NS = 10 * MILLISECOND, // of the probes' hits
    CPU_INTERVAL_NS = 50 * MILLISECOND,
    TIDY_INTERVAL_NS = 100 * MILLISECOND,
    // While something waits for links to close, which wakes nobody.
    WAIT_POLL_MILLISECONDS = 1,
    // The catchers are given this long to finish with the last events.
    SETTLE_NS = 100 * MILLISECOND,
};

struct command {
    enum command_kind {
        COMMAND_RESUME,
        COMMAND_PAUSE,
        COMMAND_STOP,
        COMMAND_OPEN_CALLS, // the only one whose sender does not wait
    } kind;
    struct map functions;
    sem_t done;
};

struct follower {
    struct probes *probes;
    struct gates *gates;
    struct updates updates;
    struct function_table functions;
    struct budget *budget;
    struct tree tree;
    struct lease_breaker leases;

    struct mailbox commands;
    struct command *command; // the one that is being carried out
    uint64_t command_time;
    pthread_t thread;
    bool has_thread;

    uint64_t counted, cpu_read, tidied;
    uint64_t control_losses, losses_checked;
};

// ---- The budget ----

static void read_cpu_time(struct follower *follower, uint64_t now) {
    uint64_t time = follower->tree.exited_cpu_time;
    follower->tree.exited_cpu_time = 0;
    MAP_FOREACH (slot, &follower->tree.processes) {
        struct traced *process = slot->value;
        uint64_t total = procfs_cpu_time(process->pid);
        if (total > process->cpu_time) {
            time += total - process->cpu_time;
            process->cpu_time = total;
        }
    }
    budget_add_cpu_time(follower->budget, time);
    follower->cpu_read = now;
}

static void keep_to_budget(struct follower *follower, uint64_t now) {
    budget_count_hits(follower->budget, now);
    follower->counted = now;
    if (budget_is_spent(follower->budget) || now - follower->cpu_read >= CPU_INTERVAL_NS)
        read_cpu_time(follower, now);
    if (budget_is_spent(follower->budget))
        budget_cut(follower->budget);
}

// ---- Events that were lost ----

// Makes up for events about processes that did not fit in their rings.
static void rescan(struct follower *follower, uint64_t since) {
    struct tree *tree = &follower->tree;
    AUTO(vec_deinit) pid_list pids = {0};
    MAP_FOREACH (slot, &tree->processes)
        VEC_PUSH(&pids, (pid_t)slot->key);
    for (size_t i = pids.count; i--;) {
        struct traced *process = tree_find(tree, pids.items[i]);
        if (watch_follows(follower->probes, process->pid)) {
            tree_mark_stale(tree, process);
            continue;
        }
        announce_vanished(&tree->announcer, process->pid);
        tree_remove(tree, process);
        VEC_SWAP_REMOVE(&pids, i);
    }
    tree->lost_events = true;
    adopt_processes(tree, &pids);
    const pid_list *named = tree->scope->pids.count ? &tree->scope->pids : &pids;
    VEC_FOREACH (pid, named)
        updates_send_gap(&follower->updates, *pid, since, GAP_CLOSED,
                         "events about processes were lost");
}

static void check_losses(struct follower *follower, uint64_t now) {
    uint64_t losses = probes_loss_counts(follower->probes).control;
    if (losses != follower->control_losses)
        rescan(follower, follower->losses_checked);
    follower->control_losses = losses;
    follower->losses_checked = now;
}

// ---- Commands ----

static void begin_resume(struct follower *follower) {
    struct tree *tree = &follower->tree;
    tree->paused = false;
    watch_set_holding(follower->probes, true);
    // While it was paused, no gate told of a library.
    MAP_FOREACH (slot, &tree->processes) {
        struct traced *process = slot->value;
        process->awaited = true;
        process->is_starting = false;
        placement_set_flags(&tree->placement, process);
        tree_mark_stale(tree, process);
    }
}

// False while it should wait for more processes to get their probes.
static bool finish_resume(struct follower *follower, uint64_t now) {
    MAP_FOREACH (slot, &follower->tree.processes) {
        struct traced *process = slot->value;
        if (!process->awaited)
            continue;
        if (!budget_is_impatient(follower->budget))
            return false;
        process->unheld_since = now;
    }
    budget_set_recording(follower->budget, true);
    return true;
}

static void begin_pause(struct follower *follower) {
    follower->tree.paused = true;
    budget_set_recording(follower->budget, false);
    MAP_FOREACH (slot, &follower->tree.processes)
        VEC_FOREACH (file, &((struct traced *)slot->value)->files)
            file_probes_close(file, follower->probes);
}

static void take_commands(struct follower *follower) {
    for (struct command *command; (command = mailbox_receive(&follower->commands));) {
        if (command->kind == COMMAND_OPEN_CALLS) {
            lease_take_open_calls(&follower->leases, &command->functions);
            map_deinit(&command->functions);
            free(command);
            continue;
        }
        follower->command = command;
        follower->command_time = clock_monotonic();
        (command->kind == COMMAND_RESUME ? begin_resume : begin_pause)(follower);
    }
}

static bool is_carried_out(struct follower *follower, uint64_t now) {
    enum command_kind kind = follower->command->kind;
    if (kind == COMMAND_RESUME)
        return finish_resume(follower, now);
    // Until the breakpoints are gone, a process that maps a probed file must still be held.
    if (follower->tree.processes.count &&
        !links_are_closed(follower->probes, links_last_ticket(follower->probes)))
        return false;
    watch_set_holding(follower->probes, false);
    return kind == COMMAND_PAUSE || gates_are_settled(follower->gates) ||
           now - follower->command_time > SETTLE_NS;
}

// ---- The thread ----

static void take_news(struct follower *follower) {
    take_commands(follower);
    for (struct hold *hold; (hold = gates_next(follower->gates));)
        gate_event_apply(&follower->tree, &follower->leases, hold);
    for (struct image_plan *plan; (plan = planning_next(follower->tree.planning));) {
        tree_take_plan(&follower->tree, plan);
        image_plan_destroy(plan);
    }
}

static void do_timed_work(struct follower *follower, uint64_t now) {
    if (now - follower->counted >= COUNT_INTERVAL_NS) {
        keep_to_budget(follower, now);
        check_losses(follower, now);
    }
    if (now - follower->tidied >= TIDY_INTERVAL_NS) {
        tree_tidy(&follower->tree);
        follower->tidied = now;
    }
}

// Each turn takes in all that has happened before it does one piece of work, so that the budget
// sees a burst of new processes as a whole.
static void *work(void *argument) {
    struct follower *follower = argument;
    struct tree *tree = &follower->tree;
    struct pollfd waits[] = {{follower->commands.fd, POLLIN, 0},
                             {gates_fd(follower->gates), POLLIN, 0},
                             {planning_fd(tree->planning), POLLIN, 0}};
    gates_set_serving(follower->gates, true);
    for (;;) {
        take_news(follower);
        do_timed_work(follower, clock_monotonic());
        tree_mark_changed(tree);
        bool worked = tree_work(tree);
        uint64_t now = clock_monotonic();
        bool waiting = waiters_check(tree, now);
        if (!worked)
            lease_advance(&follower->leases, now);
        if (follower->command && is_carried_out(follower, now)) {
            bool stop = follower->command->kind == COMMAND_STOP;
            if (stop) {
                budget_count_hits(follower->budget, now);
                gates_set_serving(follower->gates, false);
            }
            sem_post(&TAKE(follower->command)->done);
            if (stop)
                return NULL;
        }
        waiting |= follower->command || follower->leases.step == LEASE_OVERLAP ||
                   follower->leases.step == LEASE_SUSPENDED;
        if (!worked)
            poll(waits, ARRAY_SIZE(waits),
                 waiting        ? WAIT_POLL_MILLISECONDS
                 : tree->paused ? TIDY_INTERVAL_NS / MILLISECOND
                                : COUNT_INTERVAL_NS / MILLISECOND);
    }
}

static struct error *add_first(struct follower *follower, const struct image_plan *first,
                               bool awaits_exec) {
    struct tree *tree = &follower->tree;
    if (awaits_exec) {
        watch_await_exec(follower->probes, first->pid);
        TRY(watch_follow(follower->probes, first->pid, PROCESS_ROOT));
        struct traced *process = process_create(first->pid, ROLE_STARTED);
        process->is_root = process->awaits_exec = true;
        process->flags = PROCESS_ROOT;
        tree_add(tree, process);
    } else {
        AUTO(vec_deinit) pid_list pids = {0};
        adopt_processes(tree, &pids);
    }
    if (first && tree_find(tree, first->pid))
        placement_adopt(&tree->placement, tree_find(tree, first->pid), first);
    return NULL;
}

DEFINE_GUARD(struct follower *, follower_destroy)

struct error *follower_create(const struct follower_options *options,
                              const struct image_plan *first, bool awaits_exec,
                              struct follower **follower) {
    AUTO(follower_destroyp) struct follower *made = NEW(struct follower);
    struct probes *probes = made->probes = options->probes;
    made->losses_checked = clock_monotonic();
    TRY(updates_init(options->notices, &made->updates));
    TRY(mailbox_init(&made->commands));
    TRY(gates_create(probes, &made->gates));
    made->budget = budget_create(&options->budget, probes, &made->functions, &made->updates);
    made->leases = (struct lease_breaker){.probes = probes,
                                          .functions = &made->functions,
                                          .budget = made->budget,
                                          .updates = &made->updates};
    made->tree = (struct tree){
        .placement = {probes, made->gates, &made->functions, made->budget, &made->updates,
                      .only_default = options->only_default,
                      .sharing = {probes, &made->functions, options->notices, options->scope,
                                  sharing_is_possible(options->scope, probes_features(probes))}},
        .announcer = {.probes = probes, .updates = &made->updates},
        .scope = options->scope,
        .follows_children = options->follows_children,
        .no_calls = options->no_calls,
        .paused = true,
    };
    TRY(planning_create(options->planner, options->objects, &made->tree.planning));
    TRY(add_first(made, first, awaits_exec));
    int failure = pthread_create(&made->thread, NULL, work, made);
    if (failure)
        return error_errno(failure, "can't start a thread");
    made->has_thread = true;
    *follower = TAKE(made);
    return NULL;
}

static void carry_out(struct follower *follower, enum command_kind kind) {
    struct command command = {.kind = kind};
    sem_init(&command.done, 0, 0);
    mailbox_send(&follower->commands, &command);
    TEMP_FAILURE_RETRY(sem_wait(&command.done));
}

void follower_resume(struct follower *follower) {
    carry_out(follower, COMMAND_RESUME);
}

void follower_pause(struct follower *follower) {
    carry_out(follower, COMMAND_PAUSE);
}

void follower_stop(struct follower *follower) {
    if (follower->has_thread) {
        carry_out(follower, COMMAND_STOP);
        pthread_join(follower->thread, NULL);
    }
    follower->has_thread = false;
    tree_deinit(&follower->tree);
    gates_destroy(TAKE(follower->gates));
    planning_destroy(TAKE(follower->tree.planning));
}

void follower_destroy(struct follower *follower) {
    if (!follower)
        return;
    follower_stop(follower);
    budget_destroy(follower->budget);
    function_table_deinit(&follower->functions);
    mailbox_deinit(&follower->commands);
    updates_deinit(&follower->updates);
    free(follower);
}

void follower_suspend(struct follower *follower, bool suspended) {
    if (!follower->gates)
        return;
    gates_set_seizing(follower->gates, !suspended);
    while (suspended && gates_have_seized(follower->gates))
        poll(NULL, 0, WAIT_POLL_MILLISECONDS);
}

int follower_updates_fd(const struct follower *follower) {
    return follower->updates.mailbox.fd;
}

struct update *follower_next_update(struct follower *follower) {
    return mailbox_receive(&follower->updates.mailbox);
}

void follower_answer_open_calls(struct follower *follower, struct map *functions) {
    if (!follower->has_thread) {
        map_deinit(functions);
        return;
    }
    struct command *command = NEW(struct command);
    *command = (struct command){.kind = COMMAND_OPEN_CALLS, .functions = *functions};
    *functions = (struct map){0};
    mailbox_send(&follower->commands, command);
}

void follower_confirm_unused(struct follower *follower, const struct update *update) {
    follower->functions.unused_confirmed = update->event.time;
}

size_t follower_function_count(const struct follower *follower) {
    return follower->functions.active_count;
}

uint64_t follower_bill(const struct follower *follower) {
    return budget_bill(follower->budget);
}

void follower_list_refused(const struct follower *follower, function_plan_list *functions) {
    VEC_FOREACH (state, &follower->functions.states)
        if (state->refused)
            VEC_PUSH(functions, state->plan);
}
