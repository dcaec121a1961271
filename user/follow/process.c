#include "follow/process.h"

struct traced *process_create(pid_t pid, enum process_role role) {
    struct traced *process = NEW(struct traced);
    process->pid = pid;
    process->role = role;
    process->wanted = true;
    return process;
}

static void add_file(struct traced *process, struct file_probes file) {
    file.plan->file->users++;
    VEC_PUSH(&process->files, file);
}

static void forget_file(struct file_probes *file) {
    file->plan->file->users--;
    layout_deinit(&file->layout);
}

struct traced *process_fork(const struct traced *parent, pid_t pid) {
    struct traced *child = process_create(pid, parent->role);
    child->parent = parent->pid;
    child->planned = parent->planned;
    child->wanted = parent->wanted;
    child->hazards = parent->hazards;
    child->uses_longjmp = parent->uses_longjmp;
    child->ends_threads = parent->ends_threads;
    child->is_starting = parent->is_starting;
    child->inherited = parent->inherited || process_has_links(parent);
    child->barred = parent->barred;
    child->flags = parent->flags & ~PROCESS_ROOT;
    VEC_FOREACH (inode, &parent->inodes)
        VEC_PUSH(&child->inodes, *inode);
    VEC_FOREACH (file, &parent->files)
        if (!file->retired)
            add_file(child, (struct file_probes){.plan = file->plan,
                                                 .layout = layout_copy(&file->layout)});
    return child;
}

void process_destroy(struct traced *process) {
    VEC_FOREACH (file, &process->files)
        forget_file(file);
    vec_deinit(&process->files);
    vec_deinit(&process->inodes);
    vec_deinit(&process->waiters);
    free(process);
}

void process_exec(struct traced *process) {
    if (!process->is_root)
        process->role = ROLE_DESCENDANT;
    process->planned = process->awaits_exec = process->shares_memory = process->deep = false;
    process->inherited = process->barred = process->shuns_shared_links = false;
    process->is_starting = process->wanted = true;
    process->hazards = process->searches = 0;
    process->request = 0;
    VEC_FOREACH (file, &process->files) {
        layout_deinit(&file->layout);
        file->withheld = false;
    }
}

unsigned hazards_add(unsigned hazards, unsigned more) {
    // Fibers that come later could run under functions that were judged without them.
    if (hazards && more & ~hazards & HAZARD_SWITCHES)
        more |= HAZARD_FORBIDDEN;
    return hazards | more;
}

// Takes the process's entry for the plan's file out of `files`, or makes an empty one.
static struct file_probes take_file(struct traced *process, struct plan_state *plan) {
    for (size_t i = 0; i < process->files.count; i++) {
        struct file_probes file = process->files.items[i];
        if (file.plan->file != plan->file || file.retired)
            continue;
        VEC_SWAP_REMOVE(&process->files, i);
        plan->file->users--;
        if (file_probes_are_placed(&file)) {
            file.plan->holders--;
            plan->holders++;
        }
        file.plan = plan;
        return file;
    }
    return (struct file_probes){.plan = plan};
}

void process_adopt(struct traced *process, const struct image_plan *plan,
                   struct plan_state *const *plans) {
    struct traced adopted = {0};
    for (size_t i = 0; i < plan->files.count; i++)
        add_file(&adopted, take_file(process, plans[i]));
    VEC_FOREACH (file, &process->files) {
        file->retired = true;
        VEC_PUSH(&adopted.files, *file);
    }
    vec_deinit(&process->files);
    process->files = adopted.files;

    process->inodes.count = 0;
    VEC_FOREACH (inode, &plan->inodes)
        VEC_PUSH(&process->inodes, *inode);
    process->planned = true;
    process->is_starting = false;
    process->wanted = plan->wanted;
    process->hazards = hazards_add(process->hazards, plan->hazards);
    process->uses_longjmp = plan->uses_longjmp;
    process->ends_threads = plan->ends_threads;
}

void process_retire(struct traced *process, struct file_probes *file) {
    file->retired = true;
    // It may be rewritten before it is loaded again.
    for (size_t i = process->inodes.count; i--;)
        if (is_same_inode(process->inodes.items[i], file->plan->file->inode))
            VEC_SWAP_REMOVE(&process->inodes, i);
}

void process_forget_retired(struct traced *process, struct probes *probes) {
    size_t kept = 0;
    VEC_FOREACH (file, &process->files) {
        if (file->retired && !file_probes_are_placed(file) &&
            links_are_closed(probes, file->close_ticket))
            forget_file(file);
        else
            process->files.items[kept++] = *file;
    }
    process->files.count = kept;
}

struct file_probes *process_find_file(const struct traced *process, uint64_t inode) {
    VEC_FOREACH (file, &process->files)
        if (!file->retired && is_same_inode(file->plan->file->inode, inode))
            return file;
    return NULL;
}

static bool has_seen(const struct traced *process, uint64_t inode) {
    VEC_FOREACH (seen, &process->inodes)
        if (*seen == inode)
            return true;
    return false;
}

bool process_has_new_code(const struct traced *process, const struct mappings *mappings) {
    VEC_FOREACH (mapping, &mappings->list)
        if (!process_find_file(process, mapping->inode) && !has_seen(process, mapping->inode))
            return true;
    return false;
}

bool process_has_links(const struct traced *process) {
    VEC_FOREACH (file, &process->files)
        if (file_probes_are_placed(file))
            return true;
    return false;
}

bool process_is_active(const struct traced *process) {
    VEC_FOREACH (file, &process->files)
        if (!file->retired && plan_is_active(file->plan))
            return true;
    return false;
}
