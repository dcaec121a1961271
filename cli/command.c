#include "cli/command.h"

#include "base/text.h"

// The linker's bounds of the section that REGISTER_COMMAND fills.
extern const struct command *const __start_commands[] __attribute__((weak));
extern const struct command *const __stop_commands[] __attribute__((weak));

static int by_order(const void *a, const void *b) {
    return (*(const struct command *const *)a)->order - (*(const struct command *const *)b)->order;
}

const struct command *const *commands_all(size_t *count) {
    static VEC(const struct command *) sorted;
    if (!sorted.count) {
        for (const struct command *const *at = __start_commands; at != __stop_commands; at++)
            VEC_PUSH(&sorted, *at);
        VEC_SORT(&sorted, by_order);
    }
    *count = sorted.count;
    return sorted.items;
}

const struct command *command_find(const char *name) {
    size_t count;
    const struct command *const *commands = commands_all(&count);
    for (size_t i = 0; i < count; i++)
        if (text_equal(commands[i]->name, name))
            return commands[i];
    return NULL;
}
