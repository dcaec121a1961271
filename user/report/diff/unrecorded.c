#include "report/diff/unrecorded.h"

static void add_name(struct text_map *set, const char *name) {
    if (name && !text_map_get(set, name, strlen(name)))
        text_map_put(set, name, strlen(name), set);
}

static bool has_name(const struct text_map *set, const char *name) {
    return name && text_map_get(set, name, strlen(name));
}

// A record only counts its unprobed functions. So any function that it never names may be one,
// unless it shows that the function's file was probed in full.
static void add_unprobed(struct text_map *hidden, const struct run_facts *facts,
                         const struct run_facts *other) {
    if (!facts->unprobed.count)
        return;
    AUTO(text_map_deinit) struct text_map named = {0}, cut_files = {0}, whole_files = {0};
    bool unplanned = false;
    VEC_FOREACH (file, &facts->unprobed) {
        add_name(&cut_files, (*file)->path);
        unplanned |= (*file)->unplanned;
    }
    VEC_FOREACH (function, &facts->functions) {
        add_name(&named, (*function)->name);
        if (!unplanned && !has_name(&cut_files, (*function)->file))
            add_name(&whole_files, (*function)->file);
    }
    VEC_FOREACH (function, &other->functions)
        if (!has_name(&named, (*function)->name) && !has_name(&whole_files, (*function)->file))
            add_name(hidden, (*function)->name);
}

static void hide(struct forest *forest, const struct text_map *names) {
    const struct run_facts *facts = forest->facts;
    AUTO_FREE bool *hidden = mem_zeroed(facts->functions.count + 1, sizeof *hidden);
    VEC_FOREACH (function, &facts->functions)
        hidden[(*function)->index] = has_name(names, (*function)->name);
    VEC_FOREACH (node, &forest->nodes)
        node->shown &= node->is_mark || !hidden[node->function];
}

void hide_unrecorded(struct forest *a, struct forest *b) {
    AUTO(text_map_deinit) struct text_map names = {0};
    VEC_FOREACH (muted, &a->facts->muted)
        add_name(&names, muted->function->name);
    VEC_FOREACH (muted, &b->facts->muted)
        add_name(&names, muted->function->name);
    add_unprobed(&names, a->facts, b->facts);
    add_unprobed(&names, b->facts, a->facts);
    hide(a, &names);
    hide(b, &names);
}
