#include "calls/goroutine_tags.h"

#include "calls/stacks.h"

struct inherited_tag {
    uint64_t id;
    size_t length;
    char text[];
};

struct slice goroutine_inherited_tag(const struct pairing *pairing, uint32_t pid, uint64_t id) {
    const struct process *process = id ? map_get(&pairing->processes, pid) : NULL;
    const struct inherited_tag *tag = process ? map_get(&process->tags_by_id, id) : NULL;
    return tag ? (struct slice){tag->text, tag->length} : (struct slice){0};
}

const struct call *goroutine_innermost(const struct pairing *pairing, uint32_t pid, uint64_t id) {
    const struct process *process = id ? map_get(&pairing->processes, pid) : NULL;
    const struct goroutine *goroutine = process ? map_get(&process->goroutines, id) : NULL;
    return goroutine ? goroutine->stack : NULL;
}

// No probe sees a goroutine end. But the runtime uses its `g` again for a later one, so there are
// never more tags than the program has had goroutines at once.
void goroutine_tags_pass(struct pairing *pairing, const struct call_event *event) {
    struct process *process = map_get(&pairing->processes, event->pid);
    uint64_t child = event->target, g = event->frame;
    AUTO_FREE struct inherited_tag *ended = map_remove(&process->tags_by_g, g);
    if (ended)
        map_remove(&process->tags_by_id, ended->id);

    const struct call *call = goroutine_innermost(pairing, event->pid, event->goroutine);
    struct slice text =
        call ? call->tag : goroutine_inherited_tag(pairing, event->pid, event->goroutine);
    if (!text.length || !child)
        return;
    struct inherited_tag *tag = mem_alloc(sizeof *tag + text.length);
    *tag = (struct inherited_tag){child, text.length};
    memcpy(tag->text, text.data, text.length);
    map_put(&process->tags_by_g, g, tag);
    map_put(&process->tags_by_id, child, tag);
}

void goroutine_tags_clear(struct process *process) {
    MAP_FOREACH (slot, &process->tags_by_g)
        free(slot->value);
    map_deinit(&process->tags_by_g);
    map_deinit(&process->tags_by_id);
}
