#include "target/shadow_stack.h"

#include <pthread.h>

#include "elf/elf_file.h"
#include "target/procfs.h"

static struct {
    enum shadow_stack_state own;
    bool on_by_default;
} machine;

static const char *read_status(pid_t pid, struct buf *text) {
    error_destroy(procfs_read(pid, "status", text));
    return buf_text(text);
}

static enum shadow_stack_state state_of(pid_t pid) {
    AUTO(buf_deinit) struct buf text = {0};
    return arch_shadow_stack_state(read_status(pid, &text));
}

// A default of the system's loader can't be asked for, but it shows in the system's own processes.
static void examine_machine(void) {
    machine.own = arch_cpu_has_shadow_stacks() ? state_of(getpid()) : SHADOW_STACK_UNSUPPORTED;
    machine.on_by_default = machine.own == SHADOW_STACK_ON || state_of(1) == SHADOW_STACK_ON;
}

enum shadow_stack_state own_shadow_stack(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, examine_machine);
    return machine.own;
}

static bool is_marked(const struct object *program) {
    const struct elf_file *file = object_file(program);
    const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_PROPERTY);
    return segment &&
           arch_marks_shadow_stack(elf_file_read(file, segment->p_offset, segment->p_filesz));
}

bool shadow_stack_expected(const struct shadow_stack_signs *signs, const struct object *program) {
    enum shadow_stack_state state = arch_shadow_stack_state(signs->status);
    if (state != SHADOW_STACK_OFF)
        return state == SHADOW_STACK_ON;
    enum shadow_stack_request request = arch_shadow_stack_request(signs->tunables);
    return request == SHADOW_STACK_FORCED ||
           ((request == SHADOW_STACK_IF_MARKED || signs->on_by_default) && is_marked(program));
}

bool process_may_use_shadow_stack(pid_t pid, const struct object *program) {
    if (own_shadow_stack() == SHADOW_STACK_UNSUPPORTED)
        return false;
    pid_t thread = procfs_live_thread(pid);
    AUTO(buf_deinit) struct buf status = {0};
    AUTO(word_list_deinit) struct word_list environment;
    word_list_init(thread, "environ", &environment);
    struct shadow_stack_signs signs = {
        .status = read_status(thread, &status),
        .tunables = word_list_variable(&environment, "GLIBC_TUNABLES"),
        .on_by_default = machine.on_by_default,
    };
    return shadow_stack_expected(&signs, program);
}
