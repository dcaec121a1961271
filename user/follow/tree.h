// The traced processes, and the work that each needs before its waiting threads can go on. All of
// it is for the follower's thread.
#pragma once

#include "follow/announcer.h"
#include "follow/placement.h"

struct tree {
    struct placement placement;
    struct announcer announcer;
    struct planning *planning;
    bool follows_children;
    bool paused;      // no process is given links
    bool lost_events; // so the kernel may follow processes whose forks were never told

    struct map processes;
    pid_list stale;           // those with work to do, oldest first; some may have gone since
    size_t stale_done;        // how many of them have had their turn
    uint64_t exited_cpu_time; // of processes that have gone, and not yet counted
    uint64_t debugger_count;
    struct text_map passed_over; // the programs that the budget had no room for
};

// Closes every link, and releases every thread.
void tree_deinit(struct tree *tree);

static inline struct traced *tree_find(const struct tree *tree, pid_t pid) {
    return map_get(&tree->processes, pid);
}

// It must not be there yet.
void tree_add(struct tree *tree, struct traced *process);
void tree_remove(struct tree *tree, struct traced *process);
// Follows the listed processes and, unless told not to, their descendants.
void tree_adopt(struct tree *tree, pid_t root, pid_list *pids);

void tree_mark_stale(struct tree *tree, struct traced *process);
// Marks the processes whose plans have changed.
void tree_mark_changed(struct tree *tree);
// The thread waits until the process has been brought up to date.
void tree_add_waiter(struct tree *tree, struct traced *process, struct hold *hold, bool matters);
void tree_take_plan(struct tree *tree, struct image_plan *plan);

// Brings the next stale process up to date, as far as can be done without waiting. False if there
// is none.
bool tree_work(struct tree *tree);
// Lets go of the threads that have what they waited for, or have waited too long. Returns whether
// any still waits.
bool tree_release_waiters(struct tree *tree, uint64_t now);
// What needs doing only now and then: finding the debuggers and links that have gone.
void tree_tidy(struct tree *tree);
