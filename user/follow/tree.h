// The traced processes, and the work that each needs before its waiting threads can go on. All of
// it is for the follower's thread.
#pragma once

#include "follow/announcer.h"
#include "follow/placement.h"

struct tree {
    struct placement placement;
    struct announcer announcer;
    struct planning *planning;
    const struct scope *scope;
    bool follows_children;
    bool no_calls;    // no file is read, and a process is held only to tell what it has executed
    bool paused;      // no process is given links
    bool lost_events; // so the kernel may follow processes whose forks were never told

    struct map processes;
    pid_list stale;           // those with work to do, oldest first; some may have gone since
    size_t stale_done;        // how many of them have had their turn
    uint64_t exited_cpu_time; // of processes that have gone, and not yet counted
    uint64_t debugger_count;
    struct text_map root_programs; // the paths of those that the roots ran when they were found
    struct text_map passed_over;   // the programs that the budget had no room for
};

// Closes every link, and releases every thread.
void tree_deinit(struct tree *tree);

static inline struct traced *tree_find(const struct tree *tree, pid_t pid) {
    return map_get(&tree->processes, pid);
}

// It must not be there yet.
void tree_add(struct tree *tree, struct traced *process);
void tree_remove(struct tree *tree, struct traced *process);

void tree_mark_stale(struct tree *tree, struct traced *process);
// Marks the processes whose plans have changed.
void tree_mark_changed(struct tree *tree);
void tree_take_plan(struct tree *tree, struct image_plan *plan);

// Brings the next stale process up to date, as far as can be done without waiting. False if there
// is none.
bool tree_work(struct tree *tree);
// What needs doing only now and then: finding the debuggers and links that have gone.
void tree_tidy(struct tree *tree);
