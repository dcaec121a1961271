#include "probe/features.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/text.h"
#include "probe/clocks.h"
#include "probe/kernel_types.h"
#include "probe/multi_link.h"
#include "probe/pinned.h"
#include "target/shadow_stack.h"

enum {
    URETPROBE_SYSCALL = 335
};

// A uprobe program that does nothing, or a negative errno.
static int load_empty_program(unsigned attach_type, unsigned flags) {
    const struct bpf_insn program[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
                .prog_flags = flags);
    return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", program, ARRAY_SIZE(program), &options);
}

static struct error *check_basics(void) {
    AUTO_CLOSE int program = load_empty_program(0, BPF_F_SLEEPABLE);
    if (program == -EPERM && geteuid() != 0)
        return error_hint(error_create("recording needs root"),
                          "run it with sudo; `tracer doctor` lists the capabilities that also do");
    if (program == -EPERM)
        return error_hint(error_create("the kernel does not let root load BPF programs here"),
                          "in a container, start it with --privileged; `tracer doctor` says more");
    if (program < 0)
        return error_hint(error_errno(-program, "this kernel can't run sleepable uprobe programs"),
                          "Linux 6.1 or later is needed, with CONFIG_UPROBE_EVENTS");
    if (access(KERNEL_TYPES_PATH, R_OK))
        return error_hint(error_errno(errno, "can't read " KERNEL_TYPES_PATH),
                          "the kernel needs CONFIG_DEBUG_INFO_BTF, and /sys must be mounted");
    return NULL;
}

// Neither request can attach anything: "/" is no regular file. A kernel with these links says so
// with EBADF, and one that filters by process and not by thread first refuses the pid.
static bool has_multi_links(void) {
    AUTO_CLOSE int program = load_empty_program(MULTI_LINK_ATTACH_TYPE, 0);
    const uint64_t offset = 0;
    struct multi_link link = {.path = "/", .offsets = &offset, .count = 1, .pid = getpid()};
    if (program < 0 || multi_link_create(program, &link) != -EBADF)
        return false;
    link.pid = -1;
    return multi_link_create(program, &link) == -EINVAL;
}

static bool has_session_links(void) {
    AUTO_CLOSE int program = load_empty_program(SESSION_LINK_ATTACH_TYPE, 0);
    const uint64_t offset = 0;
    struct multi_link link = {
        .path = "/", .offsets = &offset, .count = 1, .session = true, .pid = getpid()};
    return program >= 0 && multi_link_create(program, &link) == -EBADF;
}

// Runs `test` in a child, and returns its wait status.
static int try_in_child(int (*test)(void)) {
    // An inherited SIG_IGN would have the kernel discard the status.
    struct sigaction inherited;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited);
    pid_t child = fork();
    if (child == 0)
        _exit(test());
    int status = -1;
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    sigaction(SIGCHLD, &inherited, NULL);
    return status;
}

static void exit_quietly(int signal) {
    (void)signal;
    _exit(0);
}

// Where the uretprobe system call exists, it answers a caller outside the trampoline with SIGILL.
// Fails if a filter gets to refuse the call, which matters only where it exists.
static int test_uretprobe_call(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, URETPROBE_SYSCALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    signal(SIGILL, exit_quietly);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ARRAY_SIZE(rules), rules}))
        return 0;
    return syscall(URETPROBE_SYSCALL) < 0 && errno == EDOM;
}

static bool kernel_has_uretprobe_call(void) {
    AUTO(kernel_types_deinit) struct kernel_types types;
    kernel_types_init(&types);
    return !types.by_id.count || kernel_types_have(&types, BTF_KIND_FUNC, "__x64_sys_uretprobe");
}

static bool uretprobes_keep_shadow_stacks(void) {
    if (own_shadow_stack() == SHADOW_STACK_UNSUPPORTED)
        return false;
    AUTO(kernel_types_deinit) struct kernel_types types;
    kernel_types_init(&types);
    return kernel_types_have(&types, BTF_KIND_FUNC, "shstk_update_last_frame");
}

static int test_realtime(void) {
    return sched_setscheduler(0, SCHED_FIFO,
                              &(struct sched_param){.sched_priority = PINNED_PRIORITY}) != 0;
}

static struct error *apply_disabled(const char *list, struct features *features) {
    const struct {
        const char *name;
        bool *feature;
    } names[] = {
        {"multi_links", &features->multi_links},
        {"uretprobes", &features->uretprobes},
        {"realtime", &features->realtime},
        {"ptrace", &features->ptrace},
        {"vectors", &features->vectors},
        {"thread_reports", &features->thread_reports},
        {"perf_events", &features->perf_events},
        {"ticks", &features->ticks},
        {"session_links", &features->session_links},
        {"scheduler", &features->scheduler},
        {"resume_tracepoint", &features->resume_tracepoint},
    };
    AUTO_FREE char *copy = str_copy(list);
    char *rest;
    for (char *word = strtok_r(copy, ",", &rest); word; word = strtok_r(NULL, ",", &rest)) {
        size_t i = 0;
        while (i < ARRAY_SIZE(names) && !text_equal(word, names[i].name))
            i++;
        if (i == ARRAY_SIZE(names))
            return error_create("TRACER_DISABLE: there is no feature '%s'", word);
        *names[i].feature = false;
    }
    return NULL;
}

struct error *features_detect(struct features *features) {
    TRY(check_basics());
    *features = (struct features){
        .multi_links = has_multi_links(),
        .uretprobes = try_in_child(test_uretprobe_call) == 0 || !kernel_has_uretprobe_call(),
        .realtime = try_in_child(test_realtime) == 0,
        .ptrace = true,
        .vectors = true,
        .thread_reports = true,
        .perf_events = clocks_try() == 0,
        .ticks = true,
        .session_links = has_session_links(),
        .scheduler = true,
        .resume_tracepoint = true,
        .shadow_stack_uretprobes = uretprobes_keep_shadow_stacks(),
    };
    // The tracer times a uretprobe on itself.
    if (own_shadow_stack() == SHADOW_STACK_ON)
        features->uretprobes &= features->shadow_stack_uretprobes;
    return apply_disabled(getenv("TRACER_DISABLE") ?: "", features);
}
