#include "follow/idle_files.h"

void idle_files_announce(struct function_table *table, struct updates *updates) {
    AUTO(update_destroyp) struct update *update = update_create(UPDATE_UNUSED, 0);
    VEC_FOREACH (each, &table->files_in_use) {
        struct file_state *file = *each;
        if (!file->users && !file->unused_since) {
            file->unused_since = update->event.time;
            map_put(&update->files, (uintptr_t)file->object, file->object);
        }
    }
    if (update->files.count)
        updates_send(updates, TAKE(update));
}

void idle_files_list_others(struct function_table *table, object_list *in_use) {
    uint64_t confirmed = table->unused_confirmed;
    for (size_t i = table->files_in_use.count; i--;) {
        struct file_state *file = table->files_in_use.items[i];
        file->is_idle = !file->users && file->unused_since && file->unused_since <= confirmed;
        if (file->is_idle)
            VEC_SWAP_REMOVE(&table->files_in_use, i);
        else
            VEC_PUSH(in_use, file->object);
    }
}
